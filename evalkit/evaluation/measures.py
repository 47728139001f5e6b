"""What overlap is measured on. It finds the pairs that overlap enough."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask
from evalkit.evaluation.protocols import Protocol
from evalkit.geometry.layouts import areas
from evalkit.geometry.sweep import Overlaps, overlapping
from evalkit.schema.boxes import BOXLESS, Boxes

# An IoU of exactly 0.5 must not come out as 0.49999999999 where the arithmetic rounds.
SLACK = 1e-9


class Side(NamedTuple):
    """Some rows of the labels or of the detections. Only rows of one group are paired."""

    rows: Ints
    group: Ints

    @classmethod
    def by_class(cls, boxes: Boxes, rows: Ints, classes: int) -> "Side":
        """With a group for each image and class."""
        return cls(rows, boxes.image[rows] * np.int64(classes) + boxes.label[rows])


@dataclass(frozen=True, eq=False)
class Measure:
    """On boxes."""

    truth: Boxes
    found: Boxes
    unit: str
    object_area: Floats
    cost: ClassVar[int] = 1  # of matching a detection, beside that for a box

    @property
    def slack(self) -> float:
        return SLACK if self.unit == "fractions" else 0.0

    @property
    def unlabelled(self) -> Mask:
        """The objects that lack what is measured."""
        return np.zeros(len(self.truth), bool)

    def detection_area(self, rows: slice = slice(None)) -> Floats:
        """As in pycocotools: its box's, unless it came without one."""
        area = areas(self.found.xywh[rows])
        if BOXLESS not in self.found.extras:
            return area
        return np.where(self.found.having(BOXLESS)[rows], self.found.area[rows], area)

    def overlaps(
        self, objects: Side, found: Side, least: float, region: Mask | None, protocol: Protocol
    ) -> Iterator[Overlaps]:
        """Pairs of places in the two sides, in the objects' order. `region` is by such place."""
        sides = self.truth.xywh.take(objects.rows, axis=0), self.found.xywh.take(found.rows, axis=0)
        for xywh in sides if protocol.inclusive_pixels else ():
            xywh[:, 2:] += xywh[:, 2:] >= 0
        return overlapping(sides[0], objects.group, sides[1], found.group, least, region)
