"""The changes that a user can ask for on the way: classes, splits and rounding."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit.adapters.class_names import CLASSES_SKIPPED
from evalkit.adapters.format import Format
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError, first_few
from evalkit.geometry.layouts import from_xywh, to_xywh
from evalkit.options.inputs import Inputs
from evalkit.pairing.class_table import ClassJoin
from evalkit.pairing.numbering import Numbering
from evalkit.schema.boxes import BOXLESS
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column, values_in
from evalkit.schema.moving import with_shapes_moved
from evalkit.schema.naming import base_of, split_kind
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import in_unit

LOW = Notice("low-scores", "Detections under --min-score, left out")
UNSCORED = Notice(
    "scores-lost",
    "Scores left out, as a trainer refuses rows that have them",
    "Choose the detections with --min-score and pass --drop-scores, or leave --pictures out",
    loss=True,
)
ROUNDED = Notice("rounded", "Boxes moved to whole pixels, as asked")


def in_class_order(dataset: Loaded, names: Sequence[str], *, skip_others: bool) -> Loaded:
    old, classes = dataset.classes, Classes.listed(names)
    if tuple(names) == old.names:
        return dataset
    join = ClassJoin(classes)
    rows = join.rows(Numbering(dict(zip(old.ids, old.names, strict=True))), old)
    first_row = {name: row for row, name in reversed(list(enumerate(names)))}
    label = np.array([*map(first_row.__getitem__, join.row_of), -1])[rows]
    others = [old.names[row] for row in dataset.used_classes() if label[row] < 0]
    if others and not skip_others:
        raise InputError(
            f"{dataset.origin}: --names lacks the classes {first_few(others)}; add them, or leave "
            "their boxes out with --drop NAME or --unknown-classes skip"
        )
    stated = dict(zip(label.tolist(), values_in(old.extras, "fields", len(old)), strict=True))
    classes = replace(
        classes, extras={"fields": Column.of(list(map(stated.get, range(len(names)))))}
    )
    notices = dataset.notice(CLASSES_SKIPPED, label[dataset.boxes.label] < 0)
    return dataset.with_classes(classes, label).with_notices(notices)


def with_validation_split(dataset: Loaded, fraction: float, seed: int) -> Loaded:
    """Share all but the test images between train and val.

    Images are ranked by a hash of the seed and their name, so neither their order nor their format
    changes the outcome.
    """
    images = dataset.images
    kept = {name: rows for name, rows in images.splits.items() if split_kind(name) == "test"}
    tested = {row for rows in kept.values() for row in rows.tolist()}
    rows = [row for row in range(len(images)) if row not in tested]
    if not 0 < fraction < 1 or len(rows) < 2:
        raise InputError("--val-fraction lies between 0 and 1, such as 0.2, and needs two images")
    rows.sort(
        key=lambda row: hashlib.sha256(ascii((seed, base_of(images.stems[row]))).encode()).digest()
    )
    cut = min(max(round(len(rows) * fraction), 1), len(rows) - 1)
    splits = {"train": np.sort(rows[cut:]), "val": np.sort(rows[:cut]), **kept}
    return replace(dataset, images=replace(images, splits=splits))


def in_whole_pixels(dataset: Loaded) -> Loaded:
    dataset = in_unit(dataset, "pixels", "--round")
    xywh = to_xywh(from_xywh(dataset.boxes.xywh, "xyxy").round(), "xyxy")
    corner, sides = np.hsplit(dataset.boxes.xywh, 2)
    vanishes = (xywh[:, 2:] == 0) & (sides > 0)  # such a box keeps the pixel that its centre is in
    xywh[:, :2][vanishes], xywh[:, 2:][vanishes] = np.floor(corner + sides / 2)[vanishes], 1
    notices = dataset.notice(ROUNDED, (xywh != dataset.boxes.xywh).any(axis=1))
    boxes = with_shapes_moved(replace(dataset.boxes, xywh=xywh), lambda xy, _rows: xy.round())
    return replace(dataset, boxes=boxes).with_notices(notices)


def with_scores_settled(dataset: Loaded, format: Format, inputs: Inputs) -> Loaded:
    if inputs.min_score is not None:
        if not dataset.boxes.scored and len(dataset.boxes):
            raise InputError(f"{dataset.origin}: has no scores; leave --min-score out")
        is_low = dataset.boxes.score < inputs.min_score
        dataset = replace(dataset, boxes=dataset.boxes.where(~is_low)).with_notices(
            LOW.counted(int(is_low.sum()))
        )
    is_for_training = bool(inputs.pictures) and "no scores beside pictures" in format.needs
    if not dataset.boxes.scored or not (inputs.drop_scores or is_for_training):
        return dataset
    boxes = replace(dataset.boxes.without(BOXLESS), score=np.full(len(dataset.boxes), np.nan))
    if "fields" in boxes.extras:
        boxes = replace(
            boxes, extras={**boxes.extras, "fields": boxes.extras["fields"].mapped(_unscored)}
        )
    notices = UNSCORED.counted(0 if inputs.drop_scores else len(boxes))
    return replace(dataset, boxes=boxes).with_notices(notices)


def _unscored(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _unscored(value) if name == "attributes" and isinstance(value, dict) else value
        for name, value in fields.items()
        if name not in ("score", "confidence")
    }
