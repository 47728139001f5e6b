"""The regions of a Label Studio result, as pieces in fractions of their image."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from evalkit._support.arrays import Mask
from evalkit._support.keywords import one_or_many
from evalkit.adapters.collector import CURVES, SHAPES_LEFT_OUT, Collector
from evalkit.adapters.parsing.values import number
from evalkit.adapters.pieces import VISIBILITY, Piece
from evalkit.geometry.polygons import as_one_ring, ellipse, rectangle, turned_about
from evalkit.geometry.run_lengths import Patch, require_size


class Value(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float | None = msgspec.field(default=None, name="radiusY")
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rle: list[int] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    brushlabels: list[str] = []
    keypointlabels: list[str] = []
    labels: list[str] = []
    choices: Any = None
    text: Any = None
    number: Any = None
    rating: Any = None
    score: float | None = None

    @property
    def names(self) -> list[str]:
        drawn = self.rectanglelabels or self.polygonlabels or self.ellipselabels
        return drawn or self.brushlabels or self.keypointlabels


class Item(msgspec.Struct):
    type: str = ""
    id: str | int | None = None
    parent: str | int | None = msgspec.field(default=None, name="parentID")
    from_name: str = ""
    to_name: str = ""
    value: Value = msgspec.field(default_factory=Value)
    original_width: float | None = None
    original_height: float | None = None
    meta: Any = None
    score: float | None = None


_DRAWN = ("rectangle", "polygon", "ellipse", "brush", "keypoint")


def pieces_of(
    items: Sequence[Item], size: tuple[float, float], collector: Collector, image: int
) -> Iterator[tuple[Piece, Item]]:
    """Further items with a region's id give its class or its attributes."""
    drawn = [item for item in items if item.value.names or item.type in _DRAWN]
    ids, parents = {item.id for item in drawn}, {item.parent for item in drawn}
    names, stated = {}, dict[Any, dict[str, Any]]()
    for item in items:
        value = item.value
        if item.type == "labels":
            names[item.id] = value.labels
        elif not (value.names or item.type in _DRAWN):
            given = next((v for v in (value.choices, value.text, value.rating) if v), value.number)
            if item.id is None or item.id not in ids or given is None:
                collector.count(SHAPES_LEFT_OUT, image)
                continue
            one = given[0] if isinstance(given, list) and len(given) == 1 else given
            stated.setdefault(item.id, {})[item.from_name] = one
    for item in drawn:
        meta = item.meta if isinstance(item.meta, dict) else {"meta": item.meta}
        for name in item.value.names or names.get(item.id) or [""]:
            piece = Piece(name.strip(), stated=meta | stated.get(item.id, {}))
            if item.value.keypointlabels or item.type == "keypoint":
                _as_point(piece, item)
            else:
                piece.group = item.id if item.id in parents else None
                _place(piece, item.value, size)
            if points := piece.stated.pop("keypoint_names", None):
                collector.declare_points(name, list(map(str, one_or_many(points))))
                piece.points = dict.fromkeys(map(str, one_or_many(points)), (0, 0, 0))
            if item.value.radius_x is not None:
                collector.leave_out(CURVES, image)
            yield piece, item


def _as_point(piece: Piece, item: Item) -> None:
    if item.value.x is None or item.value.y is None:
        raise ValueError("a keypoint needs x and y")
    visibility = number(str(piece.stated.pop(VISIBILITY, 2)), VISIBILITY)
    piece.is_point, piece.group, piece.stated = True, item.parent, {}
    piece.points = {piece.name: (item.value.x / 100, item.value.y / 100, visibility)}


def _place(piece: Piece, value: Value, size: tuple[float, float]) -> None:
    if value.points:
        piece.ring = [each / 100 for point in value.points for each in point]
        return
    if (value.rotation or value.rle) and not size[0]:
        raise ValueError("a turned or painted region needs original_width and original_height")
    # A turn is in pixels, and a percent of the width is not a percent of the height.
    width, height = size if size[0] else (1, 1)
    if value.rle:
        painted = Patch(painted_pixels(value.rle, round(height), round(width)), 0, 0)
        rings = painted.outlines()
        piece.ring = _shares(as_one_ring(rings) if rings else [0, 0], width, height)
        return
    across = value.width if value.radius_x is None else value.radius_x
    down = value.height if value.radius_y is None else value.radius_y
    if value.x is None or value.y is None or across is None or down is None:
        raise ValueError("a rectangle needs x, y, width and height")
    x, y, w, h = (
        n / 100 * s
        for n, s in zip((value.x, value.y, across, down), (width, height) * 2, strict=True)
    )
    if value.radius_x is not None:
        piece.ring = _shares(ellipse(x, y, w, h, value.rotation or 0), width, height)
    elif value.rotation:
        corners = turned_about(rectangle(x, y, x + w, y + h), value.rotation, (x, y))
        piece.oriented = _shares(corners, width, height)
    else:
        piece.corners = [n / 100 for n in (value.x, value.y, value.x + across, value.y + down)]


def _shares(points: Sequence[float], width: float, height: float) -> list[float]:
    return [value / (height if at % 2 else width) for at, value in enumerate(points)]


def painted_pixels(data: Sequence[int], height: int, width: int) -> Mask:
    """A brush region is the alpha channel of a picture, packed bit by bit.

    After the count of values, their width and four widths for lengths, each block has a bit for
    "all alike", the choice of a width, its length less one, and then its value or values.
    """
    require_size(height, width)
    bits, at = f"{int.from_bytes(bytes(data)):0{8 * len(data)}b}", 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        if at > len(bits):
            raise ValueError("a brush region's rle is cut short")
        return int(bits[at - count : at], 2)

    total, word, widths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * height * width:
        raise ValueError("a brush region's rle does not fit original_width and original_height")
    pixels, done = np.zeros(height * width, bool), 0
    while done < total:
        is_alike, end = take(1), done + 1 + take(widths[take(2)])
        if is_alike:
            pixels[done // 4 : end // 4] = take(word) > 127
        else:
            values = [take(word) for _ in range(done, end)]
            pixels[done // 4 : end // 4] = np.greater(values[3 - done % 4 :: 4], 127)
        done = end
    return pixels.reshape(height, width)
