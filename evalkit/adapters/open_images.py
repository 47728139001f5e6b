"""Open Images CSV: fractions, class codes, and group-of boxes as crowds."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit.adapters.class_names import read_class_codes
from evalkit.adapters.details import objects_by_image
from evalkit.adapters.format import Format
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.parsing.sheets import plain_title
from evalkit.adapters.records.reader import header_of, is_open_images_header, read_sheets
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.geometry.layouts import from_xywh
from evalkit.schema.classes import Classes
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import attributes, flattened
from evalkit.schema.naming import canonical_id, id_order, stem_of
from evalkit.storage.files import SETTINGS_FILE_LIMIT

MARKS = ("isoccluded", "istruncated", "isdepiction", "isinside")
HEADER = (
    "ImageID Source LabelName Confidence XMin XMax YMin YMax "
    "IsOccluded IsTruncated IsGroupOf IsDepiction IsInside"
)


def is_open_images(file: Sample) -> bool:
    return header_of(file.head, is_open_images_header) is not None


def read_open_images(source: Source) -> Dataset:
    source.facts["codes"] = codes = {**source.inputs.class_codes, **_class_descriptions(source)}
    dataset = read_sheets(source, is_open_images_header).dataset("fractions")
    boxes, corners = dataset.boxes, from_xywh(dataset.boxes.xywh, "xyxy")
    for row in np.flatnonzero(np.minimum(corners[:, 2], corners[:, 3]) > 2)[:1]:
        place = Loaded.of(dataset).place(row)
        source.fail(f"{place}: these look like pixels; Open Images has fractions from 0 to 1")
    if (boxes.score == 1).all() and not source.as_detections:  # as every label has
        boxes = replace(boxes, score=np.full(len(boxes), np.nan))
    if "fields" in boxes.extras:
        boxes = replace(boxes, extras={"fields": boxes.extras["fields"].mapped(_marks)})
    names = [codes.get(code, code) for code in dataset.classes.names]
    order = sorted(set(names), key=lambda name: id_order(canonical_id(name)))
    rows = np.array(
        list(map({name: row for row, name in enumerate(order)}.__getitem__, names)), int
    )
    return replace(dataset, boxes=boxes).with_classes(Classes.listed(order, ordered=False), rows)


def _marks(fields: dict[str, Any]) -> dict[str, Any]:
    """-1 is no value, and the source of a box says nothing of its object."""
    kept: dict[str, Any] = {}
    for title, cell in flattened(fields).items():
        if (name := plain_title(title)) in MARKS:
            kept |= {name: True} if cell == "1" else {}
        elif name not in ("source", "confidence") and cell != "-1":
            kept[title] = cell
    return attributes(kept) or {}


def _class_descriptions(source: Source) -> Mapping[str, str]:
    """Names by code, from --names or from a class-descriptions file that lies with the boxes."""
    if (given := source.inputs.class_list) and given.codes:
        return dict(given.codes)
    nearby = source.listing if source.is_folder else source.store.files_in(source.root, deep=False)
    paths = [os.path.join(source.root, name) for name in nearby if "class-descriptions" in name]
    source.used += paths
    files = (source.open(path, SETTINGS_FILE_LIMIT) for path in paths)
    tables = (read_class_codes(file, source.inputs.encoding) for file in files)
    return {code: name for table in tables for code, name in table.items()}


def write_open_images(dataset: Dataset, output: Output) -> None:
    scored = dataset.boxes.scored
    table: list[list[object]] = [[*HEADER.split(), *["Score"] * scored]]
    names = output.file_names(dataset.images, by_stem=True)
    for name, objects in zip(names, objects_by_image(dataset), strict=True):
        # An id has no extension, unless what is left would seem to have one.
        image = stem_of(name) if stem_of(stem_of(name)) == stem_of(name) else name
        for (_, label, (left, top, right, bottom), score, crowd, _), details in objects:
            confidence = 1 if score is None else score
            marks = [int(details.attributes.get(mark, -1)) for mark in MARKS]
            flags = [*marks[:2], int(crowd), *marks[2:], *[score] * scored]
            table.append([image, "", label, confidence, left, right, top, bottom, *flags])
    output.write_csv(table)


FORMATS = [
    Format(
        "openimages",
        "Open Images CSV",
        ("csv",),
        is_open_images,
        read_open_images,
        write_open_images,
        holds=("scores", "crowd", "spaces", "overhang"),
        unit="fractions",
        keeps=lambda name, value: name in MARKS and isinstance(value, bool),
    )
]
