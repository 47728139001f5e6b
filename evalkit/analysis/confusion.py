"""Which classes are taken for which, at one confidence."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.matching import Standing, match, shards
from evalkit.evaluation.result import Result

TOP_CONFUSIONS = 10


@dataclass(frozen=True)
class Cell:
    """None stands for background: nothing labelled, or nothing detected."""

    labelled: str | None
    detected: str | None
    count: int


@dataclass(frozen=True)
class Confusion:
    confidence: float
    top: tuple[Cell, ...]  # one class taken for another, commonest first
    cells: tuple[Cell, ...]  # all that are not zero
    names: tuple[str, ...] = field(repr=False)

    def matrix(self) -> Ints:
        """Rows are labels and columns detections; the last of each is background."""
        row_of = {name: row for row, name in enumerate((*self.names, None))}
        counts = np.zeros((len(row_of), len(row_of)), np.int64)
        for cell in self.cells:
            counts[row_of[cell.labelled], row_of[cell.detected]] = cell.count
        return counts


def confusion(result: Result, verdicts: Verdicts) -> Confusion:
    """The diagonal is the true positives. What is left is matched once more, across classes."""
    names, background = result.truth.classes.names, len(result.truth.classes)
    truth, found = result.truth.boxes, result.detections.boxes
    iou = (result.protocol.main_iou,)
    rules = replace(result.protocol, iou=iou, areas=(), caps=(), image_cap=None)
    one_class = np.zeros(background, int)
    classless = replace(
        result.measure, truth=truth.moved(labels=one_class), found=found.moved(labels=one_class)
    )
    standing = Standing.of(classless, rules)
    detected, unexplained = np.full(len(truth), background), verdicts.false_alarm.copy()
    for objects, alarms in shards(truth, found, len(result.truth.images)):
        rows = objects[verdicts.missed[objects]], alarms[verdicts.false_alarm[alarms]]
        pairs = match(classless, standing, rows, rules)
        # Under VOC's rule a duplicate can lie on a missed object of its own class; it stays false.
        pairs = pairs.take(np.flatnonzero(truth.label[pairs.truth] != found.label[pairs.detection]))
        detected[pairs.truth], unexplained[pairs.detection] = found.label[pairs.detection], False

    right = result.truth.boxes.label[verdicts.found].tolist()
    counts = Counter(zip(right, right, strict=True))
    counts.update(
        zip(truth.label[verdicts.missed].tolist(), detected[verdicts.missed].tolist(), strict=True)
    )
    for label, count in enumerate(np.bincount(found.label[unexplained]).tolist()):
        counts[background, label] += count
    named = (*names, None)
    cells = [Cell(named[row], named[column], n) for (row, column), n in sorted(counts.items()) if n]
    mixed = [c for c in cells if None not in (c.labelled, c.detected) and c.labelled != c.detected]
    top = sorted(mixed, key=lambda cell: -cell.count)[:TOP_CONFUSIONS]
    return Confusion(verdicts.confidence, tuple(top), tuple(cells), names)
