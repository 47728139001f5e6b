"""Open Images CSV: fractions, class codes, and group-of boxes as crowds."""

import os
from dataclasses import replace

import numpy as np

from evalkit.dataset import Dataset, stem_of
from evalkit.files import list_files
from evalkit.formats.base import Format, Sample
from evalkit.formats.class_names import read_class_codes
from evalkit.formats.collector import ATTRIBUTES, Collector
from evalkit.formats.output import Output, rows_by_image
from evalkit.formats.registry import sample_of
from evalkit.formats.sheets import Sheet, find_header
from evalkit.formats.source import Source
from evalkit.tables import csv_text
from evalkit.text import DATASET_FILE_LIMIT, flag

CORNERS = ("xmin", "ymin", "xmax", "ymax")
MARKS = ("isoccluded", "istruncated", "isdepiction", "isinside")
COLUMNS = {"image": "imageid", "class": "labelname", "score": "score confidence"} | {
    name: name for name in (*CORNERS, *MARKS, "isgroupof")
}
REQUIRED = ("image", "class", *CORNERS)
HEADER = (
    "ImageID Source LabelName Confidence XMin XMax YMin YMax "
    "IsOccluded IsTruncated IsGroupOf IsDepiction IsInside"
)


def is_open_images(file: Sample) -> bool:
    return find_header(file.head, COLUMNS, REQUIRED) is not None


def read_open_images(source: Source) -> Dataset:
    collector, names = Collector(source), _class_descriptions(source)
    for path in source.paths("csv"):
        if source.is_folder and not is_open_images(sample_of(path)):
            continue
        with source.reading(path):
            sheet = Sheet(path, source.text(path, DATASET_FILE_LIMIT), COLUMNS, REQUIRED)
            split = source.split_named_by(path)
            for line, cells in sheet:
                with source.reading(f"{path}:{line}"):
                    corners = [sheet.number(cells, corner) for corner in CORNERS]
                    if min(corners[2:]) > 2:
                        raise ValueError(
                            "these look like pixels; Open Images has fractions from 0 to 1"
                        )
                    image = collector.image(cells["image"], file=path, split=split)
                    score = sheet.number(cells, "score") if cells.get("score") else None
                    crowd = flag(cells.get("isgroupof"), "IsGroupOf")
                    name = names.get(cells["class"], cells["class"])
                    collector.box(image, name, corners, score, crowd=crowd, line=line)
                    if "1" in map(cells.get, MARKS):
                        collector.count(ATTRIBUTES, image)
    dataset = collector.dataset(unit="fractions")
    if (dataset.boxes.score == 1).all() and not source.as_detections:  # as every label has
        unscored = replace(dataset.boxes, score=np.full(len(dataset.boxes), np.nan))
        return replace(dataset, boxes=unscored)
    return dataset


def _class_descriptions(source: Source) -> dict[str, str]:
    """Names by code, from --names or from a class-descriptions file that lies with the boxes."""
    nearby = source.listing if source.is_folder else list_files(source.root, deep=False)
    paths = [os.path.join(source.root, name) for name in nearby if "class-descriptions" in name]
    given = source.inputs.names
    if isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(".csv"):
        paths = [os.fspath(given)]
    source.used += paths
    tables = (read_class_codes(path, source.inputs.encoding) for path in paths)
    return {code: name for table in tables for code, name in table.items()}


def write_open_images(dataset: Dataset, output: Output) -> None:
    table: list[list[object]] = [[*HEADER.split()]]
    names = output.file_names(dataset.images)
    for name, rows in zip(names, rows_by_image(dataset), strict=True):
        # An id has no extension, unless what is left would seem to have one.
        image = stem_of(name) if stem_of(stem_of(name)) == stem_of(name) else name
        for _, label, (left, top, right, bottom), score, crowd, _ in rows:
            confidence = 1 if score is None else score
            flags = [-1, -1, int(crowd), -1, -1]
            table.append([image, "", label, confidence, left, right, top, bottom, *flags])
    output.write(csv_text(table))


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
    )
]
