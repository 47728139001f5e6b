"""The rows of YOLO label files, parsed many files at a time."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, expand, run_starts, totals_before
from evalkit.adapters.class_names import MOST_CLASSES
from evalkit.adapters.parsing.values import NUMBER

# Labels do overhang their image, but not by this much.
FARTHEST_FRACTION = 4.0
FEWEST_EVIDENT_POINTS = 4


class Rows(NamedTuple):
    file: Ints
    line: Ints
    label: Ints
    cxcywh: Floats
    score: Floats
    beyond: Ints  # the columns after its box or shape
    shape_length: Ints  # how many numbers its polygon or its keypoints have
    is_polygon: Mask
    is_tracked: Mask  # its last column is a track id
    last: Floats
    shape_numbers: Floats  # those of all the rows, one after another


def looks_like_row(line: str) -> bool:
    cells = _tidied(line[:400]).split()[:5]
    return len(cells) == 5 and all(re.fullmatch(NUMBER, cell) for cell in cells)


def _tidied(line: str) -> str:
    """One row with spaces between its numbers and points inside them."""
    line = line.partition("#")[0].replace("\ufeff", "").replace('"', "").strip()
    cells = line.replace(";", " ").split()
    is_decimal = "." not in line and len(cells) > 1 and not re.search(r",\s|\s,", line)
    return " ".join(cells).replace(",", "." if is_decimal else " ")


def tidy(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\t", " ")
    if text.isascii() and not text.encode().translate(None, b"0123456789.eE+- \n"):
        return text
    return "\n".join(map(_tidied, re.split(r"\r|\n", text)))


def parse(
    texts: list[str], keypoints: tuple[int, int] | None, fail: Callable[[int, int, str], None]
) -> Rows:
    """Parse tidied files. `fail` gets the file, line and fault of each file's first bad row."""
    text = "\n".join(texts)
    try:
        values = np.loadtxt([text.replace("\n", " ") + " 0"], comments=None, ndmin=1)[:-1]
    except ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        return parse([_if_numbers(t, n, fail) for n, t in enumerate(texts)], keypoints, fail)

    # A number starts wherever a blank ends, and its line is given by the line breaks before it.
    data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    blank, breaks = data <= ord(" "), np.flatnonzero(data == ord("\n"))
    first = np.flatnonzero(blank[:-1] > blank[1:]).searchsorted(breaks)
    lines = np.flatnonzero(np.diff(first))
    start, columns = first[lines], np.diff(first)[lines]
    file_start = totals_before(np.array([text.count("\n") + 1 for text in texts], int))
    file = file_start.searchsorted(lines, "right") - 1
    line = lines - file_start[file] + 1

    cells = values.take(start[:, None] + np.arange(5), mode="clip")
    label, last = cells[:, 0], values.take(start + columns - 1)
    plain_columns, is_polygon = _shapes(values, start, columns, last, keypoints)
    scored = columns > plain_columns
    score = np.where(scored, values.take(start + plain_columns, mode="clip"), np.nan)
    cxcywh = cells[:, 1:]
    if is_polygon.any():
        cxcywh[is_polygon] = _extents(values, start[is_polygon], plain_columns[is_polygon])

    size = np.abs(cxcywh)
    bad = np.zeros(len(start), bool)
    for wrong, fault in (
        (columns < 5, "a row needs 5 numbers: class, centre x, centre y, width and height"),
        (
            (columns < plain_columns) | (columns > plain_columns + 2),
            f"the row's length does not fit kpt_shape {list(keypoints or ())}; correct one of them",
        ),
        (
            (label != np.trunc(label)) | (label < 0) | (label >= MOST_CLASSES),
            f"the first number must be the class, a whole number from 0 to {MOST_CLASSES - 1:,}",
        ),
        (_in_pixels(size), _PIXELS),
    ):
        rows = np.flatnonzero(wrong & ~bad)
        for row in rows[run_starts(file[rows])].tolist():
            fail(file[row], line[row], fault)
        bad |= wrong
    index = np.where(bad, 0, label).astype(np.int32)
    first = np.where(is_polygon, 1, 5)
    length, beyond = (plain_columns - first) * ~bad, columns - plain_columns
    numbers = values.take(expand(start + first, length)[1]) if length.any() else values[:0]
    found: Any = file, line, index, cxcywh, score, beyond, length, is_polygon, beyond == 2, last
    return Rows._make([*([column[~bad] for column in found] if bad.any() else found), numbers])


_PIXELS = (
    "the coordinates look like pixels, but YOLO's are fractions from 0 to 1; divide them by the "
    "image's size, or name the format as text-xyxy or text-xywh"
)


def _in_pixels(size: Floats) -> Mask:
    if size.max(initial=0) <= 1.5:
        return np.zeros(len(size), bool)
    pixels: Mask = (size > FARTHEST_FRACTION).any(axis=1) | ((size > 1.5).sum(axis=1) > 2)
    return pixels


def _if_numbers(text: str, file: int, fail: Callable[[int, int, str], None]) -> str:
    for line, row in enumerate(text.split("\n"), 1):
        for cell in row.split():
            if not re.fullmatch(NUMBER, cell, re.ASCII) or not np.isfinite(float(cell)):
                fail(file, line, f"{cell[:40]!r} is not a number; a row is: class cx cy w h")
                return ""
    return text


def _shapes(
    values: Floats, start: Ints, columns: Ints, last: Floats, keypoints: tuple[int, int] | None
) -> tuple[Ints, Mask]:
    """How many columns come before each row's score, and whether they are a polygon."""
    plain = np.full(len(columns), 5)
    long = columns > 6
    if keypoints:
        plain[long] = 5 + keypoints[0] * keypoints[1]
        return plain, np.zeros(len(columns), bool)
    if not long.any():
        return plain, long

    width = int(columns[long][0])
    if (columns[long] == width).all() and width % 3 == 2 and width > 8:
        visibility = values.take(start[long, None] + np.arange(7, width, 3))
        if np.isin(visibility, (0, 1, 2)).all() and visibility.any():
            plain[long] = width
            return plain, np.zeros(len(columns), bool)

    if (columns[long] == width).all() and _are_triples(values, start[long], width):
        plain[long] = width - (width - 5) % 3
        return plain, np.zeros(len(columns), bool)
    # A polygon has an odd number of columns, and a score makes it even. A tracker then adds an id.
    ends_in_id = (last[long] >= 1).all() and (last[long] == np.trunc(last[long])).all()
    # An id of 1 could be a corner on the picture's edge, so that takes more evidence.
    beside_scores = width == 7 and (long.sum() > 2 or (columns == 6).any())
    is_tracked = (
        ends_in_id and (columns[long] % 2 == 1).all() and (last[long].max() > 1 or beside_scores)
    )
    plain[long] = columns[long] - 2 if is_tracked else (columns[long] - 1) | 1
    return plain, plain > 5


def _are_triples(values: Floats, start: Ints, width: int) -> bool:
    """A model's keypoints have confidences. Like numbers then lie three apart, and not two."""
    if width < 5 + 3 * FEWEST_EVIDENT_POINTS:
        return False
    numbers = values.take(start[:200, None] + np.arange(5, width - (width - 5) % 3))
    in_twos, in_threes = (np.abs(numbers[:, n:] - numbers[:, :-n]).mean() for n in (2, 3))
    return bool(2 * in_threes < in_twos)


def _extents(values: Floats, start: Ints, columns: Ints) -> Floats:
    points = (columns - 1) // 2
    first = totals_before(points)
    at = np.repeat(start + 1 - 2 * first[:-1], points) + 2 * np.arange(first[-1])
    xy = values.take(at[:, None] + np.arange(2))
    low, high = np.minimum.reduceat(xy, first[:-1]), np.maximum.reduceat(xy, first[:-1])
    return np.hstack([low / 2 + high / 2, (high / 2 - low / 2).clip(max=1e300) * 2])
