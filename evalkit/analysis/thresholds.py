"""What a model finds, misses and falsely reports at each confidence threshold.

Matching goes from the best score down, so a threshold only cuts the matches short.
"""

from dataclasses import dataclass
from functools import cached_property
from math import floor
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, rank_by_score, run_starts
from evalkit.evaluation.curves import Curve, OperatingPoint
from evalkit.evaluation.notices import DETECTIONS_TO_TELL
from evalkit.evaluation.result import Result
from evalkit.schema.notices import Notice

WORTHWHILE_PRECISION = 0.05

SCORES_UNINFORMATIVE = Notice(
    "threshold-buys-nothing",
    "Detections whose scores barely separate right from wrong, so a higher threshold buys nothing",
    "Any that keeps a third of the finds adds under 5 points of precision",
)


@dataclass(frozen=True, eq=False)
class Sweep:
    """Every threshold that makes a difference, highest first. None falls between equal scores."""

    curve: Curve

    @classmethod
    def along(cls, curve: Curve) -> Self:
        last = np.flatnonzero(run_starts(curve.score[::-1])[::-1])
        return cls(
            Curve(
                curve.score[last],
                curve.true_positives[last],
                curve.false_positives[last],
                curve.objects,
            )
        )

    @classmethod
    def of(cls, result: Result, name: str | None = None) -> Self:
        """Of one class, or of all together."""
        if name is not None:
            return cls.along(result.curve(name))
        score = result.detections.boxes.score
        ranked = rank_by_score(np.zeros(len(score), np.int8), score)
        return cls.along(result.curve_through(ranked, int(result.objects.sum())))

    def at(self, confidence: float) -> OperatingPoint:
        (found,), (false_alarms,) = self.counts(np.array([confidence]))
        return OperatingPoint.of(confidence, found, false_alarms, self.curve.objects)

    def counts(self, confidences: Floats) -> tuple[Ints, Ints]:
        """Objects found and false alarms at each of these."""
        curve = self.curve
        kept = self._rising.searchsorted(-confidences, "right")
        if not len(curve.score):
            return kept, kept
        return curve.true_positives[kept - 1] * (kept > 0), curve.false_positives[kept - 1] * (
            kept > 0
        )

    @cached_property
    def _rising(self) -> Floats:
        return -self.curve.score

    def best(self, beta: float = 1.0) -> OperatingPoint | None:
        """The highest F-score, in which a miss weighs as much as beta squared false alarms."""
        true, false = self.curve.true_positives, self.curve.false_positives
        if not true.any():
            return None
        return self._point(int(np.argmax(true / (true + false + beta**2 * self.curve.objects))))

    def for_precision(self, precision: float) -> OperatingPoint | None:
        """The threshold that finds most while this precise, or None if none is."""
        found = self.curve.true_positives * (self.curve.precision >= precision)
        return self._point(int(found.argmax())) if found.any() else None

    def for_recall(self, recall: float) -> OperatingPoint | None:
        """The most precise threshold that finds this share of the objects, or None if none does."""
        enough: Mask = self.curve.recall >= recall
        return (
            self._point(int(np.where(enough, self.curve.precision, -1).argmax()))
            if enough.any()
            else None
        )

    def _point(self, step: int) -> OperatingPoint:
        return self.at(self.threshold(step))

    def threshold(self, step: int) -> float:
        """The shortest decimal that keeps the same detections, so it can be typed as shown."""
        score, *lower = self.curve.score[step : step + 2].tolist()
        short = (floor(score * 10**digits + 1e-9) / 10**digits for digits in range(2, 16))
        fits = (
            c
            for c in (short if abs(score) < 1e9 else ())
            if c <= score and all(c > s for s in lower)
        )
        return float(next(fits, score))

    def working_confidence(self) -> float:
        """The best-F1 threshold, or else one that keeps everything."""
        best = self.best()
        return best.confidence if best else float(self.curve.score.min(initial=0))

    def notices(self) -> tuple[Notice, ...]:
        curve = self.curve
        alerts = (
            int(curve.true_positives[-1] + curve.false_positives[-1]) if len(curve.score) else 0
        )
        if alerts < DETECTIONS_TO_TELL:
            return ()
        # The very top holds too few detections to go by, unless it is worth being cautious for.
        precision = curve.precision[3 * curve.true_positives >= curve.true_positives[-1]]
        cautious = self.best(beta=0.5)
        highest = max(precision.max(), (cautious and cautious.precision) or 0)
        is_flat = highest < precision[-1] + WORTHWHILE_PRECISION and 0 < precision[-1] < 0.9
        return SCORES_UNINFORMATIVE.counted(alerts if is_flat else 0)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What became of each box at one confidence. Every count in an analysis sums these masks."""

    confidence: float
    found: Mask  # (objects,)
    missed: Mask  # (objects,)
    hit: Mask  # (detections,)
    false_alarm: Mask  # (detections,)

    @classmethod
    def of(cls, result: Result, confidence: float) -> Self:
        outcomes, kept = result.outcomes(), result.detections.boxes.score >= confidence
        found = np.append(kept, False)[outcomes.detection_row]
        return cls(
            confidence,
            found,
            outcomes.counted & ~found,
            outcomes.true & kept,
            outcomes.false & kept,
        )

    def counts_by(self, of_object: Ints, of_detection: Ints, size: int) -> tuple[Ints, Ints, Ints]:
        """Found, missed and false alarms, by any numbering of the boxes such as class or image."""
        return (
            np.bincount(of_object[self.found], minlength=size),
            np.bincount(of_object[self.missed], minlength=size),
            np.bincount(of_detection[self.false_alarm], minlength=size),
        )
