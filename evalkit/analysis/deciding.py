"""Which of several models to ship. The first is the incumbent."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import NormalDist
from typing import Literal, TypeAlias

from evalkit.analysis.changes import FLOAT_NOISE, Verdict, verdict_of
from evalkit.analysis.intervals import LEVEL, Interval
from evalkit.analysis.study import Study
from evalkit.evaluation.result import Result

Action: TypeAlias = Literal["ship", "keep", "undecided", "none"]

POWER = 0.8  # the chance that the images asked for would show a change of the size seen
MOST_GROWTH = 100  # beyond so many times the images, no number is worth stating


@dataclass(frozen=True)
class RunnerUp:
    name: str
    delta: float  # by which the candidate leads it
    interval: Interval
    verdict: Verdict


@dataclass(frozen=True)
class Decision:
    action: Action  # "none" where no model meets the targets
    incumbent: str
    candidate: str  # the highest scoring of the others, of those that meet the targets if any do
    by_targets: bool  # the targets settle it, whatever the comparison says
    more_images: int | None  # roughly, to settle an undecided one
    holds_among_several: (
        bool | None
    )  # a win still stands when the number of candidates is allowed for
    runner_up: RunnerUp | None


def decide(study: Study, results: Mapping[str, Result], failing: Collection[str]) -> Decision:
    incumbent, *others = results
    eligible = [name for name in others if name not in failing]
    candidate, *rest = sorted(eligible or others, key=lambda name: -(results[name].map or 0))
    old, new = results[incumbent], results[candidate]
    if incumbent in failing or not eligible:
        by_targets: Action = "ship" if eligible else "none" if incumbent in failing else "keep"
        runner_up = _runner_up(study, results, candidate, rest) if eligible else None
        return Decision(by_targets, incumbent, candidate, True, None, None, runner_up)
    if study.resampling is None:
        return Decision("undecided", incumbent, candidate, False, None, None, None)

    changes = study.changes(old, new)
    interval = changes.overall(1)
    verdict = verdict_of(interval)
    if verdict == "better":
        holds = verdict_of(changes.overall(len(others))) == "better" if others[1:] else None
        runner_up = _runner_up(study, results, candidate, rest)
        return Decision("ship", incumbent, candidate, False, None, holds, runner_up)
    if verdict == "worse":
        return Decision("keep", incumbent, candidate, False, None, None, None)
    delta, images = (new.map or 0) - (old.map or 0), len(old.truth.images)
    more = images_to_tell(delta, interval, images) if changes.support.units > 1 else None
    return Decision("undecided", incumbent, candidate, False, more, None, None)


def _runner_up(
    study: Study, results: Mapping[str, Result], candidate: str, rest: list[str]
) -> RunnerUp | None:
    if not rest or study.resampling is None:
        return None
    second, first = results[rest[0]], results[candidate]
    interval = study.changes(second, first).overall(1)
    return RunnerUp(rest[0], (first.map or 0) - (second.map or 0), interval, verdict_of(interval))


def images_to_tell(delta: float, interval: Interval, images: int) -> int | None:
    """How many more, to two figures. An interval narrows with the root of their number."""
    if abs(delta) < FLOAT_NOISE:
        return None
    quantile = NormalDist().inv_cdf
    reach = (interval[1] - interval[0]) / 2 * (1 + quantile(POWER) / quantile((1 + LEVEL) / 2))
    growth = (reach / delta) ** 2
    if growth > MOST_GROWTH:
        return None
    more = max(images * (growth - 1), 10)
    step = int(10 ** (floor(log10(more)) - 1))
    return ceil(more / step) * step
