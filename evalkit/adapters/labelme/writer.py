"""Writing LabelMe files."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from evalkit._support.progress import track
from evalkit.adapters.details import Details, objects_by_image
from evalkit.adapters.output import Output, Row, extension, size_of
from evalkit.adapters.parsing.json_files import json_bytes
from evalkit.adapters.pieces import GROUP, VISIBILITY
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import EMBEDDED, flattened
from evalkit.schema.naming import base_of
from evalkit.schema.poses import point_names
from evalkit.storage.pictures import locate


def write_labelme(dataset: Dataset, output: Output) -> None:
    images, objects, points = dataset.images, objects_by_image(dataset), point_names(dataset)
    stated = values_in(images.extras, "fields", len(images))
    inside = [] if output.with_pictures else np.flatnonzero(images.having(EMBEDDED)).tolist()
    pictures = locate(images, inside)
    for image, split, stem in track(list(output.by_split(images)), "Writing"):
        name, (width, height) = stem + extension(images, image), size_of(images, image)
        page: dict[str, object] = {
            "version": "5.0.1",
            "flags": {},
            **flattened(stated[image]),
            "shapes": list(_shapes(objects[image], points)),
            "imagePath": base_of(name),
            "imageData": None,
            "imageHeight": height or None,
            "imageWidth": width or None,
        }
        if image in pictures:
            with pictures[image].stream() as stream:
                page["imageData"] = stream.read()  # encoded as base64
        output.write(json_bytes(page), f"{split}{stem}.json")
        output.pictures[split + name] = image


def _shapes(
    objects: list[tuple[Row, Details]], points: list[list[str]]
) -> Iterator[dict[str, Any]]:
    """Shapes with one label and one group are one object, so no two objects may share a group."""
    groups = Counter(str(details.attributes.get(GROUP)) for _, details in objects)
    fresh = (number for number in count(1) if str(number) not in groups)
    for row, details in objects:
        places, own = list(_places(row, details)), dict(details.attributes)
        group = None
        if len(places) > 1 or details.keypoints:
            group = next(fresh)
        elif type(own.get(GROUP)) is int and groups[str(own[GROUP])] == 1:
            group = own.pop(GROUP)
        described = _described(row, own)
        if details.keypoints:
            described["keypoint_names"] = points[row.label]
        for place in places:
            yield {"label": row.name, **place, GROUP: group, **described}
        for name, (x, y, v) in zip(points[row.label], details.keypoints or (), strict=False):
            if v > 0 or row.score is not None:
                marks = {"flags": {"occluded": True} if v == 1 else {}}
                point = {"label": name, "points": [[x, y]], "shape_type": "point", GROUP: group}
                yield point | marks | ({} if v in (1, 2) else {VISIBILITY: v})


def _described(row: Row, own: dict[str, Any]) -> dict[str, Any]:
    flags = {name: own.pop(name) for name in list(own) if isinstance(own[name], bool)}
    described: dict[str, Any] = {"flags": flags | {"iscrowd": True} if row.crowd else flags}
    if isinstance(own.get("description"), str):
        described["description"] = own.pop("description")
    if row.score is not None:
        described["score"] = row.score
    if row.difficult:
        described["difficult"] = True
    return described | {"attributes": own} if own else described


def _places(row: Row, details: Details) -> Iterator[dict[str, Any]]:
    def shape(kind: str, numbers: Sequence[float]) -> dict[str, Any]:
        return {"points": list(zip(numbers[0::2], numbers[1::2], strict=True)), "shape_type": kind}

    if details.oriented:
        yield shape("oriented_rectangle", details.oriented)
    elif not details.mask:
        yield shape("rectangle", row.box)
    yield from (shape("polygon", ring) for ring in details.rings)
    if patch := details.patch:
        from PIL import Image

        (height, width), data = patch.pixels.shape, io.BytesIO()
        Image.fromarray(patch.pixels.astype(np.uint8)).save(data, "png")
        corners = patch.left, patch.top, patch.left + width - 1, patch.top + height - 1
        yield shape("mask", corners) | {"mask": data.getvalue()}
