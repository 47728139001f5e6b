"""The one exception that bad input raises."""

from collections.abc import Iterable
from itertools import islice


class InputError(Exception):
    """The input cannot be used. The message gives the place, the fault and the fix."""


def first_few(values: Iterable[object], most: int = 5) -> str:
    """List the first few values for a message."""
    first = [str(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most] + ["and more"] * (len(first) > most))
