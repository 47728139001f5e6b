"""Telling when two names, written by different tools, mean one image."""

import unicodedata
from collections.abc import Iterable, Sequence

from evalkit.dataset import base_of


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
