"""A few images on which to try readings of the detections."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, run_starts
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.repairs import repaired
from evalkit.geometry.sweep import Overlaps, overlapping
from evalkit.schema.boxes import Boxes

SAMPLE_IMAGES, SAMPLE_OBJECTS = 64, 400
# Less overlap than this says nothing for any reading.
NEAR = 0.3


class AsWritten(NamedTuple):
    """Both sides on the truth's images, but each with its own classes, unit and layout."""

    truth: Loaded
    found: Loaded
    stated_size: Floats  # of each image, in the detections' file
    assume: frozenset[str]  # the repairs that the user asks for

    def sample(self, eligible: Mask | None = None) -> "Sample":
        objects = np.bincount(self.truth.boxes.image, minlength=len(self.truth.images))
        usable = (objects > 0) & self.found.images_with_boxes()
        rows = np.flatnonzero(usable if eligible is None else usable & eligible)
        step = max(len(rows) // SAMPLE_IMAGES, objects[rows].sum() // SAMPLE_OBJECTS, 1)
        chosen = np.zeros(len(objects), bool)
        chosen[rows[::step]] = True
        truth = self.truth.boxes.where(chosen.take(self.truth.boxes.image))
        spread = truth.take(np.arange(0, len(truth), max(len(truth) // SAMPLE_OBJECTS, 1)))
        return Sample(self, chosen, spread, len(truth))


@dataclass(frozen=True, eq=False)
class Sample:
    written: AsWritten
    chosen: Mask  # of the images
    objects: Boxes
    count: int  # of the objects on those images; of very full ones, `objects` has only a few

    @cached_property
    def detections(self) -> Boxes:
        found = self.written.found.boxes
        return found.where(self.chosen.take(found.image))

    def best(
        self, assume: Set[str], boxes: Boxes | None = None, size: Floats | None = None
    ) -> Boxes:
        """As many of the best detections as there are objects, so repaired, in the truth's unit."""
        truth, found, stated, _ = self.written
        size = truth.images.size if size is None else size
        boxes = self.detections if boxes is None else boxes
        moves_score = not assume.isdisjoint(("score-second", "score-last"))
        boxes = boxes if moves_score else top(boxes, self.count)
        boxes = top(repaired(found, boxes, assume, size, stated), self.count)
        xywh = boxes.xywh
        if found.unit != truth.unit:
            scale = np.tile(size.take(boxes.image, axis=0), 2)
            xywh = xywh * scale if truth.unit == "pixels" else xywh / scale
        return replace(boxes, xywh=np.nan_to_num(xywh))

    def hits(
        self, label: Ints | None = None, truth_label: Ints | None = None, iou: float = 0.5
    ) -> int:
        """Objects found, if each side's classes are these rows of one table; else of any class."""
        found, objects = self.best(self.written.assume), self.objects
        pairs = Overlaps.joined(
            overlapping(objects.xywh, objects.image, found.xywh, found.image, iou)
        )
        if label is not None and truth_label is not None:
            agrees = label[found.label[pairs.detection]] == truth_label[objects.label[pairs.truth]]
            pairs = pairs.take(agrees)
        return int(np.count_nonzero(run_starts(pairs.truth)))


def top(boxes: Boxes, count: int) -> Boxes:
    """The best-scoring boxes, in their own order."""
    if len(boxes) <= count:
        return boxes
    return boxes.take(np.sort(np.argpartition(-boxes.score, count)[:count]))
