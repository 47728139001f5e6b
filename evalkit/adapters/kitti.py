"""KITTI object labels. Only the 2D box is read."""

import re
from functools import partial

from evalkit.adapters.collector import Collector, attributes
from evalkit.adapters.format import Format
from evalkit.adapters.output import Row
from evalkit.adapters.parsing.row_files import ROW_SHELVES, read_rows, write_rows
from evalkit.adapters.parsing.values import NUMBER, number
from evalkit.adapters.sample import Sample
from evalkit.schema.notices import Notice

NO_3D = (-1, -1, -1, -1000, -1000, -1000, -10)
DONT_CARE = Notice("dont-care", "KITTI DontCare regions, left out", loss=True)


def is_kitti(file: Sample) -> bool:
    words = file.first_row.split()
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
    if len(words) not in (15, 16):
        raise ValueError(f"{len(words)} columns; KITTI has 15, and a score as the 16th")
    if words[0] == "DontCare":
        left, top, right, bottom = (number(word, "a corner") for word in words[4:8])
        collector.regions.setdefault(image, []).append([left, top, right - left, bottom - top])
        collector.leave_out(DONT_CARE, image)
        return
    values = [number(word, f"column {column}") for column, word in enumerate(words[1:], 2)]
    fields = None
    if max(*values[:2], *values[7:10]) > 0:
        spatial = {"dimensions": values[7:10], "location": values[10:13], "rotation_y": values[13]}
        stated = dict(zip(("truncated", "occluded", "alpha"), values, strict=False))
        fields = attributes(stated | spatial)
    score = values[14] if len(values) > 14 else None
    collector.box(image, words[0], values[3:7], score, line=line, fields=fields)


def _words(row: Row) -> list[object]:
    return [row.name, 0, 0, -10, *row.box, *NO_3D, *([] if row.score is None else [row.score])]


FORMATS = [
    Format(
        "kitti",
        "KITTI object labels, a text file per image",
        ("txt",),
        is_kitti,
        partial(read_rows, add=_add),
        partial(write_rows, words=_words),
        holds=("scores", "splits", "empty images", "overhang"),
        writes="folder",
        shelved=ROW_SHELVES,
    )
]
