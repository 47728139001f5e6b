"""Reading CVAT for images 1.1."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any

from evalkit.adapters.collector import CURVES, SHAPES_LEFT_OUT, Collector
from evalkit.adapters.cvat.writer import write_cvat
from evalkit.adapters.details import is_simple
from evalkit.adapters.format import Format
from evalkit.adapters.parsing.values import flag, number, numbers
from evalkit.adapters.parsing.xml_files import Element, read_xml
from evalkit.adapters.pieces import GROUP, VISIBILITY, Piece, add_pieces
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.geometry.polygons import ellipse, rectangle, turned_about
from evalkit.geometry.run_lengths import Patch
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import canonical_id

_BOOKKEEPING = {"0", "", None}
_POINTS = re.compile(r"[^,;]*+,[^,;]*+(?:;[^,;]*+,[^,;]*+)*+")


def is_cvat(file: Sample) -> bool:
    return file.xml_root == "annotations"


def read_cvat(source: Source) -> Dataset:
    collector = Collector(source)
    for path in source.paths("xml", like=is_cvat):
        with source.reading(path):
            root = read_xml(source.open(path), source.inputs.encoding)
            if root.tag != "annotations" or root.find("track") is not None:
                raise ValueError('not "CVAT for images"; export the task in that format')
            kinds = _declared(root, collector)
            for image in root.iterfind("image"):
                with source.reading(f"{path}:{image.sourceline}"):
                    _read_image(image, path, kinds, collector)
    return collector.dataset()


def _declared(root: Element, collector: Collector) -> dict[str, str]:
    """Declares the classes and their points, and returns the kind of each attribute."""
    points: dict[str, list[str]] = {}
    for label in root.iterfind("meta//labels/label"):
        name, parent = ((label.findtext(tag) or "").strip() for tag in ("name", "parent"))
        if parent:
            points.setdefault(parent, []).append(name)
        elif name:
            collector.declare([name])
    for name, listed in points.items():
        collector.declare_points(name, listed)
    declared = root.iterfind("meta//labels/label/attributes/attribute")
    return {each.findtext("name", ""): each.findtext("input_type", "") for each in declared}


def _read_image(
    element: Element, path: str, kinds: Mapping[str, str], collector: Collector
) -> None:
    width, height = (number(element.get(side) or "0", side) for side in ("width", "height"))
    split = element.get("subset", "")
    image = collector.new_image(element.get("name", ""), (width, height), file=path, split=split)
    pieces = []
    for shape in element:
        try:
            piece = _piece(shape, (round(height), round(width)))
            if piece is None:
                collector.count(SHAPES_LEFT_OUT, image)
                continue
            if shape.tag == "ellipse":
                collector.leave_out(CURVES, image)
            _describe(piece, shape, kinds)
            pieces.append(piece)
        except ValueError as error:
            collector.source.fail(f"{path}:{shape.sourceline}: {error}")
    add_pieces(collector, image, pieces, joins_boxes=False)


def _numbers(shape: Element, *names: str) -> list[float]:
    return numbers(list(map(shape.get, names)), names)


def _points(shape: Element) -> list[float]:
    text = shape.get("points", "")
    if not _POINTS.fullmatch(text):
        raise ValueError("a shape needs points, each with an x and a y")
    return numbers(text.replace(";", ",").split(","), repeat("a point"))


def _piece(shape: Element, grid: tuple[int, int]) -> Piece | None:
    tag, piece = shape.tag, Piece(shape.get("label", "").strip(), line=shape.sourceline or 0)
    degrees = number(stated, "rotation") % 360 if (stated := shape.get("rotation")) else 0
    if tag == "box":
        corners = left, top, right, bottom = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
        if degrees:
            centre = (left + right) / 2, (top + bottom) / 2
            piece.oriented = turned_about(rectangle(*corners), degrees, centre)
        else:
            piece.corners = corners
    elif tag == "polygon":
        piece.ring = _points(shape)
    elif tag == "ellipse":
        x, y, rx, ry = _numbers(shape, "cx", "cy", "rx", "ry")
        piece.ring = ellipse(x, y, rx, ry, degrees)
    elif tag == "mask":
        left, top, width, height = map(round, _numbers(shape, "left", "top", "width", "height"))
        runs = [round(number(run, "a run")) for run in shape.get("rle", "").split(",") if run]
        if all(grid) and any(runs[1::2]):
            piece.mask = Patch.from_rows(runs, left, top, width, height).on_image(*grid)
        else:
            piece.corners = left, top, left + width, top + height
    elif tag == "skeleton":
        piece.points = {each.get("label", ""): _point(each) for each in shape.iterfind("points")}
    else:
        return None
    if not piece.name:
        raise ValueError("a box has no class name")
    return piece


def _point(element: Element) -> list[float]:
    hidden = [flag(element.get(name), name) for name in ("outside", "occluded")]
    stated = element.findtext(f"attribute[@name='{VISIBILITY}']")
    visibility = number(stated, VISIBILITY) if stated else 0 if hidden[0] else 2 - hidden[1]
    return [*_points(element)[:2], visibility]


def _describe(piece: Piece, shape: Element, kinds: Mapping[str, str]) -> None:
    given = piece.stated
    for each in shape.iterfind("attribute") if len(shape) else ():
        given[each.get("name", "")] = _typed(each.text, kinds.get(each.get("name", "")))
    if score := shape.get("score"):
        piece.score = number(score, "score")
    # A user's own attribute of such a name may hold a word.
    for name in ("confidence", "score") if given else ():
        with suppress(ValueError, KeyError):
            piece.score = number(str(given[name]), name)
            del given[name]
    if given:
        piece.crowd = flag(given.pop("is_crowd", None), "is_crowd")
        piece.difficult = flag(given.pop("difficult", None), "difficult")
    if shape.get("occluded") not in _BOOKKEEPING:
        given["occluded"] = flag(shape.get("occluded"), "occluded")
    if shape.get("z_order") not in _BOOKKEEPING:
        given["z_order"] = canonical_id(shape.get("z_order", ""))
    if shape.get(GROUP) not in _BOOKKEEPING:
        piece.group = canonical_id(shape.get(GROUP, ""))


def _typed(text: str | None, kind: str | None) -> Any:
    with suppress(ValueError):
        if kind == "checkbox" and text:
            return flag(text, kind)
        if kind == "number" and text:
            return int(text) if text.lstrip("-").isdecimal() else number(text, kind)
    return text


FORMATS = [
    Format(
        "cvat",
        "CVAT for images 1.1 XML",
        ("xml",),
        is_cvat,
        read_cvat,
        write_cvat,
        holds=(
            "scores",
            "crowd",
            "difficult",
            "empty images",
            "unused classes",
            "spaces",
            "overhang",
            "sizes",
            "masks",
            "parts",
            "run lengths",
            "oriented",
            "keypoints",
        ),
        keeps=is_simple,
    )
]
