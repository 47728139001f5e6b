"""Reading LabelMe files."""

import base64
import io
import os
from collections.abc import Set
from math import dist
from typing import Any

import numpy as np

from evalkit._support.arrays import Mask
from evalkit._support.progress import track
from evalkit.adapters.collector import CURVES, OTHER_FILES, SHAPES_LEFT_OUT, Collector
from evalkit.adapters.format import Format
from evalkit.adapters.labelme.embedded import EmbeddedPicture
from evalkit.adapters.labelme.writer import write_labelme
from evalkit.adapters.parsing.json_files import Extensible, read_json
from evalkit.adapters.parsing.values import flag
from evalkit.adapters.pieces import Piece, add_pieces
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import LabelFile, Source
from evalkit.geometry.polygons import corners_around, ellipse
from evalkit.geometry.run_lengths import Patch, require_size
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import EMBEDDED, attributes
from evalkit.schema.naming import base_of, stem_of
from evalkit.storage.pictures import Folder

_FOUR_CORNERS = ("oriented_rectangle", "rotation")


class Shape(Extensible):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early versions had only polygons
    flags: dict[str, Any] | None = None
    score: float | None = None
    difficult: bool | None = None
    group_id: Any = None
    description: Any = None
    mask: str | None = None
    line_color: Any = None
    fill_color: Any = None
    direction: Any = None  # X-AnyLabeling's angle, which the corners tell
    attributes: Any = None
    visibility: float | None = None
    keypoint_names: list[str] | None = None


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
    collector, files = Collector(source), source.label_files(source.names("json"))
    labelled = {stem_of(base_of(file.stem)) for file in files}
    for file in track(files, "Reading JSON files"):
        with source.reading(file.path):
            page = read_json(source.open(file.path), source.inputs.encoding, Page)
            if page.shapes is None:
                collector.count(OTHER_FILES, file.path)
                continue
            image = _add_image(page, _as_its_picture(file, page, labelled, source), collector)
            grid = round(page.image_height or 0), round(page.image_width or 0)
            pieces = [_piece(shape, grid, collector, image) for shape in page.shapes]
            add_pieces(collector, image, list(filter(None, pieces)), joins_boxes=True)
    return collector.dataset()


def _as_its_picture(file: LabelFile, page: Page, labelled: Set[str], source: Source) -> LabelFile:
    """A file that was renamed names its picture; one renamed together with its picture does not."""
    stated, folder = (page.image_path or "").replace("\\", "/"), os.path.dirname(file.path)
    stem = stem_of(base_of(stated))
    if not stem or stem in labelled:
        return file
    own = os.path.splitext(file.path)[0] + os.path.splitext(stated)[1]
    if source.store.is_file(own) or not source.store.is_file(os.path.join(folder, stated)):
        return file
    return file._replace(stem=file.stem[: -len(base_of(file.stem))] + stem)


def _add_image(page: Page, file: LabelFile, collector: Collector) -> int:
    size, source = (page.image_width or 0, page.image_height or 0), collector.source
    image = collector.image_of(file, size, page.image_path or "")
    if page.flags or page.others:
        collector.describe(image, attributes({"flags": page.flags or None, **(page.others or {})}))
    if isinstance(page.image_data, str) and page.image_data and not source.is_stream:
        stated = page.image_path or ""
        name = base_of(file.stem) + (stated[len(stem_of(stated)) :] or ".jpg")
        store = EmbeddedPicture(source.store, file.path, name, source.inputs.encoding)
        collector.look_in(image, Folder(store, file.path))
    if page.image_data:
        collector.marks[EMBEDDED][image] = True
    return image


def _piece(shape: Shape, grid: tuple[int, int], collector: Collector, image: int) -> Piece | None:
    points, kind = shape.points, (shape.shape_type or "polygon").strip().lower()
    flat = [value for point in points for value in point]
    piece = Piece(shape.label.strip(), shape.group_id, score=shape.score)
    if kind in ("points", "line", "linestrip"):
        collector.count(SHAPES_LEFT_OUT, image)
        return None
    if kind == "point" and points:
        occluded = flag((shape.flags or {}).get("occluded"), "occluded")
        visibility = 2 - occluded if shape.visibility is None else shape.visibility
        piece.is_point, piece.points = True, {piece.name: (*points[0], visibility)}
        return piece
    if kind in ("rectangle", "cuboid") or (kind == "mask" and not (shape.mask and all(grid))):
        if len(points) < 2:
            raise ValueError(f"a rectangle of {shape.label!r} needs two corners")
        # A person drags in any direction, but a model's inverted box is a mistake to keep.
        keeps_order = shape.score is not None and len(points) == 2
        piece.corners = flat if keeps_order else corners_around(flat)
    elif kind == "circle" and len(points) == 2:
        piece.ring = ellipse(*points[0], dist(*points), dist(*points))
        collector.leave_out(CURVES, image)
    elif kind in _FOUR_CORNERS and len(points) == 4:
        piece.oriented = flat
    elif kind in ("polygon", "quadrilateral", *_FOUR_CORNERS) and points:
        piece.ring = flat
    elif kind == "mask" and shape.mask and points:
        left, top, _, _ = map(int, corners_around(flat))
        piece.mask = Patch(_pixels_in(shape.mask), left, top).on_image(*grid)
    else:
        raise ValueError(
            f"{shape.label!r} is a {kind!r} of {len(points)} points, which is no LabelMe shape"
        )
    _describe(piece, shape)
    if shape.keypoint_names:
        collector.declare_points(piece.name, shape.keypoint_names)
        piece.points = dict.fromkeys(shape.keypoint_names, (0, 0, 0))
    return piece


def _pixels_in(text: str) -> Mask:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as picture:
            require_size(*picture.size)
            return np.asarray(picture.convert("L")) > 0
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("a shape's mask is not a PNG in base64; draw it again") from None


def _describe(piece: Piece, shape: Shape) -> None:
    flags = shape.flags or {}
    if flags or shape.difficult:
        piece.crowd = flag(flags.pop("iscrowd", None), "iscrowd")
        piece.difficult = flag(flags.pop("difficult", shape.difficult), "difficult")
    if flags or shape.others or shape.description or shape.attributes:
        nested = shape.attributes if isinstance(shape.attributes, dict) else {}
        piece.stated = {**flags, **(shape.others or {}), "description": shape.description, **nested}


FORMATS = [
    Format(
        "labelme",
        "LabelMe, a JSON file per image",
        ("json",),
        is_labelme,
        read_labelme,
        write_labelme,
        holds=(
            "scores",
            "crowd",
            "difficult",
            "splits",
            "empty images",
            "spaces",
            "overhang",
            "sizes",
            "masks",
            "parts",
            "run lengths",
            "oriented",
            "keypoints",
            "embedded pictures",
        ),
        writes="folder",
        needs=("pictures",),
        keeps=lambda _name, _value: True,
        keeps_of_images=lambda name, _value: (
            name not in Page.__struct_encode_fields__ or name == "flags"
        ),
    )
]
