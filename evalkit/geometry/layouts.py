"""The orders in which a box's four numbers come. Inside evalkit it is xywh: corner and size."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit._support.arrays import Floats
from evalkit.errors import InputError

LAYOUTS = ("xywh", "xyxy", "cxcywh", "yxyx")


def to_xywh(boxes: ArrayLike, layout: str) -> Floats:
    """A new (N, 4) array from boxes in the given layout."""
    xywh = _copy_of(boxes, layout)
    if layout == "cxcywh":
        xywh[:, :2] -= xywh[:, 2:] / 2
    elif layout != "xywh":
        _points(xywh)[:, 1] -= _points(xywh)[:, 0]
    return xywh


def from_xywh(xywh: ArrayLike, layout: str) -> Floats:
    """A new (N, 4) array in the given layout."""
    boxes = _copy_of(xywh, layout)
    if layout == "cxcywh":
        boxes[:, :2] += boxes[:, 2:] / 2
    elif layout != "xywh":
        _points(boxes)[:, 1] += _points(boxes)[:, 0]
    return boxes


def _points(boxes: Floats) -> NDArray[np.complex128]:
    """A view with x and y as one number, as numpy is slow along rows of two."""
    return boxes.view(np.complex128)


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
