"""The faults that `check` looks for, each with its places."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evalkit.dataset import Dataset, Images
from evalkit.errors import InputError
from evalkit.geometry import from_xywh, overlapping
from evalkit.naming import split_kind
from evalkit.pairing.class_table import folded
from evalkit.parallel import in_threads
from evalkit.pictures import Picture, open_picture, upright_size
from evalkit.progress import track

MOST_PLACES = 1000
DUPLICATE_IOU = 0.98
# Rounding, and VOC's 1-based corners, put a box up to a pixel over the edge.
OVERHANG = {"pixels": 1.0, "fractions": 1e-3}
PICTURES_PER_STEP = 200


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    code: str
    message: str
    advice: str
    count: int = 0
    places: tuple[str, ...] = ()
    most: int | None = field(default=MOST_PLACES, repr=False)

    def at(self, places: Iterable[str], count: int | None = None) -> Iterator["Problem"]:
        """This problem, if it has any places."""
        listed = tuple(places if count is None else islice(places, self.most))
        if listed:
            yield replace(self, count=count or len(listed), places=listed[: self.most])


UNREADABLE = Problem(
    "error",
    "unreadable-labels",
    "Labels that cannot be read",
    "Correct each as its message says",
    most=None,
)
NOT_FOUND = Problem("error", "no-images", "No images", "Check the path and the format")
EMPTY_BOX = Problem(
    "error", "degenerate-boxes", "Boxes with no width or no height", "Redraw or delete them"
)
OUTSIDE = Problem(
    "error",
    "boxes-outside",
    "Boxes wholly outside their image",
    "Check the coordinates and the image's size",
)
SWAPPED = Problem(
    "warning",
    "swapped-corners",
    "Boxes with swapped corners",
    "evalkit puts labels in order, but other tools may not",
)
OVERHANGING = Problem(
    "warning",
    "boxes-overhang",
    "Boxes that reach outside their image",
    "Clip them if your trainer needs it",
)
DUPLICATES = Problem(
    "warning",
    "duplicate-boxes",
    "Duplicate boxes",
    "Delete them: a model can find an object only once",
)
NO_PICTURE = Problem(
    "error",
    "missing-images",
    "Images whose picture is missing",
    "Restore them, or give their folder with --images",
)
BAD_PICTURE = Problem(
    "error",
    "unreadable-images",
    "Pictures that cannot be read",
    "Replace or remove them",
    most=None,
)
WRONG_SIZE = Problem(
    "error",
    "size-mismatch",
    "Sizes that differ from the picture",
    "The picture may have been resized or rotated since it was labelled",
)
SAME_NAME = Problem(
    "warning",
    "repeated-images",
    "Images that share a name",
    "Detections can then tell them apart only by their split or folder",
)
SIMILAR_NAMES = Problem(
    "warning",
    "similar-class-names",
    "Class names that are nearly the same",
    "Merge them with `evalkit convert --rename`",
)
LEAK = Problem(
    "error",
    "split-leak",
    "Images in more than one split",
    "Keep each in one, or the score will flatter the model",
)
TWINS = Problem("warning", "split-twins", "Identical pictures in more than one split", LEAK.advice)


def box_problems(dataset: Dataset) -> Iterator[Problem]:
    def where(kind: Problem, chosen: ArrayLike) -> Iterator[Problem]:
        rows = np.flatnonzero(chosen).tolist()
        return kind.at(map(dataset.place, rows), len(rows))

    sides = dataset.boxes.xywh[:, 2:]
    yield from where(EMPTY_BOX, (sides == 0).any(axis=1))
    yield from where(SWAPPED, (sides < 0).any(axis=1))

    boxes = dataset.with_ordered_corners().boxes
    size = dataset.images.size[boxes.image] if dataset.unit == "pixels" else 1
    low, high = np.hsplit(from_xywh(boxes.xywh, "xyxy"), 2)
    over = ((low < -OVERHANG[dataset.unit]) | (high > size + OVERHANG[dataset.unit])).any(axis=1)
    outside = over & ((high <= 0) | (low >= size)).any(axis=1)
    yield from where(OUTSIDE, outside)
    yield from where(OVERHANGING, over & ~outside)

    group = boxes.image.astype(np.int64) * len(dataset.classes) + boxes.label
    repeats = np.zeros(len(boxes), bool)
    for pairs in overlapping(boxes.xywh, group, boxes.xywh, group, DUPLICATE_IOU):
        repeats[pairs.detection[pairs.detection > pairs.truth]] = True
    yield from where(DUPLICATES, repeats)


def name_problems(dataset: Dataset) -> Iterator[Problem]:
    """Names alike but for case, spacing or a plural; or, if long, for one slip of the finger."""
    names = [dataset.classes.names[row] for row in dataset.classes.real_rows]
    alike: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        key = folded(name)
        slips = len(key) > 5 and key.isascii() and key.isalpha()
        for variant in {
            key,
            key.removesuffix("s"),
            key.removesuffix("es"),
            *(key[:n] + key[n + 1 :] for n in range(1, len(key) * slips)),
        }:
            alike.setdefault(variant, []).append(row)
    couples = sorted({couple for rows in alike.values() for couple in combinations(rows[:10], 2)})
    yield from SIMILAR_NAMES.at(f"{names[a]!r} and {names[b]!r}" for a, b in couples)


def inspect_pictures(images: Images, pictures: dict[int, Picture]) -> tuple[Images, list[Problem]]:
    """Decode every picture. Returns the images with any unknown sizes filled in."""

    def decode(row: int) -> tuple[int, int] | str:
        try:
            with open_picture(pictures[row].path) as picture:
                size = upright_size(picture)
                picture.draft("L", (32, 32))  # a JPEG then decodes at an eighth of its size
                picture.load()
                return size
        except InputError as error:
            return str(error)

    rows, size, unreadable, wrong = list(pictures), images.size.copy(), [], []
    for start in track(range(0, len(rows), PICTURES_PER_STEP), "Checking pictures"):
        step = rows[start : start + PICTURES_PER_STEP]
        with warnings.catch_warnings():  # restores the filters, which threads may leave tangled
            answers = in_threads(decode, step)
        for row, actual in zip(step, answers, strict=True):
            if isinstance(actual, str):
                unreadable.append(actual)
            elif np.isnan(size[row, 0]):
                size[row] = actual
            elif tuple(size[row]) != actual:
                stated = f"{size[row, 0]:g} x {size[row, 1]:g}"
                wrong.append(
                    f"{_place(images, row)} says {stated}; the picture is {actual[0]} x {actual[1]}"
                )
    return replace(images, size=size), [*BAD_PICTURE.at(unreadable), *WRONG_SIZE.at(wrong)]


def missing_pictures(images: Images, pictures: dict[int, Picture]) -> Iterator[Problem]:
    return NO_PICTURE.at(_place(images, row) for row in range(len(images)) if row not in pictures)


def _place(images: Images, row: int) -> str:
    return f"{images.sources[row]}: {images.names[row]}".removeprefix(": ")


def split_problems(images: Images, pictures: dict[int, Picture]) -> Iterator[Problem]:
    splits_of = [
        {kind for kind in map(split_kind, splits) if kind != "trainval"}
        for splits in images.splits_of_each()
    ]

    def spread(rows: Sequence[int]) -> list[str]:
        return sorted(set[str]().union(*(splits_of[row] for row in rows)))

    def leaks(rows: Sequence[int]) -> bool:
        return len({"train", "val", "test"}.intersection(spread(rows))) > 1

    # The same picture, as told by its bytes; without pictures, by its name.
    twins: dict[object, list[int]] = {}
    for row, name in enumerate(images.names):
        has_file = row in pictures and os.path.isfile(pictures[row].path)
        twins.setdefault(os.path.getsize(pictures[row].path) if has_file else name, []).append(row)
    same: dict[object, list[int]] = {}
    for key, rows in twins.items():
        for row in rows if leaks(rows) else ():
            same.setdefault(
                key if isinstance(key, str) else _digest(pictures[row].path), []
            ).append(row)
    places: dict[Problem, list[str]] = {LEAK: [], TWINS: [], SAME_NAME: []}
    for rows in filter(leaks, same.values()):
        names = list(dict.fromkeys(images.names[row] for row in rows))
        # Under other names they may be blank frames, which do no harm.
        is_sure = len(names) < len(rows) or any(leaks([row]) for row in rows)
        places[LEAK if is_sure else TWINS].append(
            f"{' = '.join(names)} in {' and '.join(spread(rows))}"
        )
    leaked = {row for rows in same.values() if leaks(rows) for row in rows}
    first: dict[str, int] = {}
    for row, stem in enumerate(images.stems):
        if first.setdefault(stem, row) != row and row not in leaked:
            places[SAME_NAME].append(_place(images, row))
    for problem, found in places.items():
        yield from problem.at(found)


def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
