"""When almost nothing matches, looking for the usual mistakes in the detections' file."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from evalkit.arrays import Floats, Ints, rank_by_score
from evalkit.boxes import Boxes
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.geometry import from_xywh, overlapping, to_xywh
from evalkit.pictures import with_sizes

SAMPLE_IMAGES, SAMPLE_OBJECTS = 128, 1000
# Shares of the sample's objects found by as many of its best detections.
HEALTHY, CONVINCING = 0.35, 0.1
HITS_TO_PROVE_AN_ORDER = 20

FAULTS = {
    "score-second": "the confidence is in the second column, not the last",
    "xyxy": "the boxes are two corners (x1 y1 x2 y2)",
    "xywh": "the boxes are a top-left corner, a width and a height",
    "cxcywh": "the boxes are a centre, a width and a height",
    "fractions": "the coordinates are fractions of the image's size, not pixels",
    "resized": "the boxes were made on resized images, of the size that their file states",
}
OVERRIDE = "To score the file as it is, pass --assume as-written"


def repaired(
    found: Dataset, boxes: Boxes, assume: Set[str], size: Floats, stated_size: Floats
) -> Boxes:
    """The boxes as they would have been read, had the assumptions been known.

    They are in `found`'s unit. `size` is by image; `stated_size` is what their own file says.
    """
    numbers, score = from_xywh(boxes.xywh, found.layout), boxes.score
    if "score-second" in assume:
        numbers, score = np.column_stack([numbers[:, 1:], score]), numbers[:, 0].copy()
    layout = next((name for name in ("xyxy", "xywh", "cxcywh") if name in assume), found.layout)
    xywh = to_xywh(numbers, layout)
    if "fractions" in assume and found.unit == "pixels":
        xywh *= np.tile(size, 2)[boxes.image]
    if "resized" in assume and found.unit == "pixels":
        xywh *= np.tile(np.nan_to_num(size / stated_size, nan=1), 2)[boxes.image]
    return replace(boxes, xywh=xywh, score=score)


@dataclass(frozen=True)
class Sample:
    """A few images' boxes, to try readings of the detections on. Each side keeps its unit."""

    truth: Dataset
    found: Dataset
    stated_size: Floats
    objects: int  # on those images; in very full ones, `truth` keeps only some

    @classmethod
    def of(cls, truth: Dataset, found: Dataset, stated_size: Floats, detected: Ints) -> "Sample":
        """`detected` lists the images that have detections."""
        objects = np.bincount(truth.boxes.image, minlength=len(truth.images))
        rows = detected[objects[detected] > 0]
        step = max(len(rows) // SAMPLE_IMAGES, objects[rows].sum() // SAMPLE_OBJECTS, 1)
        chosen = np.zeros(len(objects), bool)
        chosen[rows[::step]] = True
        truth, found = (
            replace(side, boxes=side.boxes.where(chosen.take(side.boxes.image)))
            for side in (truth, found)
        )
        count = len(truth.boxes)
        some = truth.boxes.take(np.arange(0, count, max(count // SAMPLE_OBJECTS, 1)))
        return cls(replace(truth, boxes=some), found, stated_size, count)

    @property
    def size(self) -> float:
        """The hits that a perfect model with this many detections would have."""
        return len(self.truth.boxes) * min(len(self.found.boxes) / max(self.objects, 1), 1)

    def hits(self, label: Ints, assume: Set[str] = frozenset()) -> int:
        """Objects found, if the detections' classes are the truth's rows `label`."""
        return int(np.count_nonzero(self._found(label, assume) >= 0))

    def _found(self, label: Ints | None, assume: Set[str]) -> Ints:
        """For each object, the own class row of a detection on it, or -1. No `label`: any class."""
        size, objects = self.truth.images.size, self.truth.boxes
        boxes = repaired(self.found, self.found.boxes, assume, size, self.stated_size)
        boxes = boxes.take(rank_by_score(np.zeros(len(boxes), int), boxes.score)[: self.objects])
        xywh = boxes.xywh
        if self.found.unit != self.truth.unit:
            xywh = xywh * np.tile(size, 2)[boxes.image] ** (
                1 if self.truth.unit == "pixels" else -1
            )
        groups = [objects.image.astype(np.int64), boxes.image.astype(np.int64)]
        if label is not None:
            classes = len(self.truth.classes) + label.max(initial=0) + 2
            groups = [
                groups[0] * classes + objects.label + 1,
                groups[1] * classes + label[boxes.label] + 1,
            ]
        found = np.full(len(objects), -1)
        for block in overlapping(objects.xywh, groups[0], np.nan_to_num(xywh), groups[1], 0.5):
            found[block.truth] = boxes.label[block.detection]
        return found

    def diagnose(self, label: Ints, shifts: dict[int, Ints], assume: Set[str]) -> None:
        """Refuse if another reading matches far better. A model that is merely bad passes."""
        now = self.hits(label, assume)
        if not self.size or now >= HEALTHY * self.size:
            return
        sized = with_sizes(self.truth.images, self.truth.images_with_boxes())
        sample = replace(self, truth=replace(self.truth, images=sized))
        hits, fault, fix = max(
            sample._alternatives(label, shifts, assume), key=lambda tried: tried[0]
        )
        if hits >= max(3 * now, now + 2, CONVINCING * self.size):
            raise InputError(
                f"{self.found.origin}: almost nothing matches, and it seems that {fault}: "
                "read that "
                f"way, {hits} of {len(self.truth.boxes)} sampled objects are found, against {now}. "
                f"Correct the file, or pass {fix}. {OVERRIDE}"
            )
        sample._refuse_other_scale(assume)
        if self.found.classes.by_position:
            sample._refuse_other_order(now, assume)

    def _alternatives(
        self, label: Ints, shifts: dict[int, Ints], assume: Set[str]
    ) -> Iterator[tuple[int, str, str]]:
        for offset, shifted in shifts.items():
            yield (
                self.hits(shifted, assume),
                "the classes are shifted by one",
                f"--class-offset {offset}",
            )
        scales = [
            "",
            *(["fractions", "resized"] if self.found.unit == "pixels" else ["score-second"]),
        ]
        layouts = ["", *(name for name in ("xyxy", "xywh", "cxcywh") if name != self.found.layout)]
        for names in product(scales, layouts):
            tried = [name for name in names if name]
            fault = " and ".join(FAULTS[name] for name in tried)
            yield (
                self.hits(label, {*assume, *tried}),
                fault,
                " ".join(f"--assume {name}" for name in tried),
            )

    def _refuse_other_scale(self, assume: Set[str]) -> None:
        """Fractions against pixels can never match, even where no size is known to try."""
        if "fractions" in assume or "fractions" in (self.truth.unit, self.found.unit):
            return
        small, large = sorted((self.found, self.truth), key=lambda side: side.boxes.xywh.max())
        if 0 < small.boxes.xywh.max() < 1.1 and large.boxes.xywh.max() > 10:
            fix = ", or pass --assume fractions (and --images, for the sizes)" * (
                small is self.found
            )
            raise InputError(
                f"{small.origin}: nothing matches, and it seems that {FAULTS['fractions']}. "
                f"Correct the file{fix}. {OVERRIDE}"
            )

    def _refuse_other_order(self, now: int, assume: Set[str]) -> None:
        """Good boxes whose classes go, one for one, with other classes than they are taken for."""
        found = self._found(None, assume)
        couples = zip(found.tolist(), self.truth.boxes.label.tolist(), strict=True)
        votes = Counter(couple for couple in couples if couple[0] >= 0)
        partner: dict[int, int] = {}
        for (own, label), _ in votes.most_common():
            if own not in partner and label not in partner.values():
                partner[own] = label
        hits = sum(votes[couple] for couple in partner.items())
        if hits >= max(
            HITS_TO_PROVE_AN_ORDER, 3 * now, 0.75 * votes.total(), CONVINCING * self.size
        ):
            own, label = next(iter(partner.items()))
            raise InputError(
                f"{self.found.origin}: the boxes match but their classes do not, and it seems that "
                f"the classes are in another order: class {self.found.classes.ids[own]} "
                "mostly lies on "
                f"{self.truth.classes.names[label]!r}. Give the model's own class names, in "
                "its order, "
                f"with --names FILE. {OVERRIDE}"
            )
