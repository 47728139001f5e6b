"""Finding the pairs of boxes that overlap, without trying every pair."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import (
    BLOCK,
    KEY_BITS,
    Floats,
    Ints,
    Mask,
    bits_for,
    cut_by_cost,
    expand,
    sort_with_rows,
)
from evalkit.geometry.boxes import paired_iou

SWEEP_BITS = 30
# With more candidates than this for each box, sweeping along y as well pays for itself.
CANDIDATES_WORTH_TWO_SWEEPS = 32


class Overlaps(NamedTuple):
    """Pairs of rows, with their IoU."""

    truth: Ints
    detection: Ints
    iou: Floats

    def take(self, rows: Ints | Mask) -> "Overlaps":
        return Overlaps(self.truth[rows], self.detection[rows], self.iou[rows])

    @staticmethod
    def joined(blocks: Iterable["Overlaps"]) -> "Overlaps":
        return Overlaps(*map(np.concatenate, zip(*blocks, strict=True)))


class BestOverlaps:
    """Each detection's highest overlap among the pairs offered. The first of equals stays."""

    def __init__(self, detections: int) -> None:
        self.iou, self.truth = np.zeros(detections), np.full(detections, -1)

    def offer(self, pairs: Overlaps) -> None:
        before = self.iou.take(pairs.detection)
        np.maximum.at(self.iou, pairs.detection, pairs.iou)
        best = np.flatnonzero((pairs.iou > before) & (pairs.iou == self.iou.take(pairs.detection)))
        self.truth[pairs.detection[best[::-1]]] = pairs.truth[best[::-1]]

    def pairs(self) -> Overlaps:
        rows = np.flatnonzero(self.truth >= 0)
        return Overlaps(self.truth[rows], rows, self.iou[rows])


class _Windows(NamedTuple):
    """For each object, a range of `order` that holds every detection that can overlap it enough."""

    order: Ints  # rows of the detections
    start: Ints
    length: Ints
    # The ends of the objects, and of the detections in that order, along the other axis.
    object_low: Floats
    object_high: Floats
    low: Floats
    high: Floats


def overlapping(
    objects: Floats,
    object_group: Ints,
    detections: Floats,
    detection_group: Ints,
    least: float,
    region: Mask | None = None,
) -> Iterator[Overlaps]:
    """Every pair within a group whose IoU is at least `least`, in blocks, in the objects' order.

    IoU cannot exceed the IoU of the boxes' ranges along one axis, which confines a detection's near
    edge to a window around the object's. So detections are sorted by group and edge, and each
    object looks only at its window. A `least` of 0 gives the pairs that overlap at all.
    """
    sides = objects, object_group, detections, detection_group, least, region
    windows = _sweep(*sides, axis=0)
    if windows.length.sum() > CANDIDATES_WORTH_TWO_SWEEPS * (len(objects) + len(detections)):
        windows = _narrower(windows, _sweep(*sides, axis=1))

    for block in cut_by_cost(windows.length, BLOCK):
        truth, place = expand(windows.start[block], windows.length[block])
        truth += block.start
        is_level = windows.low.take(place) < windows.object_high.take(truth)
        is_level &= windows.high.take(place) > windows.object_low.take(truth)
        kept = np.flatnonzero(is_level)
        truth, detection = truth.take(kept), windows.order.take(place.take(kept))
        overlap = paired_iou(
            objects.take(truth, axis=0),
            detections.take(detection, axis=0),
            None if region is None else region.take(truth),
        )
        yield Overlaps(truth, detection, overlap).take(np.flatnonzero(overlap >= (least or 1e-300)))


def _sweep(
    objects: Floats,
    object_group: Ints,
    detections: Floats,
    detection_group: Ints,
    least: float,
    region: Mask | None,
    axis: int,
) -> _Windows:
    edge, side = objects[:, axis], np.maximum(objects[:, axis + 2], 0)
    spare = 1.001 - least
    first = edge - side * (spare / least) if least else edge
    last = edge + side * (spare if region is None else np.where(region, 1, spare))

    group_bits = max(bits_for(object_group), bits_for(detection_group))
    row_bits = max(len(objects), len(detections)).bit_length()
    cell_bits = min(SWEEP_BITS, KEY_BITS - group_bits - row_bits)
    origin, last_cell = edge.min(initial=0), (1 << cell_bits) - 2  # one to spare, for rounding
    scale = last_cell / max(last.max(initial=0) - origin, 1e-9)

    def key(group: Ints, position: Floats) -> Ints:
        cell: Ints = ((position - origin).clip(0, last_cell / scale) * scale).astype(np.int64)
        cell |= np.left_shift(group, cell_bits, dtype=np.int64)
        return cell

    keys, order = sort_with_rows(key(detection_group, detections[:, axis]))
    # Looking keys up in their own order is several times faster.
    firsts, by_first = sort_with_rows(key(object_group, first))
    start, count = np.empty((2, len(objects)), np.int64)
    reached = keys
    if not least:  # the window begins at the first detection that reaches as far as the object
        far_edge = detections[:, axis] + np.maximum(detections[:, axis + 2], 0)
        reached = np.maximum.accumulate(key(detection_group, far_edge).take(order))
    start[by_first] = reached.searchsorted(firsts)
    count[by_first] = keys.searchsorted(key(object_group, last).take(by_first), "right")
    count = np.maximum(count - start, 0)

    across = 1 - axis
    object_low, low = objects[:, across].copy(), detections[:, across].take(order)
    object_high = object_low + objects[:, across + 2]
    high = low + detections[:, across + 2].take(order)
    return _Windows(order, start, count, object_low, object_high, low, high)


def _narrower(along_x: _Windows, along_y: _Windows) -> _Windows:
    """Each object takes the axis along which it has fewer candidates."""
    takes_y = along_y.length < along_x.length
    return _Windows(
        np.concatenate([along_x.order, along_y.order]),
        np.where(takes_y, along_y.start + len(along_x.order), along_x.start),
        np.where(takes_y, along_y.length, along_x.length),
        np.where(takes_y, along_y.object_low, along_x.object_low),
        np.where(takes_y, along_y.object_high, along_x.object_high),
        np.concatenate([along_x.low, along_y.low]),
        np.concatenate([along_x.high, along_y.high]),
    )


def every_pair(object_group: Ints, detection_group: Ints, most: int) -> Iterator[tuple[Ints, Ints]]:
    """All pairs within a group, in the objects' order, and about `most` at a time."""
    groups, order = sort_with_rows(detection_group)
    start = groups.searchsorted(object_group)
    count = groups.searchsorted(object_group, "right") - start
    for block in cut_by_cost(count, most):
        truth, place = expand(start[block], count[block])
        yield truth + block.start, order.take(place)
