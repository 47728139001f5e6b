"""What a writer needs of each object besides its box."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import stable_order
from evalkit._support.tables import printable
from evalkit.adapters.output import Row, rows_by_image, tidy_array, tidy_numbers
from evalkit.geometry.run_lengths import Patch
from evalkit.schema.boxes import SHAPES, Boxes
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import flattened
from evalkit.schema.points import points_of, stated_corners
from evalkit.schema.shapes import MaskValue, in_blocks, mask_values, packed_in, rings_in, stored


class Details(NamedTuple):
    mask: MaskValue = None  # run lengths are packed and checked
    oriented: list[float] | None = None  # eight numbers
    keypoints: list[list[float]] | None = None  # triples
    attributes: Mapping[str, Any] = {}

    @property
    def rings(self) -> list[list[float]]:
        return self.mask if isinstance(self.mask, list) else []

    @property
    def patch(self) -> Patch | None:
        return Patch.of(self.mask) if isinstance(self.mask, dict) else None


NO_DETAILS = Details()


def objects_by_image(dataset: Dataset, layout: str = "xyxy") -> list[list[tuple[Row, Details]]]:
    boxes, details = dataset.boxes, repeat(NO_DETAILS)
    if boxes.extras.keys() & {*SHAPES, "fields"}:
        details = iter(details_of(boxes.take(stable_order(boxes.image)), dataset.unit))  # type: ignore[assignment]
    return [list(zip(rows, details, strict=False)) for rows in rows_by_image(dataset, layout)]


def details_of(boxes: Boxes, unit: str) -> list[Details]:
    """Numbers are tidied as a box's are."""
    details: list[Details] = []
    for _, part in in_blocks(boxes):
        masks = mask_values(stored(part, "mask"))
        rings = rings_in(masks)
        tidy = rings._replace(points=tidy_array(rings.points, unit)).as_lists()
        masks = [drawn or mask for drawn, mask in zip(tidy, masks, strict=True)]
        for row, packed in zip(*packed_in(masks)[:2], strict=True):
            masks[row] = packed
        corners = stated_corners(part).reshape(-1, 8)
        turned: list[Any] = [None] * len(part)
        rows = np.flatnonzero(~np.isnan(corners[:, 0]))
        for row, numbers in zip(rows.tolist(), tidy_numbers(corners[rows], unit), strict=True):
            turned[row] = numbers
        points = points_of(part)
        counts = (~np.isnan(points[:, :, 0])).sum(axis=1).tolist()
        poses = tidy_numbers(np.nan_to_num(points), unit)
        cut = (pose[:count] or None for pose, count in zip(poses, counts, strict=True))
        stated = (flattened(fields) if fields else {} for fields in stored(part, "fields"))
        details += map(Details, masks, turned, cut, stated)
    return details


def is_simple(_name: str, value: Any) -> bool:
    return isinstance(value, str | int | float)


def text_of_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else printable_lines(str(value))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
