"""CSV files as spreadsheets save them: any delimiter, titles above the header, local numbers.

Helper processes run this too, so it does without numpy.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import accumulate, compress, islice
from operator import iadd
from typing import Any, NamedTuple

from evalkit._support.tables import csv_cell
from evalkit.adapters.parsing.long_text import LongText, Part
from evalkit.adapters.parsing.values import number
from evalkit.errors import InputError

HEADER_WITHIN = 20  # lines
DELIMITERS = ",;\t|"


class Header(NamedTuple):
    lines: int  # how many come before the rows
    delimiter: str
    titles: tuple[str, ...]


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def find_header(text: str, fits: Callable[[list[str]], bool]) -> Header | None:
    """The first line whose cells, as plain titles, fit."""
    lines = io.StringIO(text[: 1 << 16], newline=None)
    for count, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        for delimiter in (sign for sign in DELIMITERS if sign in line):
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if fits(list(map(plain_title, cells))):
                    return Header(count, delimiter, tuple(cell.strip() for cell in cells))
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


def columns_in(
    whole: LongText, header: Header, part: Part
) -> tuple[dict[str, Sequence[str]], Sequence[int]]:
    """The cells by title, and each row's line. Blank rows and repeated headers are left out."""
    path, first_line, text = whole.file.path, part.line, whole.text_in(part)
    width, titles = len(header.titles), list(header.titles)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=header.delimiter, skipinitialspace=True
    )
    try:
        rows = list(reader)
    except csv.Error as error:
        place = f"{path}:{first_line - 1 + reader.line_num}"
        raise InputError(f"{place}: not valid CSV ({error}); check its quotes") from None
    lines: Sequence[int] = range(first_line, first_line + len(rows))
    if reader.line_num > len(rows):
        heights = (1 + "".join(row).count("\n") for row in rows[:-1])
        lines = list(accumulate(heights, initial=first_line))
    if set(map(len, rows)) - {width} or max(titles, key=len) in text:
        for line, row in zip(lines, rows, strict=True):
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{path}:{line}: {len(row)} cells under {width} titles; put quotes around any "
                    f"cell that holds a {header.delimiter!r}"
                )
        kept = [any(row) and list(map(str.strip, row)) != titles for row in rows]
        rows = [(row + [""] * width)[:width] for row in compress(rows, kept)]
        lines = list(compress(lines, kept))
    cells: list[str] = reduce(iadd, rows, [])
    return {
        title: cells[at::width] for at, title in reversed(list(enumerate(titles))) if title
    }, lines


class LocalNumbers:
    """Reads numbers with decimal commas, separators of thousands and percent signs."""

    def __init__(self, delimiter: str, cells: Iterable[Any]) -> None:
        self._delimiter, self._cells = delimiter, cells

    def __call__(self, text: str, name: str) -> float:
        """Raises ValueError."""
        text = self._plain(text.strip(), name)
        return number(text[:-1], name) / 100 if text.endswith("%") else number(text, name)

    def _plain(self, text: str, name: str) -> str:
        text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b|%)", "", text).replace("\u2212", "-")
        grouped = re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*([.,]\d+)?", text)
        if not grouped:
            return text.lstrip("'")
        mark = grouped[1]
        if grouped[2] or text.count(mark) > 1 or self._decimal_marks == {",", "."} - {mark}:
            return text.replace(mark, "")
        if mark in self._decimal_marks or (mark == "." and self._delimiter != ";"):
            return text
        raise ValueError(
            f"{name} is {text!r}, which could be a decimal or thousands; save the numbers without "
            "thousands separators"
        )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell shows to be decimal ones."""
        sure = re.compile(r"-?(?:(?:0|\d{4,})([.,])\d+|[\d.,]*\d([.,])(?:\d{1,2}|\d{4,}))%?")
        texts = (cell.strip() for cell in self._cells if isinstance(cell, str))
        return {found[1] or found[2] for found in map(sure.fullmatch, texts) if found}
