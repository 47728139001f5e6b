"""Bringing boxes and shapes inside their image."""

from dataclasses import replace

import numpy as np

from evalkit._support.arrays import Mask
from evalkit.adapters.loaded import Loaded
from evalkit.geometry.layouts import from_xywh, to_xywh
from evalkit.schema.moving import with_shapes_moved
from evalkit.schema.notices import Notice
from evalkit.schema.points import points_of
from evalkit.storage.sizes import in_unit

# Less than this, in fractions of the image, is the rounding of a six-decimal YOLO file.
UNNOTICED_OVERHANG = 2e-6

CLIPPED = Notice("clipped", "Boxes clipped to their image", loss=True)
OUTSIDE = Notice(
    "outside-image", "Boxes left out, as they lie wholly outside their image", loss=True
)


def clipped(dataset: Loaded, *, turned_too: bool) -> Loaded:
    """Moving the corners of a turned rectangle makes it another quadrilateral."""
    fractions = in_unit(dataset, "fractions", "clipping boxes to their image")
    boxes = fractions.boxes
    corners = from_xywh(boxes.xywh, "xyxy")
    stays = boxes.having("oriented") & (not turned_too)
    inside = np.where(stays[:, None], corners, corners.clip(0, 1))
    moved = np.abs(inside - corners).max(axis=1) > UNNOTICED_OVERHANG
    flattened = (inside[:, 2:] <= inside[:, :2]) & (corners[:, 2:] > corners[:, :2])
    gone: Mask = moved & flattened.any(axis=1)
    if "keypoints" in boxes.extras:
        points = points_of(boxes)[:, :, :2]
        moved |= (np.abs(points.clip(0, 1) - points) > UNNOTICED_OVERHANG).any(axis=(1, 2))
    notices = dataset.notice(CLIPPED, moved & ~gone) + dataset.notice(OUTSIDE, gone)
    boxes = with_shapes_moved(
        boxes, lambda xy, rows: np.where(stays[rows, None], xy, xy.clip(0, 1))
    )
    boxes = replace(boxes, xywh=to_xywh(inside, "xyxy")).where(~gone)
    return in_unit(replace(fractions, boxes=boxes), dataset.unit, "").with_notices(notices)
