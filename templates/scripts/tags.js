// Tags beside boxes. One that would cover another tag, or a box that matters, is left out.
import { copyOf } from "./dom.js";
import { scoreText, shown } from "./words.js";

const MOST_TAGS = 40;
const SMALL_BOX = 60; // on the screen; a tag would hide much of it
const SPECK = 10; // too small to tell which tag is whose
const GAP = 3;

const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

const longerSide = (box) => Math.max(box.width, box.height);

function placesAround(box, width, height) {
  const [above, below] = [box.top - height - GAP, box.bottom + GAP];
  const corners = [
    [box.left, above],
    [box.right - width, above],
    [box.left, below],
    [box.right - width, below],
    [box.right + GAP, box.top],
    [box.left - width - GAP, box.top],
  ];
  return corners.map(([left, top]) => new DOMRect(left, top, width, height));
}

// `shapes` pairs each case with its element, the one in focus first and then its partner.
export function placeTags(layer, shapes) {
  layer.replaceChildren();
  const stage = layer.getBoundingClientRect();
  const isInside = (r) =>
    r.left >= stage.left &&
    r.right <= stage.right &&
    r.top >= stage.top &&
    r.bottom <= stage.bottom;
  const visible = shapes
    .map(([subject, element]) => ({ subject, element, box: element.getBoundingClientRect() }))
    .filter(({ box }, at) => overlap(box, stage) && (at === 0 || longerSide(box) > SPECK))
    .slice(0, MOST_TAGS);
  const isGuarded = ({ box }, at) => at < 2 || longerSide(box) < SMALL_BOX;
  const taken = visible.filter(isGuarded).map(({ box }) => box);
  for (const { subject, element, box } of visible) {
    const tag = layer.appendChild(copyOf("tag-template"));
    tag.classList.add(element.classList[1]);
    tag.textContent =
      shown(subject.name) + (subject.isObject ? "" : ` ${scoreText(subject.score)}`);
    const { width, height } = tag.getBoundingClientRect();
    const isFree = (place) => isInside(place) && !taken.some((other) => overlap(place, other));
    const place = placesAround(box, width, height).find(isFree);
    if (!place) {
      tag.remove();
      continue;
    }
    taken.push(place);
    tag.style.translate = `${place.left - stage.left}px ${place.top - stage.top}px`;
  }
}
