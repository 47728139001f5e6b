"""Reducing a dataset to what a format can hold, and counting what that costs."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats
from evalkit._support.tables import printable
from evalkit.adapters.folders import SPLIT_KINDS
from evalkit.adapters.format import Feature, Format
from evalkit.adapters.loaded import Loaded
from evalkit.conversion.clipping import UNNOTICED_OVERHANG, clipped
from evalkit.conversion.extras import without_unheld_extras
from evalkit.conversion.shapes import with_held_shapes
from evalkit.errors import InputError
from evalkit.geometry.layouts import areas, from_xywh, to_xywh
from evalkit.schema.naming import canonical_id, id_order, split_kind
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import in_unit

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
ORDER = Notice(
    "class-order-lost",
    "Classes whose number is not kept, as the format has no list of them",
    "Give --names when you convert it back",
    loss=True,
)
DECIMALS = Notice(
    "decimals",
    "Boxes with decimals, which some of its readers cut off or refuse",
    "To round them, pass --round",
)
IN_TRAIN = Notice("unsplit-in-train", "Images of no split, added to train")


def fitted(dataset: Loaded, format: Format, shape: str | None) -> Loaded:
    if dataset.boxes.scored and format.for_detections:
        format = replace(format, holds=format.for_detections)
    if format.unit == "pixels":
        dataset = _in_pixels(dataset, format)
    dataset = with_held_shapes(dataset.with_notices(dataset.reading.left_out), format, shape)
    dataset = without_unheld_extras(dataset, format)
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
    # Clipping a detection changes its overlaps, and so its AP.
    if "overhang" not in format.holds and (
        not dataset.boxes.scored or "detections inside" in format.needs
    ):
        dataset = clipped(dataset, turned_too="quadrilaterals" in format.holds)
    if "a split for each image" in format.needs:
        dataset = _with_unsplit_in_train(dataset)
    return _with_writable_names(dataset, spaces="spaces" in format.holds)


def _in_pixels(dataset: Loaded, format: Format) -> Loaded:
    pixels = in_unit(dataset, "pixels", f"writing {format.name}")
    if "whole pixels" not in format.needs:
        return pixels
    corners = from_xywh(pixels.boxes.xywh, "xyxy")
    noise: float | Floats = 1e-6
    if dataset.unit == "fractions":  # six decimals of a fraction miss the pixel that they stood for
        noise = UNNOTICED_OVERHANG * np.tile(pixels.images.size[pixels.boxes.image], 2)
    is_whole = (np.abs(corners - corners.round()) - noise).max(axis=1) <= 0
    if dataset.unit == "fractions":
        xywh = np.where(is_whole[:, None], to_xywh(corners.round(), "xyxy"), pixels.boxes.xywh)
        pixels = replace(pixels, boxes=replace(pixels.boxes, xywh=xywh))
    return pixels.with_notices(
        DECIMALS.counted(0 if pixels.boxes.scored else int(np.count_nonzero(~is_whole)))
    )


def _with_unsplit_in_train(dataset: Loaded) -> Loaded:
    """Trainers read only the splits that they know."""
    images = dataset.images
    known = [rows for name, rows in images.splits.items() if split_kind(name) in SPLIT_KINDS]
    if not known:
        return dataset
    rows = np.setdiff1d(np.arange(len(images)), np.concatenate(list(images.splits.values())))
    if not len(rows):
        return dataset
    train = next((name for name in images.splits if split_kind(name) == "train"), "train")
    splits = {**images.splits, train: np.union1d(images.splits.get(train, rows), rows)}
    notices = IN_TRAIN.counted(len(rows), images.examples(rows))
    return replace(dataset, images=replace(images, splits=splits)).with_notices(notices)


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
    classes = dataset.classes
    notices = UNUSED_CLASSES.counted(len(unused), (classes.names[row] for row in unused))
    if classes.numbering == "index" and classes.named:  # read back, they will be alphabetical
        ordered = sorted(classes.names, key=lambda name: id_order(canonical_id(name)))
        notices += ORDER.counted(sum(map(str.__ne__, classes.names, ordered)))
    return dataset.with_notices(notices)


_REMOVALS: dict[Feature, Callable[[Loaded], Loaded]] = {
    "difficult": lambda dataset: _without(dataset, "difficult", DIFFICULT),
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
