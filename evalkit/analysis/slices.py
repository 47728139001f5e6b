"""Scores by object size, and by the user's own groups of images."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import Ints, mean_of_defined
from evalkit._support.progress import track
from evalkit.analysis.groups import Members
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.protocols import COCO
from evalkit.evaluation.result import Result
from evalkit.evaluation.reweighting import Reweighting
from evalkit.evaluation.scoring import rescored


@dataclass(frozen=True)
class Slice:
    name: str
    map: float | None
    objects: int
    found: int
    missed: int
    false_alarms: int
    precision: float | None
    recall: float | None

    @classmethod
    def of(cls, name: str, ap: float | None, found: int, missed: int, false_alarms: int) -> "Slice":
        at = OperatingPoint.of(0, found, false_alarms, found + missed)
        return cls(
            name,
            ap,
            at.found + at.missed,
            at.found,
            at.missed,
            at.false_alarms,
            at.precision,
            at.recall,
        )


class Sizes(NamedTuple):
    slices: tuple[Slice, ...]
    of_object: Ints  # the first slice that each is in, or their number if it is in none
    of_detection: Ints


def size_slices(result: Result, verdicts: Verdicts) -> Sizes:
    """By the protocol's area ranges, or else COCO's. None where the images' sizes are unknown."""
    if not result.protocol.areas:
        result = rescored(result, replace(result.protocol, areas=COCO.areas))
    sizes = result.measure.object_area, result.measure.detection_area()
    ranges = result.protocol.areas if result.truth.unit == "pixels" else ()
    slices, first = [], [np.full(len(size), len(ranges), np.int16) for size in sizes]
    for row, area in reversed(list(enumerate(ranges))):
        # Unlike AP's, these ranges leave out their upper end, so that the counts add up.
        objects, detections = ((size >= area.low) & (size < area.high) for size in sizes)
        first[0][objects], first[1][detections] = row, row
        counts = verdicts.counts_by(objects.view(np.int8), detections.view(np.int8), 2)
        ap = mean_of_defined(result.by_area[row + 1].ap)
        slices.append(Slice.of(area.name, ap, *(count[1] for count in counts)))
    return Sizes(tuple(reversed(slices)), *first)


def group_slices(result: Result, verdicts: Verdicts, members: Members) -> tuple[Slice, ...]:
    if not members:
        return ()
    images = result.truth.images
    counts = verdicts.counts_by(
        result.truth.boxes.image, result.detections.boxes.image, len(images)
    )
    slices, reweighting = [], Reweighting(result)
    for name, rows in track(sorted(members.items()), "Scoring groups"):
        chosen = np.zeros(len(images), np.int64)
        chosen[rows] = 1
        ap = mean_of_defined(reweighting.ap(chosen))
        slices.append(Slice.of(name, ap, *(int(count @ chosen) for count in counts)))
    return tuple(slices)
