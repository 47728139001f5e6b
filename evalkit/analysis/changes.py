"""How far a change in AP between two models is beyond the luck of the test images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask
from evalkit.analysis.intervals import (
    FEWEST_IMAGES,
    Interval,
    Spread,
    Support,
    errors_to_reach,
    wilson,
)
from evalkit.evaluation.result import Result

Verdict: TypeAlias = Literal["better", "worse", "undecided"]

FLOAT_NOISE = 1e-12
# A class is lost if none of its objects is found, where the other model finds them in this many
# runs; or, if the model never even names it, this many of them.
RUNS_TO_LOSE, OBJECTS_TO_LOSE = 3, 2


@dataclass(frozen=True, eq=False)
class Changes:
    """From a paired bootstrap. `resampled` has the differences in each class's AP."""

    old: Result
    new: Result
    resampled: Floats
    runs: Ints

    @cached_property
    def support(self) -> Support:
        return Support.of(self.old, self.runs)

    @cached_property
    def is_total(self) -> Mask:
        """By class: one model finds it, and the other not at all."""
        return self._lost(self.old, self.new) | self._lost(self.new, self.old)

    def _lost(self, old: Result, new: Result) -> Mask:
        classes = len(old.ap)
        found = old.truth.boxes.where(old.outcomes().detection_row >= 0)
        runs = found.moved(images=self.runs).images_per_class(classes)
        is_unsaid = np.bincount(new.detections.boxes.label, minlength=classes) == 0
        is_plain = is_unsaid & (np.bincount(found.label, minlength=classes) >= OBJECTS_TO_LOSE)
        lost: Mask = (new.class_ap == 0) & (old.class_ap > 0) & ((runs >= RUNS_TO_LOSE) | is_plain)
        return lost

    @cached_property
    def _alone(self) -> Floats:
        """If each of a rare class's images could as well have gone the other way."""
        change, runs = self.new.class_ap - self.old.class_ap, self.support.runs
        # A total loss is as uncertain as a proportion, after a made-up success and a failure.
        share = (np.abs(change) * runs + 1) / (runs + 2)
        of_loss = share * (1 - share) / (runs + 2)
        return np.where(self.is_total, of_loss, change**2 / np.maximum(runs, 1))

    @cached_property
    def _spread(self) -> Spread:
        change, is_rare = self.new.class_ap - self.old.class_ap, self.support.runs < FEWEST_IMAGES
        is_rare |= self.is_total
        return Spread.of(self.resampled, change, self.support, self._alone * is_rare)

    def overall(self, comparisons: int) -> Interval:
        delta = (self.new.map or 0) - (self.old.map or 0)
        return _around(delta, self._spread.mean_error, self.support.units, comparisons)

    def of_class(self, row: int, comparisons: int) -> tuple[Interval, Verdict]:
        delta = float(self.new.class_ap[row] - self.old.class_ap[row])
        error, runs = self._spread.class_error[row], int(self.support.runs[row])
        if self.is_total[row]:  # as uncertain as the AP of the model that finds it
            low, high = wilson(abs(delta), error, self.support.distinct_objects[row], runs)
            return ((low, high), "better") if delta > 0 else ((-high, -low), "worse")
        if self.support.too_few[row]:
            error = max(error, self._alone[row] ** 0.5)
            return _around(delta, error, runs, comparisons), "undecided"
        ends = _around(delta, error, runs, comparisons)
        return ends, verdict_of(ends)


def _around(delta: float, error: float, runs: int, comparisons: int) -> Interval:
    reach = errors_to_reach(runs, comparisons) * float(error) if runs > 1 else 2.0
    return max(delta - reach, -1.0), min(delta + reach, 1.0)


def verdict_of(interval: Interval) -> Verdict:
    low, high = interval
    return "better" if low > FLOAT_NOISE else "worse" if high < -FLOAT_NOISE else "undecided"
