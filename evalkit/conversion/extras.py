"""Counting the shapes and fields that a format cannot hold."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from evalkit.adapters.collector import MASKS
from evalkit.adapters.format import Feature
from evalkit.adapters.loaded import Loaded
from evalkit.schema.columns import Column
from evalkit.schema.fields import INFO, LICENCES, PLACEHOLDERS, telling_names
from evalkit.schema.notices import Notice

LOST_SHAPES: dict[Feature, tuple[str, Notice]] = {
    "masks": ("mask", MASKS),
    "keypoints": (
        "keypoints",
        Notice("keypoints", "Objects whose keypoints are not kept", loss=True),
    ),
}
BOX_FIELDS = Notice(
    "attributes", "Objects whose attributes or other fields are not kept", loss=True
)
IMAGE_FIELDS = Notice("image-fields", "Images whose other fields are not kept", loss=True)
CLASS_FIELDS = Notice("class-fields", "Classes whose other fields are not kept", loss=True)
DATASET_FIELDS = Notice("dataset-fields", "Fields of the whole dataset, not kept", loss=True)
LICENCES_LEFT = Notice("licences", "Image licences, which are not carried over", "They still apply")
ROWS_PER_BLOCK = 1 << 14


def without_unheld_extras(dataset: Loaded, holds: Collection[Feature]) -> Loaded:
    boxes, notices = dataset.boxes, list[Notice]()
    for feature, (shape, kind) in LOST_SHAPES.items():
        if feature not in holds:
            notices += dataset.notice(kind, boxes.having(shape))
            boxes = boxes.without(shape)
    if "fields" in holds:
        return replace(dataset, boxes=boxes).with_notices(notices)

    for table, kind in (
        (boxes, BOX_FIELDS),
        (dataset.images, IMAGE_FIELDS),
        (dataset.classes, CLASS_FIELDS),
    ):
        if "fields" in table.extras:
            notices += _lost(table.extras["fields"], kind)
    # A dataset's description of itself is no label.
    others = {k: v for k, v in dataset.fields.items() if k not in (INFO, LICENCES, PLACEHOLDERS)}
    names = list(telling_names(others))
    notices += DATASET_FIELDS.counted(len(names), names)
    listed = dataset.fields.get(LICENCES)
    licences = (
        [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    )
    notices += LICENCES_LEFT.counted(sum(bool(each.get("name")) for each in licences))
    return replace(
        dataset,
        images=replace(dataset.images, extras={}),
        classes=replace(dataset.classes, extras={}),
        boxes=boxes.without("fields", "id"),
        fields={},
    ).with_notices(notices)


def _lost(fields: Column, kind: Notice) -> tuple[Notice, ...]:
    """Counts rows, with the names of their fields as examples."""
    count, names, rows = 0, dict[str, None](), np.flatnonzero(fields.present)
    for start in range(0, len(rows), ROWS_PER_BLOCK):
        for entry in fields.take(rows[start : start + ROWS_PER_BLOCK]).unparsed():
            if entry and (telling := dict.fromkeys(telling_names(entry))):
                count += 1
                names |= telling
    return kind.counted(count, names)
