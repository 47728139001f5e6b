"""A dataset's masks as packed run lengths, ready to be compared."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.errors import RowError
from evalkit.geometry import run_lengths
from evalkit.geometry.run_lengths import RunLengths
from evalkit.schema.boxes import Boxes
from evalkit.schema.shapes import (
    MaskValue,
    corners_of,
    in_blocks,
    mask_values,
    packed_in,
    rings_in,
    rows_being,
    stored,
)


class Masks(NamedTuple):
    packed: list[RunLengths]
    xywh: Floats  # around each one's pixels
    area: Floats


def masks_of(boxes: Boxes, size: Floats) -> Masks:
    """`size` has each image's width and height.

    A row without a mask has its oriented box, or else its box. Raises RowError.
    """
    packed: list[RunLengths] = []
    xywh, area = np.zeros((len(boxes), 4)), np.zeros(len(boxes))
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            masks, area[rows] = _packed(part, size)
        xywh[rows] = run_lengths.compiled().toBbox(masks)
        packed += masks
    return Masks(packed, xywh, area)


def _packed(boxes: Boxes, size: Floats) -> tuple[list[RunLengths], Floats]:
    masks = mask_values(stored(boxes, "mask"))
    if bare := [row for row, mask in enumerate(masks) if mask is None]:
        with rows_being(bare):
            corners = corners_of(boxes.without("mask").take(np.array(bare)))
        for row, ring in zip(bare, corners.reshape(-1, 8).tolist(), strict=True):
            masks[row] = [ring]
    area, (rows, given, given_area) = np.zeros(len(boxes)), packed_in(masks)
    area[rows] = given_area
    with rows_being(rows):
        require_sizes(given, size[boxes.image[rows]])
    if len(rows) == len(masks):
        return given, area
    run_lengths.require_drawable(rings_in(masks))
    packed = dict(zip(rows, given, strict=True))
    others = [row for row in range(len(masks)) if row not in packed]
    sides = size[boxes.image[others]].round().astype(int).tolist()
    for row, (width, height) in zip(others, sides, strict=True):
        try:
            packed[row] = run_lengths.drawn(cast(list[list[float]], masks[row]), height, width)
        except ValueError as error:
            raise RowError(row, str(error)) from None
    area[others] = run_lengths.checked_areas([packed[row] for row in others])
    return [packed[row] for row in range(len(masks))], area


def require_sizes(masks: Sequence[RunLengths], size: Floats) -> None:
    """`size` is that of each one's image, or NaN."""
    stated = np.array([mask["size"] for mask in masks], float).reshape(-1, 2)[:, ::-1]
    for row in np.flatnonzero((np.abs(stated - size) > 0.5).any(axis=1))[:1]:
        raise RowError(
            row,
            "a mask is {:.0f} x {:.0f} but its image is {:.0f} x {:.0f}; resize the masks to the "
            "image's own size".format(*stated[row], *size[row]),
        )


def sizes_told_by_masks(boxes: Boxes, size: Floats) -> Floats:
    """With the unknown sizes that each image's first run lengths tell."""
    rows = np.flatnonzero(np.isnan(size[boxes.image, 0]) & boxes.having("mask"))
    rows = rows[np.unique(boxes.image[rows], return_index=True)[1]]
    with rows_being(rows):
        at, masks, _ = packed_in(mask_values(stored(boxes.take(rows), "mask")))
    size = size.copy()
    size[boxes.image[rows[at]]] = np.reshape([mask["size"][::-1] for mask in masks], (-1, 2))
    return size


def checked_masks(boxes: Boxes, size: Floats) -> list[MaskValue]:
    """Sound polygons and packed run lengths, and None for a mask that covers nothing."""
    checked: list[MaskValue] = []
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            masks = mask_values(stored(part, "mask"))
            run_lengths.require_drawable(rings_in(masks))
            at, packed, area = packed_in(masks)
            with rows_being(at):
                require_sizes(packed, size[part.image[at]])
        masks = [
            [r for r in mask if len(r) > 4] or None if isinstance(mask, list) else None
            for mask in masks
        ]
        for row, mask, pixels in zip(at, packed, area.tolist(), strict=True):
            masks[row] = mask if pixels else None
        checked += masks
    return checked
