"""Flattening the ways in which producers nest their records. Faults raise ValueError."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec

from evalkit.adapters.parsing.sheets import plain_title
from evalkit.adapters.records.roles import (
    BOX_COLUMNS,
    PREDICTIONS,
    SPELLINGS,
    Table,
    coordinates_in,
    has_box,
)
from evalkit.errors import first_few

# Keys under which an image has its objects, or a file its images.
CONTAINERS = (
    "predictions",
    "objects",
    "detections",
    "annotations",
    "results",
    "instances",
    "outputs",
    "frames",
    "images",
)
LAYOUT = "@layouts"  # a column that says what the four numbers of a list can be
_INHERITED = ("image", "split", "image width", "image height")
_ROLE_OF = {title: role for role, each in SPELLINGS.items() for title in each.split()}


def table_of(document: Any) -> Table:
    """One row per object, and one without a box for an image that has none."""
    rows = document if isinstance(document, list) else [document]
    if set(map(type, rows)) - {dict} or not all(map(_is_flat, rows[:1] + rows[-1:])):
        rows = list(_rows_in(document, {}))
    titles = dict.fromkeys(rows[0] if rows else ())
    if sum(map(len, rows)) == len(titles) * len(rows):
        with suppress(KeyError):
            return {title: list(map(itemgetter(title), rows)) for title in titles}
    return table_of_dicts(rows)


def _is_flat(row: Mapping[str, Any]) -> bool:
    return _container_in(row) is None and not _has_lists(row) and has_box(_plain(row))


def _plain(row: Mapping[str, Any]) -> dict[str, str]:
    return _plain_titles(tuple(row))


@lru_cache(256)
def _plain_titles(keys: tuple[Any, ...]) -> dict[str, Any]:
    return {plain_title(str(key)): key for key in keys}


def _container_in(row: Mapping[str, Any]) -> str | None:
    titles = _plain(row)
    for name in (*CONTAINERS, "boxes", "bboxes"):
        inner = row[titles[name]] if name in titles else None
        if isinstance(inner, dict) or (
            isinstance(inner, list)
            and (isinstance(inner[0], dict) if inner else name in CONTAINERS)
        ):
            return titles[name]
    return None


def _has_lists(row: Mapping[str, Any]) -> bool:
    """Whether it holds many objects, as a list for each of their parts."""
    for title, key in _plain(row).items():
        if isinstance(value := row[key], list):
            if title in BOX_COLUMNS and (not value or isinstance(value[0], list | tuple)):
                return True
            if title in ("xmin", "x1", "x", "cx"):
                return True
    return False


def _rows_in(value: Any, image: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`image` has what the levels above say of the image."""
    if isinstance(value, list):
        if not value and image:
            yield image
        if len(value) > 1 and not image and any(isinstance(each, list) for each in value):
            raise ValueError(NO_IMAGES)
        for each in value:
            yield from _rows_in(each, image)
    elif not isinstance(value, dict):
        raise ValueError(f"{value!r:.40} is no record; each object needs named values")
    elif (container := _container_in(value)) is not None:
        # Hugging Face's datasets have COCO's boxes.
        is_coco = container == "objects" and isinstance(value[container], dict)
        hint = {LAYOUT: ("xywh",)} if is_coco and "bbox" in value[container] else {}
        yield from _rows_in(value[container], image | _of_image(value) | hint)
    elif _has_lists(value):
        yield from _zipped(value, image | _of_image(value))
    elif has_box(_plain(value)):
        yield image | value
    elif value and all(isinstance(each, list | dict) for each in value.values()):
        for name, inner in value.items():
            yield from _rows_in(inner, image | {"filename": name})
    elif described := _of_image(value):
        yield image | described
    else:
        raise ValueError(f"a record with {first_few(value) or 'no keys'} has no box")


NO_IMAGES = "it does not say which image each box is on; give them by file name, as {name: boxes}"


def _of_image(parent: Mapping[str, Any]) -> dict[str, Any]:
    inner = parent.get("image")
    stated = {**(inner if isinstance(inner, dict) else {}), **parent}
    described = {}
    for title, key in _plain(stated).items():
        title = f"image{title}" if title in ("width", "height") else title
        if _ROLE_OF.get(title) in _INHERITED and not isinstance(stated[key], list | dict):
            described[title] = stated[key]
    return described


def _zipped(lists: Mapping[str, Any], image: dict[str, Any]) -> Iterator[dict[str, Any]]:
    columns = {key: each for key, each in lists.items() if isinstance(each, list)}
    titles = _plain(columns)
    count = next(
        len(columns[key])
        for title, key in titles.items()
        if title in (*BOX_COLUMNS, "xmin", "x1", "x", "cx")
    )
    for title, key in titles.items():
        if len(columns[key]) != count and title in _ROLE_OF:
            raise ValueError(f"there are {len(columns[key])} {key} for {count} boxes")
    columns = {key: each for key, each in columns.items() if len(each) == count}
    if not count:
        yield image
    for values in zip(*columns.values(), strict=True):
        yield image | dict(zip(columns, values, strict=True))


def spread(table: Table) -> tuple[Table, tuple[str, ...] | None]:
    """With the box in four columns; and their possible layouts, unless their titles tell."""
    table, titles = dict(table), _plain(table)
    stated = next(filter(None, table.pop(LAYOUT, ())), None)
    name = next((name for name in BOX_COLUMNS if name in titles), None)
    if name is None or coordinates_in(titles):
        return table, None
    cells = list(map(decoded_cell, table.pop(titles[name])))
    if any(isinstance(cell, dict) for cell in cells[:50]):
        inner = table_of_dicts([cell if isinstance(cell, dict) else {} for cell in cells])
        if "x4" in inner:  # Ultralytics' oriented box
            corners = (inner.pop(f"{axis}{n}") for n in range(1, 5) for axis in "xy")
            return table | {"poly": [list(each) for each in zip(*corners, strict=True)]}, None
        sizes = {f"image{s}": table.pop(s) for s in ("width", "height") if s in table}
        return table | sizes | inner, None
    for cell in cells:
        if cell is not None and not (isinstance(cell, list | tuple) and len(cell) == 4):
            raise ValueError(f"{titles[name]} is {cell!r:.60}; it must be four numbers")
    four = list(zip(*(cell or (None,) * 4 for cell in cells), strict=True)) or [()] * 4
    if "bboxmode" in titles:  # detectron2's
        stated = (
            ("xywh",) if str(table[titles["bboxmode"]][0]).endswith(("1", "WH_ABS")) else ("xyxy",)
        )
    elif name == "bbox" and "categoryid" in titles:
        stated = ("xywh",)
    return table | dict(
        zip(("xmin", "ymin", "xmax", "ymax"), four, strict=True)
    ), stated or BOX_COLUMNS[name]


def table_of_dicts(rows: Sequence[Mapping[str, Any]]) -> Table:
    titles = dict.fromkeys(chain.from_iterable(rows))
    return {title: [row.get(title) for row in rows] for title in titles}


def decoded_cell(cell: Any) -> Any:
    """A list or a dict that a data frame printed into a CSV cell."""
    if hasattr(cell, "tolist"):
        return cell.tolist()
    if not isinstance(cell, str):
        return None if cell != cell else cell
    if "{" in cell or "[[" in cell:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell.replace("'", '"'))
    numbers = re.findall(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", cell)
    return list(map(float, numbers)) or cell.strip() or None


def unstrung(table: Table, lines: Sequence[int]) -> tuple[Table, Sequence[int]]:
    """Kaggle's submissions have all an image's boxes in one cell, with or without classes."""
    title = _plain(table).get(PREDICTIONS)
    if title is None:
        return table, lines
    strings = [cell.split() if isinstance(cell, str) else [] for cell in table[title]]
    fitting = [n for n in (6, 5) if all(len(words) % n == 0 for words in strings)]
    if len(fitting) > 1 and not all(_has_classes(words) for words in strings):
        del fitting[0]
    if not fitting:
        raise ValueError(
            f"{title} must repeat a class, a score and four coordinates, or the last five alone"
        )
    rows, places, width = [], [], fitting[0]
    image = next(
        (
            key
            for plain, key in _plain(table).items()
            if key != title and _ROLE_OF.get(plain) == "image"
        ),
        next(iter(table)),
    )
    for name, words, line in zip(table[image], strings, lines, strict=True):
        for at in range(0, len(words) or 1, width):
            *label, score, a, b, c, d = words[at : at + width] or [""] * width
            rows.append({"imageid": name, "score": score, "box": [a, b, c, d] if a else None})
            rows[-1] |= {"class": label[0]} if label else {}
            places.append(line)
    layouts = ("xyxy", "xywh") if width == 6 else ("xywh", "xyxy")
    return table_of_dicts(rows) | {LAYOUT: [layouts]}, places


def _has_classes(words: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[01]|[01]?\.\d+.*", score) for score in words[1::6])
