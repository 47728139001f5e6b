"""From a table to packed columns. Helper processes run this too, so it does without numpy."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count
from math import nan
from typing import Any, NamedTuple

import msgspec

from evalkit._support.keywords import one_or_many
from evalkit.adapters.parsing.json_files import read_json
from evalkit.adapters.parsing.long_text import LongText, Part
from evalkit.adapters.parsing.sheets import Header, LocalNumbers, columns_in, plain_title
from evalkit.adapters.records.nesting import (
    decoded_cell,
    spread,
    table_of,
    table_of_dicts,
    unstrung,
)
from evalkit.adapters.records.roles import SPELLINGS, Table, coordinates_in, has_box, roles_of
from evalkit.errors import InputError
from evalkit.schema.fields import TRACK
from evalkit.storage.files import HeldFile

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SHAPES = ("mask", "oriented", "keypoints")


def _array(kind: str, values: list[Any]) -> "array[Any]":
    """struct packs a list twice as fast as array does."""
    return array(kind, struct.pack(f"{len(values)}{kind}", *values))


class Coded(NamedTuple):
    """A column of few values."""

    values: list[Any]
    codes: "array[int]"

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Coded":
        numbers: dict[Any, int] = defaultdict(count().__next__)
        codes = _array("i", list(map(numbers.__getitem__, cells)))
        return cls(list(numbers), codes)


class Block(NamedTuple):
    """Some rows of a table. A number that is absent is NaN."""

    lines: Sequence[int]  # or 0 throughout
    box: list["array[float]"]
    layouts: tuple[str, ...]
    numbers: dict[str, "array[float]"]  # by role
    coded: dict[str, Coded]
    shapes: dict[str, list[Any]]
    others: Table
    titles: dict[str, str]  # by role
    faults: dict[int, str]  # by row


def block_of(table: Table, lines: Sequence[int] | None = None, delimiter: str = "") -> Block:
    """`delimiter` is for cells from a CSV. Raises ValueError for a fault of the whole table."""
    rows = max(map(len, table.values()), default=0)
    table, lines = unstrung(table, lines or [0] * rows)
    table, layouts = spread(table)
    titles = {plain_title(title) for title in table}
    if not coordinates_in(titles) and (
        has_box(titles) or not titles - {*" ".join(SPELLINGS.values()).split()}
    ):
        table = table | dict.fromkeys(CORNERS, [None] * len(lines))
    roles, faults = roles_of(table), dict[int, str]()
    by_role = {role: table[title] for role, title in roles.titles.items()}
    numeric = {
        role: by_role[role]
        for role in ("score", "area", "image width", "image height")
        if role in by_role
    }
    local = LocalNumbers(delimiter, chain(*map(table.__getitem__, roles.box), *numeric.values()))

    def numbers(cells: Sequence[Any], name: str) -> "array[float]":
        # Beside semicolons, 1.040 may be a thousand and forty.
        with suppress(ValueError, TypeError, OverflowError):
            if delimiter != ";":
                return _array("d", msgspec.convert(cells, list[float], strict=False))
        return array("d", _one_by_one(cells, name, local, faults))

    others = {title: table[title] for title in roles.others}
    if "track" in by_role:
        others[TRACK] = by_role["track"]
    try:
        coded: dict[str, Coded] = {
            r: Coded.of(by_role[r])
            for r in ("image", "class", "number", "split", "crowd", "difficult")
            if r in by_role
        }
    except TypeError:
        raise ValueError("an image's name or a class is a list; each must be one value") from None
    return Block(
        lines,
        [numbers(table[title], title) for title in roles.box],
        layouts or roles.layouts,
        {role: numbers(cells, roles.titles[role]) for role, cells in numeric.items()},
        coded,
        {
            role: list(map(partial(_shape, role), by_role[role]))
            for role in _SHAPES
            if role in by_role
        },
        {title: cells for title, cells in others.items() if any(cells) or 0 in cells},
        roles.titles,
        faults,
    )


def _one_by_one(
    cells: Sequence[Any], name: str, local: LocalNumbers, faults: dict[int, str]
) -> Iterator[float]:
    for row, cell in enumerate(cells):
        try:
            if type(cell) is float:
                yield cell
                continue
            text = "" if cell is None or cell != cell else str(cell).strip()
            yield local(text, name) if text else nan
        except ValueError as error:
            faults.setdefault(row, str(error))
            yield nan


def _shape(role: str, cell: Any) -> Any:
    """As JSON in COCO's form, which is checked when it is used."""
    shape = decoded_cell(cell)
    if isinstance(shape, list) and shape and all(isinstance(each, dict) for each in shape):
        shape = table_of_dicts(shape)  # Roboflow's points
    if isinstance(shape, dict) and isinstance(shape.get("x"), list):
        seen = shape.get("visible") or shape.get("confidence") or [2] * len(shape["x"])
        columns = [shape["x"], shape.get("y") or (), *([seen] if role == "keypoints" else [])]
        shape = list(zip(*columns, strict=False))
    if role != "mask" and isinstance(shape, list) and shape and isinstance(shape[0], list | tuple):
        is_bare = role == "keypoints" and len(shape[0]) == 2
        shape = [n for point in shape for n in (*one_or_many(point), *[2] * is_bare)]
    return msgspec.Raw(msgspec.json.encode(shape, enc_hook=_listed)) if shape else None


def _listed(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"a shape holds a {type(value).__name__}; it must be numbers")
    return value.tolist()


def csv_block(header: Header, whole: LongText, part: Part) -> Block | str:
    """Or the fault of the whole."""
    try:
        return block_of(*columns_in(whole, header, part), header.delimiter)
    except InputError as error:
        return str(error)
    except ValueError as error:
        return f"{whole.file.path}: {error}"


def json_lines_block(whole: LongText, part: Part) -> Block | str:
    path, first, text = whole.file.path, part.line, whole.text_in(part)
    try:
        records = _DECODER.decode_lines(text)
    except (msgspec.DecodeError, RecursionError):
        records = []
        for line, row in enumerate(text.split("\n"), first):
            try:
                records += (
                    [read_json(HeldFile(path, row.encode()), None, dict)] if row.strip() else []
                )
            except InputError:
                return f"{path}:{line}: not a JSON object; each line must be a whole one"
    try:
        table = table_of(records)
        is_flat = len(next(iter(table.values()), ())) == text.count("\n", 0, -1) + 1 == len(records)
        return block_of(table, range(first, first + len(records)) if is_flat else None)
    except ValueError as error:
        return f"{path}: from line {first}: {error}"


_DECODER = msgspec.json.Decoder()
