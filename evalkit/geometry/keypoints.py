"""Object keypoint similarity, which stands in for IoU between poses. Points are (N, K, 3)."""

import numpy as np

from evalkit._support.arrays import Floats

# Divided as pycocotools divides them, since five differ from their decimal literals.
_TENTHS = ".26 .25 .25 .35 .35 .79 .79 .72 .72 .62 .62 1.07 1.07 .87 .87 .89 .89"
COCO_SIGMAS = tuple(float(tenths) / 10 for tenths in _TENTHS.split())
_FARTHEST = -100.0


def similarity(
    objects: Floats, xywh: Floats, area: Floats, found: Floats, sigmas: Floats
) -> Floats:
    """Row by row. Points that pad a shorter pose are NaN, and play no part.

    An object with no labelled point is near all that lies within its own size of its box.
    """
    counts = objects[:, :, 2] > 0
    offset = found - objects
    blank = np.flatnonzero(~counts.any(axis=1))
    corner, size, points = xywh[blank, None, :2], xywh[blank, None, 2:], found[blank, :, :2]
    offset[blank, :, :2] = np.maximum(corner - size - points, 0) + np.maximum(
        points - (corner + size * 2), 0
    )
    counts[blank] = ~np.isnan(points[:, :, 0])
    offset *= offset
    exponent = offset[:, :, 0] + offset[:, :, 1]
    exponent /= (sigmas * 2) ** 2
    exponent /= -2 * (area[:, None] + np.spacing(1))
    # What lies further off adds nothing, and would send exp the slow way. fmax also drops NaN.
    nearness = np.exp(np.fmax(exponent, _FARTHEST, out=exponent), out=exponent)
    nearness *= counts
    mean: Floats = nearness.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    return mean
