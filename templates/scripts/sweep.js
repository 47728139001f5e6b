// The counts at every threshold. It mirrors analysis/thresholds.py, and tests hold the two equal.

// An answer that lies among the low scores that the page leaves out.
export const BEYOND = "beyond";

// The first place in 0..count where the test holds, for one that holds from there on.
export function firstWhere(count, test) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Sweep {
  score = [];
  found = [];
  falseAlarms = [];

  constructor(objects, beyond) {
    this.objects = objects;
    this.beyond = beyond;
  }

  // Detections come best first. No threshold falls between equal scores.
  add(score, isHit) {
    const step = this.score.length - (this.score.at(-1) === score);
    const found = (this.found.at(-1) ?? 0) + isHit;
    const falseAlarms = (this.falseAlarms.at(-1) ?? 0) + !isHit;
    [this.score[step], this.found[step], this.falseAlarms[step]] = [score, found, falseAlarms];
  }

  at(threshold) {
    const step = firstWhere(this.score.length, (each) => this.score[each] < threshold) - 1;
    return pointOf(this.found[step] ?? 0, this.falseAlarms[step] ?? 0, this.objects);
  }

  precision(step) {
    return this.found[step] / (this.found[step] + this.falseAlarms[step]);
  }

  // The threshold that finds most while this precise, or null if none is.
  forPrecision(wanted) {
    if (this.beyond && this.beyond.precision >= wanted) return BEYOND;
    let best = null;
    for (let step = 0; step < this.score.length; step += 1) {
      if (this.precision(step) >= wanted && this.found[step] > (this.found[best] ?? 0)) best = step;
    }
    return best === null ? null : this.threshold(best);
  }

  // The most precise threshold that finds this share of the objects, or null if none does.
  forRecall(wanted) {
    let best = null;
    for (let step = 0; step < this.score.length; step += 1) {
      const isEnough = this.found[step] / this.objects >= wanted;
      if (isEnough && (best === null || this.precision(step) > this.precision(best))) best = step;
    }
    const reachesLater = this.beyond && this.beyond.found / this.objects >= wanted;
    if (reachesLater && (best === null || this.beyond.precision > this.precision(best))) {
      return BEYOND;
    }
    return best === null ? null : this.threshold(best);
  }

  // The shortest decimal that keeps the same detections.
  threshold(step) {
    const score = this.score[step];
    const lower = this.score[step + 1] ?? this.beyond?.score ?? Number.NEGATIVE_INFINITY;
    for (let digits = 2; digits < 16 && Math.abs(score) < 1e9; digits += 1) {
      const power = Number(`1e${digits}`);
      const short = Math.floor(score * power + 1e-9) / power;
      if (short <= score && short > lower) return short;
    }
    return score;
  }

  get mostPrecise() {
    const highest = (best, _, step) => Math.max(best, this.precision(step));
    return this.score.reduce(highest, Math.max(this.beyond?.precision ?? 0, 0));
  }

  get mostFound() {
    return this.objects ? (this.beyond?.found ?? this.found.at(-1) ?? 0) / this.objects : null;
  }
}

export function pointOf(found, falseAlarms, objects) {
  const alerts = found + falseAlarms;
  return {
    found,
    missed: objects - found,
    falseAlarms,
    precision: alerts ? found / alerts : null,
    recall: objects ? found / objects : null,
  };
}
