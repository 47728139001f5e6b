"""The numbers on the report page. The templates put them into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from evalkit._support.arrays import Floats, mean_of_defined
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.changes import Changes
from evalkit.analysis.comparing import Comparison, comparison
from evalkit.analysis.intervals import ClassInterval, Interval, Support, intervals
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.protocols import COCO
from evalkit.evaluation.result import Result, reaches
from evalkit.evaluation.scoring import rescored
from evalkit.reporting.sketches import Sketch, confidence_grid


@dataclass(frozen=True)
class Targets:
    map: float | None = None
    precision: float | None = None
    recall: float | None = None

    def confidence(self, result: Result) -> float | None:
        """The threshold that comes nearest to meeting them, where they bear on it."""
        if self.recall is not None:
            point = Sweep.of(result).for_recall(self.recall)
        elif self.precision is not None:
            point = Sweep.of(result).for_precision(self.precision)
        else:
            return None
        return point.confidence if point else None

    def judge(self, analysis: Analysis) -> tuple["Target", ...]:
        at = analysis.thresholds.chosen
        actual = {"map": analysis.map, "precision": at.precision, "recall": at.recall}
        return tuple(
            Target(name, wanted, value, reaches(value, wanted))
            for name, value in actual.items()
            if (wanted := getattr(self, name)) is not None
        )


@dataclass(frozen=True)
class Target:
    measure: str
    wanted: float
    actual: float | None
    met: bool


@dataclass(frozen=True)
class ClassRow:
    name: str
    ap: float | None
    interval: ClassInterval | None
    too_few: bool
    at: OperatingPoint
    best: OperatingPoint | None
    sketch: Sketch


def class_rows(analysis: Analysis) -> list[ClassRow]:
    """Worst first, with the classes that have no AP at the end."""
    grid = confidence_grid(analysis.sweep)[::20]
    support = Support.of(analysis.result, analysis.resampling.runs if analysis.resampling else None)
    spans = analysis.intervals.classes if analysis.intervals else [None] * len(analysis.classes)
    rows = [
        ClassRow(
            each.name,
            each.ap,
            span,
            too_few,
            each.thresholds.chosen,
            each.thresholds.best_f1,
            Sketch.of(analysis.result.curve(each.name), grid),
        )
        for each, span, too_few in zip(
            analysis.classes, spans, support.too_few.tolist(), strict=True
        )
    ]
    return sorted(rows, key=lambda row: (row.ap is None, row.ap or 0))


def looseness(result: Result) -> float:
    """How much lower the mAP is than at the main IoU threshold alone."""
    at_main = mean_of_defined(result.by_area[0].ap[result.protocol.level_of(None)])
    return (at_main or 0) - (result.map or 0)


def slider(analysis: Analysis) -> dict[str, object]:
    """Exact counts at every position."""
    grid = confidence_grid(analysis.sweep)
    found, false_alarms = analysis.sweep.counts(grid)
    return {
        "min": float(grid[0]),
        "max": float(grid[-1]),
        "step": float(f"{grid[1] - grid[0]:.0e}"),
        "objects": analysis.sweep.curve.objects,
        "found": found.tolist(),
        "falseAlarms": false_alarms.tolist(),
    }


def coco_figures(result: Result) -> Mapping[str, float | None]:
    protocol = result.protocol
    rules = replace(COCO, sigmas=protocol.sigmas).for_shape(result.shape)
    return (result if protocol == rules else rescored(result, rules)).summary


@dataclass(frozen=True)
class Model:
    name: str
    map: float | None
    interval: Interval | None
    best: OperatingPoint | None
    against_baseline: Comparison | None


def leaderboard(
    results: Mapping[str, Result], analysis: Analysis, confidence: float | None
) -> Sequence[Model]:
    """Best first. The first of `results` is the baseline; `analysis` is of one of them.

    Each is counted at `confidence`, or else at its own best-F1 threshold.
    """
    if len(results) < 2 or analysis.map is None:
        return []
    resampling, baseline, models = analysis.resampling, next(iter(results.values())), []

    @cache
    def resampled(result: Result) -> Floats:
        assert resampling is not None
        assert analysis.resampled is not None
        return analysis.resampled if result is analysis.result else resampling.ap(result)

    for name, result in results.items():
        interval = against = None
        if resampling:
            interval = intervals(result, resampled(result), resampling).map
        if resampling and result is not baseline:
            moves = resampled(result) - resampled(baseline)
            changes = Changes(baseline, result, moves, resampling.runs)
            against = comparison(changes, resampling, confidence, len(results) - 1)
        sweep = Sweep.of(result)
        at = sweep.best() if confidence is None else sweep.at(confidence)
        models.append(Model(name, result.map, interval, at, against))
    return sorted(models, key=lambda model: -(model.map or 0))
