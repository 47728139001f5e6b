"""A text file per image, with rows of `name [score] box [difficult]` in pixels.

Nothing in a file tells corners from a corner and a size, so both formats claim it and the user is
asked.
"""

import re
from functools import partial

from evalkit.adapters.collector import Collector
from evalkit.adapters.details import Details
from evalkit.adapters.format import Format
from evalkit.adapters.output import Row
from evalkit.adapters.parsing.row_files import ROW_SHELVES, read_rows, write_rows
from evalkit.adapters.parsing.values import NUMBER, columns_from, numbers
from evalkit.adapters.sample import Sample
from evalkit.adapters.voc.devkit import RESULT_FILE

_ROW = re.compile(rf"(?!{NUMBER}[\s,;])\S+(\s+{NUMBER}){{4,5}}(\s+difficult)?\s*")


def is_plain_text(file: Sample) -> bool:
    return _ROW.fullmatch(file.first_row[:400]) is not None and not RESULT_FILE.fullmatch(file.name)


def _add(collector: Collector, image: int, words: list[str], line: int) -> None:
    difficult = words[-1] == "difficult"
    name, *cells = words[:-1] if difficult and len(words) > 1 else words
    if len(cells) not in (4, 5):
        raise ValueError("a row is a name without spaces, a score if any, and four coordinates")
    values = numbers(cells, columns_from(2))
    score = values[0] if len(values) == 5 else None
    collector.box(image, name, values[-4:], score, difficult=difficult, line=line)


def _words(row: Row, _details: Details) -> list[object]:
    score = [] if row.score is None else [row.score]
    return [row.name, *score, *row.box, *(["difficult"] if row.difficult else [])]


FORMATS = [
    Format(
        f"text-{layout}",
        f"A text file per image: name [score] {columns}",
        ("txt",),
        is_plain_text,
        partial(read_rows, add=_add, layout=layout),
        partial(write_rows, words=_words, layout=layout),
        holds=("scores", "difficult", "splits", "empty images", "overhang"),
        writes="folder",
        shelved=ROW_SHELVES,
    )
    for layout, columns in (("xyxy", "left top right bottom"), ("xywh", "left top width height"))
]
