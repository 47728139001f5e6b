"""A dataset's masks as packed run lengths, ready to be compared."""

from contextlib import ExitStack

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit._support.processes import SharedWork
from evalkit.errors import RowError
from evalkit.geometry import run_lengths
from evalkit.geometry.packed_masks import PackedMasks
from evalkit.schema.boxes import Boxes
from evalkit.schema.points import corners_of
from evalkit.schema.shapes import (
    Masks,
    MaskValue,
    in_blocks,
    mask_values,
    packed_in,
    ready_in,
    rings_in,
    rows_being,
    stored,
)

BLOCKS_WORTH_A_HELPER = 6


def masks_of(boxes: Boxes, size: Floats) -> Masks:
    with Drawing(boxes, size) as drawing:
        return drawing.masks()


class Drawing(ExitStack):
    """Polygons are drawn by code that holds the GIL, so helpers begin on them at once.

    `size` has each image's width and height. A row without a mask has its oriented box, or else
    its box.
    """

    def __init__(self, boxes: Boxes, size: Floats) -> None:
        super().__init__()
        self._ready: PackedMasks | None = ready_in(boxes, "mask")
        self._size = size.take(boxes.image, axis=0)
        blocks = [] if self._ready else list(in_blocks(boxes.without("id", "fields", "keypoints")))
        work = [(rows, part, self._size[rows]) for rows, part in blocks]
        self._work = self.enter_context(
            SharedWork(_packed, work, len(work) // BLOCKS_WORTH_A_HELPER)
        )

    def masks(self) -> Masks:
        """Raises RowError."""
        packed = self._ready or PackedMasks.joined(self._work.results("Drawing masks"))
        measures = packed.measured()
        require_sizes(packed, self._size)
        return Masks(packed, *measures)


def _packed(block: tuple[Ints, Boxes, Floats]) -> PackedMasks:
    rows, boxes, size = block
    with rows_being(rows):
        masks = mask_values(stored(boxes, "mask"))
        if bare := [row for row, mask in enumerate(masks) if mask is None]:
            with rows_being(bare):
                corners = corners_of(boxes.without("mask").take(np.array(bare)))
            for row, ring in zip(bare, corners.reshape(-1, 8).tolist(), strict=True):
                masks[row] = [ring]
        run_lengths.require_drawable(rings_in(masks))
        packed = []
        for row, (mask, (width, height)) in enumerate(zip(masks, size.tolist(), strict=True)):
            try:
                if isinstance(mask, dict):
                    packed.append(run_lengths.packed(mask))
                else:
                    packed.append(run_lengths.drawn(mask or [], round(height), round(width)))
            except ValueError as error:
                raise RowError(row, str(error)) from None
    return run_lengths.together(packed)


def require_sizes(masks: PackedMasks, size: Floats) -> None:
    """`size` is that of each one's image, or NaN."""
    stated = masks.size[:, ::-1]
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
    if not len(rows):
        return size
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
            at, packed, measured = packed_in(masks)
            with rows_being(at):
                require_sizes(measured.packed, size[part.image[at]])
        masks = [
            [r for r in mask if len(r) > 4] or None if isinstance(mask, list) else None
            for mask in masks
        ]
        for row, mask, pixels in zip(at, packed, measured.area.tolist(), strict=True):
            masks[row] = mask if pixels else None
        checked += masks
    return checked
