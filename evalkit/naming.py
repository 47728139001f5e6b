"""Telling when two names or ids, written by different tools, mean the same thing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias


def is_foreign_path(name: str) -> bool:
    """Whether a name leads from somewhere else than the dataset's own folder."""
    return name.startswith(("/", "~", "..")) or ":" in name


Id: TypeAlias = int | str
PICTURE_SUFFIXES = frozenset(
    [
        "avif",
        "bmp",
        "dcm",
        "dng",
        "gif",
        "heic",
        "heif",
        "jfif",
        "jp2",
        "jpe",
        "jpeg",
        "jpg",
        "mpo",
        "pgm",
        "png",
        "ppm",
        "tif",
        "tiff",
        "webp",
    ]
)


def stem_of(name: str) -> str:
    """An image's name without its extension. Other dots stay."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and suffix.lower() in PICTURE_SUFFIXES else name


def base_of(name: str) -> str:
    return name.rpartition("/")[2]


def canonical_id(value: float | str) -> Id:
    """7, 7.0 and "7" are one id. "007" stays text, since it may be a file's stem."""
    if isinstance(value, int):
        return value
    if isinstance(value, str):
        whole = re.fullmatch(r"\s*(0|-?[1-9][0-9]{0,99})(\.0*)?\s*", value)
        return int(whole[1]) if whole else value
    return int(value) if value.is_integer() else str(value)


def id_order(value: Id) -> tuple[bool, Id]:
    return isinstance(value, str), value


def split_kind(name: str) -> str:
    """One spelling for val, valid, Validation and val2017, and likewise for train and test."""
    known = re.fullmatch(r"(train|val|test)(ing|id|idation)?[-_]?(\d{4})?", name.lower())
    return known[1] if known else name


def composed(name: str) -> str:
    """macOS stores an accented letter as two code points where other systems store one."""
    return unicodedata.normalize("NFC", name)


class PathIndex:
    """Finds paths by their last part, and by the folders before it where last parts collide."""

    def __init__(self, paths: Iterable[str]) -> None:
        # Each ending of a path, such as "c", "b/c" and "a/b/c", leads to the rows that have it.
        self._endings: dict[str, list[int]] = {}
        for row, path in enumerate(paths):
            for ending in _endings("/" + composed(path)):
                self._endings.setdefault(ending, []).append(row)

    def find(self, path: str) -> tuple[Sequence[int], int]:
        """The rows that share the longest ending with the path, and that ending's length."""
        for ending in _endings("/" + composed(path)):
            if rows := self._endings.get(ending):
                return rows, len(ending)
        return (), 0


def _endings(path: str) -> list[str]:
    endings = [path]
    while path != base_of(path):
        path = path.partition("/")[2]
        endings.append(path)
    return endings


def without_users(parts: Sequence[str]) -> list[str]:
    """A path's parts, less any that names a home folder and so a person."""
    is_home = [part.lower() in ("home", "users") for part in parts]
    return [part for at, part in enumerate(parts) if not any(is_home[max(at - 1, 0) : at + 1])]
