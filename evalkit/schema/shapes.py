"""The shapes beside the boxes, parsed and checked when they are needed. Faults raise RowError.

They are in their dataset's unit, except that run lengths are always pixels:

- "mask": a list of polygons, each a flat list of x and y; or run lengths, as in COCO.
- "oriented": four corners as eight numbers; or centre, width, height and clockwise radians.
- "keypoints": x, y and visibility for each point, where a visibility of 0 is unlabelled.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeAlias, cast

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit.errors import RowError, require_none
from evalkit.geometry import oriented, run_lengths
from evalkit.geometry.layouts import areas
from evalkit.geometry.polygons import Rings
from evalkit.geometry.run_lengths import RunLengths
from evalkit.schema.boxes import LARGEST_COORDINATE, SHAPES, Boxes
from evalkit.schema.columns import parsed

MaskValue: TypeAlias = list[list[float]] | RunLengths | None

ROWS_PER_BLOCK = 1 << 11
SAMPLED_MASKS = 64
MOST_KEYPOINTS = 1000


def shapes_in(boxes: Boxes) -> list[str]:
    return [name for name in SHAPES if name in boxes.extras and boxes.having(name).any()]


def stored(boxes: Boxes, name: str) -> list[Any]:
    return boxes.extras[name].unparsed() if name in boxes.extras else [None] * len(boxes)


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


def packed_in(masks: Sequence[MaskValue]) -> tuple[list[int], list[RunLengths], Floats]:
    """The rows that are run lengths; those, packed and checked; and their areas."""
    rows = [row for row, mask in enumerate(masks) if type(mask) is dict]
    packed = []
    for row in rows:
        try:
            packed.append(run_lengths.packed(cast(RunLengths, masks[row])))
        except ValueError as error:
            raise RowError(row, str(error)) from None
    with rows_being(rows):
        return rows, packed, run_lengths.checked_areas(packed)


def corner_values(values: list[Any]) -> Floats:
    """(N, 4, 2), and NaN for a row that has none."""
    fault = "an oriented box must be four corners, or a centre, a width, a height and an angle"
    listed = parsed(values, list[float] | None, fault)
    lengths = np.array([len(each or ()) for each in listed], np.int64)
    require_none(~np.isin(lengths, (0, 5, 8)), fault)
    numbers = np.fromiter(chain.from_iterable(filter(None, listed)), np.float64, lengths.sum())
    _require_ordinary(numbers, lengths)
    corners = np.full((len(listed), 4, 2), np.nan)
    is_turned = np.repeat(lengths == 5, lengths)
    corners[lengths == 5] = oriented.turned_corners(numbers[is_turned].reshape(-1, 5))
    corners[lengths == 8] = numbers[~is_turned].reshape(-1, 4, 2)
    return corners


def _require_ordinary(numbers: Floats, lengths: Ints) -> None:
    if not (is_ordinary := np.abs(numbers) <= LARGEST_COORDINATE).all():
        owner = np.repeat(np.arange(len(lengths)), lengths)
        require_none(~is_ordinary, "a shape needs ordinary, finite numbers", owner)


def point_values(values: list[Any]) -> Floats:
    """(N, K, 3), with NaN after the end of a shorter pose."""
    fault = "keypoints must be a flat list with x, y and visibility for each point"
    listed = parsed(values, list[float] | None, fault)
    lengths = np.array([len(each or ()) for each in listed], np.int64)
    require_none(lengths % 3 > 0, fault)
    require_none(lengths > 3 * MOST_KEYPOINTS, f"an object has over {MOST_KEYPOINTS:,} keypoints")
    numbers = np.fromiter(chain.from_iterable(filter(None, listed)), np.float64, lengths.sum())
    _require_ordinary(numbers, lengths)
    points = np.full((len(listed), lengths.max(initial=0)), np.nan)
    points[np.arange(points.shape[1]) < lengths[:, None]] = numbers
    return points.reshape(len(listed), points.shape[1] // 3, 3)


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


def corners_of(boxes: Boxes) -> Floats:
    """(N, 4, 2) from each row's oriented box, else its polygon, else its upright box."""
    corners = oriented.upright_corners(boxes.xywh)
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            given = corner_values(stored(part, "oriented"))
            others = np.flatnonzero(np.isnan(given[:, 0, 0]) & part.having("mask") & ~part.crowd)
            with rows_being(others):
                masks = mask_values(stored(part.take(others), "mask"))
                found = quadrilaterals(masks)
                is_other = [
                    bool(mask and not ring) for mask, ring in zip(masks, found, strict=True)
                ]
                fault = "its mask is no polygon of four corners, and so no oriented box"
                require_none(np.array(is_other, bool), fault)
                given[others] = corner_values(found)
        corners[rows] = np.where(np.isnan(given), corners[rows], given)
    return oriented.untangled(corners)


def points_of(boxes: Boxes) -> Floats:
    points = np.zeros((len(boxes), 0, 3))
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            found = point_values(stored(part, "keypoints"))
        if (more := found.shape[1] - points.shape[1]) > 0:
            points = np.pad(points, ((0, 0), (0, more), (0, 0)), constant_values=np.nan)
        points[rows, : found.shape[1]] = found
    return points


def enclosing(boxes: Boxes) -> tuple[Floats, Floats]:
    """The box around each row's shape, or NaN; and the area that pycocotools gives a result."""
    xywh, area = np.full((len(boxes), 4), np.nan), np.full(len(boxes), np.nan)
    for rows, part in in_blocks(boxes):
        with rows_being(rows):
            xywh[rows], area[rows] = _enclosing(part)
    return xywh, area


def _enclosing(boxes: Boxes) -> tuple[Floats, Floats]:
    points = point_values(stored(boxes, "keypoints"))
    # All of a result's points count, but only a label's labelled ones.
    points[(points[:, :, 2] <= 0) & np.isnan(boxes.score)[:, None]] = np.nan
    low, high = (end.reduce(points[:, :, :2], axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
    xywh = np.hstack([low, high - low])
    xywh[np.isnan(low[:, 0]) & boxes.having("keypoints")] = 0
    area = areas(xywh)
    masks = mask_values(stored(boxes, "mask"))
    rings = rings_in(masks)
    _require_ordinary(rings.points.ravel(), np.bincount(rings.shape_of_point) * 2)
    drawn = np.unique(rings.shape_of_point)
    xywh[drawn], area[drawn] = rings.extents()[drawn], rings.areas()[drawn]
    rows, packed, area_of_packed = packed_in(masks)
    if rows:
        xywh[rows], area[rows] = run_lengths.compiled().toBbox(packed), area_of_packed
    corners = corner_values(stored(boxes, "oriented"))
    turned = np.flatnonzero(~np.isnan(corners[:, 0, 0]))
    xywh[turned] = oriented.extents_of(corners[turned])
    area[turned] = np.abs(oriented.signed_areas(oriented.untangled(corners[turned])))
    return xywh, area
