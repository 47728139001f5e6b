"""Inputs that can never be right, whatever the model: no test is needed to refuse them."""

from dataclasses import replace

import numpy as np

from evalkit.adapters.loaded import Loaded
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes

LARGEST_FRACTION, SMALLEST_IN_PIXELS = 1.1, 10


def looks_like_fractions(boxes: Boxes) -> bool:
    xywh = boxes.xywh
    if not len(xywh) or np.abs(xywh[:1000]).max() >= LARGEST_FRACTION:
        return False
    sides = xywh[:, 2:]
    return bool(np.abs(xywh).max() < LARGEST_FRACTION and ((sides > 0) & (sides < 1)).any())


def side_in_fractions(pair: Pair) -> Loaded | None:
    """The one that is in fractions although the other is in pixels."""
    if pair.truth.unit == "pixels":
        for side, other in ((pair.detections, pair.truth), (pair.truth, pair.detections)):
            if looks_like_fractions(side.boxes) and len(other.boxes):
                reach = np.median(np.abs(other.boxes.xywh[:1000]).max(axis=1))
                return side if reach > SMALLEST_IN_PIXELS else None
    return None


def in_true_unit(pair: Pair) -> Pair:
    """Fractions on both sides score as well as pixels do, but have no size and no pixel to add."""
    sides = (pair.truth, pair.detections)
    if pair.truth.unit == "pixels" and all(looks_like_fractions(side.boxes) for side in sides):
        return Pair(*(replace(side, unit="fractions") for side in sides))
    return pair
