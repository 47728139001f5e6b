"""`compare`: is the candidate better than the baseline, beyond the luck of the test images?"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, Unpack

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit._support.tables import Table, Tabular
from evalkit.adapters.reading import inputs_of
from evalkit.analysis.examples import Example, example
from evalkit.analysis.intervals import (
    Interval,
    Spread,
    Support,
    errors_to_reach,
    resample_count,
    resampled_ap,
)
from evalkit.analysis.thresholds import Sweep, Verdicts
from evalkit.errors import InputError
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.options.functions import CompareOptions
from evalkit.schema.notices import Notice, attributed

Verdict: TypeAlias = Literal["better", "worse", "undecided"]

EXAMPLES = 10
FLOAT_NOISE = 1e-12


@dataclass(frozen=True)
class ClassChange:
    """The interval allows for the number of classes: all of them hold together 95% of the time."""

    name: str
    baseline: float | None
    candidate: float | None
    delta: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    too_few: bool
    fixed: int
    broken: int


@dataclass(frozen=True)
class Objects:
    count: int
    examples: tuple[Example, ...]
    rows: Ints = field(repr=False, compare=False)


@dataclass(frozen=True)
class Comparison(Tabular):
    verdict: Verdict
    sentence: str
    protocol: str
    baseline: float
    candidate: float
    delta: float
    interval: Interval
    resamples: int
    seed: int
    classes: tuple[ClassChange, ...]
    confidences: tuple[float, float]  # at which each model's objects count as found
    fixed: Objects  # missed by the baseline and found by the candidate
    broken: Objects  # the reverse
    notices: tuple[Notice, ...]
    results: tuple[Result, Result] = field(repr=False)

    def tables(self) -> dict[str, Table]:
        changed = {"fixed": self.fixed.rows, "broken": self.broken.rows}
        objects = (
            example(self.results[0], kind, truth=r) for kind in changed for r in changed[kind]
        )
        return {
            "classes": Table.of(ClassChange, self.classes),
            "objects": Table.of(Example, objects),
        }


def compare(
    truth: Scorable,
    baseline: Scorable,
    candidate: Scorable | None = None,
    protocol: str | Protocol | None = None,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """A paired bootstrap of two models. Two results may stand for the three inputs.

    Objects count as found at `confidence`, or else at each model's own best-F1 threshold.
    """
    inputs = inputs_of(CompareOptions, options)
    results = evaluate_all(truth, [baseline, candidate], protocol, inputs)
    if len(results) != 2:
        raise InputError("compare takes a ground truth and two models, or two results")
    old, new = results
    count, seed = resample_count(inputs.resamples, old), inputs.seed
    changes = resampled_ap(new, count, seed) - resampled_ap(old, count, seed)
    return comparison(old, new, changes, seed, inputs.confidence)


def comparison(
    old: Result, new: Result, changes: Floats, seed: int, confidence: float | None, rivals: int = 1
) -> Comparison:
    """`changes` are the resamples' differences in AP. `rivals` is the number of candidates."""
    if old.map is None or new.map is None:
        raise InputError(
            f"{old.truth.origin}: has no objects to count, so there is nothing to compare"
        )
    support, change = Support.of(old), new.class_ap - old.class_ap
    # If each image could as well have gone the other way, the change would vary by this much.
    spread = Spread.of(changes, change, support, change**2 / np.maximum(support.images, 1))
    delta = new.map - old.map
    interval = _around(delta, spread.mean_error, support.labelled_images, rivals)

    before, after = (
        Verdicts.of(side, Sweep.of(side).working_confidence() if confidence is None else confidence)
        for side in (old, new)
    )
    fixed = np.flatnonzero(before.missed & after.found)
    broken = np.flatnonzero(before.found & after.missed)
    by_class = [
        np.bincount(old.truth.boxes.label[rows], minlength=len(old.ap)) for rows in (fixed, broken)
    ]
    too_few, classes = support.too_few.tolist(), []
    judged = max(too_few.count(False), 1)
    for row, (name, a) in enumerate(old.ap.items()):
        b, counts = new.ap[name], (int(by_class[0][row]), int(by_class[1][row]))
        if a is None or b is None:
            classes.append(ClassChange(name, a, b, None, None, None, "undecided", True, *counts))
            continue
        ends = _around(b - a, spread.class_error[row], int(support.images[row]), judged)
        verdict: Verdict = "undecided" if too_few[row] else _verdict(ends)
        classes.append(ClassChange(name, a, b, b - a, *ends, verdict, too_few[row], *counts))

    def objects(kind: str, rows: Ints) -> Objects:
        return Objects(len(rows), tuple(example(old, kind, truth=r) for r in rows[:EXAMPLES]), rows)

    return Comparison(
        _verdict(interval),
        _sentence(old.map, new.map, interval),
        old.protocol.name,
        old.map,
        new.map,
        delta,
        interval,
        len(changes),
        seed,
        tuple(classes),
        (before.confidence, after.confidence),
        objects("fixed", fixed),
        objects("broken", broken),
        attributed({"baseline": old.notices, "candidate": new.notices}),
        (old, new),
    )


def _around(delta: float, error: float, images: int, comparisons: int) -> Interval:
    reach = errors_to_reach(images, comparisons) * float(error) if images > 1 else 2.0
    return max(delta - reach, -1.0), min(delta + reach, 1.0)


def _verdict(interval: Interval) -> Verdict:
    low, high = interval
    return "better" if low > FLOAT_NOISE else "worse" if high < -FLOAT_NOISE else "undecided"


def _sentence(old: float, new: float, interval: Interval) -> str:
    opening = {
        "better": "The candidate is better",
        "worse": "The candidate is worse",
        "undecided": "These images cannot tell the two apart",
    }[_verdict(interval)]
    return (
        f"{opening}: mAP goes from {old:.4f} to {new:.4f}, a change of {new - old:+.4f} "
        f"(95% interval {interval[0]:+.4f} to {interval[1]:+.4f})."
    )
