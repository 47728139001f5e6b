"""The boxes around shapes."""

import numpy as np

from evalkit._support.arrays import Floats, distinct
from evalkit.geometry import oriented
from evalkit.geometry.layouts import areas
from evalkit.schema.boxes import Boxes
from evalkit.schema.points import points_of, require_ordinary, stated_corners
from evalkit.schema.shapes import (
    in_blocks,
    mask_values,
    packed_in,
    ready_in,
    rings_in,
    rows_being,
    stored,
)


def enclosing(boxes: Boxes) -> tuple[Floats, Floats]:
    """The box around each row's shape, or NaN; and the area that pycocotools gives a result."""
    xywh = _around_points(boxes)
    area = areas(xywh)
    if (ready := ready_in(boxes, "mask")) is not None:
        xywh, area = ready.measured()
    elif "mask" in boxes.extras:
        for rows, part in in_blocks(boxes):
            with rows_being(rows):
                masks = mask_values(stored(part, "mask"))
                rings = rings_in(masks)
                require_ordinary(rings.points.ravel(), np.bincount(rings.shape_of_point) * 2)
                at, _, measured = packed_in(masks)
            drawn = distinct(rings.shape_of_point)
            xywh[rows[drawn]], area[rows[drawn]] = rings.extents()[drawn], rings.areas()[drawn]
            xywh[rows[at]], area[rows[at]] = measured.xywh, measured.area
    if "oriented" in boxes.extras:
        corners = stated_corners(boxes)
        turned = np.flatnonzero(~np.isnan(corners[:, 0, 0]))
        xywh[turned] = oriented.extents_of(corners[turned])
        area[turned] = np.abs(oriented.signed_areas(oriented.untangled(corners[turned])))
    return xywh, area


def _around_points(boxes: Boxes) -> Floats:
    """All of a result's points count, but only a label's labelled ones."""
    points, xywh = points_of(boxes), np.zeros((len(boxes), 4))
    is_left_out = (points[:, :, 2] <= 0) & np.isnan(boxes.score)[:, None]
    for axis in (0, 1):
        along = np.where(is_left_out, np.nan, points[:, :, axis]).T.copy()
        low, high = (end.reduce(along, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
        xywh[:, axis], xywh[:, axis + 2] = low, high - low
    xywh[np.isnan(xywh[:, 0]) & boxes.having("keypoints")] = 0
    return xywh
