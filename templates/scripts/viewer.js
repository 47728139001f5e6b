// A case on its whole photo, among the others there.
import { appendSvg, fill, one, part } from "./dom.js";
import { drawPicture, drawShape } from "./drawing.js";
import { bindMarking } from "./marking.js";
import { placeTags } from "./tags.js";
import { say, shown, thousands } from "./words.js";
import { Zoom } from "./zoom.js";

const RINGED_UNDER = 0.1; // of the picture's longer side
const PAN_STEP = 60;

export class Viewer {
  constructor(dialog, page) {
    this.dialog = dialog;
    this.svg = one("svg", dialog);
    this.zoom = new Zoom(this.svg, () => placeTags(part("tags", dialog), this.tagged));
    this.showMarking = bindMarking(part("marking", dialog), page);
    const actions = {
      previous: () => this.move(-1),
      next: () => this.move(1),
      in: () => this.zoom.by(1.6),
      out: () => this.zoom.by(1 / 1.6),
      near: () => this.zoom.show(this.subject.window),
      whole: () => this.zoom.show([0, 0, ...this.subject.image.frame]),
    };
    for (const [name, action] of Object.entries(actions)) {
      part(name, dialog).addEventListener("click", action);
    }
    dialog.addEventListener("keydown", (event) => this.press(event, actions));
  }

  press(event, actions) {
    if (event.target.matches("select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const keys = { ArrowLeft: "previous", ArrowRight: "next", "+": "in", "=": "in", "-": "out" };
    const pans = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    const pan = event.shiftKey && pans[event.key];
    const action = actions[{ ...keys, z: "near", 0: "whole" }[event.key]];
    if (pan) this.zoom.pan(pan[0] * PAN_STEP, pan[1] * PAN_STEP);
    else if (action) action();
    else return;
    event.preventDefault();
  }

  open(cases, at) {
    Object.assign(this, { cases, at });
    this.dialog.showModal();
    this.move(0);
  }

  move(steps) {
    this.at = (this.at + steps + this.cases.length) % this.cases.length;
    const place = { at: thousands(this.at + 1), all: thousands(this.cases.length) };
    fill(this.dialog, { place: say("place", place) });
    this.focusOn(this.cases[this.at]);
    this.zoom.frame = this.subject.image.frame;
    this.dialog.style.setProperty("--aspect", this.zoom.frame[0] / this.zoom.frame[1]);
    this.zoom.show([0, 0, ...this.zoom.frame]);
  }

  focusOn(subject) {
    this.subject = subject;
    this.svg.replaceChildren();
    drawPicture(this.svg, subject);
    const isOther = (each) => each !== subject && each !== subject.partner;
    const others = subject.model.cases
      .filter((each) => each.scene === subject.scene && (each.isObject || each.state))
      .filter(isOther)
      // Small ones lie on top, so that they can be picked.
      .sort((a, b) => b.side - a.side);
    const shapes = others.map((each) => this.draw(each, `${each.style} aside`));
    const partner = subject.partner ? [this.draw(subject.partner, "partner")] : [];
    const own = this.draw(subject, `${subject.style} focus`);
    this.tagged = [own, ...partner, ...shapes.filter(([each]) => each.isMistake)];
    if (subject.side < RINGED_UNDER * Math.max(...subject.image.frame)) {
      const [x, y, side] = subject.window;
      const ring = { cx: x + side / 2, cy: y + side / 2, r: side * 0.75 };
      appendSvg(this.svg, "circle", { ...ring, class: "ring" });
    }
    fill(this.dialog, {
      name: shown(subject.name),
      outcome: say(`outcome_${subject.style}`),
      caption: subject.caption,
      image: shown(subject.image.name),
    });
    this.showMarking(subject);
  }

  draw(subject, style) {
    const element = drawShape(this.svg, subject, style);
    element.addEventListener("click", () => {
      if (this.zoom.wasDragged || !(subject.isObject || subject.state)) return;
      this.focusOn(subject);
      this.zoom.onChange();
    });
    return [subject, element];
  }
}
