"""Writing CVAT for images 1.1."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import degrees
from typing import Any, TypeAlias

import msgspec
import numpy as np

from evalkit.adapters.details import Details, objects_by_image, text_of_value
from evalkit.adapters.output import Output, Row, size_of, tidy_numbers
from evalkit.adapters.parsing.xml_files import escaped
from evalkit.adapters.pieces import GROUP, VISIBILITY
from evalkit.geometry.oriented import as_rectangles
from evalkit.schema.dataset import Dataset
from evalkit.schema.poses import point_names

Objects: TypeAlias = list[tuple[Row, Details]]

_KINDS = {bool: ("checkbox", "false"), int: ("number", "0"), float: ("number", "0")}


def write_cvat(dataset: Dataset, output: Output) -> None:
    output.note_unsized(dataset.images)
    output.write(_document(dataset, output.file_names(dataset.images)))


def _document(dataset: Dataset, names: list[str]) -> Iterator[str]:
    images, points = objects_by_image(dataset), point_names(dataset)
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
    yield "  <meta>\n    <task>\n      <labels>\n"
    yield from _labels(dataset, images, points)
    yield "      </labels>\n    </task>\n  </meta>\n"
    for image, objects in enumerate(images):
        width, height = size_of(dataset.images, image)
        size = f' width="{width}" height="{height}"' if width else ""
        yield f'  <image id="{image}" name="{escaped(names[image])}"{size}>\n'
        for group, (row, details) in enumerate(objects, 1):
            yield _object(row, details, group, points[row.label])
        yield "  </image>\n"
    yield "</annotations>\n"


def _stated(row: Row, details: Details) -> dict[str, Any]:
    """The attributes that its element has no place of its own for."""
    given = {"score": row.score, "is_crowd": row.crowd or None, "difficult": row.difficult or None}
    stated = {**details.attributes, **{name: v for name, v in given.items() if v is not None}}
    for name, kind in (("occluded", bool), ("z_order", int)):
        if type(stated.get(name)) is kind:
            del stated[name]
    return stated


def _labels(dataset: Dataset, images: list[Objects], points: list[list[str]]) -> Iterator[str]:
    """An importer drops any attribute that its label does not declare."""
    kinds: dict[str, tuple[str, str]] = {}
    for row, details in chain.from_iterable(images):
        if details.attributes or row.crowd or row.difficult:
            for name, value in _stated(row, details).items():
                kind = _KINDS.get(type(value), ("text", ""))
                kinds[name] = kind if kinds.get(name, kind) == kind else ("text", "")
    declared = _declarations(kinds | ({"score": _KINDS[float]} if dataset.boxes.scored else {}))
    of_points = _declarations({VISIBILITY: _KINDS[float]} if dataset.boxes.scored else {})
    for name, its_points in zip(map(escaped, dataset.classes.names), points, strict=True):
        kind_of_label = "<type>skeleton</type>" if its_points else ""
        yield f"        <label><name>{name}</name>{kind_of_label}{declared}</label>\n"
        for point in map(_text, its_points):
            yield (
                f"        <label><name>{point}</name><type>points</type>{of_points}"
                f"<parent>{name}</parent></label>\n"
            )


def _declarations(kinds: Mapping[str, tuple[str, str]]) -> str:
    values = {"number": "-1000000000\n1000000000\n0.000001", "checkbox": "false", "text": ""}
    listed = "".join(
        f"<attribute><name>{_text(name)}</name><mutable>False</mutable><input_type>{kind}"
        f"</input_type><default_value>{default}</default_value><values>{values[kind]}</values>"
        "</attribute>"
        for name, (kind, default) in kinds.items()
    )
    return listed and f"<attributes>{listed}</attributes>"


def _text(value: Any) -> str:
    return escaped(text_of_value(value))


def _object(row: Row, details: Details, group: int, point_names: list[str]) -> str:
    elements = list(_elements(row, details, point_names))
    own, tags = details.attributes, ""
    if own or row.score is not None or row.crowd or row.difficult:
        tags = "".join(
            f'<attribute name="{_text(name)}">{_text(value)}</attribute>'
            for name, value in _stated(row, details).items()
        )
    occluded = int(own.get("occluded") is True)
    z_order = own["z_order"] if type(own.get("z_order")) is int else 0
    grouping = f' {GROUP}="{group}"' if len(elements) > 1 else ""
    return "".join(
        f'    <{tag} label="{escaped(row.name)}" occluded="{occluded}"{place} z_order="{z_order}"'
        f"{grouping}>{inner}{tags}</{tag}>\n"
        for tag, place, inner in elements
    )


def _elements(row: Row, details: Details, point_names: list[str]) -> Iterator[tuple[str, str, str]]:
    """The tag, the place and the content of each."""
    if details.oriented:
        x, y, width, height, angle = as_rectangles(np.reshape(details.oriented, (1, 4, 2)))[0]
        corners = tidy_numbers([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        yield "box", f'{_corners(corners)} rotation="{round(degrees(angle), 9)}"', ""
    elif not details.mask:
        yield "box", _corners(row.box), ""
    for ring in details.rings:
        yield "polygon", f' points="{_listed(ring)}"', ""
    if patch := details.patch:
        (height, width), runs = patch.pixels.shape, ", ".join(map(str, patch.row_runs()))
        place = f'left="{patch.left}" top="{patch.top}" width="{width}" height="{height}"'
        yield "mask", f' rle="{runs}" {place}', ""
    if details.keypoints:
        yield "skeleton", "", "".join(map(_point, point_names, details.keypoints))


def _listed(ring: list[float]) -> str:
    pairs = msgspec.json.encode(list(zip(ring[0::2], ring[1::2], strict=True)))
    return pairs[2:-2].replace(b"],[", b";").decode()


def _corners(box: Sequence[float]) -> str:
    return ' xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)


def _point(name: str, point: list[float]) -> str:
    x, y, v = point
    other = "" if v in (0, 1, 2) else f'<attribute name="{VISIBILITY}">{v}</attribute>'
    marks = f'outside="{v == 0:d}" occluded="{v == 1:d}"'
    return f'<points label="{_text(name)}" {marks} points="{x},{y}">{other}</points>'
