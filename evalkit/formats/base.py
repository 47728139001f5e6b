"""What a format is: a record of functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evalkit.dataset import Dataset
from evalkit.formats.output import Output
from evalkit.formats.sample import Sample
from evalkit.formats.source import Source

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
]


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
    # Where an earlier output's labels lie, to be cleared on overwriting if they are recognised;
    # and files to clear by name alone.
    label_paths: tuple[str, ...] = ("*",)
    companion_paths: tuple[str, ...] = ()
