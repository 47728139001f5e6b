"""The problems of a dataset's pictures, and of how its images are split."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evalkit._support.progress import track
from evalkit._support.threads import in_threads
from evalkit.checks.problems import (
    BAD_PICTURE,
    LEAK,
    NO_PICTURE,
    SAME_NAME,
    TWINS,
    WRONG_SIZE,
    Problem,
)
from evalkit.errors import InputError
from evalkit.schema.images import Images
from evalkit.schema.naming import split_kind
from evalkit.storage.pictures import Picture, home_of, upright_size

PICTURES_PER_STEP = 200


def inspect_pictures(images: Images, pictures: dict[int, Picture]) -> tuple[Images, list[Problem]]:
    """Decode every picture. Returns the images with any unknown sizes filled in."""

    def decode(row: int) -> tuple[int, int] | str:
        try:
            with pictures[row].decoded() as picture:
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
    return f"{home_of(images, row).labels}: {images.names[row]}".removeprefix(": ")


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
        store = pictures[row].folder.store if row in pictures else None
        key = (
            store.size_of(pictures[row].path)
            if store and store.is_file(pictures[row].path)
            else name
        )
        twins.setdefault(key, []).append(row)
    same: dict[object, list[int]] = {}
    for size, rows in twins.items():
        for row in rows if leaks(rows) else ():
            same.setdefault(size if isinstance(size, str) else pictures[row].digest(), []).append(
                row
            )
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
