"""Reducing fields to those that a format holds, and counting the others."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from evalkit.adapters.format import Feature, Format
from evalkit.adapters.loaded import Loaded
from evalkit.schema.columns import Column
from evalkit.schema.fields import (
    ADDRESS,
    EMBEDDED,
    INFO,
    LICENCES,
    MIRRORS,
    NAMES_BY_CLASS,
    NEVER_LABELLED,
    PLACEHOLDERS,
    POINT_NAMES,
    REGIONS,
    SIGMAS,
    TRACK,
    flattened,
    telling_names,
)
from evalkit.schema.notices import Notice
from evalkit.schema.poses import stated_point_names

Keeps: TypeAlias = Callable[[str, Any], bool]

BOX_FIELDS = Notice(
    "attributes", "Objects whose attributes or other fields are not kept", loss=True
)
IMAGE_FIELDS = Notice("image-fields", "Images whose other fields are not kept", loss=True)
CLASS_FIELDS = Notice("class-fields", "Classes whose other fields are not kept", loss=True)
DATASET_FIELDS = Notice("dataset-fields", "Fields of the whole dataset, not kept", loss=True)
LICENCES_LEFT = Notice("licences", "Image licences, which are not carried over", "They still apply")
# Columns of the images, with the feature that holds each.
MARKS: dict[str, tuple[Feature, Notice]] = {
    REGIONS: (
        "regions",
        Notice("dont-care", "Images whose DontCare regions are left out", loss=True),
    ),
    EMBEDDED: (
        "embedded pictures",
        Notice(
            "embedded-pictures",
            "Pictures inside the label files, left out",
            "To write them as files, pass --pictures copy",
            loss=True,
        ),
    ),
}
AS_BACKGROUND = Notice(
    "unannotated-as-background",
    "Tasks never annotated, which read back as free of objects",
    loss=True,
)
ROWS_PER_BLOCK = 1 << 14


def without_unheld_extras(dataset: Loaded, format: Format) -> Loaded:
    images, notices = dataset.images, list[Notice]()
    marks = MARKS | (
        {NEVER_LABELLED: ("unlabelled images", AS_BACKGROUND)} if ADDRESS in images.extras else {}
    )
    for mark, (feature, kind) in marks.items():
        if feature not in format.holds:
            rows = np.flatnonzero(images.having(mark))
            notices += kind.counted(len(rows), images.examples(rows))
    if "fields" in format.holds:
        return dataset.with_notices(notices)
    has_poses = "keypoints" in dataset.boxes.extras
    names = stated_point_names(dataset) if has_poses else []

    def kept(extras: Mapping[str, Column], keeps: Keeps | None, kind: Notice) -> dict[str, Column]:
        others = {name: column for name, column in extras.items() if name not in ("fields", "id")}
        if "fields" not in extras:
            return others
        held, lost = _sifted(extras["fields"], keeps or (lambda _name, _value: False), kind)
        notices.extend(lost)
        return others | ({"fields": Column.of(held)} if any(held) else {})

    keeps = _is_track if "tracks" in format.holds else format.keeps
    boxes = replace(dataset.boxes, extras=kept(dataset.boxes.extras, keeps, BOX_FIELDS))
    images = replace(images, extras=kept(images.extras, format.keeps_of_images, IMAGE_FIELDS))
    kept(dataset.classes.extras, lambda name, _value: name == POINT_NAMES, CLASS_FIELDS)
    of_classes = {"fields": Column.of([{POINT_NAMES: each} if each else None for each in names])}
    of_poses = (MIRRORS, SIGMAS) if format.name == "yolo" else ()
    fields = {
        name: dataset.fields[name] for name in of_poses if name in dataset.fields and has_poses
    }
    return replace(
        dataset,
        images=images,
        classes=replace(dataset.classes, extras=of_classes if any(names) else {}),
        boxes=boxes,
        fields=fields,
    ).with_notices(
        [*notices, *_lost_of_dataset(dataset, fields.keys() if has_poses else (MIRRORS, SIGMAS))]
    )


def _is_track(name: str, value: Any) -> bool:
    return name == TRACK and type(value) is int and value >= 0


def _lost_of_dataset(dataset: Loaded, kept: Collection[str]) -> tuple[Notice, ...]:
    # A dataset's description of itself is no label.
    passed_over = (INFO, LICENCES, PLACEHOLDERS, NAMES_BY_CLASS, *kept)
    names = list(telling_names({k: v for k, v in dataset.fields.items() if k not in passed_over}))
    listed = dataset.fields.get(LICENCES)
    named = [
        e
        for e in (listed if isinstance(listed, list) else [])
        if isinstance(e, dict) and e.get("name")
    ]
    return DATASET_FIELDS.counted(len(names), names) + LICENCES_LEFT.counted(len(named))


def _sifted(fields: Column, keeps: Keeps, kind: Notice) -> tuple[list[Any], tuple[Notice, ...]]:
    """What is kept of each row; and the rows that lose something, with its names as examples."""
    held: list[Any] = [None] * len(fields)
    count, names, present = 0, dict[str, None](), np.flatnonzero(fields.present)
    for start in range(0, len(present), ROWS_PER_BLOCK):
        rows = present[start : start + ROWS_PER_BLOCK]
        for row, entry in zip(rows.tolist(), fields.take(rows).unparsed(), strict=True):
            if not entry:
                continue
            stated = flattened(entry)
            held[row] = {
                name: stated.pop(name) for name in list(stated) if keeps(name, stated[name])
            } or None
            if telling := dict.fromkeys(telling_names(stated)):
                count += 1
                names |= telling
    return held, kind.counted(count, names)
