"""Open Images CSV: fractions, class codes, and group-of boxes as crowds."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evalkit.adapters.class_names import read_class_codes
from evalkit.adapters.collector import Collector
from evalkit.adapters.details import objects_by_image
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output
from evalkit.adapters.parsing.sheet_files import CORNERS, has_columns, read_sheets
from evalkit.adapters.parsing.sheets import Sheet
from evalkit.adapters.parsing.values import flag
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import attributes
from evalkit.schema.naming import stem_of
from evalkit.storage.files import SETTINGS_FILE_LIMIT

MARKS = ("isoccluded", "istruncated", "isdepiction", "isinside")
COLUMNS = {"image": "imageid", "class": "labelname", "score": "score confidence"} | {
    name: name for name in (*CORNERS, *MARKS, "isgroupof", "source")
}
HEADER = (
    "ImageID Source LabelName Confidence XMin XMax YMin YMax "
    "IsOccluded IsTruncated IsGroupOf IsDepiction IsInside"
)


def read_open_images(source: Source) -> Dataset:
    collector = Collector(source)
    source.facts["codes"] = codes = {**source.inputs.class_codes, **_class_descriptions(source)}
    read_sheets(source, COLUMNS, partial(_add, collector, codes))
    dataset = collector.dataset(unit="fractions")
    if (dataset.boxes.score == 1).all() and not source.as_detections:  # as every label has
        unscored = replace(dataset.boxes, score=np.full(len(dataset.boxes), np.nan))
        return replace(dataset, boxes=unscored)
    return dataset


def _add(
    collector: Collector, names: Mapping[str, str], sheet: Sheet, line: int, cells: dict[str, str]
) -> None:
    corners = [sheet.number(cells, corner) for corner in CORNERS]
    if min(corners[2:]) > 2:
        raise ValueError("these look like pixels; Open Images has fractions from 0 to 1")
    image = collector.image(cells["image"], file=sheet.path, split=cells["split"])
    score = sheet.number(cells, "score") if cells.get("score") else None
    crowd = flag(cells.get("isgroupof"), "IsGroupOf")
    marks = {mark: True for mark in MARKS if cells.get(mark) == "1"}
    others = {title: cell for title, cell in sheet.other_cells.items() if cell not in ("", "-1")}
    others.pop("Confidence", None)  # beside a Score
    name = names.get(cells["class"], cells["class"])
    fields = attributes(marks | others) if marks or others else None
    collector.box(image, name, corners, score, crowd=crowd, line=line, fields=fields)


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
        partial(has_columns, COLUMNS),
        read_open_images,
        write_open_images,
        holds=("scores", "crowd", "spaces", "overhang"),
        unit="fractions",
        keeps=lambda name, value: name in MARKS and isinstance(value, bool),
    )
]
