"""`convert --fixes`: applying the marks that a reader saved from a report."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, stable_order, totals_before
from evalkit._support.tables import csv_cell
from evalkit.adapters.choosing import image_finder
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.parsing.long_text import LongText
from evalkit.adapters.parsing.sheets import LocalNumbers, columns_in, find_header, plain_title
from evalkit.errors import InputError, first_few
from evalkit.geometry.layouts import from_xywh, to_xywh
from evalkit.geometry.sweep import overlapping
from evalkit.options.inputs import PathLike
from evalkit.schema.boxes import LARGEST_COORDINATE, SHAPES, Boxes
from evalkit.schema.columns import Column
from evalkit.schema.naming import composed, folded, split_kind
from evalkit.schema.notices import Notice
from evalkit.storage.files import IMAGE_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.sizes import with_sizes

CORNERS = ("xmin", "ymin", "xmax", "ymax")
REQUIRED = ("action", "image", "class", *CORNERS)
# Formats round corners to whole pixels, and VOC's may count from 1.
TOLERANCE = {"pixels": 1.01, "fractions": 2e-3}

SAME_OBJECT = 0.7  # IoU

REPEATS = Notice("fixes-repeated", "Marks that add an object that has a label by then, passed over")
DONE = {
    "add": Notice("fixes-added", "Labels added by --fixes"),
    "remove": Notice("fixes-removed", "Labels removed by --fixes"),
    "change": Notice("fixes-changed", "Labels given another class by --fixes"),
}


class Mark(NamedTuple):
    """A row of the file, fitted to the dataset."""

    action: str
    image: int
    label: int
    new_label: int
    corners: Floats
    shape: dict[str, Any]  # of a box to add, by the name of its column


def with_fixes(dataset: Loaded, fixes: PathLike, encoding: str | None) -> Loaded:
    """Either every mark fits and is applied, or none is."""
    path = os.fspath(fixes)
    if dataset.boxes.scored:
        raise InputError(f"{dataset.origin}: holds detections; --fixes is for the labels")
    fitter, faults = _Fitter(dataset), []
    for line, row, number in _rows_in(path, encoding):
        try:
            fitter.take(fitter.mark_of(row, number), line)
        except ValueError as error:
            faults.append(f"\n  {path}:{line}: {error}")
    if faults:
        more = f"\n  and {len(faults) - 10:,} more" if len(faults) > 10 else ""
        raise InputError(
            f"{path}: has marks that do not fit {dataset.origin}, so none was applied; correct or "
            f"delete them, or give the labels that the report was made from{''.join(faults[:10])}"
            f"{more}"
        )
    return fitter.applied()


def _rows_in(path: str, encoding: str | None) -> Iterator[tuple[int, dict[str, str], LocalNumbers]]:
    text = LongText(open_file(path, IMAGE_FILE_LIMIT), encoding)
    header = find_header(text.head, lambda titles: {*REQUIRED} <= {*titles})
    if header is None:
        raise InputError(
            f"{path}: needs the columns {', '.join(REQUIRED)}; give a file of marks from a report"
        )
    parts = [columns_in(text, header, part) for part in text.parts(header.lines)]
    cells = chain.from_iterable(column for columns, _ in parts for column in columns.values())
    number = LocalNumbers(header.delimiter, cells)
    for columns, lines in parts:
        for line, *row in zip(lines, *columns.values(), strict=True):
            if "".join(row).strip():
                values = (csv_cell(cell.strip()) for cell in row)
                yield line, dict(zip(map(plain_title, columns), values, strict=True)), number


class _Fitter:
    """Its methods raise ValueError on a mark that does not fit."""

    def __init__(self, dataset: Loaded) -> None:
        self._dataset, boxes = dataset, dataset.boxes
        self._rows_of = image_finder(dataset.images)
        self._splits = dataset.images.splits_of_each()
        names = dataset.classes.names
        self._label_of = {composed(name.strip()): row for row, name in enumerate(names)}
        self._corners = from_xywh(dataset.with_ordered_corners().boxes.xywh, "xyxy")
        self._by_image = stable_order(boxes.image)
        self._start = totals_before(np.bincount(boxes.image, minlength=len(dataset.images)))
        self._marked: dict[int, tuple[Mark, int]] = {}  # by the box's row, with the mark's line
        self._added: list[Mark] = []

    def mark_of(self, row: Mapping[str, str], number: LocalNumbers) -> Mark:
        action = row["action"].lower()
        if action not in DONE:
            raise ValueError(f"the action is {row['action']!r}, not add, remove or change")
        image = self._image(row["image"], row.get("split", ""))
        label = self._label(row["class"])
        new_label = self._label(row.get("newclass", "")) if action == "change" else label
        scale = self._scale(image, row.get("unit", "").lower() or "pixels")
        corners = np.array([number(row[name], name) for name in CORNERS]) * np.tile(scale, 2)
        if not (np.abs(corners) < LARGEST_COORDINATE).all():
            raise ValueError("its corners are no ordinary numbers")
        if action == "add" and (corners[2:] <= corners[:2]).any():
            raise ValueError("the box to add has no width or no height")
        shape = (
            _shape(row.get("shape", ""), row.get("points", ""), scale) if action == "add" else {}
        )
        return Mark(action, image, label, new_label, corners, shape)

    def _image(self, name: str, split: str) -> int:
        rows = list(self._rows_of(name))
        if len(rows) > 1 and split:
            rows = [r for r in rows if split_kind(split) in map(split_kind, self._splits[r])]
        if not rows:
            raise ValueError(f"there is no image {name!r}")
        if len(rows) > 1:
            raise ValueError(f"{len(rows)} images are called {name!r}; add its folder or split")
        return rows[0]

    def _label(self, name: str) -> int:
        """As elsewhere, case and spacing matter only where they tell two classes apart."""
        if composed(name) in self._label_of:
            return self._label_of[composed(name)]
        alike = [row for known, row in self._label_of.items() if folded(known) == folded(name)]
        if len(alike) != 1:
            raise ValueError(f"there is no class {name!r}, only {first_few(self._label_of)}")
        return alike[0]

    def _scale(self, image: int, unit: str) -> Floats:
        """From the mark's unit to the dataset's."""
        if unit not in TOLERANCE:
            raise ValueError(f"the unit is {unit!r}, not pixels or fractions")
        if unit == self._dataset.unit:
            return np.ones(2)
        size: Floats = with_sizes(self._dataset.images.take(np.array([image]))).size[0]
        if np.isnan(size[0]):
            raise ValueError(f"it is in {unit}, and the image's size is unknown; pass --images")
        return size if unit == "fractions" else 1 / size

    def take(self, mark: Mark, line: int) -> None:
        name, near = self._dataset.classes.names[mark.label], self._labels_at(mark)
        if mark.action == "add":
            size = self._dataset.images.size[mark.image] if self._dataset.unit == "pixels" else 1
            if (mark.corners[:2] >= size).any() or (mark.corners[2:] <= 0).any():
                raise ValueError("the box to add lies outside its image")
            if len(near):
                raise ValueError(f"a {name!r} is labelled there already")
            self._added.append(mark)
        elif free := [row for row in near.tolist() if row not in self._marked]:
            self._marked[free[0]] = mark, line
        elif not len(near):
            raise ValueError(f"no {name!r} is labelled at these corners")
        elif (earlier := self._marked[near[0]])[0][:4] != mark[:4]:
            raise ValueError(f"line {earlier[1]} marks the same label otherwise")

    def _labels_at(self, mark: Mark) -> Ints:
        """Those of its class with its corners, nearest first."""
        rows = self._by_image[self._start[mark.image] : self._start[mark.image + 1]]
        rows = rows[self._dataset.boxes.label[rows] == mark.label]
        distance = np.abs(self._corners[rows] - mark.corners).max(axis=1)
        # Neighbours of a few pixels must not pass for each other.
        sides = mark.corners[2:] - mark.corners[:2]
        most = min(TOLERANCE[self._dataset.unit], max(sides.max() / 4, 1e-6))
        order = np.argsort(distance, kind="stable")
        near: Ints = rows[order[distance[order] <= most]]
        return near

    def applied(self) -> Loaded:
        old, added = self._dataset.boxes, self._added
        label, kept = old.label.copy(), np.ones(len(old), bool)
        for row, (mark, _line) in self._marked.items():
            label[row], kept[row] = mark.new_label, mark.action != "remove"
        shapes = {name for mark in added for name in mark.shape}
        new = Boxes.of(
            [mark.image for mark in added],
            [mark.label for mark in added],
            to_xywh([mark.corners for mark in added], "xyxy").round(9),
            extras={name: Column.of([m.shape.get(name) for m in added]) for name in sorted(shapes)},
        )
        boxes = Boxes.joined([replace(old, label=label).where(kept), new])
        is_repeat = _repeats(boxes, len(boxes) - len(new), len(self._dataset.classes))
        done = Counter(mark.action for mark, _line in self._marked.values())
        done["add"] = len(new) - int(is_repeat.sum())
        notices = [notice for action in DONE for notice in DONE[action].counted(done[action])]
        notices += replace(self._dataset, boxes=boxes).notice(REPEATS, is_repeat)
        return replace(self._dataset, boxes=boxes.where(~is_repeat)).with_notices(notices)


def _repeats(boxes: Boxes, first_added: int, classes: int) -> Mask:
    """The added boxes that lie on an earlier one, as two models' marks of one object do."""
    group, is_repeat = boxes.image * np.int64(classes) + boxes.label, np.zeros(len(boxes), bool)
    added = slice(first_added, None)
    for pairs in overlapping(boxes.xywh[added], group[added], boxes.xywh, group, SAME_OBJECT):
        rows = pairs.truth + first_added
        is_repeat[rows[pairs.detection < rows]] = True
    return is_repeat


def _shape(name: str, points: str, scale: Floats) -> dict[str, Any]:
    """`points` has numbers between spaces, and a bar between a mask's polygons."""
    if not points:
        return {}
    if name not in SHAPES:
        raise ValueError(f"the shape is {name!r}, not one of {', '.join(SHAPES)}")
    factor = np.append(scale, 1) if name == "keypoints" else scale
    try:
        parts = [
            np.array(part.split(), float).reshape(-1, len(factor)) for part in points.split("|")
        ]
    except ValueError:
        raise ValueError(f"its points are not those of a {name}") from None
    if not all(np.isfinite(part).all() for part in parts) or (
        name == "oriented" and parts[0].size != 8
    ):
        raise ValueError(f"its points are not those of a {name}")
    rings = [(part * factor).round(9).ravel().tolist() for part in parts]
    return {name: rings if name == "mask" else rings[0]}
