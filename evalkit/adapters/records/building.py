"""From blocks of records to a dataset."""

from array import array
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, blocks_of
from evalkit._support.tables import csv_cell
from evalkit.adapters.collector import Collector
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.parsing.sheets import plain_title
from evalkit.adapters.parsing.values import flag
from evalkit.adapters.records.blocks import Block, Coded
from evalkit.adapters.records.layouts import possible_layouts, require_one_layout
from evalkit.adapters.records.nesting import NO_IMAGES
from evalkit.adapters.records.roles import Table
from evalkit.adapters.source import LabelFile, Source
from evalkit.errors import InputError
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column
from evalkit.schema.dataset import Dataset
from evalkit.schema.extents import enclosing
from evalkit.schema.fields import attributes
from evalkit.schema.naming import canonical_id, id_order, stem_of
from evalkit.schema.notices import Notice
from evalkit.schema.shapes import rows_being, shapes_in

ANY_CLASS = "object"

IN_FRACTIONS = Notice("csv-fractions", "Boxes read as fractions, since no coordinate passes 1")


class Records:
    """Add the blocks of each file, then call `dataset`."""

    def __init__(self, source: Source) -> None:
        self.source, self._collector = source, Collector(source)
        self._parts: list[Boxes] = []
        self._classes: dict[str, int] = {}
        self._layouts: tuple[str, ...] | None = None
        self._titles: dict[str, str] = {}

    def add(self, block: Block | str, file: LabelFile | None = None) -> None:
        """`file` stands for the image of records that name none."""
        place = file.path if file else self.source.path
        if isinstance(block, str):
            self.source.fail(block)
            return
        box = np.column_stack([np.frombuffer(column) for column in block.box])
        numbers = {role: np.frombuffer(column) for role, column in block.numbers.items()}
        extras = {name: Column.of(shapes) for name, shapes in block.shapes.items() if any(shapes)}
        faults, is_absent = dict(block.faults), np.isnan(box)
        has_shape = np.any(
            [np.zeros(len(box), bool), *(c.present for c in extras.values())], axis=0
        )
        is_object = ~is_absent[:, 0] | ~is_absent[:, 3] | has_shape
        names = _names_in(block, len(box))
        is_named = np.array(list(map(bool, names.values)), bool)[
            np.frombuffer(names.codes, np.int32)
        ]
        is_classed = is_named & bool(block.coded.keys() & {"class", "number"})
        lacking = (is_absent @ np.ones(4, bool)) & ~has_shape & (is_object | is_classed)
        for wrong, fault in (
            (lacking, "a coordinate is missing; it must be a number"),
            (is_object & ~is_named, "a box has no class name"),
        ):
            faults = dict.fromkeys(np.flatnonzero(wrong)[:100].tolist(), fault) | faults
            is_object &= ~wrong
        image = self._images(block, numbers, is_object, file, faults)
        flags = {role: _flags(block, role, faults) for role in ("crowd", "difficult")}
        for row in sorted(faults):
            where = f":{block.lines[row]}" if block.lines[row] else f": record {row + 1}"
            self.source.fail(f"{place}{where}: {faults[row]}")
            is_object[row] = False
        if not is_object.any():
            return
        if self._layouts not in (None, block.layouts):
            raise InputError(
                f"{place}: its boxes have other columns than those before; make them alike"
            )
        self._layouts, self._titles = block.layouts, block.titles
        if block.others:
            present = np.ones(len(box), bool)
            extras["fields"] = Column.deferred(partial(_fields, block.others), present)
        label = [
            self._classes.setdefault(name, len(self._classes)) if name else -1
            for name in names.values
        ]
        lines = block.lines
        boxes = Boxes.of(
            image,
            np.take(label, np.frombuffer(names.codes, np.int32)),
            box,
            score=numbers.get("score", np.nan),
            area=numbers.get("area", np.nan),
            crowd=flags["crowd"],
            difficult=flags["difficult"],
            line=np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines,
            extras=extras,
        )
        self._parts.append(boxes.where(is_object & (image >= 0)))

    def _images(
        self,
        block: Block,
        numbers: Mapping[str, Floats],
        is_object: Mask,
        file: LabelFile | None,
        faults: dict[int, str],
    ) -> Ints:
        """Each row's image, or -1. An image has the size and the split of its first row."""
        rows = len(is_object)
        sides = [numbers.get(f"image {side}", np.zeros(rows)) for side in ("width", "height")]
        if "image" not in block.coded:
            if file is None and rows:
                raise InputError(f"{self.source.path}: {NO_IMAGES}")
            size = (sides[0][0], sides[1][0]) if rows else (0, 0)
            return np.full(rows, -1 if file is None else self._collector.file_image(file, size))
        names, splits = block.coded["image"], block.coded.get("split", Coded([""], array("i", [0])))
        key = np.frombuffer(names.codes, np.int32) * np.int64(len(splits.values)) + np.frombuffer(
            splits.codes, np.int32
        )
        keys, first, place = np.unique(key, return_index=True, return_inverse=True)
        has_objects = (np.bincount(place, is_object, len(keys)) > 0).tolist()
        path = file.path if file else self.source.path
        own_split = self.source.split_named_by(path) if file else ""
        widths, heights = (np.nan_to_num(side[first]).tolist() for side in sides)
        found = np.full(len(keys), -1)
        names_files = bool(block.lines[:1] and block.lines[0]) and (
            "image width" in numbers or any(stem_of(_text(n)) != _text(n) for n in names.values[:3])
        )
        for at, code in enumerate(keys.tolist()):
            name, split = divmod(code, len(splits.values))
            stated = _text(names.values[name])
            # Among file names, a row with only a word in it is no image, but a remark or a total.
            is_remark = not has_objects[at] and names_files and stem_of(stated) == stated
            if stated and not (is_remark and not widths[at]):
                split_name = _text(splits.values[split]) or own_split
                size = widths[at], heights[at]
                found[at] = self._collector.image(stated, size, file=path, split=split_name)
            elif stated or has_objects[at]:
                fault = (
                    "a coordinate is missing; it must be a number"
                    if stated
                    else "an image has no name"
                )
                faults.setdefault(int(first[at]), fault)
        return found[place]

    def dataset(self, unit: Literal["pixels", "fractions"] | None = None) -> Dataset:
        """Without a `unit`, the numbers tell it."""
        images = self._collector.dataset().images
        boxes = Boxes.joined(self._parts or [Boxes.of([], [], [])])
        self._parts = []
        names = sorted(self._classes, key=lambda name: id_order(canonical_id(name)))
        boxes = boxes.moved(labels=np.argsort([self._classes[name] for name in names]))
        classes, ids = Classes.listed(names, ordered=False), list(map(canonical_id, names))
        if (
            "class" not in self._titles
            and plain_title(self._titles.get("number", "")) == "categoryid"
        ):
            classes = Classes.bare(ids, "id")
        if self.source.as_detections and plain_title(self._titles.get("image", "")).endswith("id"):
            numbered = tuple(map(canonical_id, images.names))
            images = replace(
                images, ids=numbered if all(isinstance(n, int) for n in numbered) else None
            )
        notices: tuple[Notice, ...] = ()
        if unit is None and _are_fractions(boxes.xywh):
            unit, notices = "fractions", IN_FRACTIONS.counted(len(boxes))
        size = images.size if unit != "fractions" else np.ones_like(images.size)
        layouts = possible_layouts(self._layouts or ("xyxy",), boxes, size)
        require_one_layout(layouts, self.source)
        self.source.facts |= {
            "layout": layouts[0],
            "other_layouts": layouts[1:],
            "is_classless": bool(names) and self._titles.keys().isdisjoint(("class", "number")),
        }
        xywh = boxes.xywh
        xywh.flags.writeable = True  # nothing else has it yet, and a second would be large
        with np.errstate(all="ignore"):  # absurd values are refused later, with their place
            for part in blocks_of(len(xywh)):
                xywh[part] = to_xywh(xywh[part], layouts[0])
        boxes = replace(boxes, xywh=xywh)
        dataset = Dataset(images, classes, boxes, unit or "pixels", notices)
        return _without_sizes_of_boxes(_with_boxes_around_shapes(dataset, self.source.path))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return csv_cell(cell.strip())
    if isinstance(cell, float):
        return "" if cell != cell else str(canonical_id(cell))
    return "" if cell is None else str(cell)


def _names_in(block: Block, rows: int) -> Coded:
    """A class's name beats its number, which stands in where a row has no name."""
    given = [block.coded[role] for role in ("class", "number") if role in block.coded]
    if not given:
        return Coded([ANY_CLASS], array("i", [0]) * rows)
    texts = [list(map(_text, each.values)) for each in given]
    if all(texts[0]) or len(given) == 1:
        return Coded(texts[0], given[0].codes)
    couples = zip(given[0].codes, given[1].codes, strict=True)
    return Coded.of(texts[0][name] or texts[1][number] for name, number in couples)


def _flags(block: Block, role: str, faults: dict[int, str]) -> Mask | bool:
    if role not in block.coded:
        return False
    (cells, codes), values = block.coded[role], []
    for at, cell in enumerate(cells):
        try:
            values.append(flag(_text(cell), block.titles[role]))
        except ValueError as error:
            values.append(False)
            faults.setdefault(codes.index(at), str(error))
    return np.array(values, bool)[np.frombuffer(codes, np.int32)]


def _fields(others: Table, rows: Ints) -> list[Any]:
    def value(cell: Any) -> Any:
        cell = cell.tolist() if hasattr(cell, "tolist") else cell
        if isinstance(cell, str) or cell != cell:
            return _text(cell)
        return cell if isinstance(cell, int | float | list | dict | None) else str(cell)

    return [
        attributes({t: value(cells[row]) for t, cells in others.items()}) or {}
        for row in rows.tolist()
    ]


def _are_fractions(numbers: Floats) -> bool:
    if not len(numbers) or not np.abs(numbers[:100]).max() < 1.1:
        return False
    return bool(np.abs(numbers).max() < 1.1 and (numbers % 1).any())


def _with_boxes_around_shapes(dataset: Dataset, place: str) -> Dataset:
    boxes = dataset.boxes
    rows = np.flatnonzero(np.isnan(boxes.xywh[:, 2])) if shapes_in(boxes) else np.arange(0)
    if not len(rows):
        return dataset
    xywh = boxes.xywh.copy()
    with Loaded.of(replace(dataset, origin=place)).placing_faults(), rows_being(rows):
        xywh[rows] = enclosing(boxes.take(rows))[0]
    return replace(dataset, boxes=replace(boxes, xywh=xywh))


def _without_sizes_of_boxes(dataset: Dataset) -> Dataset:
    """Width and height, which an image has from its first row, may be that row's box's."""
    if not dataset.images.sized.any():
        return dataset
    images, first = np.unique(dataset.boxes.image, return_index=True)
    same = np.abs(dataset.boxes.xywh[first, 2:] - dataset.images.size[images]) <= 1
    if not (same.all() and (dataset.boxes.xywh[:, :2] > 1).any()):
        return dataset
    return replace(dataset, images=replace(dataset.images, size=dataset.images.size * np.nan))
