"""A result among the classes that its protocol leaves out, which explain some of its errors.

Scored alone, a van that was taken for a car is just missed. With the cars in view it is not.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Ints, Mask
from evalkit.analysis.examples import Example, example
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score


@dataclass(frozen=True, eq=False)
class Surroundings:
    whole: Result  # of every class; the result itself, where that leaves none out
    classes: Mask  # which of the whole's are the result's
    objects: Mask  # likewise
    detections: Mask
    verdicts: Verdicts  # of the whole

    @classmethod
    def of(cls, result: Result, verdicts: Verdicts) -> Self:
        rules, whole = result.protocol, result
        if rules.classes is not None and not rules.class_agnostic:
            cap = None if rules.cap_grows else rules.image_cap
            whole = score(result.pair, replace(rules, classes=None, image_cap=cap))
        classes = np.array([name in result.ap for name in whole.ap], bool)
        objects, detections = (
            classes[whole.truth.boxes.label],
            classes[whole.detections.boxes.label],
        )
        if whole is not result:
            own, verdicts = verdicts, Verdicts.of(whole, verdicts.confidence)
            # Others can use up an image's cap, so the result's own verdicts come first.
            verdicts.found[objects], verdicts.missed[objects] = own.found, own.missed
            verdicts.hit[detections], verdicts.false_alarm[detections] = own.hit, own.false_alarm
        return cls(whole, classes, objects, detections, verdicts)

    def example(self, kind: str, detection: int = -1, truth: int = -1) -> Example:
        """From rows of the whole. It gets the result's rows, or None for a class left out."""
        described = example(self.whole, kind, detection, truth)
        if self.classes.all():
            return described
        return replace(
            described,
            detection_row=_row_among(self.detections, detection),
            truth_row=_row_among(self.objects, truth),
        )

    def concerning(self, target: Ints) -> Mask:
        """The detections that are the result's own, or that aim at one of its objects."""
        return np.asarray(self.detections | np.append(self.objects, False)[target])


def _row_among(kept: Mask, row: int) -> int | None:
    return int(np.count_nonzero(kept[:row])) if row >= 0 and kept[row] else None


def spread_over(kept: Mask, values: NDArray[Any], filler: int) -> NDArray[Any]:
    """A column of the result as one of the whole."""
    column = np.full(len(kept), filler, values.dtype)
    column[kept] = values
    return column
