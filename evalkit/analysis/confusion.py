"""Which classes are taken for which, at one confidence."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit.analysis.surroundings import Surroundings
from evalkit.evaluation.matching import Standing, match, shards

TOP_CONFUSIONS, MOST_IN_GRID = 10, 20


@dataclass(frozen=True)
class Cell:
    """None stands for background: nothing labelled, or nothing detected."""

    labelled: str | None
    detected: str | None
    count: int

    @property
    def is_mix(self) -> bool:
        """One class taken for another."""
        return None not in (self.labelled, self.detected) and self.labelled != self.detected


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

    def grid(self) -> tuple[list[str | None], Ints, Floats]:
        """The classes most often confused, then None; counts; and their shares of each row."""
        mixed, totals = Counter[str | None](), Counter[str | None]()
        for cell in self.cells:
            totals[cell.labelled] += cell.count
            mixed.update(dict.fromkeys((cell.labelled, cell.detected), cell.count * cell.is_mix))
        shown = set([name for name, _ in mixed.most_common() if name is not None][:MOST_IN_GRID])
        names = [*(name for name in self.names if name in shown), None]
        stated = {(cell.labelled, cell.detected): cell.count for cell in self.cells}
        counts = np.array([[stated.get((row, column), 0) for column in names] for row in names])
        return names, counts, counts / np.maximum([[totals[name]] for name in names], 1)


def confusion(among: Surroundings) -> Confusion:
    """The diagonal is the true positives. What is left is matched once more, across classes."""
    result, verdicts = among.whole, among.verdicts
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
    chosen = set(compress(names, among.classes))
    cells = [cell for cell in cells if cell.labelled in chosen or cell.detected in chosen]
    involved = chosen.union(*((cell.labelled, cell.detected) for cell in cells))
    names = tuple(name for name in names if name in involved)
    mixed = [cell for cell in cells if cell.is_mix]
    top = sorted(mixed, key=lambda cell: -cell.count)[:TOP_CONFUSIONS]
    return Confusion(verdicts.confidence, tuple(top), tuple(cells), names)
