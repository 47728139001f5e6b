"""Names cut to the room in a figure, so that they can still be told apart."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from evalkit._support.tables import printable


def width_of(text: str) -> float:
    """In average lower-case Latin letters, and erring on the wide side."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "WM@%ЖШЩЮМФ…":
        return 1.9
    if letter.isupper() or letter in "mwжшщюмф":
        return 1.45
    return 1.0 if letter.isascii() and not letter.isdigit() else 1.2


def told_apart(names: Sequence[str], width: float) -> list[str]:
    """A long name loses its middle, or else all but the place where it differs from the others."""
    texts = list(map(printable, names))
    short = [_without_middle(text, width) for text in texts]
    for clash in [label for label, count in Counter(short).items() if count > 1]:
        rows = [row for row, label in enumerate(short) if label == clash]
        letters = zip(*(texts[row] for row in rows), strict=False)
        shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, letters))
        for row in rows:
            short[row] = _start("…" + texts[row][max(shared - 3, 0) :], width)
    counts = Counter(short)
    return [
        f"{_start(label, width - 5)} ({number})" if counts[label] > 1 else label
        for number, label in enumerate(short, 1)
    ]


def _without_middle(text: str, width: float) -> str:
    if width_of(text) <= width:
        return text
    return _start(text, width * 0.45) + _start(text[::-1], width * 0.55)[-2::-1]


def _start(text: str, width: float) -> str:
    if width_of(text) <= width:
        return text
    text = text[: int(width)]
    while text and width_of(text + "…") > width:
        text = text[:-1]
    return text + "…"
