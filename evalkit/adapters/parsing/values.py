"""Numbers and flags as people type them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import isfinite
from typing import Any

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
# Text that may hold boxes, as opposed to prose.
NUMBERS_OR_NOTHING = rf"\A\s*\Z|([\s,;]{NUMBER}){{3}}"
_FLAGS = dict.fromkeys(["1", "true", "yes", "y", "t"], True) | dict.fromkeys(
    ["0", "false", "no", "n", "f", "", "unspecified", "unknown", "none", "null", "-1"], False
)


def number(text: str | None, what: str) -> float:
    """A finite number, with a decimal point or a decimal comma. Raises ValueError."""
    try:
        value = float((text or "").replace(",", "."))
        if isfinite(value):
            return value
    except ValueError:
        pass
    found = f"is {text.strip()[:40]!r}" if text and text.strip() else "is missing"
    raise ValueError(f"{what} {found}; it must be a number")


def flag(value: object, what: str) -> bool:
    """0 or 1, or a word for one of them. Raises ValueError."""
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _FLAGS:
        raise ValueError(f"{what} is {word[:40]!r}; it must be 0 or 1")
    return _FLAGS[word]


def numbers(texts: Sequence[Any], names: Iterable[str]) -> list[float]:
    """`number` of each, at once. `names` are read only to tell of a fault."""
    try:
        values = list(map(float, texts))
        if isfinite(sum(values)):
            return values
    except (ValueError, TypeError):
        pass
    return list(map(number, texts, names))


def columns_from(first: int) -> Iterator[str]:
    return map("column {}".format, count(first))
