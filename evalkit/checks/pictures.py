"""The problems of a dataset's pictures."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalkit._support.keywords import as_is
from evalkit._support.progress import track
from evalkit._support.threads import in_threads
from evalkit.checks.likeness import likeness_of
from evalkit.checks.problems import (
    BAD_PICTURE,
    NO_PICTURE,
    WRONG_SIZE,
    Problem,
    Spot,
)
from evalkit.errors import InputError
from evalkit.schema.images import Images
from evalkit.storage.pictures import Picture, can_be_decoded, home_of, upright_size

PICTURES_PER_STEP = 200


def inspect_pictures(
    images: Images, pictures: dict[int, Picture]
) -> tuple[Images, dict[int, bytes], list[Problem]]:
    """Decode every picture. Gives the images with unknown sizes filled in, and the likenesses."""
    likenesses = {}

    def decode(row: int) -> tuple[int, int] | str:
        try:
            with pictures[row].decoded() as picture:
                size = upright_size(picture)
                if can_be_decoded(picture):
                    likenesses[row] = likeness_of(picture)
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
                place = place_of(images, row)
                fault = f"says {stated}; the picture is {actual[0]} x {actual[1]}"
                wrong.append(Spot(f"{place} {fault}", (row,)))
    return (
        replace(images, size=size),
        likenesses,
        [*BAD_PICTURE.at(unreadable, Spot), *WRONG_SIZE.at(wrong, as_is)],
    )


def missing_pictures(images: Images, pictures: dict[int, Picture]) -> Iterator[Problem]:
    return NO_PICTURE.at(
        (place_of(images, row) for row in range(len(images)) if row not in pictures), Spot
    )


def place_of(images: Images, row: int) -> str:
    return f"{home_of(images, row).labels}: {images.names[row]}".removeprefix(": ")
