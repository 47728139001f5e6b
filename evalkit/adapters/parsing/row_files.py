"""Formats with a text file per image and a row of words per box."""

import re
from collections.abc import Callable

from evalkit._support.progress import track
from evalkit.adapters.collector import Collector
from evalkit.adapters.details import Details, objects_by_image
from evalkit.adapters.format import shelves
from evalkit.adapters.output import Output, Row, extension
from evalkit.adapters.parsing.values import NUMBERS_OR_NOTHING
from evalkit.adapters.source import LabelFile, Source
from evalkit.adapters.voc.devkit import image_sets
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of

NOT_LABELS = ("readme", "license", "licence", "classes", "notes")
_LABEL_FOLDER = re.compile(r"(?:^|/)(?:label_2|labelTxt[^/]*)/")


def read_rows(
    source: Source,
    add: Callable[[Collector, int, list[str], int], None],
    layout: str = "xyxy",
    collector: Collector | None = None,
) -> Dataset:
    """`add` gets the collector, the image's row, and a row's words and line."""
    collector = collector or Collector(source)
    names = [name for name in source.names("txt") if not _is_other_text(source, name)]
    if any(_LABEL_FOLDER.search(name) for name in names):  # its siblings hold other things
        names = list(filter(_LABEL_FOLDER.search, names))
    for file in track(_in_listed_splits(source, source.label_files(names)), "Reading label files"):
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


def _in_listed_splits(source: Source, files: list[LabelFile]) -> list[LabelFile]:
    """KITTI keeps train and val together in training/, and divides them by lists."""
    lists = {} if not source.is_folder else image_sets(source, source.root)
    split_of = {stem: name for name in ("test", "val", "train") for stem in lists.get(name, ())}
    return [file._replace(split=split_of.get(file.stem, file.split)) for file in files]


def _is_other_text(source: Source, name: str) -> bool:
    if {"ImageSets", "calib"} & set(name.split("/")):  # KITTI's lists and camera matrices
        return True
    usual = base_of(name).lower().split(".")[0] in NOT_LABELS
    return usual and not source.sample(source.path_of(name)).has(NUMBERS_OR_NOTHING)


def write_rows(
    dataset: Dataset,
    output: Output,
    words: Callable[[Row, Details], list[object]],
    layout: str = "xyxy",
    places: tuple[str, str] = ("labels/{split}", "images/{split}"),
    unsplit: str = "",
    last_lines: Callable[[int], str] = lambda _image: "",
) -> None:
    """`places` are the folders of the labels and of the pictures."""
    objects, files = objects_by_image(dataset, layout), {}
    for image, split, stem in output.by_split(dataset.images):
        labels, pictures = (place.format(split=split or unsplit) + stem for place in places)
        files[image] = f"{labels}.txt"
        output.pictures[pictures + extension(dataset.images, image)] = image

    def text_of(image: int) -> str:
        lines = [" ".join(map(str, words(*each))) + "\n" for each in objects[image]]
        return "".join(lines) + last_lines(image)

    output.write_each(files, text_of)


ROW_SHELVES = shelves(
    r"labels/(?:(?P<split>[^/]+)/)?.+\.txt",
    r"(?:training/|(?P<split>[^/]+)/)?(?:label_2|labelTxt)/.+\.txt",
    r"(?P<loose>[^/]+)\.txt",
)
