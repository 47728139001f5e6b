"""The box columns of the schema: parallel arrays, with no Python object per box."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from evalkit._support.arrays import Floats, Ints, Mask, distinct, run_starts
from evalkit.geometry.layouts import areas, from_xywh, to_xywh
from evalkit.schema.columns import Column, present_in, stacked, taken

ARRAYS = ("image", "label", "xywh", "score", "area", "crowd", "difficult", "line")
LARGEST_COORDINATE = 1e12
SHAPES = ("mask", "oriented", "keypoints")
# Marks the rows that came without a box, and have the one around their shape.
BOXLESS = "boxless"


@dataclass(frozen=True, eq=False, repr=False)
class Boxes:
    image: Ints  # (N,) rows of the image table
    label: Ints  # (N,) rows of the class table
    xywh: Floats  # (N, 4) top-left corner, width, height
    score: Floats  # (N,) NaN where there is none
    area: Floats  # (N,) as the file states it (a mask's, in COCO), else NaN
    crowd: Mask  # (N,)
    difficult: Mask  # (N,)
    line: Ints  # (N,) in the image's source file, or 0
    # Where any box has one: its "id", its shapes, and its "fields", a dict of everything else.
    # `shapes` says what those hold.
    extras: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        label: ArrayLike,
        xywh: ArrayLike,
        *,
        score: ArrayLike = np.nan,
        area: ArrayLike = np.nan,
        crowd: ArrayLike = False,
        difficult: ArrayLike = False,
        line: ArrayLike = 0,
        extras: Mapping[str, Column] | None = None,
    ) -> Self:
        """Build the columns. One value stands for a whole column and takes no memory."""
        boxes = np.ascontiguousarray(xywh, np.float64).reshape(-1, 4)

        def column(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
            given = np.asarray(values, dtype)
            if given.size == 1:  # as np.broadcast_to, which takes longer than a small batch does
                return np.ndarray(len(boxes), dtype, given, strides=(0,))
            return given.view()

        return cls(
            column(image, np.int32),
            column(label, np.int32),
            boxes,
            column(score, np.float64),
            column(area, np.float64),
            column(crowd, bool),
            column(difficult, bool),
            column(line, np.int32),
            extras or {},
        )

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> Self:
        def join(columns: list[NDArray[Any]]) -> NDArray[Any]:
            values = {column[:1].tobytes() for column in columns}
            if all(map(_is_uniform, columns)) and len(values) == 1:
                return np.broadcast_to(columns[0][0], sum(map(len, columns)))
            return np.concatenate(columns)

        parts = [part for part in parts if len(part)] or parts[:1]
        arrays = {name: join([getattr(part, name) for part in parts]) for name in ARRAYS}
        return cls(**arrays, extras=stacked((part.extras, len(part)) for part in parts))

    def __post_init__(self) -> None:
        for name in ARRAYS:
            column = getattr(self, name)
            if len(column) != len(self.xywh):
                raise ValueError(f"{name} has {len(column)} rows for {len(self.xywh)} boxes")
            column.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle each column in the narrowest type that loses nothing."""
        columns = {name: _narrowed(getattr(self, name)) for name in ARRAYS} | {
            "extras": self.extras
        }
        corners = _narrowed(from_xywh(self.xywh, "xyxy"))  # a model's float32 output is corners
        if corners.itemsize < 8 and np.array_equal(to_xywh(corners, "xyxy"), self.xywh):
            return _unpickled, (columns | {"xywh": corners}, "xyxy")
        return _unpickled, (columns, "xywh")

    def __len__(self) -> int:
        return len(self.xywh)

    @property
    def scored(self) -> bool:
        return not np.isnan(self.score).all()

    @property
    def is_empty(self) -> Mask:
        # Read as one number, a row's last two flags tell whether either side is.
        empty: Mask = np.less_equal(self.xywh, 0, order="C").view(np.uint16)[:, 1] != 0
        return empty

    @property
    def object_area(self) -> Floats:
        """The stated area where there is one, else the box's."""
        return np.where(np.isnan(self.area), areas(self.xywh), self.area)

    def having(self, extra: str) -> Mask:
        return present_in(self.extras, extra, len(self))

    def without(self, *extras: str) -> Self:
        kept = {name: column for name, column in self.extras.items() if name not in extras}
        return replace(self, extras=kept)

    def first_copies(self) -> Mask:
        """False for each row that repeats an earlier one in every number."""
        columns = (*self.xywh.T, np.nan_to_num(self.score), self.label, self.image)
        order = np.lexsort(columns)
        is_first = np.empty(len(self), bool)
        is_first[order] = run_starts(*(column.take(order) for column in columns))
        return is_first

    def images_per_class(self, classes: int) -> Ints:
        held = distinct(self.image.astype(np.int64) * classes + self.label)
        return np.bincount(held % max(classes, 1), minlength=classes)

    def take(self, rows: Ints) -> Self:
        def pick(column: NDArray[Any]) -> NDArray[Any]:
            if _is_uniform(column):
                return np.broadcast_to(column[0], len(rows))
            return column.take(rows, axis=0)

        arrays = {name: pick(getattr(self, name)) for name in ARRAYS}
        return type(self)(**arrays, extras=taken(self.extras, rows))

    def where(self, keep: Mask) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def moved(self, *, images: Ints | None = None, labels: Ints | None = None) -> Self:
        """Give each image row or class row a new number. Boxes sent to -1 are dropped."""
        boxes = self
        for name, new in (("image", images), ("label", labels)):
            if new is not None and (new != np.arange(len(new))).any():
                column: Any = new.astype(np.int32).take(getattr(boxes, name))
                boxes = replace(boxes, **{name: column}).where(column >= 0)
        return boxes


def _is_uniform(column: NDArray[Any]) -> bool:
    return len(column) > 0 and column.strides == (0,)


def _narrowed(column: NDArray[Any]) -> NDArray[Any]:
    if column.ndim == 1 and len(column) and np.array_equal(column[1:], column[:-1], equal_nan=True):
        return column[:1].copy()
    kind = np.min_scalar_type(column.max(initial=0)) if column.dtype.kind == "i" else np.float32
    with np.errstate(over="ignore"):
        narrow = column.astype(kind)
    return narrow if narrow.nbytes < column.nbytes and (narrow == column).all() else column


def _unpickled(columns: dict[str, Any], layout: str) -> Boxes:
    columns["xywh"] = to_xywh(columns["xywh"], layout)
    return Boxes.of(**columns)
