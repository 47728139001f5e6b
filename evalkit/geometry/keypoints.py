"""Object keypoint similarity, which stands in for IoU between poses. Points are (N, K, 3)."""

import numpy as np

from evalkit._support.arrays import Floats

# Divided as pycocotools divides them, since five differ from their decimal literals.
_TENTHS = ".26 .25 .25 .35 .35 .79 .79 .72 .72 .62 .62 1.07 1.07 .87 .87 .89 .89"
COCO_SIGMAS = tuple(float(tenths) / 10 for tenths in _TENTHS.split())


def similarity(
    objects: Floats, xywh: Floats, area: Floats, found: Floats, sigmas: Floats
) -> Floats:
    """Row by row. Points that pad a shorter pose are NaN, and play no part.

    An object with no labelled point is near all that lies within its own size of its box.
    """
    counts = objects[:, :, 2] > 0
    offset = found[:, :, :2] - objects[:, :, :2]
    blank = np.flatnonzero(~counts.any(axis=1))
    corner, size, points = xywh[blank, None, :2], xywh[blank, None, 2:], found[blank, :, :2]
    offset[blank] = np.maximum(corner - size - points, 0) + np.maximum(
        points - (corner + size * 2), 0
    )
    counts[blank] = ~np.isnan(points[:, :, 0])
    distance = offset[:, :, 0] ** 2 + offset[:, :, 1] ** 2
    nearness = np.exp(-(distance / (sigmas * 2) ** 2 / (area[:, None] + np.spacing(1)) / 2))
    total = np.where(counts, np.nan_to_num(nearness), 0).sum(axis=1)
    mean: Floats = total / np.maximum(counts.sum(axis=1), 1)
    return mean
