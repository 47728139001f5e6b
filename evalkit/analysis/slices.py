"""Scores by object size, and by the user's own groups of images."""

from dataclasses import dataclass, replace

import numpy as np

from evalkit._support.arrays import mean_of_defined
from evalkit._support.progress import track
from evalkit.analysis.groups import Groups, members_of
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.protocols import COCO
from evalkit.evaluation.result import Result
from evalkit.evaluation.reweighting import Reweighting
from evalkit.evaluation.scoring import rescored
from evalkit.schema.notices import Notice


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


def size_slices(result: Result, verdicts: Verdicts) -> tuple[Slice, ...]:
    """By the protocol's area ranges, or else COCO's. None where the images' sizes are unknown."""
    if not result.protocol.areas:
        result = rescored(result, replace(result.protocol, areas=COCO.areas))
    if result.truth.unit != "pixels":
        return ()
    sizes = result.measure.object_area, result.measure.detection_area()
    slices = []
    for area, scores in zip(result.protocol.areas, result.by_area[1:], strict=True):
        # Unlike AP's, these ranges leave out their upper end, so that the counts add up.
        of_object, of_detection = (
            ((size >= area.low) & (size < area.high)).astype(np.int8) for size in sizes
        )
        inside = (count[1] for count in verdicts.counts_by(of_object, of_detection, 2))
        slices.append(Slice.of(area.name, mean_of_defined(scores.ap), *inside))
    return tuple(slices)


def group_slices(
    result: Result, verdicts: Verdicts, groups: Groups, encoding: str | None
) -> tuple[tuple[Slice, ...], tuple[Notice, ...]]:
    images = result.truth.images
    members, notices = members_of(images, groups, encoding)
    counts = verdicts.counts_by(
        result.truth.boxes.image, result.detections.boxes.image, len(images)
    )
    slices, reweighting = [], Reweighting(result)
    for name, rows in track(sorted(members.items()), "Scoring groups"):
        chosen = np.zeros(len(images), np.int64)
        chosen[rows] = 1
        ap = mean_of_defined(reweighting.ap(chosen))
        slices.append(Slice.of(name, ap, *(int(count @ chosen) for count in counts)))
    return tuple(slices), notices
