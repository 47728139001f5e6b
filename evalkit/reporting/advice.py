"""What to do next. The templates have the words for each kind of step."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalkit._support.arrays import mean_of_defined
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.intervals import FEWEST_OBJECTS
from evalkit.analysis.slices import Slice
from evalkit.reporting.page_data import ClassRow

NOTABLE_LOSS, LEAST_GAIN, NOTABLE_RECALL_GAP = 0.05, 0.0005, 0.1


class Step(NamedTuple):
    kind: str
    subject: Any = None


def next_steps(analysis: Analysis, classes: Sequence[ClassRow]) -> Iterator[Step]:
    result, at = analysis.result, analysis.thresholds.chosen
    if analysis.map is None:
        return
    if not len(result.pair.detections.boxes):
        yield Step("empty")
        return
    if analysis.thresholds.best_f1 is None:
        yield Step("off-target")
        return

    at_main_iou = mean_of_defined(result.by_area[0].ap[result.protocol.level_of(None)])
    looseness = (at_main_iou or 0) - analysis.map
    kind, costliest = max(analysis.errors.items(), key=lambda item: item[1].gain or 0)
    if looseness >= NOTABLE_LOSS and looseness > (costliest.gain or 0):
        yield Step("loose", looseness)
    if kind == "miss" and analysis.misses.capped > analysis.misses.unseen:
        yield Step("cap", analysis.misses.capped)
    elif (costliest.gain or 0) >= LEAST_GAIN:
        yield Step("error", kind)
    judged = [row for row in classes if not row.too_few]
    if len(judged) > 1 and (judged[0].ap or 0) < analysis.map - NOTABLE_LOSS:
        yield Step("class", judged[0])
    for name, slices in (("group", analysis.groups), ("size", analysis.sizes)):
        if gap := _recall_gap(slices):
            yield Step(name, gap)
            break

    rare = [row for row in classes if row.too_few and row.ap is not None]
    if len(rare) > len(judged):
        yield Step("rare", len(rare))
    elif analysis.suspected_label_errors:
        yield Step("suspects")
    elif at.missed or at.false_alarms:
        yield Step("threshold")
    elif looseness < NOTABLE_LOSS:
        yield Step("harder")


def _recall_gap(slices: Sequence[Slice]) -> tuple[Slice, Slice] | None:
    """The worst and the best, if they are far apart."""
    ranked = sorted((s for s in slices if s.objects >= FEWEST_OBJECTS), key=lambda s: s.recall or 0)
    if ranked and (ranked[0].recall or 0) < (ranked[-1].recall or 0) - NOTABLE_RECALL_GAP:
        return ranked[0], ranked[-1]
    return None
