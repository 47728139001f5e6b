"""The overlap of upright boxes."""

import numpy as np
from numpy.typing import ArrayLike

from evalkit._support.arrays import Floats, Mask
from evalkit._support.keywords import with_call_explained
from evalkit.geometry.layouts import to_xywh


def paired_iou(objects: Floats, detections: Floats, region: Mask | None = None) -> Floats:
    """IoU of boxes row by row. Against a `region`, the share of the detection that lies inside.

    The operations and their order are pycocotools', so that the last digit is too.
    """
    ox, oy, ow, oh = np.moveaxis(objects, -1, 0)
    dx, dy, dw, dh = np.moveaxis(detections, -1, 0)
    width = np.maximum(np.minimum(ox + ow, dx + dw) - np.maximum(ox, dx), 0)
    height = np.maximum(np.minimum(oy + oh, dy + dh) - np.maximum(oy, dy), 0)
    shared, detected = width * height, dw * dh
    union = detected + ow * oh - shared
    if region is not None:
        union = np.where(region, detected, union)
    overlap: Floats = shared / np.where(shared > 0, union, 1)
    return overlap


@with_call_explained
def iou(first: ArrayLike, second: ArrayLike, layout: str = "xywh") -> Floats:
    """The (N, M) matrix of intersection over union between two sets of boxes."""
    return paired_iou(to_xywh(first, layout)[:, None], to_xywh(second, layout)[None])
