"""The numbers in one model's sections. The templates put them into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.comparing import ClassChange, Comparison, GroupChange
from evalkit.analysis.error_kinds import ErrorKind
from evalkit.analysis.intervals import ClassInterval, Support
from evalkit.analysis.study import Study
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.protocols import COCO
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import rescored
from evalkit.reporting.sketches import Sketch

MOST_CURVES, MOST_MOVES = 7, 3
NARROW_INTERVAL, NOTABLE_MOVE = 0.1, 0.01


@dataclass(frozen=True)
class ClassRow:
    name: str
    ap: float | None
    interval: ClassInterval | None
    too_few: bool
    at: OperatingPoint
    best: OperatingPoint | None
    sketch: Sketch


def class_rows(analysis: Analysis, study: Study) -> list[ClassRow]:
    """Worst first, with the classes that have no AP at the end."""
    support = Support.of(analysis.result, study.resampling.runs if study.resampling else None)
    spans = analysis.intervals.classes if analysis.intervals else [None] * len(analysis.classes)
    rows = [
        ClassRow(
            each.name,
            each.ap,
            span,
            too_few,
            each.thresholds.chosen,
            each.thresholds.best_f1,
            Sketch.of(analysis.result.curve(each.name)),
        )
        for each, span, too_few in zip(
            analysis.classes, spans, support.too_few.tolist(), strict=True
        )
    ]
    return sorted(rows, key=lambda row: (row.ap is None, row.ap or 0))


def charted_classes(classes: Sequence[ClassRow]) -> list[str]:
    """All that have a curve; or, of many, the weakest that can be judged."""
    drawable = [row for row in classes if row.ap]
    if len(drawable) > MOST_CURVES:
        drawable = [row for row in drawable if not row.too_few]
    return [row.name for row in drawable[:MOST_CURVES]]


def ranked_errors(analysis: Analysis) -> list[tuple[str, ErrorKind]]:
    """The costliest first. A gain is undefined where the error is all that there is."""
    errors = [(kind, e) for kind, e in analysis.errors.items() if e.at_any_score or e.count]
    return sorted(errors, key=lambda item: (item[1].gain is not None, -(item[1].gain or 0)))


def is_well_measured(analysis: Analysis) -> bool:
    interval = analysis.intervals.map if analysis.intervals else None
    return interval is not None and interval[1] - interval[0] < NARROW_INTERVAL


def coco_figures(result: Result) -> Mapping[str, float | None]:
    protocol = result.protocol
    rules = replace(COCO, sigmas=protocol.sigmas).for_shape(result.shape)
    return (result if protocol == rules else rescored(result, rules)).summary


class Moves(NamedTuple):
    """What a candidate changes in one direction."""

    classes: list[ClassChange]  # by more than chance, the largest first
    groups: list[GroupChange]
    unsure: list[ClassChange]  # the largest of the others


def moves(compared: Comparison) -> dict[str, Moves]:
    def toward(verdict: str, sign: int) -> Moves:
        ranked = sorted(compared.classes, key=lambda each: -sign * (each.delta or 0))
        unsure = [
            each
            for each in ranked
            if each.verdict == "undecided"
            and not each.too_few
            and sign * (each.delta or 0) >= NOTABLE_MOVE
        ]
        return Moves(
            [each for each in ranked if each.verdict == verdict],
            [each for each in compared.groups if each.verdict == verdict],
            unsure[:MOST_MOVES],
        )

    return {"better": toward("better", 1), "worse": toward("worse", -1)}
