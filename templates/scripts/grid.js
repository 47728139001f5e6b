// A grid of crops. Few are in the document at once, so it is quick with any number.
import { all, fill, part } from "./dom.js";
import { cropOf } from "./drawing.js";
import { say, thousands } from "./words.js";

export class Grid {
  cases = [];

  constructor(root, perPage, page) {
    Object.assign(this, { root, perPage, page, list: part("crops", root) });
    part("more", root).addEventListener("click", () => {
      const first = this.list.children.length;
      this.extend(first + perPage);
      all("button", this.list)[first].focus();
    });
    this.list.addEventListener("keydown", (event) => this.step(event));
    page.marks.addEventListener("change", () => {
      [...this.list.children].forEach((crop, at) => {
        crop.classList.toggle("marked", page.marks.concern(this.cases[at]));
      });
    });
  }

  show(cases) {
    this.cases = cases;
    this.list.replaceChildren();
    this.extend(this.perPage);
  }

  extend(count) {
    for (let at = this.list.children.length; at < Math.min(count, this.cases.length); at += 1) {
      const crop = cropOf(this.cases[at], this.page.marks);
      crop.addEventListener("click", () => this.page.viewer.open(this.cases, at));
      this.list.append(crop);
    }
    const left = this.cases.length - this.list.children.length;
    part("more", this.root).hidden = left === 0;
    fill(this.root, { more: say("more", { count: thousands(left) }) });
  }

  step(event) {
    const buttons = all("button", this.list);
    const across = getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across };
    const next = buttons[buttons.indexOf(event.target) + moves[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
}
