"""Gathering boxes one at a time into the columnar schema."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from math import cos, nan, radians, sin
from typing import Any, Literal

import numpy as np

from evalkit.adapters.folders import folders_near
from evalkit.adapters.source import LabelFile, Source
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NEVER_LABELLED, REGIONS, holds_something
from evalkit.schema.images import Images
from evalkit.schema.naming import canonical_id, id_order, stem_of
from evalkit.schema.notices import MOST_EXAMPLES, Notice
from evalkit.storage.pictures import Home

NUMBERS_PER_BOX = 10

SHAPES_AS_BOXES = Notice(
    "shapes-as-boxes", "Polygons, masks, poses and rotated boxes, read as their box", loss=True
)
SHAPES_LEFT_OUT = Notice("shapes-left-out", "Points, lines and tags, which have no box", loss=True)
OTHER_FILES = Notice("other-files", "Files that hold no labels of this format, passed over")
MASKS = Notice("masks", "Masks and polygons, of which only the box is kept", loss=True)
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
        self.never_labelled: set[int] = set()  # images that the source lists but says nothing of
        self.regions: dict[
            int, list[list[float]]
        ] = {}  # by image, as xywh; nothing in them is labelled
        self._folders_near = cache(partial(folders_near, source.store, siblings=source.is_folder))

    def image(
        self, name: str, size: tuple[float, float] = (0, 0), *, file: str = "", split: str = ""
    ) -> int:
        """The row of an image that `file` names. It is added when first seen."""
        if (file, split, name) not in self._rows:
            self._rows[file, split, name] = self.new_image(name, size, file=file, split=split)
        return self._rows[file, split, name]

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
    ) -> None:
        if not (name := name.strip()):
            raise ValueError("a box has no class name")
        if len(box) != 4:
            raise ValueError(f"a box has {len(box)} coordinates; it needs 4")
        label = self._classes.setdefault(name, len(self._classes))
        if fields:
            self._box_fields[len(self._numbers) // NUMBERS_PER_BOX] = fields
        self._numbers += image, label, *box, nan if score is None else score, crowd, difficult, line

    def describe(self, image: int, fields: dict[str, Any] | None) -> None:
        """Keep what else a file says of an image."""
        if fields and holds_something(fields):
            self._image_fields[image] = fields

    def leave_out(self, kind: Notice, image: int, times: int = 1) -> None:
        """Count something that no score depends on, and that only a conversion loses."""
        self._left_out.add(kind)
        self.count(kind, image, times)

    def extent(self, image: int, points: Sequence[Sequence[float]]) -> tuple[float, ...]:
        """The corners of the box around a shape, which is counted as one."""
        self.count(SHAPES_AS_BOXES, image)
        return corners_around(points)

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
        boxes = Boxes.of(
            image,
            label,
            xywh,
            score=score,
            crowd=crowd,
            difficult=difficult,
            line=line,
            extras=_sparse("fields", self._box_fields, len(table)),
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
        extras |= _sparse(REGIONS, self.regions, len(names))
        extras |= _sparse(NEVER_LABELLED, dict.fromkeys(self.never_labelled, True), len(names))
        images = Images.of(
            names, sizes, stems=stems, splits=self.splits, homes=homes, extras=extras
        )
        notices, left_out = list[Notice](), list[Notice]()
        for kind, count in self._counts.items():
            listed = left_out if kind in self._left_out else notices
            listed += kind.counted(count, self._examples[kind])
        self.source.facts |= {"layout": layout, "left_out": tuple(left_out)}
        return Dataset(images, Classes.listed(order, ordered=False), boxes, unit, tuple(notices))


def _sparse(name: str, by_row: Mapping[int, Any], rows: int) -> dict[str, Column]:
    return {name: Column.of(list(map(by_row.get, range(rows))))} if by_row else {}


def attributes(values: Mapping[str, Any]) -> dict[str, Any] | None:
    """A box's or an image's fields, from the values that its format leaves to the user."""
    stated = {name: value for name, value in values.items() if value is not None and value != ""}
    return {"attributes": stated} if stated else None


def corners_around(points: Sequence[Sequence[float]]) -> tuple[float, ...]:
    if not points or any(len(point) != 2 for point in points):
        raise ValueError("a shape needs points, each with an x and a y")
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def rotated(
    corners: Sequence[float], degrees: float, pivot: tuple[float, float]
) -> list[tuple[float, float]]:
    """A box's four corners after a clockwise turn on the screen."""
    c, s, (px, py) = cos(radians(degrees)), sin(radians(degrees)), pivot
    offsets = [(x - px, y - py) for x in corners[0::2] for y in corners[1::2]]
    return [(px + x * c - y * s, py + x * s + y * c) for x, y in offsets]
