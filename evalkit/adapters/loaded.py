"""A dataset together with what is true of its reading, and not of its data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from evalkit.errors import InputError, RowError
from evalkit.geometry.layouts import from_xywh
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import Id
from evalkit.schema.notices import Notice
from evalkit.storage.pictures import home_of


@dataclass(frozen=True)
class Reading:
    format: str = ""
    files: tuple[str, ...] = ()  # absolute paths of all that was read, which no write may replace
    searched: frozenset[str] = frozenset()  # folders in which a new file would be read too
    split: str | None = None  # the only one that was asked for
    left_out: tuple[Notice, ...] = ()  # what the files hold that the schema cannot
    layout: str = "xywh"  # how the files order a box's four numbers
    other_layouts: tuple[str, ...] = ()  # that they could have, until the labels tell
    is_classless: bool = False  # its one class has no name
    inclusive: bool = False  # the devkit's +1 is already in the boxes' sides
    pose_shape: tuple[int, int] | None = None  # of YOLO rows; a model's predictions share it
    offered: tuple[str, ...] | None = None  # names for bare ids, until their origin is settled
    numbered: bool = False  # those names came with their ids
    shifted: bool = False  # the user has stated the ids' offset, so it is not in doubt
    assumed: frozenset[str] = frozenset()  # the repairs that have been made
    numbers: Mapping[str, Id] = field(default_factory=dict)  # by which the file gave each class
    model_names: tuple[str, ...] = ()  # all that a model could have said
    changes: tuple[object, ...] = ()  # the renamings that have been made
    unlisted: frozenset[str] = frozenset()  # classes in the table that only a model names
    codes: Mapping[str, str] = field(default_factory=dict)  # class names, by Open Images' codes
    settled: bool = False  # it has been paired, so no option reads it anew


@dataclass(frozen=True, eq=False, repr=False)
class Loaded(Dataset):
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def of(cls, dataset: Dataset, reading: Reading | None = None) -> "Loaded":
        if isinstance(dataset, Loaded) and reading is None:
            return dataset
        data = {each.name: getattr(dataset, each.name) for each in fields(Dataset)}
        return cls(**data, reading=reading or Reading())

    @property
    def format(self) -> str:
        return self.reading.format

    def noting(self, **facts: Any) -> Self:
        return replace(self, reading=replace(self.reading, **facts))

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """For work on its shapes."""
        try:
            yield
        except RowError as error:
            fix = "" if ";" in str(error) else "; correct or remove it"
            raise InputError(f"{self.place(error.row)}: {error}{fix}") from None

    def place(self, box: int) -> str:
        """Where a box stands in its file, for a message."""
        image, line = self.boxes.image[box], self.boxes.line[box]
        file = home_of(self.images, image).labels or self.origin
        if line:
            return f"{file}:{line}"
        numbers = ", ".join(
            f"{n:g}" for n in from_xywh(self.boxes.xywh[box], self.reading.layout)[0]
        )
        return f"{file}: image {self.images.names[image]}, box [{numbers}]"
