"""Moving the points of shapes, as when fractions become pixels. It is done when they are read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit.schema.boxes import Boxes
from evalkit.schema.points import corner_values, point_values
from evalkit.schema.shapes import mask_values, rings_in

# Gets (P, 2) points, and the row of the box that each belongs to.
Move: TypeAlias = Callable[[Floats, Ints], Floats]


def with_shapes_moved(boxes: Boxes, move: Move) -> Boxes:
    changes = {"mask": _masks, "oriented": _corners, "keypoints": _points}
    moved = {
        name: boxes.extras[name].recast(partial(change, move))
        for name, change in changes.items()
        if name in boxes.extras
    }
    return replace(boxes, extras={**boxes.extras, **moved}) if moved else boxes


def with_shapes_scaled(boxes: Boxes, factors: Floats, decimals: int) -> Boxes:
    """`factors` has one for x and one for y, by image."""
    image = boxes.image
    return with_shapes_moved(boxes, lambda xy, rows: (xy * factors[image[rows]]).round(decimals))


def _masks(move: Move, values: list[Any], rows: Ints) -> list[Any]:
    masks = mask_values(values)
    rings = rings_in(masks)
    moved = rings._replace(points=move(rings.points, rows[rings.shape_of_point])).as_lists()
    return [new or old for new, old in zip(moved, masks, strict=True)]


def _corners(move: Move, values: list[Any], rows: Ints) -> list[Any]:
    moved = move(corner_values(values).reshape(-1, 2), rows.repeat(4)).reshape(-1, 8)
    return [None if np.isnan(each[0]) else each for each in moved.tolist()]


def _points(move: Move, values: list[Any], rows: Ints) -> list[Any]:
    points = point_values(values)
    given = ~np.isnan(points[:, :, 0])
    points[given, :2] = move(points[given, :2], rows[np.nonzero(given)[0]])
    listed = points.reshape(len(points), points.shape[1] * 3).tolist()
    return [each[: 3 * n] or None for each, n in zip(listed, given.sum(axis=1), strict=True)]
