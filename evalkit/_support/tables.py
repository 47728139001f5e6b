"""Results as plain data: JSON values, columns, CSV, Markdown and notebook tables."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from math import isfinite
from typing import Any, Self

NOTEBOOK_ROWS = 100


def plain(value: Any) -> Any:
    """Lists, dicts, text and finite numbers, as strict JSON has them."""
    if isinstance(value, float):
        return float(value) if isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value) if each.repr}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value]


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey and XML cannot hold."""
    unsafe = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(unsafe, lambda found: ascii(found[0])[1:-1], text)


def cell_text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]

    @classmethod
    def of(cls, record: type[Any], records: Iterable[Any]) -> Self:
        """A row per record, a column per field."""
        names = tuple(each.name for each in fields(record) if each.repr)
        return cls(names, tuple(tuple(getattr(row, name) for name in names) for row in records))

    def to_columns(self) -> dict[str, list[Any]]:
        """Ready for `pandas.DataFrame` or `polars.DataFrame`."""
        return {name: [row[at] for row in self.rows] for at, name in enumerate(self.columns)}

    def to_csv(self) -> str:
        return csv_text([self.columns, *self.rows])

    def to_markdown(self) -> str:
        def line(cells: Iterable[object]) -> str:
            return "| " + " | ".join(map(as_markdown, cells)) + " |\n"

        first = self.rows[0] if self.rows else self.columns
        rule = "|" + "|".join(" --- " if isinstance(cell, str) else " ---: " for cell in first)
        header = line(name.replace("_", " ") for name in self.columns)
        return header + rule + "|\n" + "".join(map(line, self.rows))

    def _repr_html_(self) -> str:
        from html import escape

        def line(cells: Iterable[object], tag: str) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{escape(cell_text(c))}</{tag}>" for c in cells) + "</tr>"
            )

        body = "".join(line(row, "td") for row in self.rows[:NOTEBOOK_ROWS])
        more = len(self.rows) - NOTEBOOK_ROWS
        note = f"<p>and {more:,} more rows</p>" if more > 0 else ""
        return f"<table>{line(self.columns, 'th')}{body}</table>{note}"


def as_markdown(value: object) -> str:
    text = cell_text(value)
    return re.sub(r"[\\`*_\[\]<>|&~$!#@:]", r"\\\g<0>", text) if isinstance(value, str) else text


# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def looks_like_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    import csv

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def csv_cell(text: str) -> str:
    """Undo what `csv_text` does to a cell that looks like a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class LazyTables(Mapping[str, Table]):
    """Tables that are built when asked for, since some have a row per detection."""

    def __init__(self, makers: Mapping[str, Callable[[], Table]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Table:
        return self._makers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


class Documented:
    """A result whose fields are what its command prints with --json."""

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = plain(self)
        return document


class Tabular(Documented):
    """A result with named tables, the first of which is its main one."""

    def tables(self) -> Mapping[str, Table]:
        raise NotImplementedError

    def to_columns(self) -> dict[str, list[Any]]:
        return next(iter(self.tables().values())).to_columns()

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{name}</h4>{table._repr_html_()}" for name, table in self.tables().items()
        )
