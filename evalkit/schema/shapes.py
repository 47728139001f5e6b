"""The shapes beside the boxes, parsed and checked when they are needed. Faults raise RowError.

They are in their dataset's unit, except that run lengths are always pixels:

- "mask": a list of polygons, each a flat list of x and y; or run lengths, as in COCO.
- "oriented": four corners as eight numbers; or centre, width, height and clockwise radians.
- "keypoints": x, y and visibility for each point, where a visibility of 0 is unlabelled.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit.errors import RowError
from evalkit.geometry import run_lengths
from evalkit.geometry.packed_masks import PackedMasks
from evalkit.geometry.polygons import Rings
from evalkit.geometry.run_lengths import RunLengths
from evalkit.schema.boxes import SHAPES, Boxes
from evalkit.schema.columns import parsed

MaskValue: TypeAlias = list[list[float]] | RunLengths | None

ROWS_PER_BLOCK = 1 << 11
SAMPLED_MASKS = 64


class Masks(NamedTuple):
    packed: PackedMasks
    xywh: Floats  # around each one's pixels
    area: Floats


def shapes_in(boxes: Boxes) -> list[str]:
    return [name for name in SHAPES if name in boxes.extras and boxes.having(name).any()]


def stored(boxes: Boxes, name: str) -> list[Any]:
    return boxes.extras[name].unparsed() if name in boxes.extras else [None] * len(boxes)


def ready_in(boxes: Boxes, name: str) -> Any:
    """Every row's shape in bulk, if the reader had them so; else None."""
    column = boxes.extras.get(name)
    if column is None or column.ready is None or not column.present.all():
        return None
    return column.ready.take(column.numbers)


@contextmanager
def rows_being(rows: Ints | Sequence[int]) -> Iterator[None]:
    """For work on a selection: a fault's row is told in the whole."""
    try:
        yield
    except RowError as error:
        raise RowError(rows[error.row], str(error)) from None


def in_blocks(boxes: Boxes) -> Iterator[tuple[Ints, Boxes]]:
    """Parsed shapes take many times the room of packed ones, so few are held at once."""
    for start in range(0, len(boxes), ROWS_PER_BLOCK):
        rows = np.arange(start, min(start + ROWS_PER_BLOCK, len(boxes)))
        yield rows, boxes.take(rows)


def mask_values(values: list[Any]) -> list[MaskValue]:
    fault = "segmentation is neither a list of polygons nor run lengths with size and counts"
    masks = parsed(values, list[list[float] | float] | RunLengths | None, fault)
    for row, mask in enumerate(masks):
        if type(mask) is not list:
            continue
        kinds = {type(part) is list for part in mask}
        if len(kinds) > 1:
            raise RowError(row, fault)
        if kinds == {False}:  # one polygon, without the list around it
            masks[row] = [mask]
        elif len(mask) > 2 and all(len(part) == 2 for part in mask):  # or as its points
            masks[row] = [list(chain.from_iterable(mask))]
        elif not any(mask):
            masks[row] = None
    return masks


def rings_in(masks: Sequence[MaskValue]) -> Rings:
    return Rings.of([mask if type(mask) is list else () for mask in masks])


def packed_in(masks: Sequence[MaskValue]) -> tuple[list[int], list[RunLengths], Masks]:
    """The rows that are run lengths; those, packed and checked; and their measures."""
    rows = [row for row, mask in enumerate(masks) if type(mask) is dict]
    packed = []
    for row in rows:
        try:
            packed.append(run_lengths.packed(cast(RunLengths, masks[row])))
        except ValueError as error:
            raise RowError(row, str(error)) from None
    together = run_lengths.together(packed)
    with rows_being(rows):
        return rows, packed, Masks(together, *together.measured())


def quadrilaterals(masks: Sequence[MaskValue]) -> list[list[float] | None]:
    """Each mask that is one polygon of four corners, whether or not it repeats the first."""
    rings = (mask[0] if type(mask) is list and len(mask) == 1 else [] for mask in masks)
    return [
        ring[:8] if len(ring) == 8 or (len(ring) == 10 and ring[:2] == ring[8:]) else None
        for ring in rings
    ]


def is_oriented(boxes: Boxes) -> bool:
    """Whether it has oriented boxes, or polygons of four corners that are not just its boxes."""
    if "oriented" in boxes.extras and boxes.having("oriented").any():
        return True
    rows = np.flatnonzero(boxes.having("mask") & ~boxes.crowd)
    try:
        # A first look settles most datasets, and spares the reading of their whole file.
        for sample in (rows[:2], rows[:: len(rows) // SAMPLED_MASKS + 1]):
            corners = quadrilaterals(mask_values(stored(boxes.take(sample), "mask")))
            if not corners or None in corners:
                return False
    except RowError:
        return False
    return any(len({*ring[0::2]}) > 2 or len({*ring[1::2]}) > 2 for ring in corners if ring)
