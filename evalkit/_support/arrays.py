"""Array types, and the sorting tricks that the fast code stands on.

numpy's value sort is vectorised; its stable argsort and lexsort are not. So these functions pack
the key and the row number into one integer and sort that, which is both fast and stable.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]

KEY_BITS = 63
# Rows handled at a time. Temporaries then stay in cache, and cost no fresh memory pages.
BLOCK = 1 << 16


def bits_for(values: Ints) -> int:
    return int(values.max(initial=0)).bit_length()


def sort_with_rows(keys: Ints) -> tuple[Ints, Ints]:
    """Sort non-negative keys. Returns them and their rows; equal keys keep their order."""
    row_bits = len(keys).bit_length()
    assert bits_for(keys) + row_bits <= KEY_BITS
    packed = np.left_shift(keys, row_bits, dtype=np.int64)
    packed |= np.arange(len(keys))
    packed.sort()
    rows = packed & ((1 << row_bits) - 1)
    packed >>= row_bits
    return packed, rows


def stable_order(keys: Ints) -> Ints:
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys))
    return sort_with_rows(keys)[1]


def rank_by_score(group: Ints, score: Floats, ties: Ints | None = None) -> Ints:
    """Rows in order of group, then of falling score. Equal scores keep their order in `ties`."""
    count = len(score)
    if not count:
        return np.arange(0)
    rows = np.arange(count) if ties is None else ties
    row_bits, floor = count.bit_length(), min(score.min(), 0.0)
    room = KEY_BITS - bits_for(group) - row_bits
    # The bits of a float that is not negative sort as the float does.
    lowest, highest = np.abs(np.array([score.min(), score.max()]) - floor).view(np.int64).tolist()
    dropped = max((highest - lowest).bit_length() - room, 0)

    packed = np.empty(count, np.int64)
    for part in blocks_of(count):
        key = highest - np.abs(score.take(rows[part]) - floor).view(np.int64)
        key >>= dropped
        key |= np.left_shift(group.take(rows[part]), room, dtype=np.int64)
        key <<= row_bits
        np.bitwise_or(key, np.arange(part.start, part.stop), out=packed[part])
    packed.sort()

    # A key holds only a score's leading bits, so scores that differ further down may be swapped.
    last_row, doubtful = (1 << row_bits) - 1, []
    for part in blocks_of(count):
        keys = packed[part.start : part.stop + 1]
        ranked = score.take(rows.take(keys & last_row))
        rises = np.flatnonzero(ranked[1:] > ranked[:-1])
        doubtful.append(keys[rises[(keys[rises] ^ keys[rises + 1]) <= last_row]] | last_row)
    ends = distinct(np.concatenate(doubtful))
    start = packed.searchsorted(ends - last_row)
    run, unsure = expand(start, packed.searchsorted(ends, "right") - start)
    for part in blocks_of(count):
        packed[part] = rows.take(packed[part] & last_row)
    packed[unsure] = packed[unsure][np.lexsort((-score[packed[unsure]], run))]
    return packed


def blocks_of(count: int) -> list[slice]:
    return [slice(start, min(start + BLOCK, count)) for start in range(0, count, BLOCK)]


def distinct(values: Ints) -> Ints:
    """Like np.unique, which hashes and is several times slower."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def among(values: Ints, members: Ints) -> Mask:
    """Like np.isin for few members of any range. Their low bits rule out most values at once."""
    members, last = np.append(np.sort(members), -1), (1 << (16 * len(members)).bit_length()) - 1
    may_be = np.zeros(last + 1, bool)
    may_be[members & last] = True
    found: Mask = np.empty(len(values), bool)
    for part in blocks_of(len(values)):
        found[part] = may_be.take(values[part] & last)
    rows = np.flatnonzero(found)
    found[rows] = members[members[:-1].searchsorted(values[rows])] == values[rows]
    return found


def run_starts(*columns: NDArray[Any]) -> Mask:
    """True at each row that differs from the one before it in any column."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def place_in_run(values: NDArray[Any]) -> Ints:
    """0, 1, 2, ... within each run of equal values."""
    is_first = run_starts(values)
    place: Ints = np.arange(len(values))
    place -= np.flatnonzero(is_first).take(totals_before(is_first)[1:] - 1)
    return place


def expand(start: Ints, count: Ints) -> tuple[Ints, Ints]:
    """Spell out ranges. Returns the range that each member belongs to, and the member."""
    before = totals_before(count)
    owner = np.bincount(before[1:], minlength=1)[:-1].cumsum()  # np.repeat is slow for short ones
    member = (start - before[:-1]).take(owner)
    member += np.arange(len(owner))
    return owner, member


def totals_before(values: Ints | Mask) -> Ints:
    """The sum of the values before each row, and then the sum of all."""
    totals: Ints = np.empty(len(values) + 1, np.int32 if values.dtype == bool else np.int64)
    totals[0] = 0
    # cumsum holds the GIL if it has to cast, or works in place.
    values.astype(totals.dtype, copy=False).cumsum(dtype=totals.dtype, out=totals[1:])
    return totals


def cut_by_cost(cost: Ints, budget: int) -> list[slice]:
    """Cut rows into consecutive blocks that each cost about `budget`."""
    edges = [0, *np.flatnonzero(np.diff(totals_before(cost)[:-1] // budget)) + 1, len(cost)]
    return [slice(int(edges[i]), int(edges[i + 1])) for i in range(len(edges) - 1)]


def renumbering(kept: Ints, size: int) -> Ints:
    """For each of `size` rows, its place among the `kept` ones, or -1."""
    place = np.full(size, -1, np.int64)
    place[kept] = np.arange(len(kept))
    return place


def ratio(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """part / whole, and NaN where that is undefined."""
    undefined = np.full(np.broadcast_shapes(part.shape, whole.shape), np.nan)
    shares: Floats = np.divide(part, whole, out=undefined, where=whole > 0)
    return shares


def mean_of_defined(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
