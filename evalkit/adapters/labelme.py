"""LabelMe: a JSON file per image."""

from collections.abc import Sequence
from math import dist
from typing import Any

from evalkit._support.progress import track
from evalkit.adapters.collector import (
    OTHER_FILES,
    SHAPES_LEFT_OUT,
    Collector,
    attributes,
    corners_around,
)
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, extension, rows_by_image, size_of
from evalkit.adapters.parsing.json_files import Extensible, json_bytes, read_json
from evalkit.adapters.parsing.values import flag
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of
from evalkit.schema.notices import Notice

EMBEDDED = Notice("embedded-pictures", "Pictures inside the label files, left out", loss=True)


class Shape(Extensible):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early versions had only polygons
    flags: dict[str, Any] | None = None
    score: float | None = None
    difficult: bool | None = None
    group_id: Any = None
    description: Any = None
    mask: Any = None
    line_color: Any = None
    fill_color: Any = None


class Page(Extensible, rename="camel"):
    shapes: list[Shape] | None = None
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None
    image_data: Any = None
    flags: Any = None
    version: Any = None
    line_color: Any = None
    fill_color: Any = None


def is_labelme(file: Sample) -> bool:
    return file.has(r"\A\s*\{") and file.has(r'"(shapes"\s*:\s*\[|imageData"\s*:)')


def read_labelme(source: Source) -> Dataset:
    collector = Collector(source)
    for file in track(source.label_files(source.names("json")), "Reading JSON files"):
        with source.reading(file.path):
            page = read_json(source.open(file.path), source.inputs.encoding, Page)
            if page.shapes is None:
                collector.count(OTHER_FILES, file.path)
                continue
            size = page.image_width or 0, page.image_height or 0
            image = collector.image_of(file, size, page.image_path or "")
            if page.flags or page.others:
                stated = {"flags": page.flags or None, **(page.others or {})}
                collector.describe(image, attributes(stated))
            if page.image_data:
                collector.leave_out(EMBEDDED, image)
            for shape in page.shapes:
                corners = _corners(shape, image, collector)
                if corners is None:
                    collector.count(SHAPES_LEFT_OUT, image)
                    continue
                flags = shape.flags or {}
                crowd = flag(flags.pop("iscrowd", None), "iscrowd")
                difficult = flag(flags.pop("difficult", shape.difficult), "difficult")
                collector.box(
                    image,
                    shape.label,
                    corners,
                    shape.score,
                    crowd=crowd,
                    difficult=difficult,
                    fields=_fields(shape),
                )
    return collector.dataset()


def _fields(shape: Shape) -> dict[str, Any] | None:
    if not (shape.flags or shape.others or shape.description) and shape.group_id is None:
        return None
    stated = {"group_id": shape.group_id, "description": shape.description}
    return attributes((shape.flags or {}) | (shape.others or {}) | stated)


def _corners(shape: Shape, image: int, collector: Collector) -> Sequence[float] | None:
    points, kind = shape.points, (shape.shape_type or "polygon").strip().lower()
    if kind == "rectangle":
        if len(points) < 2:
            raise ValueError(f"a rectangle of {shape.label!r} needs two corners")
        # A person drags in any direction, but a model's inverted box is a mistake to keep.
        keeps_order = shape.score is not None and len(points) == 2
        return (*points[0], *points[1]) if keeps_order else corners_around(points)
    if kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], dist(*points)
        return collector.extent(image, [(x - radius, y - radius), (x + radius, y + radius)])
    if kind in ("polygon", "oriented_rectangle", "rotation", "quadrilateral", "cuboid", "mask"):
        return collector.extent(image, points)
    if kind in ("point", "points", "line", "linestrip"):
        return None
    raise ValueError(
        f"{shape.label!r} is a {kind!r} of {len(points)} points, which is no LabelMe shape"
    )


def write_labelme(dataset: Dataset, output: Output) -> None:
    rows = rows_by_image(dataset)
    for image, split, stem in output.by_split(dataset.images):
        name, (width, height) = (
            stem + extension(dataset.images, image),
            size_of(dataset.images, image),
        )
        shapes = [
            {
                "label": row.name,
                "points": [row.box[:2], row.box[2:]],
                "group_id": None,
                "shape_type": "rectangle",
                "flags": {"iscrowd": True} if row.crowd else {},
            }
            | ({} if row.score is None else {"score": row.score})
            | ({"difficult": True} if row.difficult else {})
            for row in rows[image]
        ]
        page: dict[str, object] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": base_of(name),
            "imageData": None,
            "imageHeight": height or None,
            "imageWidth": width or None,
        }
        output.write(json_bytes(page), f"{split}{stem}.json")
        output.pictures[split + name] = image


FORMATS = [
    Format(
        "labelme",
        "LabelMe, a JSON file per image",
        ("json",),
        is_labelme,
        read_labelme,
        write_labelme,
        holds=("scores", "crowd", "difficult", "splits", "empty images", "spaces", "overhang"),
        writes="folder",
    )
]
