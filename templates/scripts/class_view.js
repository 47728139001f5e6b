// One class: its curve, threshold, errors, confusions, sizes and mistakes.
import { all, copyOf, fill, one, part } from "./dom.js";
import { shareOf } from "./explorer.js";
import { Grid } from "./grid.js";
import { Tuner } from "./tuner.js";
import { rateText, say, shown, thousands } from "./words.js";

const CROPS_IN_CLASS_VIEW = 12;

export class ClassView {
  constructor(dialog, page) {
    Object.assign(this, { dialog, page });
    this.tuner = new Tuner(one(".tuner", dialog), page.floors);
    this.grid = new Grid(dialog, CROPS_IN_CLASS_VIEW, page);
    part("follow", dialog).addEventListener("click", () => this.tuner.choose(null));
    for (const model of page.models) {
      model.thresholds.addEventListener("change", () => dialog.open && this.show());
    }
  }

  open(model, label) {
    Object.assign(this, { model, label });
    const row = one(`#class-${label}`, model.root);
    const copied = (selector) => all(selector, row).map((element) => element.cloneNode(true));
    fill(this.dialog, { title: shown(this.page.names[label]) });
    part("score", this.dialog).replaceChildren(...copied(".score > b, .score > small, th > small"));
    part("curve", this.dialog).replaceChildren(...copied(".sketch > *"));
    for (const link of all("[data-explore]", this.dialog)) link.dataset.ofLabel = label;
    this.showConfusions();
    this.tuner.attach(model.thresholds, label);
    this.show();
    if (!this.dialog.open) this.dialog.showModal();
    this.dialog.scrollTop = 0;
  }

  showConfusions() {
    const { model, label, page } = this;
    const items = model.confusions
      .filter(([labelled, detected]) => label === labelled || label === detected)
      .map(([labelled, detected, count]) => {
        const other = label === labelled ? detected : labelled;
        const item = fill(copyOf("confusion-template"), {
          how: say(label === labelled ? "taken_for" : "said_of"),
          other: shown(page.names[other]),
          count: thousands(count),
        });
        if (model.thresholds.classes.has(other)) part("other", item).href = `#class-${other}`;
        return item;
      });
    part("confusions", this.dialog).replaceChildren(...items);
    const threshold = model.thresholds.scores.confidence;
    fill(this.dialog, {
      "confused-at": say(items.length ? "confused" : "unconfused", { threshold }),
    });
  }

  show() {
    const { model, label, dialog } = this;
    const at = model.thresholds.at(label);
    const { byKind, bySize } = model.thresholds.breakdown(label);
    const { objects } = model.thresholds.classes.get(label);
    this.tuner.show();
    for (const row of all("[data-kind]", dialog)) {
      const count = row.dataset.kind === "miss" ? at.missed : byKind[row.dataset.kind];
      fill(row, { count: thousands(count) }).hidden = !count;
    }
    all("[data-size]", dialog).forEach((row, size) => {
      const share = rateText(objects[size] ? bySize[size] / objects[size] : null);
      fill(row, { objects: thousands(objects[size]), share });
    });
    const dot = part("dot", dialog);
    dot.hidden = at.precision === null || at.recall === null;
    Object.assign(dot.style, { left: `${at.recall * 100}%`, bottom: `${at.precision * 100}%` });
    const mistakes = model.listed.filter((each) => each.label === label && each.isMistake);
    this.grid.show(mistakes);
    fill(dialog, { pictured: shareOf(mistakes.length, at) });
  }
}
