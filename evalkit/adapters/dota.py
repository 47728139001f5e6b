"""DOTA: a text file of quadrilaterals per image, and Task 1's result file per class."""

import re
from collections.abc import Mapping

from evalkit._support.progress import track
from evalkit.adapters.collector import Collector
from evalkit.adapters.details import Details, objects_by_image
from evalkit.adapters.format import Format, shelves
from evalkit.adapters.output import Output, Row
from evalkit.adapters.parsing.row_files import read_rows, write_rows
from evalkit.adapters.parsing.values import NUMBER, number
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.adapters.yolo.settings import read_settings
from evalkit.errors import InputError
from evalkit.geometry.polygons import corners_around, rectangle
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, stem_of
from evalkit.storage.files import DATASET_FILE_LIMIT

RESULT_FILE = re.compile(r"(?i)task1_(.+)\.txt")
HEADERS = ("imagesource", "gsd", "acquisition")
_CORNERS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]


def is_dota(file: Sample) -> bool:
    if not file.name.endswith(".txt"):
        return False
    if RESULT_FILE.fullmatch(file.name) or file.first_row.startswith(("imagesource:", "gsd:")):
        return True
    words = file.first_row.split()
    if len(words) < 9 or not all(re.fullmatch(NUMBER, word) for word in words[:8]):
        return False
    # With a number for a class it could be a YOLO row, but that is in fractions.
    in_pixels = len(words) == 10 and words[9] in ("0", "1", "2")
    is_far = sum(float(word.replace(",", ".")) > 4 for word in words[:8]) > 3
    return not re.fullmatch(NUMBER, words[8]) or (in_pixels and is_far)


def read_dota(source: Source) -> Dataset:
    from urllib.parse import unquote

    collector = Collector(source)
    results = {
        n: unquote(f[1]) for n in source.names("txt") if (f := RESULT_FILE.fullmatch(base_of(n)))
    }
    if results and (source.as_detections or len(results) == len(source.names("txt"))):
        _read_results(source, results, collector)
        return collector.dataset()
    if source.is_folder and "data.yaml" in source.listing:  # as Roboflow's export has
        collector.declare(read_settings(source, source.path_of("data.yaml")).names or ())
    return read_rows(source, _add, collector=collector)


def _add(collector: Collector, image: int, words: list[str], line: int) -> None:
    if words[0].lower().startswith(HEADERS):
        name, _, value = " ".join(words).partition(":")
        if value.strip().lower() not in ("", "null", "none"):
            collector.describe(image, {name: value.strip()})
        return
    if len(words) < 9:
        raise ValueError("a row is four corners, a class and, if it is difficult, a 1")
    has_flag = len(words) > 9 and words[-1].isdecimal()
    corners = list(map(number, words[:8], _CORNERS))
    collector.box(
        image,
        " ".join(words[8 : -1 if has_flag else None]),
        corners_around(corners),
        difficult=has_flag and int(words[-1]) > 0,
        line=line,
        shapes={"oriented": corners},
    )


def _read_results(source: Source, files: Mapping[str, str], collector: Collector) -> None:
    if len(set(files.values())) < len(files):
        raise InputError(f"{source.path}: holds the results of several runs; name one's folder")
    collector.declare(files.values())
    for name, label in track(files.items(), "Reading result files"):
        path = source.path_of(name)
        for line, text in enumerate(source.text(path, DATASET_FILE_LIMIT).splitlines(), 1):
            stem, *cells = text.rsplit(None, 9) or [""]
            try:
                if stem and len(cells) != 9:
                    raise ValueError("a row must be: image score x1 y1 x2 y2 x3 y3 x4 y4")
                if stem:
                    score, *corners = map(number, cells, ("score", *_CORNERS))
                    image, shapes = collector.image(stem), {"oriented": corners}
                    collector.box(image, label, corners_around(corners), score, shapes=shapes)
            except ValueError as error:
                source.fail(f"{path}:{line}: {error}")
                break


def _corners(row: Row, details: Details) -> list[float]:
    return details.oriented or rectangle(*row.box)


def _in_file_name(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*%]', lambda sign: f"%{ord(sign[0]):02X}", name)


def write_dota(dataset: Dataset, output: Output) -> None:
    if not dataset.boxes.scored:

        def words(row: Row, details: Details) -> list[object]:
            return [*_corners(row, details), row.name, int(row.difficult)]

        write_rows(dataset, output, words, places=("{split}labelTxt/", "{split}images/"))
        return
    if output.with_pictures:
        raise InputError("DOTA's result files have no pictures; for labels, pass --drop-scores")
    names = dataset.classes.names
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("two classes would share a file, but for case; change one with --rename")
    lines: dict[str, list[str]] = {name: [] for name in names}
    stems = map(stem_of, output.file_names(dataset.images, by_stem=True))
    for stem, objects in zip(stems, objects_by_image(dataset), strict=True):
        for row, details in objects:
            lines[row.name].append(" ".join(map(str, [stem, row.score, *_corners(row, details)])))
    for name, rows in lines.items():
        output.write("".join(f"{row}\n" for row in rows), f"Task1_{_in_file_name(name)}.txt")


FORMATS = [
    Format(
        "dota",
        "DOTA labels, a text file per image, and Task 1 result files",
        ("txt",),
        is_dota,
        read_dota,
        write_dota,
        holds=(
            "scores",
            "difficult",
            "splits",
            "empty images",
            "overhang",
            "oriented",
            "quadrilaterals",
        ),
        writes="folder",
        usual_shapes=("oriented",),
        for_detections=("scores", "unused classes", "overhang", "oriented", "quadrilaterals"),
        shelved=shelves(
            r"Task1_.+\.txt", r"(?:(?P<split>[^/]+)/)?labelTxt/.+\.txt", r"(?P<loose>[^/]+)\.txt"
        ),
    )
]
