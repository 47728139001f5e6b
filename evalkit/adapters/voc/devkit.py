"""The VOC devkit's conventions: its origin, its lists, and its per-class result files."""

import os
import re
from dataclasses import replace

import msgspec
import numpy as np

from evalkit._support.progress import track
from evalkit.adapters.collector import Collector
from evalkit.adapters.format import Shelved, plain_split
from evalkit.adapters.parsing.json_files import read_json
from evalkit.adapters.parsing.values import number
from evalkit.adapters.source import Source
from evalkit.adapters.voc.pages import CORNERS
from evalkit.errors import InputError, first_few
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, composed, split_kind, stem_of
from evalkit.storage.files import DATASET_FILE_LIMIT, SETTINGS_FILE_LIMIT
from evalkit.storage.store import suffix_of

RESULT_FILE = re.compile(r"(?i)(comp\d.*?)_det_([^_]+)_(.+)\.txt")


# Datumaro's list of classes, for names that a label map cannot hold.
META_FILE = "dataset_meta.json"


class _Meta(msgspec.Struct):
    labels: list[str] = []


def shifted(dataset: Dataset, step: int) -> Dataset:
    """Move the min corners only, which turns 1-based inclusive pixels into plain coordinates."""
    if not step:
        return dataset
    boxes = replace(dataset.boxes, xywh=dataset.boxes.xywh + np.array([step, step, -step, -step]))
    return replace(dataset, boxes=boxes)


def devkit_root(folder: str) -> str:
    """The folder that holds ImageSets and labelmap.txt."""
    is_inner = os.path.basename(os.path.abspath(folder)).lower() == "annotations"
    return os.path.normpath(os.path.join(folder, os.pardir)) if is_inner else folder


def image_sets(source: Source, home: str) -> dict[str, dict[str, None]]:
    """The stems of each split."""
    folder = os.path.join(home, "ImageSets", "Main")
    folder = folder if source.store.is_folder(folder) else os.path.dirname(folder)
    listed = source.store.files_in(folder, deep=False)
    files = {name[:-4]: name for name in listed if suffix_of(name) == "txt"}
    splits = {}
    for split, name in files.items():
        with source.reading(name):
            lines = [line.strip() for line in source.text(os.path.join(folder, name)).splitlines()]
            lines = [composed(line.replace("\\", "/")) for line in lines if line]
            lines = [line.rpartition("Annotations/")[2] for line in lines]  # PaddleDetection's form
            is_per_class = "_" in split and all(re.search(r"\s(-?1|0)$", line) for line in lines)
            if lines and not is_per_class:
                splits[split] = dict.fromkeys(
                    stem_of(line.rpartition("JPEGImages/")[2]).removesuffix(".xml")
                    for line in lines
                )
    if splits.keys() == {"train", "trainval"} and splits["train"] == splits["trainval"]:
        del splits["train"]  # the two names that tools try for a dataset without splits
    return splits


def shelved_files(folder: Source) -> Shelved:
    """The XML files of a devkit tree or a flat folder, by the lists that they are in."""
    lists = image_sets(folder, folder.path)
    lists.pop("trainval", None)  # the other two together, or the name for no split
    shelved: Shelved = {
        f"ImageSets/Main/{name}.txt": {""}
        for name in ("default", "train")
        if name not in lists or name == "default"
    }
    for name in folder.names("xml"):
        if name.lower().startswith("annotations/") or "/" not in name:
            stem = composed(name.partition("/")[2] or name)[: -len(".xml")]
            shelved[name] = {plain_split(split) for split in lists if stem in lists[split]} or {""}
    return shelved


def label_map(source: Source, home: str, used: set[str]) -> list[str]:
    """CVAT's list of classes, whose lines are name:colour:parts:actions."""
    path, meta = (os.path.join(home, name) for name in ("labelmap.txt", META_FILE))
    if source.is_folder and source.store.is_file(meta):
        source.used.append(meta)
        return read_json(source.open(meta, SETTINGS_FILE_LIMIT), None, _Meta).labels
    if not source.is_folder or not source.store.is_file(path):
        return []
    lines = [line.strip() for line in source.text(path, SETTINGS_FILE_LIMIT).splitlines()]
    entries = [line for line in lines if line and not line.startswith("# label:")]
    if "background" not in used:  # CVAT adds it to every export
        entries = [entry for entry in entries if entry != "background:0,0,0::"]
    return [name for entry in entries if (name := entry.rsplit(":", 3)[0])]


def read_results(source: Source, names: list[str], collector: Collector) -> None:
    files = {name: found for name in names if (found := RESULT_FILE.fullmatch(base_of(name)))}
    wanted = split_kind(source.inputs.split or "")
    files = {name: f for name, f in files.items() if split_kind(f[2]) == wanted} or files
    runs = sorted({name[: -len(found[3]) - 4] for name, found in files.items()})
    if len(runs) > 1:
        raise InputError(
            f"{source.path}: holds the results of several runs or splits ({first_few(runs)}); "
            "choose with --split, or keep one run to a folder"
        )
    collector.declare(found[3] for found in files.values())
    for name, found in track(files.items(), "Reading result files"):
        path = source.path_of(name)
        with source.reading(path):
            for line, text in enumerate(source.text(path, DATASET_FILE_LIMIT).splitlines(), 1):
                if not text.strip():
                    continue
                stem, *cells = text.rsplit(None, 5)
                try:
                    if len(cells) != 5:
                        raise ValueError("a row must be: image score xmin ymin xmax ymax")
                    score, *corners = map(number, cells, ("score", *CORNERS))
                except ValueError as error:
                    raise InputError(f"{path}:{line}: {error}") from None
                collector.box(collector.image(stem), found[3], corners, score)
