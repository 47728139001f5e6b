"""The box schema: an image table, a class table, and boxes that point into both.

It knows no file format. Everything is immutable; a change gives a new value.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.arrays import Floats, Ints, Mask, renumbering, run_starts
from evalkit.boxes import Boxes
from evalkit.geometry import from_xywh
from evalkit.naming import Id, base_of, id_order, stem_of
from evalkit.notices import Notice, one_per_kind

Columns: TypeAlias = dict[str, NDArray[Any]]

SWAPPED_CORNERS = Notice("swapped-corners", "Labels with swapped corners, put in order")


class Folder(NamedTuple):
    """A place where pictures may lie. A `deep` one is searched with its subfolders."""

    path: str
    deep: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    names: tuple[str, ...]  # paths with forward slashes, with an extension where it is known
    stems: tuple[str, ...]  # the same without it
    size: Floats  # (N, 2) width and height of the upright picture, NaN where unknown
    ids: tuple[Id, ...] | None  # where the format numbers its images
    splits: Mapping[str, Ints]  # rows by split; an image can be in several
    sources: tuple[str, ...]  # the file that holds each image's boxes
    folders: tuple[tuple[Folder, ...], ...]  # where to look for each picture
    named: bool = True  # False when the names only repeat the ids, as in a COCO results list

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        size: ArrayLike | None = None,
        *,
        stems: Sequence[str] | None = None,
        ids: Sequence[Id] | None = None,
        splits: Mapping[str, ArrayLike] | None = None,
        sources: Sequence[str] | None = None,
        folders: Sequence[tuple[Folder, ...]] | None = None,
        named: bool = True,
    ) -> Self:
        """Build the table. A size that is missing, zero or absurd counts as unknown."""
        count = len(names)
        sides = np.zeros((count, 2)) if size is None else np.array(size, float).reshape(count, 2)
        sides[~((sides >= 1) & (sides < 2**31)).all(axis=1)] = np.nan
        return cls(
            tuple(names),
            tuple(map(stem_of, names) if stems is None else stems),
            sides,
            None if ids is None else tuple(ids),
            {name: np.asarray(rows, np.int64) for name, rows in (splits or {}).items()},
            ("",) * count if sources is None else tuple(sources),
            ((),) * count if folders is None else tuple(folders),
            named,
        )

    @classmethod
    def joined(cls, tables: Sequence["Images"]) -> Self:
        splits: dict[str, list[int]] = {}
        offset = 0
        for table in tables:
            for name, rows in table.splits.items():
                splits.setdefault(name, []).extend((rows + offset).tolist())
            offset += len(table)
        numbered = all(table.ids is not None for table in tables)
        return cls.of(
            [name for table in tables for name in table.names],
            np.concatenate([table.size for table in tables]),
            stems=[stem for table in tables for stem in table.stems],
            ids=[id_ for table in tables for id_ in table.ids or ()] if numbered else None,
            splits=splits,
            sources=[source for table in tables for source in table.sources],
            folders=[folders for table in tables for folders in table.folders],
            named=all(table.named for table in tables),
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sized(self) -> Mask:
        return ~np.isnan(self.size[:, 0])

    def take(self, rows: Ints) -> Self:
        listed, place = rows.tolist(), renumbering(rows, len(self))

        def pick(column: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(map(column.__getitem__, listed))

        moved = {name: place[members] for name, members in self.splits.items()}
        return replace(
            self,
            names=pick(self.names),
            stems=pick(self.stems),
            size=self.size[rows],
            ids=None if self.ids is None else pick(self.ids),
            splits={
                name: np.sort(new[new >= 0]) for name, new in moved.items() if (new >= 0).any()
            },
            sources=pick(self.sources),
            folders=pick(self.folders),
        )

    def tie_order(self) -> Ints:
        """Rows by id where there are ids, else by name: the order in which equal scores rank."""
        keys: Sequence[Any] = self.ids or [stem + "." for stem in self.stems]
        if len(set(map(type, keys))) > 1:
            keys = list(map(id_order, keys))
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)

    def splits_of_each(self) -> list[tuple[str, ...]]:
        member_of: list[tuple[str, ...]] = [()] * len(self)
        for name, rows in self.splits.items():
            for row in rows.tolist():
                member_of[row] += (name,)
        return member_of

    def examples(self, rows: Iterable[int]) -> Iterable[str]:
        """Names for a notice. Folders are left off, since they can name a person."""
        return (base_of(self.names[row]) for row in rows)


@dataclass(frozen=True, eq=False)
class Classes:
    """Class names, and how the file numbers them.

    With `numbering` "index", ids are positions from 0, as in YOLO. With "id" they are arbitrary,
    as in COCO. With "none" the file has only names, and their order means nothing.
    """

    names: tuple[str, ...]
    ids: tuple[Id, ...]
    numbering: Literal["index", "id", "none"]
    named: bool = True  # False when the names only repeat the ids
    parents: tuple[str, ...] = ()  # supercategories, where the file has them
    placeholder: int | None = None  # the row of an unused parent of all the others
    offered: tuple[str, ...] | None = None  # names for bare ids, until their origin is settled
    shifted: bool = False  # the user has stated the ids' offset, so it is not in doubt

    @classmethod
    def listed(cls, names: Iterable[str], *, ordered: bool = True) -> Self:
        names = tuple(names)
        return cls(names, tuple(range(len(names))), "index" if ordered else "none")

    @classmethod
    def bare(cls, ids: Iterable[Id], numbering: Literal["index", "id"]) -> Self:
        ids = tuple(ids)
        return cls(tuple(map(str, ids)), ids, numbering, named=False)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def by_position(self) -> bool:
        """Whether a box's class rests on a numbering, which can be off, and not on a name."""
        return self.numbering == "index" or not self.named

    @property
    def real_rows(self) -> list[int]:
        """The rows that a model's indices 0, 1, 2, ... stand for."""
        return [row for row in range(len(self)) if row != self.placeholder]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labels or detections, whatever format they came from."""

    images: Images
    classes: Classes
    boxes: Boxes
    unit: Literal["pixels", "fractions"] = "pixels"  # fractions are of the image's size
    notices: tuple[Notice, ...] = ()
    left_out: tuple[Notice, ...] = ()  # what the file holds besides boxes; it affects no score
    origin: str = "<memory>"  # the path as the user gave it
    format: str = ""
    layout: str = "xywh"  # how the file orders a box's four numbers
    files: tuple[str, ...] = ()  # all that was read, which no write may replace
    keypoints: tuple[int, int] | None = None  # a pose dataset's shape; its predictions share it
    inclusive: bool = False  # the devkit's +1 is already in the boxes' sides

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

    def place(self, box: int) -> str:
        """Where a box stands in its file, for a message."""
        image, line = self.boxes.image[box], self.boxes.line[box]
        source = self.images.sources[image] or self.origin
        if line:
            return f"{source}:{line}"
        name, numbers = self.images.names[image], from_xywh(self.boxes.xywh[box], self.layout)[0]
        return f"{source}: image {name}, box [{', '.join(f'{number:g}' for number in numbers)}]"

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
