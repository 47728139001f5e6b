"""Precision-recall curves and their average precision.

Precision rises only at a true positive, so a curve is fully described by how many false
positives rank before each of them. That is far less data than the detections themselves.
"""

from dataclasses import dataclass

import numpy as np

from evalkit.arrays import Floats, Ints, ratio, totals_before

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


def average_precision(
    hits: Ints, false_before: Ints, false_total: Ints, objects: Ints, interpolation: str
) -> Floats:
    """AP of many curves at once; NaN for one without objects.

    `hits`, `false_total` and `objects` have a row per curve. `false_before` has one per true
    positive, curve after curve.
    """
    start = totals_before(hits)
    curve = np.repeat(np.arange(len(hits)), hits)
    nth = np.arange(1, len(curve) + 1) - np.repeat(start[:-1], hits)
    envelope = _highest_from_here_on(nth / (nth + false_before), curve)
    if interpolation == "all-point":
        return ratio(np.bincount(curve, envelope, len(hits)), objects)

    # Each level takes its precision from the first true positive that reaches it. Ultralytics'
    # np.interp looks past a level that is met exactly, hence the other side.
    recall = nth / np.repeat(objects, hits)
    if interpolation in RECALL_LEVELS:
        whole = len(RECALL_LEVELS[interpolation])
        reached = RECALL_LEVELS[interpolation].searchsorted(recall, "right").astype(float)
    else:
        whole = len(TRAPEZOID_LEVELS) - 1
        reached = np.append(0, TRAPEZOID_WEIGHTS.cumsum())[TRAPEZOID_LEVELS.searchsorted(recall)]
    gained = np.diff(reached, prepend=0)
    first = start[:-1][hits > 0]
    gained[first] = reached[first]
    area = np.bincount(curve, envelope * gained, len(hits)).astype(float)
    if interpolation == "trapezoid-old":
        area += _slope_to_full_recall(hits, false_total, objects)
    return np.where(objects > 0, area / whole, np.nan)


def _highest_from_here_on(values: Floats, curve: Ints) -> Floats:
    # Complex numbers compare by their real part first, so the running maximum restarts per curve.
    keyed = np.empty(len(values), complex)
    keyed.real, keyed.imag = -curve[::-1], values[::-1]
    return np.maximum.accumulate(keyed, out=keyed).imag[::-1]


def _slope_to_full_recall(hits: Ints, false_total: Ints, objects: Ints) -> Floats:
    """What old Ultralytics credits for recall never reached: a line from the last point to (1, 0)."""
    recall = (hits / np.maximum(objects, 1))[:, None]
    precision = hits / np.maximum(hits + false_total, 1)
    height = (1 - TRAPEZOID_LEVELS) / np.where(recall < 1, 1 - recall, 1)
    credit: Floats = precision * (height * (recall <= TRAPEZOID_LEVELS) @ TRAPEZOID_WEIGHTS)
    return credit
