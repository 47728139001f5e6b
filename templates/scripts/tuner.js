// The controls of one threshold: a slider, a typed value, a wanted precision or recall.
import { all, fill, part } from "./dom.js";
import { BEYOND, firstWhere } from "./sweep.js";
import { OVERALL } from "./thresholds.js";
import { rateText, say, thousands, typedNumber, typedShare } from "./words.js";

export const stopAt = (stops, threshold) =>
  firstWhere(stops.length, (at) => stops[at] >= threshold);

export class Tuner {
  // The last wanted precision or recall, while the threshold still comes from it.
  goal = null;

  constructor(root, floors) {
    this.root = root;
    this.floors = floors;
    this.slider = part("slider", root);
    this.slider.addEventListener("input", () => this.choose(this.stops[this.slider.value]));
    part("threshold", root).addEventListener("input", ({ target }) => {
      const threshold = typedNumber(target.value);
      if (!Number.isFinite(threshold)) this.tell(target.value.trim() && say("no_number"));
      else if (this.thresholds.covers(threshold)) this.choose(threshold);
      else this.tell(say("beyond"));
    });
    for (const input of all("[data-wants]", root)) {
      input.addEventListener("input", () => this.want(input));
    }
  }

  attach(thresholds, label) {
    Object.assign(this, { thresholds, label, stops: thresholds.stopsOf(label) });
    this.slider.max = Math.max(this.stops.length - 1, 0);
    this.slider.disabled = !this.stops.length;
    this.forget();
    this.show();
  }

  forget(kept = null) {
    this.goal = null;
    this.tell("");
    for (const input of all("[data-wants]", this.root)) if (input !== kept) input.value = "";
  }

  choose(threshold) {
    this.forget();
    this.thresholds.set([[this.label, threshold]]);
  }

  want(input) {
    this.forget(input);
    const goal = { measure: input.dataset.wants, share: typedShare(input.value) };
    if (Number.isNaN(goal.share)) return this.tell(input.value.trim() && say("no_share"));
    this.goal = goal;
    const sweep = this.thresholds.sweeps.get(this.label);
    const threshold = thresholdFor(sweep, goal);
    if (threshold === BEYOND) return this.tell(say("beyond"));
    if (threshold !== null) return this.thresholds.set([[this.label, threshold]]);
    const best = goal.measure === "precision" ? sweep.mostPrecise : sweep.mostFound;
    return this.tell(say("out_of_reach", { best: rateText(best, [goal.share]) }));
  }

  tell(text) {
    fill(this.root, { message: text });
  }

  show() {
    const threshold = this.thresholds.of(this.label);
    const at = this.thresholds.at(this.label);
    const typed = part("threshold", this.root);
    if (typedNumber(typed.value) !== threshold) typed.value = threshold;
    this.slider.value = stopAt(this.stops, threshold);
    this.slider.setAttribute("aria-valuetext", threshold);
    fill(this.root, {
      confidence: threshold,
      found: thousands(at.found),
      missed: thousands(at.missed),
      false: thousands(at.falseAlarms),
      recall: rateText(at.recall, this.floors),
      precision: rateText(at.precision, this.floors),
    });
    this.root.classList.toggle(
      "own",
      this.label !== OVERALL && this.thresholds.own.has(this.label),
    );
  }
}

export function thresholdFor(sweep, { measure, share }) {
  return measure === "precision" ? sweep.forPrecision(share) : sweep.forRecall(share);
}
