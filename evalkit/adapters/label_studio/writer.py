"""Writing tasks that Label Studio imports, and the labelling config that fits them."""

import os
from collections.abc import Iterator
from itertools import chain
from math import degrees
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from evalkit._support.tables import printable
from evalkit.adapters.details import Details, objects_by_image
from evalkit.adapters.output import Output, Row, size_of
from evalkit.adapters.parsing.json_files import json_bytes
from evalkit.adapters.parsing.xml_files import escaped
from evalkit.adapters.pieces import VISIBILITY
from evalkit.geometry.oriented import as_rectangles, turned_corners
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import ADDRESS, NEVER_LABELLED, flattened
from evalkit.schema.images import Images
from evalkit.schema.notices import Notice
from evalkit.schema.poses import point_names

CONFIG_ENDING = ".label_config.xml"
# The control that draws each kind of region, and its name.
CONTROLS = {
    "rectanglelabels": ("RectangleLabels", "label"),
    "polygonlabels": ("PolygonLabels", "polygon"),
    "keypointlabels": ("KeyPointLabels", "point"),
}

NO_ADDRESS = Notice(
    "no-address",
    "Images written by name alone, from which Label Studio cannot load them",
    "Say where it finds them with --url-prefix, such as /data/local-files/?d=pictures/",
)
CONFIG = Notice(
    "label-config", f"Classes in the labelling config, written beside it as *{CONFIG_ENDING}"
)


def write_label_studio(dataset: Dataset, output: Output) -> None:
    images, points = dataset.images, point_names(dataset)
    addresses = _addresses(images, output)
    stated = values_in(images.extras, "fields", len(images))
    was_labelled, tasks = (~images.having(NEVER_LABELLED)).tolist(), []
    model = os.path.splitext(os.path.basename(os.path.abspath(dataset.origin)))[0]
    for image, objects in enumerate(objects_by_image(dataset, "xywh")):
        size, (key, address), others = (
            size_of(images, image),
            addresses[image],
            flattened(stated[image]),
        )
        task = {"id": image + 1} | ({"meta": others.pop("meta")} if "meta" in others else {})
        result = [
            item
            for at, (row, details) in enumerate(objects)
            for item in _items(f"box{image}_{at}", row, details, size, points[row.label])
        ]
        task["data"] = {**others, key: address}
        if dataset.boxes.scored:
            score = sum(row.score or 0 for row, _ in objects) / max(len(objects), 1)
            task["predictions"] = [{"model_version": model, "score": score, "result": result}]
        else:
            task["annotations"] = [{"result": result}] if was_labelled[image] else []
        tasks.append(task)
    output.write(json_bytes(tasks))
    output.beside[CONFIG_ENDING] = _config(
        dataset, addresses[0][0] if addresses else "image", points
    )
    output.notices += CONFIG.counted(len(dataset.classes))


def _addresses(images: Images, output: Output) -> list[tuple[str, str]]:
    """Each image's key in its task's data, and where the server finds it."""
    known, names = values_in(images.extras, ADDRESS, len(images)), output.file_names(images)
    key = next((each[0] for each in known if each), "image")
    if prefix := output.url_prefix:
        prefix += "" if prefix[-1] in "/=" else "/"
        return [(key, prefix + quote(name)) for name in names]
    addresses = [each[1] if each else name for each, name in zip(known, names, strict=True)]
    bare = [each for each in addresses if "://" not in each and not each.startswith("/data/")]
    output.notices += NO_ADDRESS.counted(len(bare))
    return [(key, address) for address in addresses]


def _percent(fractions: ArrayLike) -> Any:
    """To ten decimals, as lists."""
    return (np.rint(np.multiply(fractions, 1e12)) / 1e10 + 0.0).tolist()  # and never -0.0


def _items(
    id_: str, row: Row, details: Details, size: tuple[int, int], point_names: list[str]
) -> Iterator[dict[str, Any]]:
    def item(id_: str, kind: str, name: str, value: dict[str, Any], meta: Any) -> dict[str, Any]:
        entry = {"id": id_, "type": kind, "from_name": CONTROLS[kind][1], "to_name": "image"}
        made: dict[str, Any] = entry | {"value": value | {kind: [name]}}
        if size[0]:
            made["original_width"], made["original_height"] = size
        if row.score is not None:
            made["score"] = row.score
        return made | {"meta": meta} if meta else made

    meta = {**details.attributes, **({"keypoint_names": point_names} if details.keypoints else {})}
    if details.rings:
        outline = {"points": _percent(np.reshape(details.rings[0], (-1, 2))), "closed": True}
        yield item(id_, "polygonlabels", row.name, outline, meta)
    else:
        yield item(id_, "rectanglelabels", row.name, _rectangle(row, details, size), meta)
    for name, (x, y, v) in zip(point_names, details.keypoints or (), strict=False):
        if v > 0 or row.score is not None:
            place = dict(zip(("x", "y", "width"), _percent((x, y, 0.005)), strict=True))
            marks = None if v == 2 else {VISIBILITY: v}
            yield item(f"{id_}_{name}", "keypointlabels", name, place, marks) | {"parentID": id_}


def _rectangle(row: Row, details: Details, size: tuple[int, int]) -> dict[str, float]:
    box, angle = row.box, 0.0
    if details.oriented:  # it turns about its own first corner
        turned = as_rectangles(np.reshape(details.oriented, (1, 4, 2)) * size)
        corner, angle = turned_corners(turned)[0, 0], round(degrees(turned[0, 4]), 9)
        box = [*(corner / size).tolist(), *(turned[0, 2:4] / size).tolist()]
    x, y, width, height = _percent(box)
    return {"x": x, "y": y, "width": width, "height": height, "rotation": angle}


def _config(dataset: Dataset, key: str, points: list[list[str]]) -> str:
    names = {"rectanglelabels": dataset.classes.names}
    if dataset.boxes.having("mask").any():
        names["polygonlabels"] = dataset.classes.names
    if any(points):
        names["keypointlabels"] = tuple(dict.fromkeys(chain.from_iterable(points)))
    lines = ["<View>", f'  <Image name="image" value="${escaped(printable(key))}"/>']
    for kind, listed in names.items():
        tag, name = CONTROLS[kind]
        lines.append(f'  <{tag} name="{name}" toName="image">')
        for at, label in enumerate(listed):
            order = f' model_index="{at}"' if kind == "keypointlabels" else ""
            lines.append(f'    <Label value="{escaped(printable(label))}"{order}/>')
        lines.append(f"  </{tag}>")
    return "\n".join([*lines, "</View>\n"])
