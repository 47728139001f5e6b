// Pictures and shapes in SVG, and the crops made of them.
import { appendSvg, copyOf, fill, one } from "./dom.js";
import { say, shown } from "./words.js";

export function drawPicture(svg, subject) {
  const [width, height] = subject.image.frame;
  appendSvg(svg, "rect", { class: "blank", width, height });
  for (const id of [`photo-${subject.scene}`, `patch-${subject.key}`]) {
    if (document.getElementById(id)) appendSvg(svg, "use", { href: `#${id}` });
  }
}

export function drawShape(svg, subject, style) {
  const [x, y, width, height] = subject.xywh;
  const d = subject.path || `M${x} ${y}h${width}v${height}h${-width}z`;
  const group = appendSvg(svg, "g", { class: `shape ${style}${subject.path ? " filled" : ""}` });
  appendSvg(group, "path", { d, class: "halo" });
  appendSvg(group, "path", { d });
  return group;
}

export function cropOf(subject, marks) {
  const crop = copyOf("crop-template");
  const svg = one("svg", crop);
  svg.setAttribute("viewBox", subject.window.join(" "));
  drawPicture(svg, subject);
  if (subject.partner) drawShape(svg, subject.partner, "partner");
  drawShape(svg, subject, subject.style);
  crop.classList.add(subject.style);
  crop.classList.toggle("marked", marks.concern(subject));
  crop.dataset.state = subject.state;
  const outcome = say(`outcome_${subject.style}`);
  return fill(crop, { name: shown(subject.name), outcome, caption: subject.caption });
}
