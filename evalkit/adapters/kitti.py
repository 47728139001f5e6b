"""KITTI object labels. Only the 2D box is read."""

import re
from contextlib import suppress
from functools import partial
from math import isfinite
from typing import Any

from evalkit._support.keywords import one_or_many
from evalkit.adapters.collector import Collector
from evalkit.adapters.details import Details
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, Row
from evalkit.adapters.parsing.row_files import ROW_SHELVES, read_rows, write_rows
from evalkit.adapters.parsing.values import NUMBER, columns_from, number, numbers
from evalkit.adapters.sample import Sample
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import REGIONS, attributes

# The columns besides the box, each with its length and what stands for no value.
BEFORE_BOX: dict[str, list[float]] = {"truncated": [0], "occluded": [0], "alpha": [-10]}
AFTER_BOX: dict[str, list[float]] = {
    "dimensions": [-1] * 3,
    "location": [-1000] * 3,
    "rotation_y": [-10],
}


def _with_whole_name(words: list[str]) -> list[str]:
    """A class's name may have spaces."""
    count = 1
    while len(words) - count >= 15 and not re.fullmatch(NUMBER, words[count]):
        count += 1
    return words if count == 1 else [" ".join(words[:count]), *words[count:]]


def is_kitti(file: Sample) -> bool:
    words = _with_whole_name(file.first_row.split())
    if len(words) not in (15, 16) or not all(re.fullmatch(NUMBER, word) for word in words[1:]):
        return False
    if not re.fullmatch(NUMBER, words[0]):
        return True
    # With a number for a class it could be a YOLO polygon, but that has no whole-number occlusion
    # beside a box in pixels.
    return words[2] in ("-1", "0", "1", "2", "3") and all(
        float(w.replace(",", ".")) > 1 for w in words[6:8]
    )


def _add(collector: Collector, image: int, words: list[str], line: int) -> None:
    words = _with_whole_name(words)
    if len(words) not in (15, 16):
        raise ValueError(f"{len(words)} columns; KITTI has 15, and a score as the 16th")
    if words[0] == "DontCare":
        left, top, right, bottom = (number(word, "a corner") for word in words[4:8])
        collector.marks[REGIONS].setdefault(image, []).append(
            [left, top, right - left, bottom - top]
        )
        return
    values = numbers(words[1:], columns_from(2))
    stated = {}
    if values[:3] != [0, 0, -10] or max(values[7:10]) > 0:
        others = [[value] for value in values[:3]] + [values[7:10], values[10:13], values[13:14]]
        for (name, absent), given in zip((BEFORE_BOX | AFTER_BOX).items(), others, strict=True):
            if given != absent and any(given):
                stated[name] = given if len(given) > 1 else given[0]
    score = values[14] if len(values) > 14 else None
    fields = attributes(stated) if stated else None
    collector.box(image, words[0], values[3:7], score, line=line, fields=fields)


def _numbers(name: str, value: Any) -> list[float] | None:
    """An attribute as the columns that hold it."""
    absent = BEFORE_BOX.get(name) or AFTER_BOX.get(name) or []
    with suppress(ValueError, TypeError):
        numbers = [float(each) for each in one_or_many(value)]
        if len(numbers) == len(absent) and all(map(isfinite, numbers)):
            return [int(each) if each.is_integer() else each for each in numbers]
    return None


def _words(row: Row, details: Details) -> list[object]:
    own = details.attributes
    before, after = (
        [n for name in side for n in (name in own and _numbers(name, own[name])) or side[name]]
        for side in (BEFORE_BOX, AFTER_BOX)
    )
    return [row.name, *before, *row.box, *after, *([] if row.score is None else [row.score])]


def write_kitti(dataset: Dataset, output: Output) -> None:
    regions = values_in(dataset.images.extras, REGIONS, len(dataset.images))

    def dont_care(image: int) -> str:
        return "".join(
            f"DontCare -1 -1 -10 {x} {y} {round(x + w, 6)} {round(y + h, 6)} "
            "-1 -1 -1 -1000 -1000 -1000 -10\n"
            for x, y, w, h in regions[image] or ()
        )

    places = "{split}label_2/", "{split}image_2/"
    write_rows(dataset, output, _words, "xyxy", places, "training/", dont_care)


FORMATS = [
    Format(
        "kitti",
        "KITTI object labels, a text file per image",
        ("txt",),
        is_kitti,
        partial(read_rows, add=_add),
        write_kitti,
        holds=("scores", "splits", "empty images", "overhang", "regions"),
        writes="folder",
        needs=("upright pictures",),
        keeps=lambda name, value: _numbers(name, value) is not None,
        shelved=ROW_SHELVES,
    )
]
