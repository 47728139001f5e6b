"""Box layouts and overlaps. Inside evalkit a box is xywh: top-left corner, width, height."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalkit.arrays import (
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
from evalkit.errors import InputError

LAYOUTS = ("xywh", "xyxy", "cxcywh", "yxyx")
SWEEP_BITS = 12


def to_xywh(boxes: ArrayLike, layout: str) -> Floats:
    """A new (N, 4) array from boxes in the given layout."""
    xywh = _copy_of(boxes, layout)
    if layout == "cxcywh":
        xywh[:, :2] -= xywh[:, 2:] / 2
    elif layout != "xywh":
        xywh[:, 2:] -= xywh[:, :2]
    return xywh


def from_xywh(xywh: ArrayLike, layout: str) -> Floats:
    """A new (N, 4) array in the given layout."""
    boxes = _copy_of(xywh, layout)
    if layout == "cxcywh":
        boxes[:, :2] += boxes[:, 2:] / 2
    elif layout != "xywh":
        boxes[:, 2:] += boxes[:, :2]
    return boxes


def _copy_of(boxes: ArrayLike, layout: str) -> Floats:
    if layout not in LAYOUTS:
        raise InputError(f"unknown box layout {layout!r}; use one of {', '.join(LAYOUTS)}")
    copy = np.array(boxes, np.float64, order="C").reshape(-1, 4)
    return copy.take([1, 0, 3, 2], axis=1) if layout == "yxyx" else copy


def areas(xywh: Floats) -> Floats:
    """Width times height, and 0 for an inverted box."""
    area: Floats = np.maximum(xywh[:, 2], 0)
    area *= np.maximum(xywh[:, 3], 0)
    return area


def paired_iou(objects: Floats, detections: Floats, region: Mask | None = None) -> Floats:
    """IoU of boxes row by row. Against a `region`, the share of the detection that lies inside.

    The operations and their order are pycocotools', so that the last digit is too.
    """
    ox, oy, ow, oh = np.moveaxis(objects, -1, 0)
    dx, dy, dw, dh = np.moveaxis(detections, -1, 0)
    width = np.maximum(np.minimum(ox + ow, dx + dw) - np.maximum(ox, dx), 0)
    height = np.maximum(np.minimum(oy + oh, dy + dh) - np.maximum(oy, dy), 0)
    shared, own = width * height, dw * dh
    union = own + ow * oh - shared
    if region is not None:
        union = np.where(region, own, union)
    overlap: Floats = shared / np.where(shared > 0, union, 1)
    return overlap


def iou(first: ArrayLike, second: ArrayLike, layout: str = "xywh") -> Floats:
    """The (N, M) matrix of intersection over union between two sets of boxes."""
    return paired_iou(to_xywh(first, layout)[:, None], to_xywh(second, layout)[None])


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


def overlapping(
    objects: Floats,
    object_group: Ints,
    detections: Floats,
    detection_group: Ints,
    least: float,
    region: Mask | None = None,
) -> Iterator[Overlaps]:
    """Every pair within a group whose IoU is at least `least`, in blocks, in the objects' order.

    IoU cannot exceed the IoU of the boxes' x ranges, which confines a detection's left edge to a
    window around the object's. So detections are sorted by group and left edge, and each object
    looks only at its window.
    """
    left, width = objects[:, 0], np.maximum(objects[:, 2], 0)
    spare = 1.001 - least
    low = left - width * (spare / least)
    high = left + width * (spare if region is None else np.where(region, 1, spare))

    group_bits = max(bits_for(object_group), bits_for(detection_group))
    x_bits = min(
        SWEEP_BITS, KEY_BITS - group_bits - max(len(objects), len(detections)).bit_length()
    )
    origin, last = left.min(initial=0), (1 << x_bits) - 1
    scale = last / max(high.max(initial=0) - origin, 1e-9)

    def key(group: Ints, x: Floats) -> Ints:
        cell: Ints = ((x - origin) * scale).clip(0, last).astype(np.int64)
        cell |= np.left_shift(group, x_bits, dtype=np.int64)
        return cell

    keys, order = sort_with_rows(key(detection_group, detections[:, 0]))
    # Looking keys up in their own order is several times faster.
    lows, by_low = sort_with_rows(key(object_group, low))
    start, count = np.empty((2, len(objects)), np.int64)
    start[by_low] = keys.searchsorted(lows)
    count[by_low] = keys.searchsorted(key(object_group, high).take(by_low), "right")
    count -= start
    top, bottom = objects[:, 1].copy(), objects[:, 1] + objects[:, 3]
    tops = detections[:, 1].take(order)
    bottoms = tops + detections[:, 3].take(order)

    for block in cut_by_cost(count, BLOCK):
        truth, place = expand(start[block], count[block])
        truth += block.start
        level = (tops.take(place) < bottom.take(truth)) & (bottoms.take(place) > top.take(truth))
        kept = np.flatnonzero(level)
        truth, detection = truth.take(kept), order.take(place.take(kept))
        overlap = paired_iou(
            objects.take(truth, axis=0),
            detections.take(detection, axis=0),
            None if region is None else region.take(truth),
        )
        yield Overlaps(truth, detection, overlap).take(np.flatnonzero(overlap >= least))
