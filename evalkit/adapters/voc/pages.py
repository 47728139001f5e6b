"""Parsing Pascal VOC annotation files. Helper processes run this too, so it does without numpy."""

from collections.abc import Callable
from math import cos, sin
from typing import Any, NamedTuple, TypeAlias

from evalkit.adapters.parsing.values import flag, number, numbers
from evalkit.adapters.parsing.xml_files import Element, read_xml
from evalkit.errors import InputError
from evalkit.storage.files import IMAGE_FILE_LIMIT, File

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_USUAL = (None, "0", "Unspecified")

_SCORES = ("score", "confidence", "conf")
_READ_FROM_OBJECTS = frozenset(
    {
        "name",
        "bndbox",
        "robndbox",
        "type",
        "polygon",
        "part",
        "difficult",
        "deleted",
        "verified",
        *_SCORES,
    }
)
# These say where a file was made, not what is in its picture.
_BOOKKEEPING = ("folder", "path", "source", "owner", "segmented")

# Name, corners, score, difficult, line, attributes, shapes.
Object: TypeAlias = tuple[
    str, list[float], float | None, bool, int, dict[str, Any] | None, dict[str, Any] | None
]


class Page(NamedTuple):
    filename: str
    size: tuple[float, float]
    objects: list[Object]
    with_parts: int
    others: dict[str, Any]


def parse_all(
    open_file: Callable[[str, int], File], encoding: str | None, paths: list[str]
) -> list[Page | str | None]:
    """For each file its content, its fault, or None if it is some other XML."""
    pages: list[Page | str | None] = []
    for path in paths:
        try:
            root = read_xml(open_file(path, IMAGE_FILE_LIMIT), encoding)
            pages.append(_page(root, path) if str(root.tag).lower() == "annotation" else None)
        except InputError as error:
            pages.append(str(error))
    return pages


def _children(element: Element) -> dict[Any, Element]:
    """Direct children only, so that a <part>'s name and box never pass for the object's."""
    return {child.tag.lower(): child for child in element}  # type: ignore[union-attr]


def _page(root: Element, path: str) -> Page:
    filename, size, objects, with_parts, others = "", (0.0, 0.0), [], 0, {}
    for element in root:
        tag = str(element.tag).lower()
        try:
            if tag == "object":
                parts = _children(element)
                if len(parts) < len(element) and len(element.findall("bndbox")) > 1:
                    raise ValueError("an <object> has several <bndbox>; give each its own <object>")
                if "deleted" in parts and flag(parts["deleted"].text, "deleted"):
                    continue  # LabelMe's XML keeps them
                objects.append(_object(parts, element.sourceline or 0))
                with_parts += "part" in parts
            elif tag == "filename":
                filename = (element.text or "").strip()
            elif tag in ("size", "imagesize"):
                size = _size(_children(element))
            elif tag != "source" and len(element) and element.find(".//bndbox") is not None:
                raise ValueError(f"a box lies in <{tag}>; put each in an <object> of <annotation>")
            elif tag not in _BOOKKEEPING:
                others[tag] = _content(element)
        except ValueError as error:
            raise InputError(f"{path}:{element.sourceline}: {error}") from None
    return Page(filename, size, objects, with_parts, others)


def _size(sides: dict[Any, Element]) -> tuple[float, float]:
    try:
        names = ("ncols", "nrows") if "ncols" in sides else ("width", "height")
        return number(sides[names[0]].text, "width"), number(sides[names[1]].text, "height")
    except (KeyError, ValueError):
        return 0, 0  # the picture can still tell


def _object(parts: dict[Any, Element], line: int) -> Object:
    name = (parts["name"].text or "").strip() if "name" in parts else ""
    if not name:
        raise ValueError("an <object> has no <name>; give it its class")
    sides, shapes = {}, dict[str, Any]()
    if "polygon" in parts:
        shapes["mask"] = [_ring(parts["polygon"])]
    if "robndbox" in parts:
        shapes["oriented"] = _turned(_children(parts["robndbox"]))
    if "bndbox" in parts and "oriented" not in shapes:
        sides = {side.tag.lower(): side.text for side in parts["bndbox"]}  # type: ignore[union-attr]
        corners = numbers(list(map(sides.get, CORNERS)), CORNERS)
    elif shapes:
        ring = shapes.get("oriented") or shapes["mask"][0]
        corners = [min(ring[0::2]), min(ring[1::2]), max(ring[0::2]), max(ring[1::2])]
    else:
        raise ValueError("an <object> has no <bndbox>; give it one or remove it")
    score = None
    is_scored = not (parts.keys().isdisjoint(_SCORES) and sides.keys().isdisjoint(_SCORES))
    for tag in _SCORES if is_scored else ():
        text = parts[tag].text if tag in parts else sides.get(tag)
        if text and text.strip():
            score = number(text, tag)
            break
    text = parts["difficult"].text if "difficult" in parts else None
    return (
        name,
        corners,
        score,
        text not in _USUAL and flag(text, "difficult"),
        line,
        _attributes(parts),
        shapes or None,
    )


def _ring(polygon: Element) -> list[float]:
    xs, ys = (
        [number(e.text, axis) for e in polygon.iter() if str(e.tag).startswith(axis)]
        or [number(None, f"the polygon's {axis}")]
        for axis in "xy"
    )
    if len(xs) != len(ys):
        raise ValueError("a polygon has an odd number of coordinates")
    return [value for point in zip(xs, ys, strict=True) for value in point]


def _turned(parts: dict[Any, Element]) -> list[float]:
    """roLabelImg's angle is in radians, clockwise."""
    names = ("cx", "cy", "w", "h", "angle")
    x, y, w, h, angle = (number(parts[n].text if n in parts else None, n) for n in names)
    turn, centre = complex(cos(angle), sin(angle)) / 2, complex(x, y)
    corners = (centre + complex(*offset) * turn for offset in ((-w, -h), (w, -h), (w, h), (-w, h)))
    return [value for corner in corners for value in (corner.real, corner.imag)]


def _attributes(parts: dict[Any, Element]) -> dict[str, Any] | None:
    found = {}
    for tag, element in parts.items():
        if tag not in _READ_FROM_OBJECTS and (element.text not in _USUAL or len(element)):
            found[tag] = _content(element)
    if isinstance(found.get("attributes"), dict):
        found |= found.pop("attributes")
    return found or None


def _content(element: Element) -> Any:
    """Its text, or its children's by tag; or by <name>, for CVAT's <attribute>s."""
    if not len(element):
        return (element.text or "").strip()
    return {
        str(child.findtext("name") if child.tag == "attribute" else child.tag): (
            child.findtext("value") if child.tag == "attribute" else _content(child)
        )
        for child in element
    }
