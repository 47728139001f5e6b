"""The file or folder that a writer is given."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Mask, stable_order, totals_before
from evalkit._support.progress import track
from evalkit._support.tables import csv_text, looks_like_formula
from evalkit._support.threads import in_threads
from evalkit.adapters.folders import is_layout_folder
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.geometry.layouts import from_xywh
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.schema.naming import base_of, composed, is_foreign_path, split_kind
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import PIXEL_DECIMALS

FRACTION_DECIMALS = 12
LONGEST_NAME = 200  # bytes; file systems allow 255
RENAMED = Notice("images-renamed", "Images renamed, since their names collide or are not safe")


UNLIKE_PICTURES = Notice(
    "images-renamed", "Images whose names collide, given names that their pictures lack", loss=True
)
GUARDED = Notice(
    "formula-guarded",
    "Names given a leading apostrophe, lest a spreadsheet run them, which other tools keep",
    loss=True,
)
NO_SIZE = Notice(
    "no-size", "Images written without a size", "Give the folder of pictures with --images"
)


class Row(NamedTuple):
    """One box, for a writer that goes through them."""

    label: int
    name: str
    box: list[float]  # whole numbers are ints, so they print without a decimal point
    score: float | None
    crowd: bool
    difficult: bool


FILES_PER_STEP = 500


@dataclass(eq=False)
class Output:
    """A staging place. Nothing reaches the destination until the writer has finished."""

    path: str
    is_folder: bool
    with_pictures: bool = False
    voc_origin: int = 0
    source_format: str = ""
    earlier: Source | None = None  # the destination, if it is a folder that holds something
    shape: str | None = None  # the one that the user asked for
    url_prefix: str = ""
    beside: dict[str, str] = field(default_factory=dict)  # a file's companions, by their ending
    written: list[str] = field(default_factory=list)
    pictures: dict[str, int] = field(default_factory=dict)  # image rows by their place
    notices: list[Notice] = field(default_factory=list)
    stems: dict[int, str] = field(default_factory=dict)  # by image row, where files are named so
    _folders: set[str] = field(default_factory=set)

    def write(self, content: str | bytes | Iterable[str | bytes], name: str = "") -> None:
        """Write UTF-8 text: the whole output, or the file `name` in the output folder."""
        with open(
            self.place_for(name), "xb", buffering=0 if isinstance(content, str | bytes) else -1
        ) as file:
            for piece in [content] if isinstance(content, str | bytes) else content:
                data = piece.encode() if isinstance(piece, str) else piece
                while data:  # an unbuffered write may stop short
                    data = data[file.write(data) :]
        self.written.append(name)

    def write_each(self, names: Mapping[int, str], text_of: Callable[[int], str]) -> None:
        """A file for each image. Texts are made first, or they would keep the GIL from the disk."""
        images = list(names)
        for start in track(range(0, len(images), FILES_PER_STEP), "Writing"):
            files = [(text_of(row), names[row]) for row in images[start : start + FILES_PER_STEP]]
            in_threads(lambda file: self.write(*file), files, worth_it=len(files) > 200)

    def write_csv(self, rows: list[list[object]]) -> None:
        texts = dict.fromkeys(cell for row in rows for cell in row if isinstance(cell, str))
        guarded = [text for text in texts if looks_like_formula(text)]
        self.notices += GUARDED.counted(len(guarded), guarded)
        self.write(csv_text(rows))

    def place_for(self, name: str) -> str:
        if not self.is_folder:
            return self.path
        folder = name.rpartition("/")[0]
        if folder not in self._folders or "\\" in name:
            if name.startswith("/") or ".." in folder.split("/") or re.search(r"[\\:]", name):
                raise InputError(f"{name}: would lie outside the destination")
            self.make_folder(folder)
        return f"{self.path}/{name}"

    def make_folder(self, name: str) -> None:
        os.makedirs(os.path.join(self.path, name), exist_ok=True)
        self._folders.add(name)

    def file_stems(
        self, images: Images, rows: list[int], *, flat: bool = False, kind: Notice = RENAMED
    ) -> list[str]:
        """A safe, distinct stem for each image. Folders stay, or if `flat` only where needed."""
        paths = [_safe_path(images.stems[row]) for row in rows]
        stems = list(map(base_of, paths)) if flat else paths
        if len(set(map(_as_file_systems_see, stems))) < len(stems):
            splits = images.splits_of_each()
            stems = _told_apart(stems, paths, [splits[row] for row in rows])
        self.stems.update(zip(rows, stems, strict=True))
        changed = [row for row in rows if base_of(self.stems[row]) != base_of(images.stems[row])]
        self.notices += kind.counted(len(changed), images.examples(changed))
        return stems

    def file_names(self, images: Images, *, by_stem: bool = False) -> list[str]:
        """Distinct names for a format that holds them in one file, and so cannot rename pictures.

        Names that repeat get their split's folder. `by_stem` is for a format without extensions.
        """
        suffixes = [extension(images, row) for row in range(len(images))]
        stems: Sequence[str] = images.stems

        def keys() -> list[str]:
            return list(stems if by_stem else map(str.__add__, stems, suffixes))

        if len(set(keys())) < len(stems):
            seen, splits = Counter(keys()), images.splits_of_each()
            stems = [
                "/".join([*splits[row][:1], stems[row]]) if seen[key] > 1 else stems[row]
                for row, key in enumerate(keys())
            ]
        if len(set(keys())) < len(stems):
            stems = self.file_stems(images, list(range(len(images))), kind=UNLIKE_PICTURES)
        return list(map(str.__add__, stems, suffixes))

    def note_unsized(self, images: Images) -> None:
        unsized = np.flatnonzero(~images.sized)
        self.notices += NO_SIZE.counted(len(unsized), images.examples(unsized))

    def by_split(self, images: Images) -> Iterator[tuple[int, str, str]]:
        """Row, split folder (with its slash, or empty) and stem of each image."""
        for split, rows in partition(images).items():
            for row, stem in zip(rows, self.file_stems(images, rows), strict=True):
                yield row, split and f"{split}/", stem


def extension(images: Images, row: int) -> str:
    return images.names[row][len(images.stems[row]) :] or ".jpg"


def size_of(images: Images, row: int) -> tuple[int, int]:
    """Width and height, or zeros."""
    width, height = images.size[row].tolist()
    return (0, 0) if isnan(width) else (round(width), round(height))


def tidy_numbers(values: Any, unit: str = "pixels", exact: Mask | None = None) -> list[Any]:
    numbers: list[Any] = tidy_array(values, unit, exact).tolist()
    return numbers


def tidy_array(values: Any, unit: str = "pixels", exact: Mask | None = None) -> NDArray[Any]:
    """Rounded past any meaning unless they are `exact`, with whole numbers as ints."""
    rounded = np.round(values, PIXEL_DECIMALS if unit == "pixels" else FRACTION_DECIMALS)
    if exact is not None:
        rounded = np.where(exact, values, rounded)
    whole = rounded == np.trunc(rounded)
    mixed: NDArray[Any] = rounded.astype(object)
    mixed[whole] = rounded[whole].astype(np.int64)
    return mixed


def numbers_as_text(numbers: list[float]) -> str:
    """With spaces between them. msgspec spells floats several times as fast as `str`."""
    return msgspec.json.encode(numbers)[1:-1].replace(b",", b" ").decode()


def rows_by_image(dataset: Dataset, layout: str = "xyxy") -> list[list[Row]]:
    boxes = dataset.boxes.take(stable_order(dataset.boxes.image))
    labels = boxes.label.tolist()
    columns = (
        labels,
        [dataset.classes.names[label] for label in labels],
        tidy_numbers(from_xywh(boxes.xywh, layout), dataset.unit),
        boxes.score.tolist() if boxes.scored else [None] * len(boxes),
        boxes.crowd.tolist(),
        boxes.difficult.tolist(),
    )
    rows = list(map(Row._make, zip(*columns, strict=True)))
    start = totals_before(np.bincount(boxes.image, minlength=len(dataset.images))).tolist()
    return [rows[start[image] : start[image + 1]] for image in range(len(dataset.images))]


def partition(images: Images) -> dict[str, list[int]]:
    """Each image once, under the name of its smallest split; "" for those in none."""
    size = {name: len(rows) for name, rows in images.splits.items()}
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, splits in enumerate(images.splits_of_each()):
        groups.setdefault(splits, []).append(row)
    folders: dict[str, list[int]] = {}
    # The largest group of a split keeps its plain name.
    for splits, rows in sorted(groups.items(), key=lambda group: -len(group[1])):
        name = safe_name(split_kind(min(splits, key=size.__getitem__))) if splits else ""
        while name in folders:
            name += "_shared"
        folders[name] = rows
    return dict(sorted(folders.items()))


_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|^~\$|[. ]$|^__MACOSX$')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def safe_name(name: str) -> str:
    """One path component that every system accepts and no reader takes for litter."""
    name = _UNSAFE.sub("_", name.encode()[:LONGEST_NAME].decode(errors="ignore"))
    return f"_{name}" if not name or _DEVICE.match(name) else name


def _told_apart(stems: list[str], paths: list[str], splits: list[tuple[str, ...]]) -> list[str]:
    """Stems that collide get their folders, then their split, and at last a number."""
    in_split = ["_".join([*map(safe_name, s[:1]), p]) for s, p in zip(splits, paths, strict=True)]
    for longer in (paths, in_split):
        seen = Counter(map(_as_file_systems_see, stems))
        pairs = zip(stems, longer, strict=True)
        stems = [long if seen[_as_file_systems_see(short)] > 1 else short for short, long in pairs]
    taken, copies, distinct = set[str](), Counter[str](), []
    for wanted in stems:
        stem = wanted
        while _as_file_systems_see(stem) in taken:
            copies[wanted] += 1
            stem = f"{wanted}-{copies[wanted] + 1}"
        taken.add(_as_file_systems_see(stem))
        distinct.append(stem)
    return distinct


def _safe_path(stem: str) -> str:
    if "/" not in stem:
        return safe_name(stem)
    *folders, base = stem.split("/")
    if is_foreign_path(stem) or ".." in folders:
        folders = []
    last_layout = max((n for n, part in enumerate(folders, 1) if is_layout_folder(part)), default=0)
    grouping = [part for part in folders[last_layout:] if part not in ("", ".")]
    return "/".join(map(safe_name, [*grouping[-8:], base]))


def _as_file_systems_see(stem: str) -> str:
    return composed(stem).casefold()
