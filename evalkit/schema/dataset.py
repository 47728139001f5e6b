"""A dataset: an image table, a class table, and boxes that point into both.

It knows no file format. Everything is immutable; a change gives a new value.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Ints, Mask, renumbering, run_starts
from evalkit.geometry.layouts import from_xywh
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.fields import with_class_ids
from evalkit.schema.images import Images
from evalkit.schema.notices import Notice, one_per_kind

Columns: TypeAlias = dict[str, NDArray[Any]]

SWAPPED_CORNERS = Notice("swapped-corners", "Labels with swapped corners, put in order")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labels or detections, whatever format they came from."""

    images: Images
    classes: Classes
    boxes: Boxes
    unit: Literal["pixels", "fractions"] = "pixels"  # fractions are of the image's size
    notices: tuple[Notice, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # such as its licences
    origin: str = "<memory>"  # what messages call it

    def __repr__(self) -> str:
        return (
            f"<Dataset of {len(self.images):,} images, {len(self.classes):,} classes "
            f"and {len(self.boxes):,} boxes in {self.unit}>"
        )

    def with_notices(self, notices: Iterable[Notice]) -> Self:
        return replace(self, notices=one_per_kind((*self.notices, *notices)))

    def take_images(self, rows: Ints) -> Self:
        """These images, in this order, with their boxes."""
        if np.array_equal(rows, np.arange(len(self.images))):
            return self
        boxes = self.boxes.moved(images=renumbering(rows, len(self.images)))
        return replace(self, images=self.images.take(rows), boxes=boxes)

    def images_with_boxes(self) -> Mask:
        used = np.zeros(len(self.images), bool)
        used[self.boxes.image] = True
        return used

    def used_classes(self) -> list[int]:
        used = np.zeros(len(self.classes), bool)
        used[self.boxes.label] = True
        rows: list[int] = np.flatnonzero(used).tolist()
        return rows

    def with_classes(self, classes: Classes, new_rows: Ints) -> Self:
        """With another class table. Boxes whose class has the new row -1 are dropped."""
        images, ids = self.images, [*classes.ids, None]
        new_id = {
            id_: ids[row] for id_, row in zip(self.classes.ids, new_rows.tolist(), strict=True)
        }
        if any(old != new for old, new in new_id.items()):
            images = images.with_fields_changed(partial(with_class_ids, new_id))
        boxes = self.boxes.moved(labels=new_rows)
        return replace(self, images=images, classes=classes, boxes=boxes)

    def notice(self, kind: Notice, boxes: Mask) -> tuple[Notice, ...]:
        """A notice of this kind about the chosen boxes, with their images as examples."""
        images = self.boxes.image[boxes]
        return kind.counted(len(images), self.images.examples(images[run_starts(images)]))

    def with_ordered_corners(self) -> Self:
        xywh = self.boxes.xywh
        swapped = (xywh[:, 2] < 0) | (xywh[:, 3] < 0)
        if not swapped.any():
            return self
        ordered = np.hstack([xywh[:, :2] + np.minimum(xywh[:, 2:], 0), np.abs(xywh[:, 2:])])
        area = np.where(swapped, np.nan, self.boxes.area)
        fixed = replace(self, boxes=replace(self.boxes, xywh=ordered, area=area))
        return fixed.with_notices(self.notice(SWAPPED_CORNERS, swapped))

    def to_columns(self, layout: str = "xywh") -> Columns:
        """One row per box, ready for `pandas.DataFrame` or `polars.DataFrame`."""
        boxes = self.boxes
        coordinates = from_xywh(boxes.xywh, layout).T
        return {
            "image": np.array(self.images.names, object)[boxes.image],
            "class": np.array(self.classes.names, object)[boxes.label],
            **dict(zip(_COORDINATE_NAMES[layout].split(), coordinates, strict=True)),
            **{name: getattr(boxes, name).copy() for name in ("score", "crowd", "difficult")},
        }


_COORDINATE_NAMES = {
    "xywh": "x y width height",
    "xyxy": "xmin ymin xmax ymax",
    "yxyx": "ymin xmin ymax xmax",
    "cxcywh": "cx cy width height",
}
