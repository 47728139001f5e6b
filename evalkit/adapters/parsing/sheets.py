"""CSV files as spreadsheets save them: any delimiter, titles above the header, local numbers."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from evalkit._support.tables import csv_cell
from evalkit.adapters.parsing.values import number
from evalkit.errors import InputError

HEADER_WITHIN = 20  # lines
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    position: dict[str, int]  # by our name for the column


def find_header(text: str, columns: Mapping[str, str], required: Sequence[str]) -> Header | None:
    """`columns` gives each column's spellings, in lower case and without punctuation."""
    for line, row in enumerate(
        islice(io.StringIO(text[: 1 << 16], newline=None), HEADER_WITHIN), 1
    ):
        for delimiter in DELIMITERS:
            titles = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.split(delimiter)]
            position = {
                name: titles.index(title)
                for name, spellings in columns.items()
                for title in reversed(spellings.split())
                if title in titles
            }
            if all(name in position for name in required):
                return Header(line, delimiter, position)
    return None


def read_rows(path: str, text: str) -> list[list[str]]:
    """The rows of a small CSV that need not have a header, without the blank ones."""
    lines = text.splitlines()
    delimiter = max(DELIMITERS, key=lambda sign: sum(sign in line for line in lines))
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV ({error}); check its quotes") from None
    return [[csv_cell(cell.strip()) for cell in row] for row in rows if "".join(row).strip()]


class Sheet:
    def __init__(self, path: str, text: str, columns: Mapping[str, str], required: Sequence[str]):
        header = find_header(text, columns, required)
        if header is None:
            names = ", ".join(required)
            raise InputError(f"{path}: no header row; it needs the columns {names}")
        self.path, self.text, self.header = path, text, header
        self.other_cells: dict[str, str] = {}  # of the latest row, by their own titles

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line and its cells by column. Blank rows and repeated headers are skipped."""
        header = self.header
        lines = io.StringIO(self.text, newline="")
        rows = csv.reader(
            islice(lines, header.line - 1, None), delimiter=header.delimiter, skipinitialspace=True
        )
        try:
            titles = next(rows)
            width = len(titles)
            known = set(header.position.values())
            others = {t.strip(): at for at, t in enumerate(titles) if t.strip() and at not in known}
            for row in rows:
                line = header.line - 1 + rows.line_num
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{self.path}:{line}: {len(row)} cells under {width} titles; put quotes "
                        f"around any cell that holds a {header.delimiter!r}"
                    )
                row += [""] * (width - len(row))
                cells = {
                    name: row[at].strip() for name, at in header.position.items() if at < width
                }
                if any(cells.values()) and row != titles:
                    if others:
                        self.other_cells = {
                            t: csv_cell(row[at].strip()) for t, at in others.items()
                        }
                    yield line, {name: csv_cell(cell) for name, cell in cells.items()}
        except csv.Error as error:
            line = header.line - 1 + rows.line_num
            raise InputError(
                f"{self.path}:{line}: not valid CSV ({error}); check its quotes"
            ) from None

    def number(self, cells: Mapping[str, str], name: str) -> float:
        """Raises ValueError."""
        text = cells.get(name, "")
        if not text.replace(".", "", 1).isdecimal() or self.header.delimiter == ";":
            text = self._plain(text, name)
        return number(text[:-1], name) / 100 if text.endswith("%") else number(text, name)

    def _plain(self, text: str, name: str) -> str:
        text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b|%)", "", text).replace("\u2212", "-")
        grouped = re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*([.,]\d+)?", text)
        if not grouped:
            return text
        mark = grouped[1]
        if grouped[2] or text.count(mark) > 1 or self._decimal_marks == {",", "."} - {mark}:
            return text.replace(mark, "")
        if mark in self._decimal_marks or (mark == "." and self.header.delimiter != ";"):
            return text
        raise ValueError(
            f"{name} is {text!r}, which could be a decimal or thousands; save the numbers without "
            "thousands separators"
        )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell shows to be decimal ones."""
        sure = re.compile(r"-?(?:(?:0|\d{4,})([.,])\d+|[\d.,]*\d([.,])(?:\d{1,2}|\d{4,}))%?")
        numeric = (
            cell
            for _, cells in copy(self)
            for name, cell in cells.items()
            if name not in ("image", "class")
        )
        return {found[1] or found[2] for found in map(sure.fullmatch, numeric) if found}
