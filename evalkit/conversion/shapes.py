"""Reducing shapes to those that a format holds, and counting what that costs."""

from collections.abc import Collection, Set
from dataclasses import replace
from itertools import chain

import numpy as np

from evalkit._support.arrays import Floats, Mask
from evalkit.adapters.format import Feature, Format
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.geometry import oriented, run_lengths
from evalkit.geometry.boxes import paired_iou
from evalkit.geometry.layouts import from_xywh
from evalkit.geometry.polygons import Rings, as_one_ring
from evalkit.geometry.run_lengths import Patch
from evalkit.schema.boxes import BOXLESS, SHAPES, Boxes
from evalkit.schema.columns import Column
from evalkit.schema.extents import enclosing
from evalkit.schema.masks import checked_masks, masks_of
from evalkit.schema.notices import Notice
from evalkit.schema.points import points_of, stated_corners
from evalkit.schema.poses import require_usual_count
from evalkit.schema.shapes import (
    MaskValue,
    is_oriented,
    mask_values,
    quadrilaterals,
    rows_being,
    shapes_in,
    stored,
)
from evalkit.storage.sizes import in_unit

# In pixels: what six decimals of a fraction leave of a right angle; and a box beside its mask.
UNNOTICED_SKEW, UNNOTICED_MARGIN = 0.02, 1.01

FEATURES: dict[str, Feature] = {"mask": "masks", "oriented": "oriented", "keypoints": "keypoints"}
LOST = {
    "mask": Notice("masks", "Masks and polygons, of which only the box is kept", loss=True),
    "oriented": Notice(
        "oriented", "Oriented boxes, of which only the upright box is kept", loss=True
    ),
    "keypoints": Notice("keypoints", "Objects whose keypoints are not kept", loss=True),
}
AS_RECTANGLES = Notice(
    "as-rectangles", "Shapes written as the smallest turned rectangle around them", loss=True
)
BOX_FOLLOWS = Notice(
    "box-follows-shape",
    "Boxes that differ from their shape's extent, which replaces them",
    loss=True,
)


def with_held_shapes(dataset: Loaded, format: Format, wanted: str | None) -> Loaded:
    """`wanted` is the one shape that the user asked for."""
    held = [name for name, feature in FEATURES.items() if feature in format.holds]
    if wanted not in (None, "box", *held):
        raise InputError(f"{format.name} cannot hold the shape {wanted}; leave --shape out")
    kept = {wanted} if wanted else set(held if format.usual_shapes is None else format.usual_shapes)
    present = shapes_in(dataset.boxes)
    if (
        wanted in held
        and len(dataset.boxes)
        and wanted not in present
        and (wanted == "keypoints" or {"mask", "oriented"}.isdisjoint(present))
    ):
        raise InputError(f"{dataset.origin}: has no shape to write as {wanted}; leave --shape out")
    if not present or (dataset.format == format.name == "coco" and not wanted):
        return dataset
    with dataset.placing_faults():
        if kept & {"mask", "oriented"} and dataset.images.sized[dataset.boxes.image].all():
            dataset = in_unit(dataset, "pixels", "")
        insists = wanted == "oriented" or format.usual_shapes == ("oriented",)
        dataset = _with_outlines_fitted(dataset, format, kept, insists)
        for name in sorted(set(shapes_in(dataset.boxes)) - kept):
            advice = f"To keep them, pass --shape {name}" if name in held and not wanted else ""
            kind = replace(LOST[name], advice=advice, loss=wanted != "box")
            dataset = dataset.with_notices(dataset.notice(kind, dataset.boxes.having(name)))
        boxes = dataset.boxes.without(*set(SHAPES) - kept, BOXLESS)
        if "keypoints" in boxes.extras:
            require_usual_count(dataset, points_of(boxes), np.zeros(len(dataset.classes), np.int64))
        return _with_extents(replace(dataset, boxes=boxes), format)


def _with_outlines_fitted(dataset: Loaded, format: Format, kept: Set[str], insists: bool) -> Loaded:
    """Masks and oriented boxes stand in for each other. If it `insists`, any mask does."""
    boxes = dataset.boxes
    if not kept & {"mask", "oriented"} or {"mask", "oriented"}.isdisjoint(shapes_in(boxes)):
        return dataset
    if "mask" not in kept and not insists and not is_oriented(boxes):
        return dataset  # no mask will be written, so none is parsed
    masks = checked_masks(boxes, dataset.images.size)
    corners = stated_corners(boxes)
    is_plain = "mask" not in kept or (dataset.format == "coco" and format.name != "coco")
    if "oriented" in kept and is_plain and (insists or is_oriented(boxes)):
        for row, ring in enumerate(quadrilaterals(masks)):
            if ring:
                corners[row], masks[row] = np.reshape(ring, (4, 2)), None
    is_turned = ~np.isnan(corners[:, 0, 0])
    is_odd = is_turned & ("oriented" not in kept or "quadrilaterals" not in format.holds)
    if "oriented" in kept and dataset.unit == "pixels":
        is_odd &= oriented.skew_of(corners) > UNNOTICED_SKEW
    reshaped = np.zeros(len(boxes), bool)
    if "mask" in kept:
        for row in np.flatnonzero(is_odd).tolist():
            masks[row], corners[row] = masks[row] or [corners[row].ravel().tolist()], np.nan
        masks = [mask and _as_held(mask, format.holds) for mask in masks]
    else:
        reshaped = is_odd | (insists & ~is_turned & np.array([bool(mask) for mask in masks]))
        corners[reshaped] = oriented.smallest_rectangles(
            corners[row].ravel().tolist() if is_turned[row] else _points_of(masks[row])
            for row in np.flatnonzero(reshaped).tolist()
        )
        masks = [None if gone else mask for gone, mask in zip(reshaped, masks, strict=True)]
    turned = [None if np.isnan(each[0]) else each for each in corners.reshape(-1, 8).tolist()]
    extras = {"mask": Column.of([mask or None for mask in masks]), "oriented": Column.of(turned)}
    fitted = replace(dataset, boxes=replace(boxes, extras={**boxes.extras, **extras}))
    return fitted.with_notices(dataset.notice(AS_RECTANGLES, reshaped))


def _points_of(mask: MaskValue) -> list[float]:
    rings = Patch.of(mask).outlines() if isinstance(mask, dict) else mask or []
    return list(chain.from_iterable(rings))


def _as_held(mask: MaskValue, holds: Collection[Feature]) -> MaskValue:
    if isinstance(mask, dict):
        if "run lengths" in holds:
            return mask
        mask = Patch.of(mask).outlines()
    elif mask and len(mask) > 1 and "parts" not in holds:
        mask = _apart(mask)
    return [as_one_ring(mask)] if mask and len(mask) > 1 and "parts" not in holds else mask


def _apart(rings: list[list[float]]) -> list[list[float]]:
    """Joined into one ring, parts that overlap would cancel, so those are drawn and traced."""
    parts = Rings.of([[ring] for ring in rings])
    extents = parts.extents()
    if len(rings) < 100 and np.count_nonzero(paired_iou(extents[:, None], extents[None])) <= len(
        rings
    ):
        return rings
    if parts.points.max() <= 2:  # fractions, on an image of unknown size
        return rings
    run_lengths.require_drawable(parts)
    width, height = np.ceil(parts.points.max(axis=0)).clip(1).astype(int).tolist()
    whole, joined = (
        run_lengths.drawn(r, height + 1, width + 1) for r in (rings, [as_one_ring(rings)])
    )
    is_true = run_lengths.compiled().iou([whole], [joined], [0])[0, 0] > 0.99
    return rings if is_true else Patch.of(whole).outlines()


def _has_bridges(boxes: Boxes) -> Mask:
    """Parts that are joined into one ring may wind either way, so only drawing tells their area."""
    rings = (m[0] if isinstance(m, list) else [] for m in mask_values(stored(boxes, "mask")))
    repeats = (len(r) // 2 - len({*zip(r[0::2], r[1::2], strict=True)}) for r in rings)
    return np.fromiter(repeats, np.int64) > 1


def _is_near(stated: Floats, area: Floats) -> Mask:
    return np.abs(stated - area) <= 0.05 * area + 10


def _with_extents(dataset: Loaded, format: Format) -> Loaded:
    """An outline has an area, and in most formats no box but its own."""
    boxes = dataset.boxes
    rows = np.flatnonzero(boxes.having("mask") | boxes.having("oriented"))
    if not len(rows):
        return dataset
    xywh, area = boxes.xywh.copy(), boxes.area.copy()
    with rows_being(rows):
        extents, own_area = enclosing(boxes.without("keypoints").take(rows))
    if dataset.unit == "pixels":
        doubtful = np.flatnonzero(
            ~_is_near(area[rows], own_area) & dataset.images.sized[boxes.image[rows]]
        )
        bridged = doubtful[_has_bridges(boxes.take(rows[doubtful]))]
        with rows_being(rows[bridged]):
            own_area[bridged] = masks_of(boxes.take(rows[bridged]), dataset.images.size).area
    if "areas" in format.holds:
        area[rows] = np.where(
            np.isnan(area[rows]) & (dataset.unit == "pixels"), own_area, area[rows]
        )
        return replace(dataset, boxes=replace(boxes, area=area))
    xywh[rows] = extents
    area[rows] = np.where(_is_near(area[rows], own_area), np.nan, area[rows])
    gaps = np.abs(from_xywh(xywh, "xyxy") - from_xywh(boxes.xywh, "xyxy")).max(axis=1)
    moved = gaps > UNNOTICED_MARGIN / (1 if dataset.unit == "pixels" else 1000)
    fitted = replace(dataset, boxes=replace(boxes, xywh=xywh, area=area))
    return fitted.with_notices(dataset.notice(BOX_FOLLOWS, moved))
