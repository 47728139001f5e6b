"""Rows of any length in one buffer, with no Python object for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evalkit._support.arrays import Ints, totals_before


@dataclass(frozen=True, eq=False, repr=False)
class Spans:
    data: bytes
    start: Ints
    stop: Ints

    @classmethod
    def of(cls, parts: Sequence[bytes]) -> Self:
        return cls.cut(b"".join(parts), np.array(list(map(len, parts)), np.int64))

    @classmethod
    def cut(cls, data: bytes, lengths: Ints) -> Self:
        ends = totals_before(lengths)
        return cls(data, ends[:-1], ends[1:])

    @classmethod
    def joined(cls, parts: Sequence["Spans"]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.cut(b"".join(part.gathered() for part in parts), lengths)

    @property
    def lengths(self) -> Ints:
        return self.stop - self.start

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.data, self.start[rows], self.stop[rows])

    def gathered(self) -> bytes | memoryview:
        """The rows one after another."""
        view = memoryview(self.data)
        if len(self.start) and np.array_equal(self.start[1:], self.stop[:-1]):
            return view[self.start[0] : self.stop[-1]]
        return b"".join(map(view.__getitem__, map(slice, self.start.tolist(), self.stop.tolist())))
