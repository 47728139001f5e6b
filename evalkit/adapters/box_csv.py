"""A CSV with a row per box, in TensorFlow's and Roboflow's columns."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalkit.adapters.collector import Collector
from evalkit.adapters.details import is_simple, objects_by_image
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, size_of
from evalkit.adapters.parsing.sheet_files import CORNERS, has_columns, read_sheets
from evalkit.adapters.parsing.sheets import Sheet
from evalkit.adapters.parsing.values import flag
from evalkit.adapters.source import Source
from evalkit.geometry.layouts import from_xywh
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import attributes
from evalkit.schema.naming import stem_of
from evalkit.schema.notices import Notice

COLUMNS = {
    "image": "filename file image imagename imagepath path imageid",
    "class": "classname name class label category",
    "xmin": "xmin x1 left",
    "ymin": "ymin y1 top",
    "xmax": "xmax x2 right",
    "ymax": "ymax y2 bottom",
    "width": "width imagewidth",
    "height": "height imageheight",
    "score": "score confidence conf",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult",
    "split": "split subset",
}
IN_FRACTIONS = Notice("csv-fractions", "Boxes read as fractions, since no coordinate passes 1")


def read_box_csv(source: Source) -> Dataset:
    collector = Collector(source)
    read_sheets(source, COLUMNS, partial(_add, collector))
    dataset = collector.dataset()
    if _sizes_are_the_boxes(dataset):
        dataset = replace(
            dataset, images=replace(dataset.images, size=dataset.images.size * np.nan)
        )
    corners = from_xywh(dataset.boxes.xywh, "xyxy")
    if len(corners) and np.abs(corners).max() < 1.1 and (corners % 1).any():
        return replace(dataset, unit="fractions").with_notices(IN_FRACTIONS.counted(len(corners)))
    return dataset


def _sizes_are_the_boxes(dataset: Dataset) -> bool:
    """Whether width and height, which an image has from its first row, are that row's box's."""
    images, first = np.unique(dataset.boxes.image, return_index=True)
    same = np.abs(dataset.boxes.xywh[first, 2:] - dataset.images.size[images]) <= 1
    return bool(same.all() and (dataset.boxes.xywh[:, :2] > 1).any())


def _add(collector: Collector, sheet: Sheet, line: int, cells: dict[str, str]) -> None:
    split = cells["split"]
    width, height = (sheet.number(cells, s) if cells.get(s) else 0 for s in ("width", "height"))
    is_picture = width or stem_of(cells["image"]) != cells["image"]
    if is_picture and not any(cells[name] for name in ("class", *CORNERS)):  # it has no objects
        collector.image(cells["image"], (width, height), file=sheet.path, split=split)
        return
    corners = [sheet.number(cells, corner) for corner in CORNERS]
    image = collector.image(cells["image"], (width, height), file=sheet.path, split=split)
    collector.box(
        image,
        cells["class"],
        corners,
        sheet.number(cells, "score") if cells.get("score") else None,
        crowd=flag(cells.get("crowd"), "iscrowd"),
        difficult=flag(cells.get("difficult"), "difficult"),
        line=line,
        fields=attributes(sheet.other_cells) if sheet.other_cells else None,
    )


def write_box_csv(dataset: Dataset, output: Output) -> None:
    boxes, names = dataset.boxes, output.file_names(dataset.images)
    used = {"score": boxes.scored, "iscrowd": boxes.crowd.any(), "difficult": boxes.difficult.any()}
    extras = [name for name in used if used[name]]
    images = objects_by_image(dataset)
    own = list(
        dict.fromkeys(name for each in images for _, more in each for name in more.attributes)
    )
    table: list[list[object]] = [["filename", "width", "height", "class", *CORNERS, *extras, *own]]
    for image, objects in enumerate(images):
        size = [side or None for side in size_of(dataset.images, image)]
        for row, details in objects:
            given = {"score": row.score, "iscrowd": int(row.crowd), "difficult": int(row.difficult)}
            others = *map(given.get, extras), *map(details.attributes.get, own)
            table.append([names[image], *size, row.name, *row.box, *others])
    output.note_unsized(dataset.images)
    output.write_csv(table)


def _is_free_column(name: str, value: Any) -> bool:
    title = re.sub(r"[\W_]", "", name.lower())
    return is_simple(name, value) and not any(title in each.split() for each in COLUMNS.values())


FORMATS = [
    Format(
        "csv",
        "A CSV of boxes: filename, width, height, class, xmin, ymin, xmax, ymax",
        ("csv", "tsv", "txt"),
        partial(has_columns, COLUMNS),
        read_box_csv,
        write_box_csv,
        holds=("scores", "crowd", "difficult", "spaces", "overhang", "sizes"),
        keeps=_is_free_column,
    )
]
