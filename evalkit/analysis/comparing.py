"""`compare`: is the candidate better than the baseline, beyond the luck of the test images?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np

from evalkit._support.arrays import Ints
from evalkit._support.tables import Table, Tabular
from evalkit.adapters.reading import inputs_of
from evalkit.analysis.changes import Changes, Verdict, verdict_of
from evalkit.analysis.examples import Example, example
from evalkit.analysis.intervals import Interval
from evalkit.analysis.resampling import Resampling
from evalkit.analysis.study import Study
from evalkit.analysis.thresholds import Sweep, Verdicts
from evalkit.errors import InputError
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score
from evalkit.options.functions import CompareOptions
from evalkit.schema.notices import Notice, attributed

EXAMPLES = 10
GROUP_RESAMPLES = 200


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
class GroupChange:
    """The interval allows for the number of groups."""

    name: str
    images: int
    baseline: float | None
    candidate: float | None
    delta: float | None
    low: float | None
    high: float | None
    verdict: Verdict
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
    groups: tuple[GroupChange, ...] = ()

    @property
    def unjudged(self) -> list[str]:
        """The classes with too few examples for any verdict short of a total loss."""
        rare = (c for c in self.classes if c.too_few and c.delta is not None)
        return [each.name for each in rare if each.verdict == "undecided"]

    def shortfalls(self, overall: bool = True, by_class: bool = True) -> list[str]:
        """The gates that the candidate fails, in words."""
        failed = ["mAP fell by more than chance"] if overall and self.verdict == "worse" else []
        return failed + [
            f"AP of {c.name} fell " + ("by more than chance" if c.candidate else "to 0")
            for c in self.classes
            if by_class and c.verdict == "worse"
        ]

    def tables(self) -> dict[str, Table]:
        changed = {"fixed": self.fixed.rows, "broken": self.broken.rows}
        objects = (
            example(self.results[0], kind, truth=r) for kind in changed for r in changed[kind]
        )
        return {
            "classes": Table.of(ClassChange, self.classes),
            "objects": Table.of(Example, objects),
            "groups": Table.of(GroupChange, self.groups),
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
    confidences = [
        Sweep.of(side).working_confidence() if inputs.confidence is None else inputs.confidence
        for side in results
    ]
    study = Study.of(old, inputs, needs_resampling=True)
    return comparison(study, old, new, *map(Verdicts.of, results, confidences))


def comparison(
    study: Study, old: Result, new: Result, before: Verdicts, after: Verdicts
) -> Comparison:
    resampling = study.resampling
    assert resampling
    if old.map is None or new.map is None:
        raise InputError(
            f"{old.truth.origin}: has no objects to count, so there is nothing to compare"
        )
    changes = study.changes(old, new)
    interval = changes.overall(1)
    fixed = np.flatnonzero(before.missed & after.found)
    broken = np.flatnonzero(before.found & after.missed)

    def objects(kind: str, rows: Ints) -> Objects:
        return Objects(len(rows), tuple(example(old, kind, truth=r) for r in rows[:EXAMPLES]), rows)

    whole = Comparison(
        verdict_of(interval),
        _sentence(old.map, new.map, interval),
        old.protocol.name,
        old.map,
        new.map,
        new.map - old.map,
        interval,
        resampling.count,
        resampling.seed,
        tuple(_class_changes(changes, fixed, broken)),
        (before.confidence, after.confidence),
        objects("fixed", fixed),
        objects("broken", broken),
        attributed({"baseline": old.notices, "candidate": new.notices}) + study.notices,
        (old, new),
    )
    groups = (
        _group_change(whole, name, np.unique(rows), resampling, len(study.members))
        for name, rows in study.members.items()
    )
    return replace(whole, groups=tuple(groups))


def _class_changes(changes: Changes, fixed: Ints, broken: Ints) -> Iterator[ClassChange]:
    old, new, too_few = changes.old, changes.new, changes.support.too_few.tolist()
    labels = (old.truth.boxes.label[rows] for rows in (fixed, broken))
    counts = np.array([np.bincount(each, minlength=len(old.ap)) for each in labels]).T.tolist()
    judged = max(too_few.count(False), 1)
    for row, (name, before) in enumerate(old.ap.items()):
        after = new.ap[name]
        if before is None or after is None:
            yield ClassChange(
                name, before, after, None, None, None, "undecided", True, *counts[row]
            )
            continue
        ends, verdict = changes.of_class(row, judged)
        yield ClassChange(
            name, before, after, after - before, *ends, verdict, too_few[row], *counts[row]
        )


def _group_change(
    whole: Comparison, name: str, rows: Ints, resampling: Resampling, groups: int
) -> GroupChange:
    old, new = (score(side.pair.take_images(rows), side.protocol) for side in whole.results)
    image = whole.results[0].truth.boxes.image
    fixed, broken = (int(np.isin(image[o.rows], rows).sum()) for o in (whole.fixed, whole.broken))
    if old.map is None or new.map is None:
        return GroupChange(name, len(rows), None, None, None, None, None, "undecided", 0, 0)
    within = resampling.among(rows, min(resampling.count, GROUP_RESAMPLES))
    ends = Changes(old, new, within.ap(new) - within.ap(old), within.runs).overall(groups)
    return GroupChange(
        name, len(rows), old.map, new.map, new.map - old.map, *ends, verdict_of(ends), fixed, broken
    )


def _sentence(old: float, new: float, interval: Interval) -> str:
    opening = {
        "better": "The candidate is better",
        "worse": "The candidate is worse",
        "undecided": "These images cannot tell the two apart",
    }[verdict_of(interval)]
    return (
        f"{opening}: mAP goes from {old:.4f} to {new:.4f}, a change of {new - old:+.4f} "
        f"(95% interval {interval[0]:+.4f} to {interval[1]:+.4f})."
    )
