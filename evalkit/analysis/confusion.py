"""Which classes are taken for which, at one confidence."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.matching import match, shards
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import slack_for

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
    objects = result.truth.boxes.where(verdicts.missed)
    alarms = result.detections.boxes.where(verdicts.false_alarm)
    rules = replace(
        result.protocol, iou=(result.protocol.main_iou,), areas=(), caps=(), image_cap=None
    )

    classless = [boxes.moved(labels=np.zeros(background, int)) for boxes in (objects, alarms)]
    detected, unexplained = np.full(len(objects), background), np.ones(len(alarms), bool)
    for shard in shards(objects, alarms, len(result.truth.images)):
        pairs = match(classless[0], classless[1], shard, rules, slack_for(result.truth))
        # Under VOC's rule a duplicate can lie on a missed object of its own class; it stays false.
        pairs = pairs.take(
            np.flatnonzero(objects.label[pairs.truth] != alarms.label[pairs.detection])
        )
        detected[pairs.truth], unexplained[pairs.detection] = alarms.label[pairs.detection], False

    right = result.truth.boxes.label[verdicts.found].tolist()
    counts = Counter(zip(right, right, strict=True))
    counts.update(zip(objects.label.tolist(), detected.tolist(), strict=True))
    for label, count in enumerate(np.bincount(alarms.label[unexplained]).tolist()):
        counts[background, label] += count
    named = (*names, None)
    cells = [Cell(named[row], named[column], n) for (row, column), n in sorted(counts.items()) if n]
    mixed = [c for c in cells if None not in (c.labelled, c.detected) and c.labelled != c.detected]
    top = sorted(mixed, key=lambda cell: -cell.count)[:TOP_CONFUSIONS]
    return Confusion(verdicts.confidence, tuple(top), tuple(cells), names)
