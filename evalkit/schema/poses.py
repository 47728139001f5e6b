"""The names of a dataset's keypoints."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit.errors import RowError
from evalkit.schema.boxes import Boxes
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NAMES_BY_CLASS, POINT_NAMES
from evalkit.schema.points import point_values, points_of

_SIDED = "eye ear shoulder elbow wrist hip knee ankle"
COCO_POINTS = ["nose", *(f"{side}_{part}" for part in _SIDED.split() for side in ("left", "right"))]


def stated_point_names(dataset: Dataset) -> list[list[str]]:
    """By class; empty where the source names none."""
    classes, by_name = dataset.classes, dataset.fields.get(NAMES_BY_CLASS)
    stated = values_in(classes.extras, "fields", len(classes))
    listed = (
        (fields or {}).get(POINT_NAMES)
        or (by_name.get(name) if isinstance(by_name, dict) else None)
        for name, fields in zip(classes.names, stated, strict=True)
    )
    return [list(map(str, names)) if isinstance(names, list) else [] for names in listed]


def point_names(dataset: Dataset) -> list[list[str]]:
    """By class, with a distinct name for each point. Those without one are numbered from 1."""
    if "keypoints" not in dataset.boxes.extras:
        return [[]] * len(dataset.classes)
    counts = np.zeros(len(dataset.classes), np.int64)
    given = ~np.isnan(points_of(dataset.boxes)[:, :, 0])
    np.maximum.at(counts, dataset.boxes.label, given.sum(axis=1))
    return [
        names if len(set(names)) == len(names) >= count else [str(n + 1) for n in range(count)]
        for names, count in zip(stated_point_names(dataset), counts.tolist(), strict=True)
    ]


def mirror_partners(names: Sequence[str]) -> list[int] | None:
    """Each point's place once the picture is flipped, if the names tell left from right."""

    def other_side(found: re.Match[str]) -> str:
        return "right" if found[0] == "left" else "left"

    lower = [name.lower() for name in names]
    flipped = [re.sub("left|right", other_side, name) for name in lower]
    return list(map(lower.index, flipped)) if flipped != lower and {*flipped} == {*lower} else None


def with_points_ordered_like(found: Dataset, truth: Dataset) -> Boxes:
    """Where both name a class's points, but in two orders."""
    boxes = found.boxes
    if "keypoints" not in boxes.extras or not (found.classes.extras or found.fields):
        return boxes
    wanted = dict(zip(truth.classes.names, stated_point_names(truth), strict=True))
    orders = {
        row: [names.index(point) if point in names else None for point in wanted[name]]
        for row, (name, names) in enumerate(
            zip(found.classes.names, stated_point_names(found), strict=True)
        )
        if names and names != wanted.get(name) and {*names} <= {*wanted.get(name, ())}
    }

    def reordered(values: list[Any], rows: Ints) -> list[Any]:
        poses = np.nan_to_num(point_values(values)).tolist()
        return [
            [n for at in orders[label] for n in (pose[at] if at is not None else (0, 0, 0))]
            if label in orders
            else value
            for label, pose, value in zip(boxes.label[rows].tolist(), poses, values, strict=True)
        ]

    if not orders:
        return boxes
    return replace(
        boxes, extras={**boxes.extras, "keypoints": boxes.extras["keypoints"].recast(reordered)}
    )


def require_usual_count(dataset: Dataset, points: Floats, usual: Ints) -> Ints:
    """`usual` has each class's number of points, or 0; the classes that it lacks are added."""
    counts, label = (~np.isnan(points[:, :, 0])).sum(axis=1), dataset.boxes.label
    rows = np.flatnonzero(counts)[::-1]
    first = np.zeros_like(usual)
    first[label[rows]] = counts[rows]
    usual = np.where(usual > 0, usual, first)
    for row in np.flatnonzero((counts > 0) & (counts != usual[label]))[:1]:
        name = dataset.classes.names[label[row]]
        raise RowError(row, f"it has {counts[row]} keypoints, but a {name} has {usual[label[row]]}")
    return usual
