"""Telling when two names or ids, written by different tools, mean the same thing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Id: TypeAlias = int | str
_PICTURES = "avif bmp dcm dng gif heic heif jfif jp2 jpe jpeg jpg mpo pgm png ppm tif tiff webp"
PICTURE_SUFFIXES = frozenset(_PICTURES.split())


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


# A line that starts at a root, a home folder, a drive or a server, or climbs out of its folder.
_FOREIGN = re.compile(r"^(?:/|~[^/\n]*/|\.\./|[A-Za-z]:/|[A-Za-z][\w+.-]*://).*", re.MULTILINE)
_HOME_FOLDER = re.compile(r"(?i)^(?:.*/)?(?:(?:home|users)/[^/]+|~[^/]*|root)/")


def is_foreign_path(name: str) -> bool:
    """Whether a name leads from somewhere else than the dataset's own folder."""
    return _FOREIGN.match(name) is not None


def without_home(path: str) -> str:
    """What follows a home folder, whose name is a person's."""
    return _HOME_FOLDER.sub("", path)


def shortened_paths(names: Sequence[str]) -> dict[str, str]:
    """For each foreign path, its part below the folder that they all share, with no user's name."""
    text = "\n".join(names)
    foreign = _FOREIGN.findall(text) if "/" in text else []
    if not foreign:
        return {}
    first, last = min(foreign), max(foreign)  # what these two share, all do
    shared = max(at for at in range(len(first) + 1) if first[:at] == last[:at])
    shared = first.rfind("/", 0, shared) + 1
    short = {}
    for name in foreign:
        below = min(name[shared:], without_home(name), key=len)
        short[name] = "/".join(p for p in below.split("/") if p.strip(".") and p[-1] != ":") or "_"
    return short


def folded(name: str) -> str:
    """A class name without regard to case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", composed(name).casefold())
