"""Precision-recall curves and their average precision.

Precision rises only at a true positive, so a curve is fully described by how many false
positives rank before each of them. That is far less data than the detections themselves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, expand, ratio, run_starts, totals_before

# Built as the reference tools build them, since 3 * 0.1 > 0.3 and a recall of 0.3 misses it.
RECALL_LEVELS = {"11-point": np.arange(11) * 0.1, "101-point": np.linspace(0, 1, 101)}
TRAPEZOID_LEVELS = RECALL_LEVELS["101-point"]
TRAPEZOID_WEIGHTS = np.array([0.5, *[1.0] * 99, 0.5])


@dataclass(frozen=True, eq=False)
class Curve:
    """One class's counted detections, best first."""

    score: Floats
    true_positives: Ints  # cumulative
    false_positives: Ints  # cumulative
    objects: int

    @property
    def precision(self) -> Floats:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Floats:
        return ratio(self.true_positives, np.array(self.objects))

    @property
    def interpolated(self) -> Floats:
        """The highest precision at this recall or beyond."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    @property
    def f1(self) -> Floats:
        alerts = self.true_positives + self.false_positives
        return ratio(2 * self.true_positives, alerts + self.objects)


@dataclass(frozen=True, eq=False)
class Steps:
    """The true positives at which a class's recall reaches new levels, and how many levels.

    AP is the sum, over the steps reached, of that weight times the best precision from there on.
    The steps depend only on the number of objects, so all IoU thresholds share them.
    """

    label: Ints
    nth: Ints  # from 0
    weight: Floats
    whole: Floats  # by class: the sum of all weights
    objects: Ints
    interpolation: str

    @classmethod
    def of(cls, objects: Ints, interpolation: str) -> "Steps":
        if interpolation == "all-point":
            label, nth = expand(np.zeros_like(objects), objects)
            return cls(label, nth, np.ones(len(nth)), objects.astype(float), objects, interpolation)

        is_trapezoid = interpolation not in RECALL_LEVELS
        levels = TRAPEZOID_LEVELS if is_trapezoid else RECALL_LEVELS[interpolation]
        weights = TRAPEZOID_WEIGHTS if is_trapezoid else np.ones(len(levels))
        # Ultralytics' np.interp looks past a level that is met exactly.
        falls_short = np.less_equal if is_trapezoid else np.less
        present = np.flatnonzero(objects)
        count = objects[present, None]
        # The product is within one of the answer; the division decides, as in the references.
        needed = np.maximum(np.floor(levels * count), 1)
        needed += falls_short(needed / count, levels)
        needed += falls_short(needed / count, levels)
        label, nth = np.repeat(present, len(levels)), needed.ravel().astype(np.int64) - 1
        first = np.flatnonzero(run_starts(label, nth))
        weight = np.add.reduceat(np.tile(weights, len(present)), first)
        return cls(
            label[first], nth[first], weight, (objects > 0) * weights.sum(), objects, interpolation
        )

    def average_precision(self, hits: Ints, false_before: Ints, false_total: Ints) -> Floats:
        """AP of many curves at once; NaN for a class without objects.

        `hits` and `false_total` are (thresholds, classes). `false_before` has a row per true
        positive, curve after curve.
        """
        start = totals_before(hits.ravel())
        true = np.arange(1.0, start[-1] + 1) - np.repeat(start[:-1], hits.ravel())
        precision = np.divide(true, true + false_before, out=true)
        level, step = np.nonzero(self.nth < hits.take(self.label, axis=1))
        curve = level * len(self.objects) + self.label.take(step)
        best = np.maximum.reduceat(precision, start.take(curve) + self.nth.take(step))
        heights = _highest_from_here_on(best, curve) * self.weight.take(step)
        area = np.bincount(curve, heights, hits.size).reshape(hits.shape) * 1.0
        if self.interpolation == "trapezoid-old":
            area += _slope_to_full_recall(hits, false_total, self.objects)
        return ratio(area, self.whole)


def _highest_from_here_on(values: Floats, curve: Ints) -> Floats:
    # Complex numbers compare by their real part first, so the running maximum restarts per curve.
    keyed = np.empty(len(values), complex)
    keyed.real, keyed.imag = -curve[::-1], values[::-1]
    return np.maximum.accumulate(keyed).imag[::-1]


def _slope_to_full_recall(hits: Ints, false_total: Ints, objects: Ints) -> Floats:
    """Old Ultralytics' credit for recall never reached: a line from the last point to (1, 0)."""
    recall = (hits / np.maximum(objects, 1))[..., None]
    precision = hits / np.maximum(hits + false_total, 1)
    height = (1 - TRAPEZOID_LEVELS) / np.where(recall < 1, 1 - recall, 1)
    credit: Floats = precision * (height * (recall <= TRAPEZOID_LEVELS) @ TRAPEZOID_WEIGHTS)
    return credit


@dataclass(frozen=True)
class OperatingPoint:
    """The counts when detections scoring `confidence` or more are kept."""

    confidence: float
    found: int
    missed: int
    false_alarms: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, confidence: float, found: int, false_alarms: int, objects: int) -> Self:
        found, false_alarms, objects = int(found), int(false_alarms), int(objects)
        alerts = found + false_alarms
        return cls(
            confidence,
            found,
            objects - found,
            false_alarms,
            found / alerts if alerts else None,
            found / objects if objects else None,
            2 * found / (alerts + objects) if objects else None,
        )
