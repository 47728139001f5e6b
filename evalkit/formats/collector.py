"""Gathering boxes one at a time into the columnar schema."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from math import cos, nan, radians, sin
from typing import Any, Literal

import numpy as np

from evalkit.boxes import Boxes
from evalkit.dataset import Classes, Dataset, Folder, Images
from evalkit.formats.source import LabelFile, Source, folders_near
from evalkit.geometry import to_xywh
from evalkit.naming import canonical_id, id_order, stem_of
from evalkit.notices import MOST_EXAMPLES, Notice

SHAPES_AS_BOXES = Notice(
    "shapes-as-boxes", "Polygons, masks, poses and rotated boxes, read as their box", loss=True
)
SHAPES_LEFT_OUT = Notice("shapes-left-out", "Points, lines and tags, which have no box", loss=True)
OTHER_FILES = Notice("other-files", "Files that hold no labels of this format, passed over")
MASKS = Notice("masks", "Masks and polygons, of which only the box is kept", loss=True)
KEYPOINTS = Notice("keypoints", "Objects whose keypoints are not kept", loss=True)
ATTRIBUTES = Notice("attributes", "Objects whose attributes or parts are not kept", loss=True)
BESIDES_BOXES = (MASKS, KEYPOINTS, ATTRIBUTES)


class Collector:
    """Add images and boxes, then call `dataset`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._rows: dict[tuple[str, str, str], int] = {}
        self._images: list[tuple[str, str, str, tuple[Folder, ...], tuple[float, float]]] = []
        self.splits: dict[str, list[int]] = {}
        self._classes: dict[str, int] = {}
        self._declared = False
        self._boxes: list[tuple[Any, ...]] = []
        self._counts: Counter[Notice] = Counter()
        self._examples: dict[Notice, list[str]] = {}
        self._folders_near = cache(partial(folders_near, siblings=source.is_folder))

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
        return self.image_of(
            LabelFile(file, stem_of(path), split, os.path.dirname(file)), size, path
        )

    def image_of(
        self, file: LabelFile, size: tuple[float, float] = (0, 0), stated: str = ""
    ) -> int:
        """Add the image of a label file. A name `stated` in it lends only its extension."""
        name = file.stem + stated[len(stem_of(stated)) :]
        # A split's name can come from the file's content, so it must not lead anywhere else.
        folders = self._folders_near(file.folder, file.split if file.split.isalnum() else "")
        if file.split:
            self.splits.setdefault(file.split, []).append(len(self._images))
        self._images.append((name, file.stem, file.path, folders, size))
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
    ) -> None:
        if not (name := name.strip()):
            raise ValueError("a box has no class name")
        if len(box) != 4:
            raise ValueError(f"a box has {len(box)} coordinates; it needs 4")
        label = self._classes.setdefault(name, len(self._classes))
        self._boxes.append(
            (image, label, *box, nan if score is None else score, crowd, difficult, line)
        )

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
        table = np.array(self._boxes, np.float64).reshape(-1, 10)
        image, label, *_, score, crowd, difficult, line = np.ascontiguousarray(table.T)
        with np.errstate(all="ignore"):  # absurd values are refused later, with their place
            xywh = to_xywh(table[:, 2:6], layout)
        boxes = Boxes.of(
            image, label, xywh, score=score, crowd=crowd, difficult=difficult, line=line
        )
        # Alphabetical, so that ids do not depend on which box happens to come first.
        order = (
            list(self._classes)
            if self._declared
            else sorted(self._classes, key=lambda name: id_order(canonical_id(name)))
        )
        boxes = boxes.moved(labels=np.argsort([self._classes[name] for name in order]))
        names, stems, sources, folders, sizes = list(zip(*self._images, strict=True)) or [()] * 5
        images = Images.of(
            names, sizes, stems=stems, splits=self.splits, sources=sources, folders=folders
        )
        found = {k: k.counted(count, self._examples[k]) for k, count in self._counts.items()}
        return Dataset(
            images,
            Classes.listed(order, ordered=False),
            boxes,
            unit,
            layout=layout,
            notices=sum((found[kind] for kind in found if kind not in BESIDES_BOXES), ()),
            left_out=sum((found[kind] for kind in found if kind in BESIDES_BOXES), ()),
        )


def corners_around(points: Sequence[Sequence[float]]) -> tuple[float, ...]:
    if not points or any(len(point) != 2 for point in points):
        raise ValueError("a shape needs points, each with an x and a y")
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def turned(
    corners: Sequence[float], degrees: float, pivot: tuple[float, float]
) -> list[tuple[float, float]]:
    """A box's four corners after a clockwise turn on the screen."""
    c, s, (px, py) = cos(radians(degrees)), sin(radians(degrees)), pivot
    offsets = [(x - px, y - py) for x in corners[0::2] for y in corners[1::2]]
    return [(px + x * c - y * s, py + x * s + y * c) for x, y in offsets]
