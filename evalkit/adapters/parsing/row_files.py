"""Formats with a text file per image and a row of words per box."""

from collections.abc import Callable

from evalkit._support.progress import track
from evalkit.adapters.collector import Collector
from evalkit.adapters.format import shelves
from evalkit.adapters.output import Output, Row, extension, rows_by_image
from evalkit.adapters.parsing.values import NUMBERS_OR_NOTHING
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of

NOT_LABELS = ("readme", "license", "licence", "classes", "notes")


def read_rows(
    source: Source, add: Callable[[Collector, int, list[str], int], None], layout: str = "xyxy"
) -> Dataset:
    """`add` gets the collector, the image's row, and a row's words and line."""
    collector = Collector(source)
    names = [name for name in source.names("txt") if not _is_other_text(source, name)]
    for file in track(source.label_files(names), "Reading label files"):
        with source.reading(file.path):
            image = collector.image_of(file)
            for line, text in enumerate(source.text(file.path).splitlines(), 1):
                if (words := text.split()) and words[0] != "#":
                    try:
                        add(collector, image, words, line)
                    except ValueError as error:
                        source.fail(f"{file.path}:{line}: {error}")
                        break
    return collector.dataset(layout)


def _is_other_text(source: Source, name: str) -> bool:
    if {"ImageSets", "calib"} & set(name.split("/")):  # KITTI's lists and camera matrices
        return True
    usual = base_of(name).lower().split(".")[0] in NOT_LABELS
    return usual and not source.sample(source.path_of(name)).has(NUMBERS_OR_NOTHING)


def write_rows(
    dataset: Dataset, output: Output, words: Callable[[Row], list[object]], layout: str = "xyxy"
) -> None:
    rows = rows_by_image(dataset, layout)
    for image, split, stem in output.by_split(dataset.images):
        lines = (" ".join(map(str, words(row))) + "\n" for row in rows[image])
        output.write("".join(lines), f"labels/{split}{stem}.txt")
        output.pictures[f"images/{split}{stem}{extension(dataset.images, image)}"] = image


ROW_SHELVES = shelves(r"labels/(?:(?P<split>[^/]+)/)?.+\.txt", r"(?P<loose>[^/]+)\.txt")
