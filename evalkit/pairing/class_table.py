"""The class table that both sides share, joined by name."""

from collections import Counter
from dataclasses import replace

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.pairing.numbering import Numbering
from evalkit.schema.classes import Classes
from evalkit.schema.columns import stacked
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import folded
from evalkit.schema.notices import Notice

# Starts the id of a class that the ground truth has no id for.
ONLY_DETECTED = "detected:"
SAME_NAME = Notice(
    "classes-merged", "Class names that the ground truth lists twice, scored as one class"
)
RESPELLED = Notice(
    "class-names-differ", "Class names joined although their case or spacing differs"
)


class ClassJoin:
    """The shared class table: the truth's names once each, then those that only a model has."""

    def __init__(self, truth: Classes) -> None:
        self.truth = truth
        names = truth.names
        self.row_of = {name: row for row, name in enumerate(dict.fromkeys(names))}
        self.known = len(self.row_of)
        repeated = [name for name, count in Counter(names).items() if count > 1]
        self.notices = SAME_NAME.counted(len(repeated), repeated)
        self.truth_rows = np.array([self.row_of[name] for name in names], int)

    def rows(self, numbering: Numbering, classes: Classes) -> Ints:
        """The ground-truth row of each of the detections' classes, or -1."""
        names = [numbering.names.get(id_) for id_ in classes.ids]
        rows = [-1 if name is None else self.row_of.get(name, -1) for name in names]
        if -1 in rows:
            # Another spelling joins only where neither side has a second one.
            ours = Counter(map(folded, list(self.row_of)[: self.known]))
            theirs = Counter(folded(name) for name in set(numbering.names.values()))
            row_of = {folded(name): row for name, row in self.row_of.items() if row < self.known}
            for at, name in enumerate(names):
                if (
                    rows[at] < 0
                    and name is not None
                    and ours[folded(name)] == theirs[folded(name)] == 1
                ):
                    rows[at] = row_of[folded(name)]
        return np.array(rows, int)

    def add(
        self, numbering: Numbering, found: Dataset, used: list[int]
    ) -> tuple[Ints, tuple[Notice, ...]]:
        """Like `rows`, but detected classes that the truth lacks join the table."""
        rows = self.rows(numbering, found.classes)
        names = {
            row: numbering.names[id_]
            for row in used
            if (id_ := found.classes.ids[row]) in numbering.names
        }
        table = list(self.row_of)
        respelled = [
            name for row, name in names.items() if rows[row] >= 0 and table[rows[row]] != name
        ]
        new = {row: name for row, name in names.items() if not 0 <= rows[row] < self.known}
        for row, name in new.items():
            rows[row] = self.row_of.setdefault(name, len(self.row_of))
        return rows, RESPELLED.counted(len(respelled), respelled)

    @property
    def unlisted(self) -> frozenset[str]:
        return frozenset(list(self.row_of)[self.known :])

    def table(self) -> Classes:
        """With the truth's own ids, which a results list is written in."""
        truth = self.truth
        first_row = {name: row for row, name in reversed(list(enumerate(truth.names)))}
        kept = truth.take(np.array(sorted(first_row.values()), int))
        detected = tuple(self.row_of)[len(kept) :]
        return replace(
            kept,
            names=kept.names + detected,
            ids=kept.ids + tuple(ONLY_DETECTED + name for name in detected),
            named=truth.named or bool(detected),
            extras=stacked([(kept.extras, len(kept)), ({}, len(detected))]),
        )
