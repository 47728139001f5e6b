"""Scores by object size, and by the user's own groups of images."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from evalkit._support.arrays import mean_of_defined
from evalkit._support.progress import track
from evalkit.adapters.parsing.sheets import read_rows
from evalkit.analysis.thresholds import Verdicts
from evalkit.errors import InputError, first_few
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.protocols import COCO
from evalkit.evaluation.result import Result
from evalkit.evaluation.reweighting import Reweighting
from evalkit.evaluation.scoring import score
from evalkit.geometry.layouts import areas
from evalkit.options.inputs import PathLike
from evalkit.schema.images import Images
from evalkit.schema.naming import PathIndex, base_of, stem_of
from evalkit.schema.notices import Notice
from evalkit.storage.files import IMAGE_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.text import text_of

# A CSV of image and group, the word "folders", or groups by image name.
Groups: TypeAlias = PathLike | Mapping[str, str]

UNGROUPED = "(no group)"
UNKNOWN_IMAGES = Notice("groups-unknown-images", "Images in the groups that were not scored")


@dataclass(frozen=True)
class Slice:
    name: str
    map: float | None
    objects: int
    found: int
    missed: int
    false_alarms: int
    precision: float | None
    recall: float | None

    @classmethod
    def of(cls, name: str, ap: float | None, found: int, missed: int, false_alarms: int) -> "Slice":
        at = OperatingPoint.of(0, found, false_alarms, found + missed)
        return cls(
            name,
            ap,
            at.found + at.missed,
            at.found,
            at.missed,
            at.false_alarms,
            at.precision,
            at.recall,
        )


def size_slices(result: Result, verdicts: Verdicts) -> tuple[Slice, ...]:
    """By the protocol's area ranges, or else COCO's. None where the images' sizes are unknown."""
    if not result.protocol.areas:
        result = score(result.pair, replace(result.protocol, areas=COCO.areas))
    if result.truth.unit != "pixels":
        return ()
    sizes = result.truth.boxes.object_area, areas(result.detections.boxes.xywh)
    slices = []
    for area, scores in zip(result.protocol.areas, result.by_area[1:], strict=True):
        # Unlike AP's, these ranges leave out their upper end, so that the counts add up.
        of_object, of_detection = (
            ((size >= area.low) & (size < area.high)).astype(np.int8) for size in sizes
        )
        inside = (count[1] for count in verdicts.counts_by(of_object, of_detection, 2))
        slices.append(Slice.of(area.name, mean_of_defined(scores.ap), *inside))
    return tuple(slices)


def group_slices(
    result: Result, verdicts: Verdicts, groups: Groups, encoding: str | None
) -> tuple[tuple[Slice, ...], tuple[Notice, ...]]:
    images = result.truth.images
    members, notices = _members(images, groups, encoding)
    counts = verdicts.counts_by(
        result.truth.boxes.image, result.detections.boxes.image, len(images)
    )
    slices, reweighting = [], Reweighting(result)
    for name, rows in track(sorted(members.items()), "Scoring groups"):
        chosen = np.zeros(len(images), np.int64)
        chosen[rows] = 1
        ap = mean_of_defined(reweighting.ap(chosen))
        slices.append(Slice.of(name, ap, *(int(count @ chosen) for count in counts)))
    return tuple(slices), notices


def _members(
    images: Images, groups: Groups, encoding: str | None
) -> tuple[dict[str, list[int]], tuple[Notice, ...]]:
    members: dict[str, list[int]] = {}
    unknown = []
    if groups == "folders":
        for row, stem in enumerate(images.stems):
            folders = stem.split("/")[:-1]
            members.setdefault("".join(folders[-1:]) or UNGROUPED, []).append(row)
        if set(members) == {UNGROUPED}:
            raise InputError(
                "the images are not in subfolders; give --groups a CSV of image and group"
            )
        return members, ()

    index = PathIndex(images.stems)

    def rows_of(name: str) -> list[int]:
        return list(index.find(stem_of(str(name).replace("\\", "/")))[0])

    place = "groups" if isinstance(groups, Mapping) else os.fspath(groups)
    if isinstance(groups, Mapping):
        listed = [(str(image), str(group)) for image, group in groups.items()]
    else:
        table = read_rows(place, text_of(open_file(place, IMAGE_FILE_LIMIT), encoding))
        # Titles and the header come before the first row that names an image.
        first = next((at for at, row in enumerate(table) if any(map(rows_of, row[:2]))), len(table))
        at = int(first < len(table) and not rows_of(table[first][0]))
        listed = [(row[at], row[1 - at]) for row in table[first:] if len(row) > 1]
    for image, group in listed:
        rows = rows_of(image)
        if len(rows) > 1:
            raise InputError(
                f"{place}: {image} could be any of {first_few(images.names[r] for r in rows)}; add "
                "its folder"
            )
        if rows and group:
            members.setdefault(group, []).extend(rows)
        if not rows:
            unknown.append(base_of(image.replace("\\", "/")))
    if not members:
        raise InputError(
            f"{place}: names none of the images; each row needs an image, such as "
            f"{images.names[0]}, and then its group"
        )
    if others := sorted(set(range(len(images))).difference(*members.values())):
        members[UNGROUPED] = others
    return members, UNKNOWN_IMAGES.counted(len(unknown), unknown)
