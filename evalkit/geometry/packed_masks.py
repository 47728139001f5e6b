"""Many masks in COCO's packed text at once: checking, measuring and intersecting them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, cut_by_cost, totals_before
from evalkit._support.spans import Spans
from evalkit._support.threads import in_threads
from evalkit.errors import RowError, require_none

MOST_PIXELS = 1 << 30
CHARACTERS_PER_BLOCK = 1 << 19
MISFIT = "a mask's run lengths do not add up to its height times its width"
_DAMAGED = "a mask's packed run lengths are damaged"
_MORE, _ZERO, _LONGEST_NUMBER = 32, ord("0"), 7
# Leading bits that no mask's number reaches, so that a larger one cannot wrap round and add up.
_TOO_HIGH = (MOST_PIXELS >> 5) + 1


class Runs(NamedTuple):
    """The stretches of set pixels, counted down the columns, mask after mask."""

    begin: Ints
    length: Ints
    start: Ints  # (masks + 1,) where each mask's runs begin
    height: Ints  # (masks,)

    def sums(self, values: Ints | Floats) -> Floats:
        """Of a value for each run, by mask."""
        totals, filled = np.zeros(len(self.height)), np.flatnonzero(np.diff(self.start))
        totals[filled] = np.add.reduceat(values, self.start[filled])
        return totals

    def extents(self) -> Floats:
        """The boxes around the masks, as xywh; zeros for an empty one."""
        xywh, filled = np.zeros((len(self.height), 4)), np.flatnonzero(np.diff(self.start))
        first, last, height = self.start[filled], self.start[filled + 1] - 1, self.height[filled]
        tall = np.repeat(self.height, np.diff(self.start))
        row = self.begin - tall * (self.begin / tall).astype(np.int32)  # twice as fast as %
        bottom = np.maximum.reduceat(row + self.length, first)
        # A run that goes on in the next column touches both the bottom and the top.
        top = np.minimum.reduceat(row, first) * (bottom <= height)
        left, right = (
            self.begin[first] // height,
            (self.begin[last] + self.length[last] - 1) // height,
        )
        xywh[filled] = np.column_stack(
            [left, top, right + 1 - left, np.minimum(bottom, height) - top]
        )
        return xywh

    def shared_with(self, others: "Runs", own_row: Ints) -> Floats:
        """The pixels that each of the others has in common with one of these.

        Laid end to end, these masks make a count of the set pixels before any place. A run of
        another shares the difference between that count at its two ends.
        """
        if not len(self.begin):
            return np.zeros(len(own_row))
        offsets = np.arange(len(self.height), dtype=np.float64) * (2 * MOST_PIXELS)
        before = totals_before(self.length)
        counts = np.interp(
            others._ends(offsets[own_row]), self._ends(offsets), _by_turns(before[:-1], before[1:])
        )
        return others.sums(counts[1::2] - counts[::2])

    def _ends(self, offsets: Floats) -> Floats:
        begin = self.begin + np.repeat(offsets, np.diff(self.start))
        return _by_turns(begin, begin + self.length)


def _by_turns(first: Ints | Floats, second: Ints | Floats) -> Floats:
    both = np.empty(2 * len(first))
    both[0::2], both[1::2] = first, second
    return both


@dataclass(frozen=True, eq=False, repr=False)
class PackedMasks:
    text: Spans
    size: Ints  # (N, 2) height and width

    @classmethod
    def of(cls, texts: Sequence[bytes], sizes: Sequence[Sequence[int]]) -> Self:
        return cls(Spans.of(texts), np.array(sizes, np.int32).reshape(-1, 2))

    @classmethod
    def joined(cls, parts: Sequence["PackedMasks"]) -> Self:
        if not parts:
            return cls.of([], [])
        text = Spans.joined([part.text for part in parts])
        return cls(text, np.concatenate([part.size for part in parts]))

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.text.take(rows), self.size[rows])

    def blocks(self) -> list[slice]:
        """That fit in a cache."""
        return cut_by_cost(self.text.lengths, CHARACTERS_PER_BLOCK) if len(self.size) else []

    def measured(self) -> tuple[Floats, Floats]:
        """The box around each, and its pixels. Raises RowError for one that is not sound."""
        xywh, area = np.zeros((len(self.size), 4)), np.zeros(len(self.size))

        def measure(block: slice) -> None:
            try:
                runs = self.take(block).runs()
            except RowError as error:
                raise RowError(block.start + error.row, str(error)) from None
            xywh[block], area[block] = runs.extents(), runs.sums(runs.length)

        in_threads(measure, self.blocks())
        return xywh, area

    def runs(self) -> Runs:
        """Of one mask or more. Raises RowError."""
        pixels = self.size[:, 0].astype(np.int64) * self.size[:, 1]
        require_none(pixels > MOST_PIXELS, f"a mask has over {MOST_PIXELS:,} pixels")
        clear, length, start = _paired_counts(*_numbers_in(self.text))
        if min(clear.min(), length.min()) < 0:
            at = np.minimum(clear, length).argmin()
            raise RowError(start.searchsorted(at, "right") - 1, MISFIT)
        steps = np.add(clear, length, dtype=np.int64)
        steps[start[1:-1]] -= pixels[:-1]
        end = steps.cumsum()
        require_none(end[start[1:] - 1] != pixels, MISFIT)
        is_set = length > 0
        begin, length = end.astype(np.int32)[is_set], length[is_set]
        begin -= length
        start = start - np.flatnonzero(~is_set).searchsorted(start)
        return Runs(begin, length, start, self.size[:, 0])


def _numbers_in(text: Spans) -> tuple[Ints, Ints]:
    """The numbers as written, and where each mask's begin.

    A character carries five bits, lowest first, and a sixth that says more follow. The last of a
    number's bits is its sign.
    """
    require_none(text.lengths == 0, MISFIT)
    ends = totals_before(text.lengths)
    code = np.frombuffer(text.gathered(), np.uint8) - np.uint8(_ZERO)
    if code.max() >= 2 * _MORE:
        raise RowError(ends.searchsorted(code.argmax(), "right") - 1, _DAMAGED)
    require_none(code[ends[1:] - 1] >= _MORE, _DAMAGED)
    goes_on = code >= _MORE
    numbers = ((code[~goes_on] << 3).view(np.int8) >> 3).astype(np.int32)
    leading = np.flatnonzero(goes_on)
    start = ends - leading.searchsorted(ends)
    is_last = ~goes_on.take(leading + 1)
    at, longer = leading[is_last], (leading - np.arange(len(leading)))[is_last]
    for _ in range(_LONGEST_NUMBER - 1):
        high = numbers.take(longer).clip(-_TOO_HIGH, _TOO_HIGH)
        numbers[longer] = high << 5 | code.take(at) & _MORE - 1
        further = goes_on.take(at - 1)
        at, longer = at[further] - 1, longer[further]
    if len(longer):
        raise RowError(start.searchsorted(longer[0], "right") - 1, _DAMAGED)
    return numbers, start


def _paired_counts(numbers: Ints, start: Ints) -> tuple[Ints, Ints, Ints]:
    """The counts of clear pixels, those of the set ones after them, and where each mask's begin.

    From a mask's fourth on, a number is the difference from the count before the last.
    """
    is_odd = np.diff(start) % 2 == 1
    pairs = np.insert(numbers, start[1:][is_odd], 0).reshape(-1, 2)
    start = (start + totals_before(is_odd)) // 2
    first_clear = pairs[start[:-1], 0]
    pairs[start[:-1], 0] = 0
    for steps in pairs.T:
        steps[start[1:-1]] -= np.add.reduceat(steps, start[:-1], dtype=np.int32)[:-1]
    clear, length = (steps.cumsum(dtype=np.int32) for steps in pairs.T)
    clear[start[:-1]] = first_clear
    length[start[1:][is_odd] - 1] = 0
    return clear, length, start
