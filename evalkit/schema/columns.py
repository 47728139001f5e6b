"""Optional columns, whose values need not be parsed until someone asks for them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from evalkit._support.arrays import Ints, Mask, run_starts, sort_with_rows, totals_before
from evalkit.errors import RowError

# Gives the values with these numbers.
Supplier: TypeAlias = Callable[[Ints], list[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    """A value for each row, or None. Choosing and joining rows touches no value.

    A value may be `msgspec.Raw`, JSON that a writer can pass on as it is.
    """

    numbers: Ints  # (N,) of each row's value, counting through the suppliers; -1 for none
    suppliers: tuple[Supplier, ...] = ()
    counts: tuple[int, ...] = ()  # of each supplier's values
    # The same values in bulk, where the reader had them at hand. It has `take`, by their numbers.
    ready: Any = None

    @classmethod
    def deferred(cls, supplier: Supplier, present: Mask, ready: Any = None) -> Self:
        numbers = np.arange(len(present), dtype=np.int32)
        numbers[~present] = -1
        return cls(numbers, (supplier,), (len(present),), ready)

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        present = np.array([value is not None for value in values], bool)
        return cls.deferred(partial(picked, values), present)

    @classmethod
    def joined(cls, parts: Sequence["Column | int"]) -> Self:
        """A number stands for that many rows without a value."""
        numbers, suppliers, counts, first = [], list[Supplier](), list[int](), 0
        for part in parts:
            if isinstance(part, int):
                numbers.append(np.full(part, -1, np.int32))
                continue
            numbers.append(np.where(part.present, part.numbers + first, -1))
            suppliers += part.suppliers
            counts += part.counts
            first += sum(part.counts)
        return cls(np.concatenate(numbers), tuple(suppliers), tuple(counts))

    def __len__(self) -> int:
        return len(self.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column.of, (self._own_values(),)

    def held(self) -> Self:
        """With its values in memory, so that it needs no file."""
        return self.of(self._own_values())

    def _own_values(self) -> list[Any]:
        import msgspec

        # Raw JSON is a view of a whole run of records.
        return [v.copy() if type(v) is msgspec.Raw else v for v in self.unparsed()]

    @property
    def present(self) -> Mask:
        return self.numbers >= 0

    def take(self, rows: Ints) -> Self:
        return type(self)(self.numbers.take(rows), self.suppliers, self.counts, self.ready)

    def mapped(self, change: Callable[[Any], Any]) -> Self:
        """Each value is changed when it is asked for."""
        suppliers = tuple(partial(_changed, supplier, change) for supplier in self.suppliers)
        return type(self)(self.numbers, suppliers, self.counts)

    def recast(self, change: Callable[[list[Any], Ints], list[Any]]) -> Self:
        """Values are changed together when they are asked for. `change` gets their rows too."""
        return self.deferred(lambda rows: change(self.take(rows).unparsed(), rows), self.present)

    def unparsed(self) -> list[Any]:
        values: list[Any] = [None] * len(self)
        first = totals_before(np.array(self.counts, np.int64))
        owner = first.searchsorted(self.numbers, "right") - 1
        owner, order = sort_with_rows(owner + 1)
        for run in np.split(np.arange(len(self)), np.flatnonzero(run_starts(owner))[1:]):
            if not len(run) or not owner[run[0]]:
                continue
            at, rows = owner[run[0]] - 1, order[run]
            supplied: list[Any] = self.suppliers[at](self.numbers[rows] - first[at])
            if len(rows) == len(self):
                return supplied
            for row, value in zip(rows.tolist(), supplied, strict=True):
                values[row] = value
        return values

    def values(self) -> list[Any]:
        """As JSON has them: dicts, lists, text, numbers and None."""
        import msgspec

        values: list[Any] = msgspec.json.decode(msgspec.json.encode(self.unparsed()))
        return values


def parsed(values: list[Any], shape: Any, fault: str) -> list[Any]:
    """With JSON decoded as `shape`, which all other values have already. Raises RowError."""
    import msgspec

    rows = [row for row, value in enumerate(values) if type(value) is msgspec.Raw]
    text = b"[%b]" % b",".join([values[row] for row in rows])
    try:
        decoded: list[Any] = msgspec.json.decode(text, type=list[shape], strict=False)
    except msgspec.ValidationError as error:
        at = re.search(r"\$\[(\d+)\]", str(error))
        raise RowError(rows[int(at[1]) if at else 0], fault) from None
    if len(rows) == len(values):
        return decoded
    by_row = dict(zip(rows, decoded, strict=True))
    return [by_row.get(row, value) for row, value in enumerate(values)]


def picked(values: Sequence[Any], numbers: Ints) -> list[Any]:
    return [values[number] for number in numbers.tolist()]


def _changed(supplier: Supplier, change: Callable[[Any], Any], numbers: Ints) -> list[Any]:
    return list(map(change, supplier(numbers)))


def taken(columns: Mapping[str, Column], rows: Ints) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in columns.items()}


def stacked(tables: Iterable[tuple[Mapping[str, Column], int]]) -> dict[str, Column]:
    """Join several tables' optional columns. Each table comes with its number of rows."""
    parts = list(tables)
    names = dict.fromkeys(name for columns, _ in parts for name in columns)
    return {
        name: Column.joined([columns.get(name, count) for columns, count in parts])
        for name in names
    }


def values_in(columns: Mapping[str, Column], name: str, rows: int) -> list[Any]:
    return columns[name].values() if name in columns else [None] * rows


def marked(name: str, flags: Sequence[bool]) -> dict[str, Column]:
    """A column that only says which rows it holds for, or none if it holds for no row."""
    return {name: Column.of([flag or None for flag in flags])} if any(flags) else {}


def present_in(columns: Mapping[str, Column], name: str, rows: int) -> Mask:
    return columns[name].present if name in columns else np.zeros(rows, bool)
