"""Gathering boxes one at a time into the columnar schema."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from math import nan
from typing import Any, Literal

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.adapters.folders import folders_near
from evalkit.adapters.source import LabelFile, Source
from evalkit.errors import InputError
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import POINT_NAMES, holds_something
from evalkit.schema.images import Images
from evalkit.schema.naming import canonical_id, id_order, stem_of
from evalkit.schema.notices import MOST_EXAMPLES, Notice
from evalkit.schema.points import MOST_KEYPOINTS
from evalkit.schema.poses import COCO_POINTS
from evalkit.storage.pictures import Folder, Home

NUMBERS_PER_BOX = 10

CURVES = Notice("curves-as-polygons", "Circles and ellipses, written as polygons", loss=True)
SHAPES_LEFT_OUT = Notice("shapes-left-out", "Points, lines and tags, which have no box", loss=True)
OTHER_FILES = Notice("other-files", "Files that hold no labels of this format, passed over")
PARTS = Notice("parts", "Objects whose parts are not kept", loss=True)


class Collector:
    """Add images and boxes, then call `dataset`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._rows: dict[tuple[str, str, str], int] = {}
        self._images: list[tuple[str, str, Home, tuple[float, float]]] = []
        self.splits: dict[str, list[int]] = {}
        self._classes: dict[str, int] = {}
        self._declared = False
        self._numbers: list[float] = []
        self._counts: Counter[Notice] = Counter()
        self._examples: dict[Notice, list[str]] = {}
        self._left_out: set[Notice] = set()
        self._box_fields: dict[int, dict[str, Any]] = {}
        self._image_fields: dict[int, dict[str, Any]] = {}
        self._shapes: dict[str, dict[int, Any]] = {}
        self._poses: dict[int, Mapping[str, Sequence[float]]] = {}
        self._point_names: dict[str, list[str]] = {}
        # Further columns of the images, each by row.
        self.marks: dict[str, dict[int, Any]] = defaultdict(dict)
        self._folders_near = cache(partial(folders_near, source.store, siblings=source.is_folder))

    def image(
        self, name: str, size: tuple[float, float] = (0, 0), *, file: str = "", split: str = ""
    ) -> int:
        """The row of an image that `file` names. It is added when first seen."""
        if (file, split, name) not in self._rows:
            self._rows[file, split, name] = self.new_image(name, size, file=file, split=split)
        return self._rows[file, split, name]

    def file_image(self, file: LabelFile, size: tuple[float, float] = (0, 0)) -> int:
        """The row of the image that a file stands for. It is added when first seen."""
        if (file.path, "", "") not in self._rows:
            self._rows[file.path, "", ""] = self.image_of(file, size)
        return self._rows[file.path, "", ""]

    def new_image(
        self, name: str, size: tuple[float, float] = (0, 0), *, file: str = "", split: str = ""
    ) -> int:
        """Add an image, even if another has its name."""
        file, path = file or self.source.path, name.strip().replace("\\", "/")
        if not path:
            raise ValueError("an image has no name")
        folder = os.path.dirname(file) if self.source.is_folder else self.source.root
        return self.image_of(LabelFile(file, stem_of(path), split, folder), size, path)

    def image_of(
        self, file: LabelFile, size: tuple[float, float] = (0, 0), stated: str = ""
    ) -> int:
        """Add the image of a label file. A name `stated` in it lends only its extension."""
        if self.source.is_stream and stated:  # a pipe has no name of its own to give
            file = file._replace(stem=stem_of(stated.replace("\\", "/")))
        name = file.stem + stated[len(stem_of(stated)) :]
        # A split's name can come from the file's content, so it must not lead anywhere else.
        folders = self._folders_near(file.folder, file.split if file.split.isalnum() else "")
        if file.split:
            self.splits.setdefault(file.split, []).append(len(self._images))
        self._images.append((name, file.stem, Home(file.path, folders), size))
        return len(self._images) - 1

    def declare(self, names: Iterable[str]) -> None:
        """List classes in the file's own order, whether they have boxes or not."""
        for name in names:
            self._declared = True
            self._classes.setdefault(name.strip(), len(self._classes))

    def box(
        self,
        image: int,
        name: str,
        box: Sequence[float],
        score: float | None = None,
        *,
        crowd: bool = False,
        difficult: bool = False,
        line: int = 0,
        fields: dict[str, Any] | None = None,
        shapes: Mapping[str, Any] | None = None,
    ) -> None:
        """`shapes` are as `schema.shapes` has them, but keypoints may be triples by name."""
        if not (name := name.strip()):
            raise ValueError("a box has no class name")
        if len(box) != 4:
            raise ValueError(f"a box has {len(box)} coordinates; it needs 4")
        label = self._classes.setdefault(name, len(self._classes))
        if fields:
            self._box_fields[len(self._numbers) // NUMBERS_PER_BOX] = fields
        for kind, shape in shapes.items() if shapes else ():
            column = self._shapes.setdefault(kind, {})
            is_named = kind == "keypoints" and isinstance(shape, Mapping)
            (self._poses if is_named else column)[len(self._numbers) // NUMBERS_PER_BOX] = shape
        self._numbers += image, label, *box, nan if score is None else score, crowd, difficult, line

    def declare_points(self, name: str, points: Sequence[str]) -> None:
        self._point_names.setdefault(name.strip(), list(dict.fromkeys(points)))

    def look_in(self, image: int, folder: Folder) -> None:
        """One more place for an image's picture, after the usual ones."""
        name, stem, home, size = self._images[image]
        self._images[image] = name, stem, home._replace(folders=(*home.folders, folder)), size

    def describe(self, image: int, fields: dict[str, Any] | None) -> None:
        """Keep what else a file says of an image."""
        if fields and holds_something(fields):
            self._image_fields.setdefault(image, {}).update(fields)

    def leave_out(self, kind: Notice, image: int, times: int = 1) -> None:
        """Count something that no score depends on, and that only a conversion loses."""
        self._left_out.add(kind)
        self.count(kind, image, times)

    def count(self, kind: Notice, about: int | str, times: int = 1) -> None:
        """Count a finding about an image's row or a file."""
        self._counts[kind] += times
        if len(examples := self._examples.setdefault(kind, [])) < MOST_EXAMPLES:
            examples.append(
                os.path.basename(about if isinstance(about, str) else self._images[about][0])
            )

    def dataset(
        self, layout: str = "xyxy", unit: Literal["pixels", "fractions"] = "pixels"
    ) -> Dataset:
        table = np.fromiter(self._numbers, np.float64, len(self._numbers)).reshape(
            -1, NUMBERS_PER_BOX
        )
        image, label, *_, score, crowd, difficult, line = np.ascontiguousarray(table.T)
        with np.errstate(all="ignore"):  # absurd values are refused later, with their place
            xywh = to_xywh(table[:, 2:6], layout)
        self._put_points_in_order(label)
        extras = _sparse("fields", self._box_fields, len(table))
        for shape, by_row in self._shapes.items():
            extras |= _sparse(shape, by_row, len(table))
        boxes = Boxes.of(
            image,
            label,
            xywh,
            score=score,
            crowd=crowd,
            difficult=difficult,
            line=line,
            extras=extras,
        )
        # Alphabetical, so that ids do not depend on which box happens to come first.
        order = (
            list(self._classes)
            if self._declared
            else sorted(self._classes, key=lambda name: id_order(canonical_id(name)))
        )
        boxes = boxes.moved(labels=np.argsort([self._classes[name] for name in order]))
        names, stems, homes, sizes = list(zip(*self._images, strict=True)) or [()] * 4
        extras = _sparse("fields", self._image_fields, len(names))
        for mark, by_row in self.marks.items():
            extras |= _sparse(mark, by_row, len(names))
        images = Images.of(
            names, sizes, stems=stems, splits=self.splits, homes=homes, extras=extras
        )
        notices, left_out = list[Notice](), list[Notice]()
        for kind, count in self._counts.items():
            listed = left_out if kind in self._left_out else notices
            listed += kind.counted(count, self._examples[kind])
        self.source.facts |= {"layout": layout, "left_out": tuple(left_out)}
        points = {
            row: {POINT_NAMES: self._point_names[name]}
            for row, name in enumerate(order)
            if name in self._point_names
        }
        classes = replace(
            Classes.listed(order, ordered=False), extras=_sparse("fields", points, len(order))
        )
        return Dataset(images, classes, boxes, unit, tuple(notices))

    def _put_points_in_order(self, label: Floats) -> None:
        """As declared; else as COCO has them; else as the fullest pose of the class does."""
        names, seen = list(self._classes), dict[str, dict[str, None]]()
        for row, pose in sorted(self._poses.items(), key=lambda item: -len(item[1])):
            seen.setdefault(names[int(label[row])], {}).update(dict.fromkeys(pose))
        for name, points in seen.items():
            is_coco = len(points) > 5 and points.keys() <= {*COCO_POINTS}
            known = self._point_names.get(name, COCO_POINTS if is_coco else [])
            self._point_names[name] = list(dict.fromkeys([*known, *points]))
            if len(self._point_names[name]) > MOST_KEYPOINTS:
                raise InputError(
                    f"{self.source.path}: {name} has over {MOST_KEYPOINTS:,} keypoints"
                )
        for row, pose in self._poses.items():
            order = self._point_names[names[int(label[row])]]
            self._shapes["keypoints"][row] = [n for p in order for n in pose.get(p, (0, 0, 0))]


def _sparse(name: str, by_row: Mapping[int, Any], rows: int) -> dict[str, Column]:
    return {name: Column.of(list(map(by_row.get, range(rows))))} if by_row else {}
