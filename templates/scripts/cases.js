// The objects and detections on the page's images. Python has decided what each is; a threshold
// only says whether its detection is kept.
import { say, scoreText, shown } from "./words.js";

export const MISSES = ["unseen", "faint", "misread", "capped"];

class Case {
  // A detection of a class that is not scored only explains a miss.
  get isMistake() {
    const isScored = this.model.thresholds.classes.has(this.label);
    return isScored && this.state !== null && this.state !== "found";
  }

  // "found", its kind of mistake, or null for one that counts as neither.
  get state() {
    const threshold = this.model.thresholds.of(this.label);
    if (this.kind === "unscored" || this.kind === "hit") return null;
    if (!this.isObject) return this.score >= threshold ? this.kind : null;
    return this.kind === "faint" && this.partner.score >= threshold ? "found" : this.kind;
  }

  get style() {
    if (this.state === null) return "partner";
    if (this.state === "found") return "found";
    return this.isObject ? "missed" : "false";
  }

  // An object's is that of the detection that tells most about it.
  get confidence() {
    return this.isObject ? (this.partner?.score ?? Number.NaN) : this.score;
  }

  get caption() {
    const other = this.partner && shown(this.partner.name);
    let key = this.state ?? "unscored";
    if (key === "misread" && this.partner.label === this.label) key = "misplaced";
    return say(`case_${key}`, { name: shown(this.name), other, score: scoreText(this.confidence) });
  }

  get window() {
    const [x, y, width, height] = this.xywh;
    return [x + (width - this.side) / 2, y + (height - this.side) / 2, this.side, this.side];
  }
}

// The objects come first, at the same places for every model.
export function casesOf(table, model, page) {
  const cases = Array.from(table.row, (row, index) => {
    const isObject = index < table.objects;
    const key = isObject ? `${row}` : `${model.number}-${row}`;
    const [path, points] = page.outlines[key] ?? ["", ""];
    return Object.assign(new Case(), {
      index,
      model,
      isObject,
      key,
      path,
      points,
      scene: table.image[index],
      image: page.images[table.image[index]],
      label: table.label[index],
      name: page.names[table.label[index]],
      xywh: table.xywh.subarray(4 * index, 4 * index + 4),
      side: table.side[index],
      score: table.score[index],
      kind: page.kinds[table.kind[index]],
      size: table.size[index],
      isSuspect: Boolean(table.suspect[index]),
      isListed: Boolean(table.listed[index]),
    });
  });
  for (const each of cases) each.partner = cases[table.partner[each.index]];
  const ranked = new Set([...Array.from(table.ranked, (index) => cases[index]), ...cases]);
  return { cases, listed: [...ranked].filter((each) => each.isListed) };
}
