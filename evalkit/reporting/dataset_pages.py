"""`dataset_page`: the result of `check`, with the pictures in question."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from evalkit._support.arrays import Floats
from evalkit._support.keywords import accepted
from evalkit.adapters.folders import spelt_like
from evalkit.adapters.loaded import Loaded
from evalkit.checks.checking import Check
from evalkit.checks.problems import Problem, Spot
from evalkit.errors import InputError
from evalkit.options.functions import DatasetPageOptions
from evalkit.options.inputs import PathLike
from evalkit.reporting.assembling import BUDGET
from evalkit.reporting.embedding import photo, size_of
from evalkit.reporting.frames import box_path, frames_of, in_frames
from evalkit.reporting.rendering import Look, Renderer, require_replaceable, write_page
from evalkit.schema.naming import without_home
from evalkit.storage.pictures import Picture, locate

MOST_LISTED, MOST_PICTURED = 5000, 24  # of each problem
BYTES_PER_PLACE = 40


class Thumbnail(NamedTuple):
    photo: int
    view: list[float]  # the picture, and the box where that sticks out
    box: str


@dataclass(frozen=True)
class Finding:
    problem: Problem
    places: list[str]
    pictured: list[tuple[str, list[Thumbnail]]] = field(default_factory=list)


def dataset_page(check: Check, output: PathLike, **options: Unpack[DatasetPageOptions]) -> None:
    """Write the result of `check` as an HTML page."""
    if not isinstance(check, Check):
        raise InputError("dataset_page takes the result of evalkit.check")
    given = accepted(DatasetPageOptions, options)
    with_photos = given.pop("photos", True)
    look = Look(**given)
    require_replaceable(output)
    shorten = _within(check.dataset)
    findings = [
        Finding(problem, [shorten(spot.place) for spot in islice(problem.spots(), MOST_LISTED)])
        for problem in check.problems
    ]
    listed = sum(len(place) + BYTES_PER_PLACE for each in findings for place in each.places)
    album = _Album(check.dataset, int(BUDGET * 0.9) - listed)
    for finding, spot in _in_turn(findings) if with_photos else ():
        if thumbnails := album.thumbnails(spot):
            finding.pictured.append((shorten(spot.place), thumbnails))
    page = Renderer(look).render(
        "dataset.html", check=check, findings=findings, photos=album.photos
    )
    write_page(output, page)


def _in_turn(findings: list[Finding]) -> Iterator[tuple[Finding, Spot]]:
    """So that every problem has pictures before the room runs out."""
    for spots in zip_longest(*(islice(each.problem.spots(), MOST_PICTURED) for each in findings)):
        yield from ((each, spot) for each, spot in zip(findings, spots, strict=True) if spot)


class _Album:
    def __init__(self, dataset: Loaded, room: int) -> None:
        self.photos: list[tuple[str, list[float]]] = []
        self._dataset, self._room, self._number_of = dataset, room, dict[Picture, int | None]()
        self._pictures = locate(dataset.images, range(len(dataset.images)))
        self._frames = frames_of(dataset, {})

    def thumbnails(self, spot: Spot) -> list[Thumbnail]:
        shown = [(self._pictures[r], self._frames[r]) for r in spot.images if r in self._pictures]
        if spot.picture and (size := size_of(spot.picture)):
            shown.append((spot.picture, np.array(size, float)))
        thumbnails = []
        for picture, frame in shown:
            if (number := self._embedded(picture, frame)) is None:
                continue
            low, high, box = np.zeros(2), frame, ""
            if spot.box is not None:
                given = self._dataset.boxes.xywh[[spot.box]]
                (xywh,) = in_frames(given, frame[None], self._dataset.unit)
                low = np.minimum(low, xywh[:2]).clip(-frame)
                high, box = np.maximum(high, xywh[:2] + xywh[2:]).clip(0, 2 * frame), box_path(xywh)
            thumbnails.append(Thumbnail(number, np.append(low, high - low).round(2).tolist(), box))
        return thumbnails

    def _embedded(self, picture: Picture, frame: Floats) -> int | None:
        if picture not in self._number_of:
            made = photo(picture, frame, np.zeros((0, 3))) if self._room > 0 else None
            self._number_of[picture] = len(self.photos) if made else None
            if made:
                self.photos.append((made.data, frame.tolist()))
                self._room -= made.size
        return self._number_of[picture]


def _within(dataset: Loaded) -> Callable[[str], str]:
    """Makes the paths in a message relative to the dataset's folder."""
    origin = dataset.origin
    root = os.path.abspath(origin if os.path.isdir(origin) else os.path.dirname(origin))
    folders = {root, *map(os.path.dirname, dataset.reading.files)}
    folders |= {
        folder.path for home in set(dataset.images.homes) if home for folder in home.folders
    }
    shown = {}
    for folder in sorted(filter(None, folders)):
        absolute = os.path.abspath(folder)
        for spelling in (folder, os.path.normpath(folder), absolute, spelt_like(origin, absolute)):
            shown[spelling.rstrip("/\\")] = _seen_from(root, absolute)
    shown.pop("", None)
    starts = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\S)({starts})(?:[/\\]+|$|(?=:))")
    return lambda place: pattern.sub(lambda found: shown[found[1]], place) or "."


def _seen_from(root: str, folder: str) -> str:
    """With its closing slash. One that lies far off keeps just its end, which names no user."""
    ending = without_home(Path(folder).as_posix() + "/")
    if Path(folder).is_relative_to(root):
        return "" if folder == root else Path(folder).relative_to(root).as_posix() + "/"
    if Path(folder).is_relative_to(parent := os.path.dirname(root)):
        beside = Path(folder).relative_to(parent).as_posix() + "/"
        if ending.endswith(beside):
            return f"../{beside}"
    return "…/" + "/".join(ending.strip("/").split("/")[-2:]) + "/"
