"""The shapes that are lists of numbers: oriented boxes and keypoints. Faults raise RowError."""

from itertools import chain
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats, Ints, blocks_of
from evalkit._support.spans import Spans
from evalkit._support.threads import in_threads
from evalkit.errors import require_none
from evalkit.geometry import oriented
from evalkit.schema.boxes import LARGEST_COORDINATE, Boxes
from evalkit.schema.columns import parsed
from evalkit.schema.shapes import (
    in_blocks,
    mask_values,
    quadrilaterals,
    ready_in,
    rows_being,
    stored,
)

MOST_KEYPOINTS = 1000
_FAULTS = {
    "oriented": "an oriented box must be four corners, or a centre, a width, a height and an angle",
    "keypoints": "keypoints must be a flat list with x, y and visibility for each point",
}


def _numbers_of(boxes: Boxes, name: str) -> Spans:
    """Each row's list of numbers, as doubles."""
    if name not in boxes.extras or not len(boxes):
        return Spans.cut(b"", np.zeros(len(boxes), np.int64))
    ready: Spans | None = ready_in(boxes, name)
    if ready is not None:
        return ready
    parts = []
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            parts.append(_parsed(stored(part, name), name))
    return Spans.joined(parts)


def _parsed(values: list[Any], name: str) -> Spans:
    listed = parsed(values, list[float] | None, _FAULTS[name])
    lengths = np.array([len(each or ()) for each in listed], np.int64)
    numbers = np.fromiter(chain.from_iterable(filter(None, listed)), np.float64, lengths.sum())
    return Spans.cut(numbers.tobytes(), 8 * lengths)


def _as_table(rows: Spans) -> Floats:
    """With NaN after the end of a shorter row."""
    numbers, lengths = np.frombuffer(rows.gathered()), rows.lengths // 8
    require_ordinary(numbers, lengths)
    shape = len(lengths), lengths.max(initial=0)
    if len(numbers) == shape[0] * shape[1]:
        return numbers.reshape(shape)
    table = np.full(shape, np.nan)
    table[np.arange(shape[1]) < lengths[:, None]] = numbers
    return table


def require_ordinary(numbers: Floats, lengths: Ints) -> None:
    if not np.maximum(numbers.max(initial=0), -numbers.min(initial=0)) <= LARGEST_COORDINATE:
        owner = np.repeat(np.arange(len(lengths)), lengths)
        fault = "a shape needs ordinary, finite numbers"
        require_none(~(np.abs(numbers) <= LARGEST_COORDINATE), fault, owner)


def stated_corners(boxes: Boxes) -> Floats:
    """(N, 4, 2) of the oriented boxes, and NaN for a row that has none."""
    return _corners(_numbers_of(boxes, "oriented"))


def corner_values(values: list[Any]) -> Floats:
    return _corners(_parsed(values, "oriented"))


def _corners(rows: Spans) -> Floats:
    lengths = rows.lengths // 8
    require_none((lengths != 0) & (lengths != 5) & (lengths != 8), _FAULTS["oriented"])
    table, corners = _as_table(rows), np.full((len(lengths), 4, 2), np.nan)

    def fill(part: slice) -> None:
        if table.shape[1]:
            corners[part] = oriented.turned_corners(table[part, :5])
        if table.shape[1] == 8:
            is_listed = lengths[part] == 8
            corners[part][is_listed] = table[part][is_listed].reshape(-1, 4, 2)

    in_threads(fill, blocks_of(len(lengths)))
    return corners


def corners_of(boxes: Boxes) -> Floats:
    """(N, 4, 2) from each row's oriented box, else its polygon, else its upright box."""
    corners = stated_corners(boxes)
    others = np.flatnonzero(np.isnan(corners[:, 0, 0]))
    corners[others] = oriented.upright_corners(boxes.xywh[others])
    others = others[(boxes.having("mask") & ~boxes.crowd)[others]]
    for at, part in in_blocks(boxes.take(others)):
        with rows_being(others[at]):
            masks = mask_values(stored(part, "mask"))
            found = quadrilaterals(masks)
            is_ring = np.array([ring is not None for ring in found])
            fault = "its mask is no polygon of four corners, and so no oriented box"
            require_none(np.array(list(map(bool, masks))) & ~is_ring, fault)
            numbers = np.array(list(filter(None, found)), float).ravel()
            require_ordinary(numbers, 8 * is_ring)
        corners[others[at][is_ring]] = numbers.reshape(-1, 4, 2)
    return np.concatenate(
        [corners[:0], *in_threads(oriented.untangled, [corners[b] for b in blocks_of(len(boxes))])]
    )


def points_of(boxes: Boxes) -> Floats:
    """(N, K, 3), with NaN after the end of a shorter pose. It may be read-only."""
    return _points(_numbers_of(boxes, "keypoints"))


def point_values(values: list[Any]) -> Floats:
    return _points(_parsed(values, "keypoints")).copy()


def _points(rows: Spans) -> Floats:
    lengths = rows.lengths // 8
    require_none(lengths % 3 > 0, _FAULTS["keypoints"])
    require_none(lengths > 3 * MOST_KEYPOINTS, f"an object has over {MOST_KEYPOINTS:,} keypoints")
    table = _as_table(rows)
    return table.reshape(len(lengths), table.shape[1] // 3, 3)
