"""Parsing Pascal VOC annotation files. Helper processes run this too, so it does without numpy."""

from typing import Any, NamedTuple, TypeAlias

from evalkit.errors import InputError
from evalkit.formats.xml_files import Element, read_xml
from evalkit.text import IMAGE_FILE_LIMIT, flag, number

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_USUAL = (None, "0", "Unspecified")

# Name, corners, score, difficult, line.
Object: TypeAlias = tuple[str, list[float], float | None, bool, int]


class Page(NamedTuple):
    filename: str
    size: tuple[float, float]
    objects: list[Object]
    with_attributes: int
    polygons: int


def parse_all(paths: list[str], encoding: str | None) -> list[Page | str | None]:
    """For each file its content, its fault, or None if it is some other XML."""
    pages: list[Page | str | None] = []
    for path in paths:
        try:
            root = read_xml(path, encoding, IMAGE_FILE_LIMIT)
            pages.append(_page(root, path) if str(root.tag).lower() == "annotation" else None)
        except InputError as error:
            pages.append(str(error))
    return pages


def _children(element: Element) -> dict[Any, Element]:
    """Direct children only, so that a <part>'s name and box never pass for the object's."""
    return {child.tag.lower(): child for child in element}  # type: ignore[union-attr]


def _page(root: Element, path: str) -> Page:
    filename, size, objects, with_attributes, polygons = "", (0.0, 0.0), [], 0, 0
    for element in root:
        tag = str(element.tag).lower()
        try:
            if tag == "object":
                parts = _children(element)
                if len(parts) < len(element) and len(element.findall("bndbox")) > 1:
                    raise ValueError("an <object> has several <bndbox>; give each its own <object>")
                objects.append(_object(parts, element.sourceline or 0))
                with_attributes += _has_attributes(parts)
                polygons += "polygon" in parts
            elif tag == "filename":
                filename = (element.text or "").strip()
            elif tag == "size":
                size = _size(_children(element))
            elif tag != "source" and element.find(".//bndbox") is not None:
                raise ValueError(f"a box lies in <{tag}>; put each in an <object> of <annotation>")
        except ValueError as error:
            raise InputError(f"{path}:{element.sourceline}: {error}") from None
    return Page(filename, size, objects, with_attributes, polygons)


def _size(sides: dict[Any, Element]) -> tuple[float, float]:
    try:
        return number(sides["width"].text, "width"), number(sides["height"].text, "height")
    except (KeyError, ValueError):
        return 0, 0  # the picture can still tell


def _object(parts: dict[Any, Element], line: int) -> Object:
    name = (parts["name"].text or "").strip() if "name" in parts else ""
    if not name:
        raise ValueError("an <object> has no <name>; give it its class")
    if "bndbox" in parts:
        sides = {side.tag.lower(): side.text for side in parts["bndbox"]}  # type: ignore[union-attr]
        corners = [number(sides.get(corner), corner) for corner in CORNERS]
    elif "polygon" in parts:
        xs, ys = (
            [number(e.text, axis) for e in parts["polygon"].iter() if str(e.tag).startswith(axis)]
            or [number(None, f"the polygon's {axis}")]
            for axis in "xy"
        )
        sides, corners = {}, [min(xs), min(ys), max(xs), max(ys)]
    else:
        raise ValueError("an <object> has no <bndbox>; give it one or remove it")

    score = None
    for tag in ("score", "confidence", "conf"):
        text = parts[tag].text if tag in parts else sides.get(tag)
        if text and text.strip():
            score = number(text, tag)
            break
    text = parts["difficult"].text if "difficult" in parts else None
    return name, corners, score, text not in _USUAL and flag(text, "difficult"), line


def _has_attributes(parts: dict[Any, Element]) -> bool:
    for tag in ("pose", "truncated", "occluded"):
        if tag in parts and parts[tag].text not in _USUAL:
            return True
    return "part" in parts or "attributes" in parts or "actions" in parts
