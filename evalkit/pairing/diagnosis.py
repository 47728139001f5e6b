"""When almost nothing matches, looking for the usual mistakes in the detections' file."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import product
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np

from evalkit.arrays import Floats, Ints, rank_by_score, run_starts, stable_order
from evalkit.boxes import Boxes
from evalkit.dataset import Dataset
from evalkit.errors import InputError, some
from evalkit.geometry import Overlaps, from_xywh, overlapping, to_xywh
from evalkit.notices import Notice
from evalkit.pictures import with_sizes

SAMPLE_IMAGES, SAMPLE_OBJECTS = 64, 400
# Shares of the sample's objects found by as many of its best detections.
HEALTHY, CONVINCING = 0.35, 0.1
HITS_TO_PROVE_AN_ORDER = 16

FAULTS = {
    "score-second": "the confidence is in the second column, not the last",
    "score-last": "the confidence is in the last column, not the second",
    "xyxy": "the boxes are two corners (x1 y1 x2 y2)",
    "xywh": "the boxes are a top-left corner, a width and a height",
    "cxcywh": "the boxes are a centre, a width and a height",
    "fractions": "the coordinates are fractions of the image's size, not pixels",
    "resized": "the boxes were made on resized images, of the size that their file states",
}
OVERRIDE = "To score the file as it is, pass --assume as-written"
OTHER_ORDER = Notice(
    "class-order-in-doubt",
    "Class numbers whose boxes mostly lie on another class",
    "Give the model's own class names, in its order, with --names FILE",
)


def repaired(
    found: Dataset, boxes: Boxes, assume: Set[str], size: Floats, stated_size: Floats
) -> Boxes:
    """The boxes as they would have been read, had the assumptions been known.

    They are in `found`'s unit. `size` is by image; `stated_size` is what their own file says.
    """
    numbers, score = from_xywh(boxes.xywh, found.layout), boxes.score
    if "score-second" in assume:
        numbers, score = np.column_stack([numbers[:, 1:], score]), numbers[:, 0].copy()
    if "score-last" in assume:
        numbers, score = np.column_stack([score, numbers[:, :3]]), numbers[:, 3].copy()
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
    _tried: dict[Set[str], tuple[Ints, Ints]] = field(default_factory=dict, init=False)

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

    def hits(self, label: Ints | None, assume: Set[str] = frozenset()) -> int:
        """Objects found, if the detections' classes are the truth's rows `label`; None is any."""
        objects, own = self._touching(assume)
        right = objects if label is None else objects[label[own] == self.truth.boxes.label[objects]]
        return int(np.count_nonzero(run_starts(right)))

    def _touching(self, assume: Set[str]) -> tuple[Ints, Ints]:
        """Each object with the own class of each detection that lies on it, best first."""
        if (key := frozenset(assume)) not in self._tried:
            size, objects = self.truth.images.size, self.truth.boxes
            boxes = repaired(self.found, self.found.boxes, assume, size, self.stated_size)
            boxes = boxes.take(
                rank_by_score(np.zeros(len(boxes), int), boxes.score)[: self.objects]
            )
            xywh = boxes.xywh
            if self.found.unit != self.truth.unit:
                scale = np.tile(size, 2)[boxes.image]
                xywh = xywh * scale if self.truth.unit == "pixels" else xywh / scale
            pairs = Overlaps.joined(
                overlapping(objects.xywh, objects.image, np.nan_to_num(xywh), boxes.image, 0.5)
            )
            order = stable_order(pairs.truth * len(boxes) + pairs.detection)
            self._tried[key] = pairs.truth[order], boxes.label[pairs.detection[order]]
        return self._tried[key]

    def diagnose(
        self, label: Ints, shifts: dict[int, Ints], assume: Set[str]
    ) -> tuple[Notice, ...]:
        """Refuse if another reading matches far better. A model that is merely bad passes."""
        if not self.size:
            return ()
        now = self.hits(label, assume)
        if not assume:
            self._refuse_corners(label, now)
        if now < HEALTHY * self.size:
            sized = with_sizes(self.truth.images, self.truth.images_with_boxes())
            sample = replace(self, truth=replace(self.truth, images=sized))
            hits, fault, fix = max(sample._alternatives(label, shifts, assume), key=itemgetter(0))
            if hits >= max(3 * now, now + 2, CONVINCING * self.size):
                self._refuse(self.found, fault, hits, now, fix)
            self._refuse_other_scale(assume)
        return self._check_order(label, assume) if self.found.classes.by_position else ()

    def _refuse(self, side: Dataset, fault: str, hits: int, now: int, fix: str) -> NoReturn:
        raise InputError(
            f"{side.origin}: it seems that {fault}. Read that way, {hits} of "
            f"{len(self.truth.boxes)} sampled objects are found, against {now} as written. "
            f"Correct the file{fix and f', or pass {fix}'}. {OVERRIDE}"
        )

    def _refuse_corners(self, label: Ints, now: int) -> None:
        """Large boxes near the origin match even so, but every width exceeds its x."""
        for name, side in (("found", self.found), ("truth", self.truth)):
            xywh = side.boxes.xywh
            if side.layout == "xywh" and (xywh[:, 2:] > xywh[:, :2]).all():
                as_corners: Any = replace(
                    side, boxes=replace(side.boxes, xywh=to_xywh(xywh, "xyxy"))
                )
                hits = replace(self, **{name: as_corners}).hits(label)
                if hits >= max(1.25 * now, now + 2, HEALTHY * self.size):
                    self._refuse(
                        side, FAULTS["xyxy"], hits, now, "--assume xyxy" * (name == "found")
                    )

    def _alternatives(
        self, label: Ints, shifts: dict[int, Ints], assume: Set[str]
    ) -> Iterator[tuple[int, str, str]]:
        # A model that calls everything by one wrong name is no shift, unless that is all there is.
        least = 0.9 * self.hits(None, assume) * (len(set(self.found.boxes.label.tolist())) == 1)
        for offset, shifted in shifts.items():
            if (hits := self.hits(shifted, assume)) >= least:
                yield hits, "the classes are shifted by one", f"--class-offset {offset}"
        scales = [
            "",
            *(
                ["fractions", "resized", "score-last"]
                if self.found.unit == "pixels"
                else ["score-second"]
            ),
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

    def _check_order(self, label: Ints, assume: Set[str]) -> tuple[Notice, ...]:
        """Good boxes whose classes go, one for one, with other classes than they are taken for."""
        objects, classes = self._touching(assume)
        best = run_starts(objects)
        votes = Counter(
            zip(classes[best].tolist(), self.truth.boxes.label[objects[best]].tolist(), strict=True)
        )
        totals = Counter(own for own, _ in votes.elements())
        moved = {
            theirs: (own, count)
            for (own, theirs), count in reversed(votes.most_common())
            if label[own] != theirs and count >= max(0.8 * totals[own], 2)
        }
        hits = sum(count for _, count in moved.values())
        if len(moved) < 2 or hits < 0.3 * votes.total():
            return ()
        ids, names = self.found.classes.ids, self.truth.classes.names
        lying = [
            f"{ids[own]} lies on {names[theirs]}" for theirs, (own, _) in reversed(moved.items())
        ]
        if hits < HITS_TO_PROVE_AN_ORDER:
            return OTHER_ORDER.counted(len(lying), lying)
        raise InputError(
            f"{self.found.origin}: the boxes match but their classes do not, and it seems that "
            f"the classes are in another order: class {some(lying, 3)}. {OTHER_ORDER.advice}. "
            f"{OVERRIDE}"
        )
