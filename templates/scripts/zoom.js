// Zooming and panning an SVG by wheel, drag and pinch.

const SMALLEST_VIEW = 8; // in the picture's pixels
const LEAST_DRAG = 4; // on the screen

export class Zoom {
  pointers = new Map();
  travelled = 0;

  constructor(svg, onChange) {
    Object.assign(this, { svg, onChange });
    svg.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    svg.addEventListener("pointerdown", (event) => {
      this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
      this.travelled = 0;
    });
    svg.addEventListener("pointermove", (event) => this.drag(event));
    for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
      svg.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
    new ResizeObserver(() => this.view && onChange()).observe(svg);
  }

  get wasDragged() {
    return this.travelled > LEAST_DRAG;
  }

  show(view) {
    this.view = view;
    this.svg.setAttribute("viewBox", view.join(" "));
    this.onChange();
  }

  // About a point of the screen; by default the middle.
  by(factor, point = null) {
    const [x, y, width, height] = this.view;
    const widest = Math.max(2 * Math.max(...this.frame), width);
    const scale = Math.min(Math.max(width / factor, SMALLEST_VIEW), widest) / width;
    const pivot = point
      ? new DOMPoint(...point).matrixTransform(this.svg.getScreenCTM().inverse())
      : { x: x + width / 2, y: y + height / 2 };
    const corner = [pivot.x + (x - pivot.x) * scale, pivot.y + (y - pivot.y) * scale];
    this.show([...corner, width * scale, height * scale]);
  }

  pan(across, down) {
    const [x, y, width, height] = this.view;
    const scale = this.svg.getScreenCTM().a;
    this.show([x - across / scale, y - down / scale, width, height]);
  }

  turn(event) {
    event.preventDefault();
    this.by(event.deltaY < 0 ? 1.25 : 0.8, [event.clientX, event.clientY]);
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const now = [event.clientX, event.clientY];
    const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    const other = [...this.pointers.values()].find((each) => each !== before);
    this.pointers.set(event.pointerId, now);
    this.travelled += distance(now, before);
    if (other) this.by((distance(now, other) || 1) / (distance(before, other) || 1), other);
    else this.pan(now[0] - before[0], now[1] - before[1]);
  }
}
