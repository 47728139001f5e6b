"""What a format is: a record of functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from evalkit.adapters.output import Output
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import split_kind

Feature: TypeAlias = Literal[
    "scores",
    "crowd",
    "difficult",
    "areas",  # an area other than the box's own
    "splits",
    "empty images",
    "unused classes",
    "spaces",  # in class names
    "overhang",  # labels that reach outside their image
    "sizes",  # of the images
    "masks",  # as one polygon each, unless it holds the next two
    "parts",
    "run lengths",
    "oriented",  # rectangles
    "quadrilaterals",
    "keypoints",
    "tracks",  # their ids, though no other attribute
    "regions",  # in which nothing is labelled
    "embedded pictures",
    "unlabelled images",  # as opposed to those without objects
    "fields",  # whatever else the source says of its boxes, images, classes or itself
]
# What the tools that read a format need of it.
Need: TypeAlias = Literal[
    "a split for each image",
    "whole pixels",
    "upright pictures",
    "detections inside",  # their image
    "pictures",
    "no scores beside pictures",
]

# The files of a folder that lie where a format keeps its labels, each with the splits that it is
# of: "" for the images that are in none, and no split at all for a file that may be anything.
Shelved: TypeAlias = dict[str, set[str]]


def shelves(*patterns: str) -> Callable[[Source], Shelved]:
    """From patterns of names, with a group called `split`, or `loose` for an uncertain place."""

    def shelved(folder: Source) -> Shelved:
        found: Shelved = {}
        for pattern in patterns:
            for match in filter(None, map(re.compile(pattern, re.I).fullmatch, folder.listing)):
                groups = match.groupdict()
                splits = set() if "loose" in groups else {plain_split(groups.get("split") or "")}
                found.setdefault(match.string, splits)
        return found

    return shelved


def plain_split(name: str) -> str:
    """`valid` is `val`, but `val2014` and `val2017` are two splits. CVAT's `default` is none."""
    if name == "default":
        return ""
    return name if name[-1:].isdigit() else split_kind(name)


BY_SPLIT_FOLDER = shelves(r"(?:(?P<split>[^/]+)/)?.+")


@dataclass(frozen=True)
class Format:
    """docs/plugins.md shows how to write one."""

    name: str
    summary: str
    suffixes: tuple[str, ...]  # lower case, without the dot
    recognise: Callable[[Sample], bool]
    read: Callable[[Source], Dataset]
    write: Callable[[Dataset, Output], None] | None = None
    # What follows is for writing. The writer gets a dataset that has only what it can hold.
    holds: tuple[Feature, ...] = ()
    unit: Literal["pixels", "fractions"] = "pixels"
    writes: Literal["file", "folder", "either"] = "file"
    for_detections: tuple[Feature, ...] | None = None  # what it holds of those, if that differs
    needs: tuple[Need, ...] = ()
    # The shapes that it writes unless the user asks for one; None for all that it holds.
    usual_shapes: tuple[str, ...] | None = None
    # Short of all "fields": whether it holds this attribute of a box, or of an image.
    keeps: Callable[[str, Any], bool] | None = None
    keeps_of_images: Callable[[str, Any], bool] | None = None
    # For overwriting: where its labels lie, and the files that it knows by their name alone.
    shelved: Callable[[Source], Shelved] = BY_SPLIT_FOLDER
    companion_paths: tuple[str, ...] = ()
    unlabelled_is_background: bool = False  # a picture needs no label file to be in the dataset
