"""The targets that a model must meet, and the threshold that they ask for."""

from dataclasses import dataclass

import numpy as np

from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.result import reaches


@dataclass(frozen=True)
class Target:
    measure: str
    wanted: float
    actual: float | None
    met: bool
    best: float | None  # that any threshold gives, whatever becomes of the other targets
    reachable: bool
    within_margin: bool  # other test images could reverse it


@dataclass(frozen=True)
class Targets:
    map: float | None = None
    precision: float | None = None
    recall: float | None = None

    @property
    def floors(self) -> list[float]:
        return [each for each in (self.map, self.precision, self.recall) if each is not None]

    def confidence(self, sweep: Sweep) -> float | None:
        """The threshold that meets both, or else the recall, or else the precision."""
        point = None if self.recall is None else sweep.for_recall(self.recall)
        if point is None and self.precision is not None:
            point = sweep.for_precision(self.precision)
        return point.confidence if point else None

    def judge(self, analysis: Analysis) -> tuple[Target, ...]:
        at, curve = analysis.thresholds.chosen, analysis.sweep.curve
        interval = analysis.intervals.map if analysis.intervals else None
        figures = {
            "map": (analysis.map, analysis.map),
            "precision": (at.precision, float(np.nan_to_num(curve.precision).max(initial=0))),
            "recall": (at.recall, float(np.nan_to_num(curve.recall).max(initial=0))),
        }
        return tuple(
            Target(
                measure,
                wanted,
                actual,
                reaches(actual, wanted),
                best,
                reaches(best, wanted),
                measure == "map" and interval is not None and interval[0] < wanted < interval[1],
            )
            for measure, (actual, best) in figures.items()
            if (wanted := getattr(self, measure)) is not None
        )
