"""What a format is: a record of functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from evalkit.dataset import Dataset
from evalkit.formats.output import Output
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


class Sample(NamedTuple):
    """A file's name in lower case, and its first 64 kB as text."""

    name: str
    head: str

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.head) is not None

    def has_key(self, *keys: str) -> bool:
        return any(f'"{key}"' in self.head for key in keys)

    @property
    def first_row(self) -> str:
        """The first line that is neither blank nor a comment."""
        found = re.search(r"(?m)^[^\S\n]*([^#\s][^\r\n]*)", self.head)
        return found[1] if found else ""

    @property
    def xml_root(self) -> str:
        found = re.search(r"<([A-Za-z_][\w.-]*)", re.sub(r"(?s)<!--.*?(-->|\Z)", "", self.head))
        return found[1].lower() if found and self.head.lstrip().startswith("<") else ""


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
