"""Reducing a dataset to what a format can hold, and counting what that costs."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit._support.tables import printable
from evalkit.adapters.format import Feature, Format
from evalkit.adapters.loaded import Loaded
from evalkit.conversion.extras import without_unheld_extras
from evalkit.errors import InputError
from evalkit.geometry.layouts import areas, from_xywh, to_xywh
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import in_unit

# Less than this, in fractions of the image, is the rounding of a six-decimal YOLO file.
UNNOTICED_OVERHANG = 2e-6

UNNAMED = Notice("classes-unnamed", "Classes written as their numbers", "Name them with --names")
SCORES = Notice("scores-lost", "Scores left out", loss=True)
CROWDS_AS_DIFFICULT = Notice(
    "crowds-as-difficult", "Crowd regions written as difficult objects", loss=True
)
CROWDS = Notice("crowds-left-out", "Crowd regions left out", loss=True)
DIFFICULT = Notice("difficult-lost", "Difficult objects written as ordinary ones", loss=True)
AREAS = Notice("areas-lost", "Stated areas left out, so that the box's area will count", loss=True)
SPLITS = Notice("splits-lost", "Splits left out", "To write one at a time, pass --split", loss=True)
EMPTY_IMAGES = Notice("empty-images-lost", "Images without boxes, left out", loss=True)
UNUSED_CLASSES = Notice("unused-classes-lost", "Classes without boxes, left out", loss=True)
RESPELLED = Notice(
    "names-changed", "Names changed, for signs that the format cannot hold", loss=True
)
CLIPPED = Notice("clipped", "Boxes clipped to their image", loss=True)
OUTSIDE = Notice(
    "outside-image", "Boxes left out, as they lie wholly outside their image", loss=True
)


def fitted(dataset: Loaded, format: Format) -> Loaded:
    dataset = without_unheld_extras(dataset.with_notices(dataset.reading.left_out), format.holds)
    if "areas" not in format.holds and dataset.unit == "pixels":
        dataset = _without(dataset, "area", AREAS)
    dataset = in_unit(dataset, format.unit, f"writing {format.name}")
    if "scores" not in format.holds or np.isnan(dataset.boxes.score).any():
        dataset = _without(dataset, "score", SCORES)
    if not dataset.boxes.scored:
        dataset = dataset.with_ordered_corners()
    if not dataset.classes.named and dataset.images.named:
        dataset = dataset.with_notices(UNNAMED.counted(len(dataset.classes)))
    if "crowd" not in format.holds:
        dataset = _without_crowds(dataset, as_difficult="difficult" in format.holds)
    for feature, remove in _REMOVALS.items():
        if feature not in format.holds:
            dataset = remove(dataset)
    return _with_writable_names(dataset, spaces="spaces" in format.holds)


def _without(dataset: Loaded, column: str, kind: Notice) -> Loaded:
    values = getattr(dataset.boxes, column)
    present, absent = (values, False) if values.dtype == bool else (~np.isnan(values), np.nan)
    if column == "area":
        present = np.abs(values - areas(dataset.boxes.xywh)) > 0.01 * values + 1
    blank: Any = np.broadcast_to(absent, len(values))
    boxes = replace(dataset.boxes, **{column: blank})
    return replace(dataset, boxes=boxes).with_notices(dataset.notice(kind, present))


def _without_crowds(dataset: Loaded, *, as_difficult: bool) -> Loaded:
    boxes = dataset.boxes
    if as_difficult:
        marked = replace(dataset, boxes=replace(boxes, difficult=boxes.difficult | boxes.crowd))
        return _without(marked, "crowd", CROWDS_AS_DIFFICULT)
    notices = dataset.notice(CROWDS, boxes.crowd)
    return replace(dataset, boxes=boxes.where(~boxes.crowd)).with_notices(notices)


def _clipped(dataset: Loaded) -> Loaded:
    if dataset.boxes.scored:  # clipping a detection would change its overlaps, and so its AP
        return dataset
    fractions = in_unit(dataset, "fractions", "clipping boxes to their image")
    corners = from_xywh(fractions.boxes.xywh, "xyxy")
    inside = corners.clip(0, 1)
    moved = (np.abs(inside - corners) > UNNOTICED_OVERHANG).any(axis=1)
    gone = moved & ((inside[:, 2:] <= inside[:, :2]) & (corners[:, 2:] > corners[:, :2])).any(
        axis=1
    )
    notices = dataset.notice(CLIPPED, moved & ~gone) + dataset.notice(OUTSIDE, gone)
    boxes = replace(dataset.boxes, xywh=to_xywh(inside, "xyxy")).where(~gone)
    return in_unit(replace(fractions, boxes=boxes), dataset.unit, "").with_notices(notices)


def _without_splits(dataset: Loaded) -> Loaded:
    splits = dataset.images.splits
    divides = any(len(rows) < len(dataset.images) for rows in splits.values())
    return dataset.with_notices(SPLITS.counted(len(splits) if divides else 0, splits))


def _without_empty_images(dataset: Loaded) -> Loaded:
    used = dataset.images_with_boxes()
    empty = np.flatnonzero(~used)
    notices = EMPTY_IMAGES.counted(len(empty), dataset.images.examples(empty))
    return dataset.take_images(np.flatnonzero(used)).with_notices(notices)


def _without_unused_classes(dataset: Loaded) -> Loaded:
    unused = sorted(set(range(len(dataset.classes))) - set(dataset.used_classes()))
    return dataset.with_notices(
        UNUSED_CLASSES.counted(len(unused), (dataset.classes.names[row] for row in unused))
    )


_REMOVALS: dict[Feature, Callable[[Loaded], Loaded]] = {
    "difficult": lambda dataset: _without(dataset, "difficult", DIFFICULT),
    "overhang": _clipped,
    "splits": _without_splits,
    "empty images": _without_empty_images,
    "unused classes": _without_unused_classes,
}


def _with_writable_names(dataset: Loaded, *, spaces: bool) -> Loaded:
    classes, images = dataset.classes, dataset.images
    names = tuple(
        printable(name if spaces else re.sub(r"\s+", "_", name)) for name in classes.names
    )
    if len(set(names)) < len(set(classes.names)):
        raise InputError(
            "two class names would become one without their spaces; change one with --rename"
        )
    changed = [new for new, old in zip(names, classes.names, strict=True) if new != old]
    if printable(joined := "".join(images.names)) != joined:
        changed += [
            new for old in images.names if (new := printable(old).replace("\\", "_")) != old
        ]
        clean, stems = (
            tuple(printable(n).replace("\\", "_") for n in c) for c in (images.names, images.stems)
        )
        images = replace(images, names=clean, stems=stems)
    renamed = replace(dataset, images=images, classes=replace(classes, names=names))
    return renamed.with_notices(RESPELLED.counted(len(changed), changed))
