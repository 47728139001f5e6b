"""The one exception that bad input raises."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, SupportsInt


class InputError(Exception):
    """The input cannot be used. The message gives the place, the fault and the fix."""


class RowError(ValueError):
    """A fault in one row of some arrays. The caller knows where that row came from."""

    def __init__(self, row: SupportsInt, fault: str) -> None:
        super().__init__(fault)
        self.row = int(row)


def require_none(wrong: Any, fault: str, rows: Any = None) -> None:
    """`wrong` is a mask. `rows` has the row that each of its places belongs to."""
    if wrong.any():
        raise RowError(wrong.argmax() if rows is None else rows[wrong.argmax()], fault)


def first_few(values: Iterable[object], most: int = 5) -> str:
    """List the first few values for a message."""
    first = [str(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most] + ["and more"] * (len(first) > most))
