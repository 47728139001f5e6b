// One model's thresholds, overall and by class, and the counts that follow from them.
import { pointOf, Sweep } from "./sweep.js";

// Stands for a class's number where all classes are meant.
export const OVERALL = -1;

const sumOf = (numbers) => numbers.reduce((total, number) => total + number, 0);

export class Thresholds extends EventTarget {
  own = new Map();

  constructor(scores, kinds) {
    super();
    this.scores = scores;
    this.hit = kinds.indexOf("hit");
    this.kinds = kinds;
    this.classes = new Map(scores.classes.map((each) => [each.label, each]));
    this.sweeps = new Map(
      scores.classes.map((each) => [each.label, new Sweep(sumOf(each.objects), each.beyond)]),
    );
    const whole = new Sweep(sumOf([...this.sweeps.values()].map((s) => s.objects)), scores.beyond);
    scores.score.forEach((score, row) => {
      whole.add(score, scores.kind[row] === this.hit);
      this.sweeps.get(scores.label[row]).add(score, scores.kind[row] === this.hit);
    });
    this.sweeps.set(OVERALL, whole);
    this.stops = scores.stops.filter((stop) => this.covers(stop));
    this.initial = this.covers(scores.confidence) ? scores.confidence : (this.stops[0] ?? 1);
    this.overall = this.initial;
  }

  covers(threshold) {
    return this.scores.cut === null || threshold > this.scores.cut;
  }

  of(label) {
    return this.own.get(label) ?? this.overall;
  }

  // `changes` are pairs of a class, or OVERALL, and its threshold. Null takes a class's own away.
  set(changes) {
    for (const [label, threshold] of changes) {
      if (label === OVERALL) this.overall = threshold;
      else if (threshold === null) this.own.delete(label);
      else this.own.set(label, threshold);
    }
    this.dispatchEvent(new Event("change"));
  }

  reset() {
    this.own.clear();
    this.set([[OVERALL, this.initial]]);
  }

  // For a slider, from the lowest up.
  stopsOf(label) {
    if (label === OVERALL) return this.stops;
    const sweep = this.sweeps.get(label);
    return sweep.score.map((_, step) => sweep.threshold(step)).reverse();
  }

  at(label) {
    return this.sweeps.get(label).at(this.of(label));
  }

  // With each class at its own threshold.
  get together() {
    const points = [...this.classes.keys()].map((label) => this.at(label));
    const total = (name) => sumOf(points.map((point) => point[name]));
    return pointOf(total("found"), total("falseAlarms"), this.sweeps.get(OVERALL).objects);
  }

  // A class's false alarms by their kind, and its found objects by their size.
  breakdown(label) {
    const { score, kind, size } = this.scores;
    const byKind = Object.fromEntries(this.kinds.map((name) => [name, 0]));
    const bySize = this.classes.get(label).objects.map(() => 0);
    for (let row = 0; row < score.length && score[row] >= this.of(label); row += 1) {
      if (this.scores.label[row] !== label) continue;
      byKind[this.kinds[kind[row]]] += 1;
      bySize[size[row]] += kind[row] === this.hit;
    }
    return { byKind, bySize };
  }
}
