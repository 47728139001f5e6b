"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import os
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats, Ints, cut_by_cost, totals_before
from evalkit._support.progress import track
from evalkit.adapters.collector import OTHER_FILES
from evalkit.adapters.dota import is_dota
from evalkit.adapters.folders import SPLIT_KINDS, spelt_like
from evalkit.adapters.format import Feature, Format, shelves
from evalkit.adapters.kitti import is_kitti
from evalkit.adapters.parsing.values import NUMBERS_OR_NOTHING
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.adapters.yolo import rows as yolo_rows
from evalkit.adapters.yolo.layout import Entry, find_entries, is_image_list
from evalkit.adapters.yolo.rows import Rows, looks_like_row
from evalkit.adapters.yolo.settings import find_settings, is_settings
from evalkit.adapters.yolo.writer import write_yolo
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column, marked
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NEVER_LABELLED
from evalkit.schema.images import Images
from evalkit.schema.naming import PathIndex, stem_of
from evalkit.schema.notices import Notice
from evalkit.storage.pictures import Folder, Home
from evalkit.storage.store import Store

CHARACTERS_PER_BLOCK = 1 << 18
MISSING_SPLIT = Notice("missing-split", "Splits that the settings name but that are not there")
UNLISTED = Notice("unlisted-labels", "Label files in no split of the settings, left out", loss=True)
TRACK_IDS = Notice(
    "track-ids",
    "Rows whose last column is taken for a track id, as it has only whole numbers",
    "Scores are fractions from 0 to 1",
)
ORPHANS = Notice(
    "labels-without-picture",
    "Label files without a picture, which a trainer would skip",
    "To skip them here too, pass --missing-images skip",
)


def is_yolo(file: Sample) -> bool:
    row = file.first_row
    return is_settings(file) or (
        file.name.endswith(".txt")
        and looks_like_row(row)
        and not is_kitti(file)
        and not is_dota(file)
    )


def read_yolo(source: Source) -> Dataset:
    settings = find_settings(source)
    found, missing_splits = find_entries(source, settings)
    has_pictures = any(entry.picture for entry in found)
    entries, texts, strays = [], [], []
    for entry in track(found, "Reading label files"):
        with source.reading(entry.label):
            is_alone = entry.label and not entry.picture and source.path != entry.label
            if is_alone and _is_companion(source, entry.label):
                continue
            if is_alone and has_pictures and not source.sample(entry.label).has(NUMBERS_OR_NOTHING):
                strays.append(os.path.basename(entry.label))
                continue
            texts.append(yolo_rows.tidy(source.text(entry.label)) if entry.label else "")
            entries.append(entry)

    keypoints = settings.keypoints or source.inputs.kpt_shape
    rows = _parse(source, entries, texts, keypoints)
    notices = MISSING_SPLIT.counted(len(missing_splits), missing_splits)
    notices += OTHER_FILES.counted(len(strays), strays)
    notices += _unlisted(source, found) if settings.splits and not source.inputs.split else ()
    sixth = rows.last[rows.beyond == 1]
    is_whole = len(sixth) and (sixth == np.trunc(sixth)).all()
    if is_whole and (sixth.max() > 1 or (sixth.min() == 0 and not source.as_detections)):
        notices += TRACK_IDS.counted(len(sixth))
        rows.score[rows.beyond == 1] = np.nan
        rows.is_tracked[rows.beyond == 1] = True
    extras = _shape_columns(rows, keypoints[1] if keypoints else 3)
    if rows.is_tracked.any():
        extras["fields"] = Column.deferred(partial(_track_ids, rows.last), rows.is_tracked)
    xywh = to_xywh(rows.cxcywh, "cxcywh")
    boxes = Boxes.of(rows.file, rows.label, xywh, score=rows.score, line=rows.line, extras=extras)

    orphans = [row for row, entry in enumerate(entries) if not entry.picture]
    if not has_pictures and source.inputs.picture_folder and not source.as_detections:
        entries += _background(entries, source.inputs.picture_folder)
    images = _image_table(entries, source.store)
    if has_pictures and not boxes.scored and source.inputs.missing_images == "keep":
        notices += ORPHANS.counted(len(orphans), images.examples(orphans))

    count = max(settings.classes, rows.label.max(initial=-1) + 1)
    source.facts |= {"layout": "cxcywh", "offered": settings.names, "pose_shape": keypoints}
    classes = Classes.bare(range(count), "index")
    return Dataset(images, classes, boxes, "fractions", notices, settings.of_poses)


def _shape_columns(rows: Rows, per_point: int) -> dict[str, Column]:
    """Polygons are oriented boxes if they all have four corners."""
    has_shape = rows.shape_length > 0
    if not has_shape.any():
        return {}
    if not rows.is_polygon.any():
        name, numbers, length = "keypoints", rows.shape_numbers, rows.shape_length
        if per_point == 2:  # such a file marks an unlabelled point by putting it at or past 0, 0
            points = numbers.reshape(-1, 2)
            numbers = np.column_stack([points, 2 * (points > 0).any(axis=1)]).ravel()
            length = length // 2 * 3
    else:
        is_oriented = (rows.shape_length[has_shape] == 8).all()
        name, numbers, length = (
            "oriented" if is_oriented else "mask",
            rows.shape_numbers,
            rows.shape_length,
        )
    supplier = partial(_shapes_of, numbers, totals_before(length), name == "mask")
    return {name: Column.deferred(supplier, has_shape)}


def _shapes_of(numbers: Floats, start: Ints, is_mask: bool, rows: Ints) -> list[Any]:
    ends = zip(start[rows].tolist(), start[rows + 1].tolist(), strict=True)
    shapes = [numbers[first:last].tolist() for first, last in ends]
    return [[ring] for ring in shapes] if is_mask else shapes


def _track_ids(last_columns: Floats, rows: Ints) -> list[dict[str, int]]:
    return [{"track_id": int(id_)} for id_ in last_columns[rows].tolist()]


def _unlisted(source: Source, entries: list[Entry]) -> tuple[Notice, ...]:
    """Folders under labels/ that no split of the settings leads to."""
    read = {os.path.abspath(folder) for folder in {os.path.dirname(e.label) for e in entries}}
    folders = Counter(name.rpartition("/")[0] for name in source.names("txt"))
    unread = [
        folder
        for folder in folders
        if folder.startswith("labels/") and os.path.abspath(source.path_of(folder)) not in read
    ]
    return UNLISTED.counted(sum(folders[folder] for folder in unread), unread)


def _is_companion(source: Source, path: str) -> bool:
    """Whether a text file without a picture is a read-me, or a list of images or of names."""
    name = os.path.basename(path).lower()
    usual = ("readme", "licen", "note", "class", "label", "name", "predefined", "image", "log")
    if not name.startswith((*usual, "train", "val", "test", "requirements", "default")):
        return False
    sample = source.sample(path)
    stem_is_plain = not any(character.isdigit() for character in name)
    if not sample.first_row:
        return stem_is_plain
    rows = sample.head.splitlines()[:20]
    return is_image_list(sample) or (stem_is_plain and not any(map(looks_like_row, rows)))


def _parse(
    source: Source, entries: list[Entry], texts: list[str], keypoints: tuple[int, int] | None
) -> Rows:
    parts = []
    for block in cut_by_cost(np.array([len(text) for text in texts], int), CHARACTERS_PER_BLOCK):

        def fail(file: int, line: int, fault: str, first: int = block.start) -> None:
            source.fail(f"{entries[first + file].label}:{line}: {fault}")

        rows = yolo_rows.parse(texts[block], keypoints, fail)
        parts.append(rows._replace(file=rows.file + block.start))
    return Rows._make(map(np.concatenate, zip(*parts, strict=True)))


def _background(entries: list[Entry], folder: Folder) -> list[Entry]:
    """Pictures without a label file, from those subfolders of --images that have labelled ones."""
    pictures = folder.pictures()
    index = PathIndex(map(stem_of, pictures))
    labelled, splits_in = set[int](), dict[str, set[str]]()
    for entry in entries:
        for row in index.find("/".join([*entry.splits[:1], entry.stem]))[0]:
            labelled.add(row)
            splits_in.setdefault(os.path.dirname(pictures[row]), set()).update(entry.splits)
    found = []
    for row, name in enumerate(pictures):
        splits = splits_in.get(os.path.dirname(name))
        if row not in labelled and splits is not None:
            only_split = list(splits) if len(splits) == 1 else []
            found.append(Entry(stem_of(name), folder.path, name, splits=only_split))
    return found


def _image_table(entries: list[Entry], store: Store) -> Images:
    splits: dict[str, list[int]] = {}
    for row, entry in enumerate(entries):
        for split in entry.splits:
            splits.setdefault(split, []).append(row)
    folders = {}
    for folder in {entry.folder for entry in entries}:
        path = os.path.abspath(folder)
        # Ultralytics saves a run's pictures beside its labels folder.
        places = [path, os.path.dirname(path)] if os.path.basename(path) == "labels" else [path]
        folders[folder] = tuple(Folder(store, spelt_like(folder, place)) for place in places)
    return Images.of(
        [entry.picture or entry.stem for entry in entries],
        stems=[entry.stem for entry in entries],
        splits=splits,
        homes=[Home(entry.label, folders[entry.folder]) for entry in entries],
        extras=marked(NEVER_LABELLED, [not entry.label for entry in entries]),
    )


_HOLDS: tuple[Feature, ...] = (
    "scores",
    "splits",
    "empty images",
    "unused classes",
    "spaces",
    "masks",
    "oriented",
    "quadrilaterals",
    "keypoints",
)

FORMATS = [
    Format(
        "yolo",
        "YOLO text labels, in Ultralytics and Darknet layouts",
        ("txt", "yaml", "yml", "data"),
        is_yolo,
        read_yolo,
        write_yolo,
        holds=_HOLDS,
        for_detections=(*_HOLDS, "tracks"),
        needs=("a split for each image", "no scores beside pictures"),
        usual_shapes=(),
        unit="fractions",
        writes="folder",
        shelved=shelves(
            r"labels/(?P<split>[^/]+)\.cache",
            r"labels/(?:(?P<split>[^/]+)/)?.+\.txt",
            r"(?P<split>train|val\w*|test)/labels/.+\.txt",
            r"(?P<loose>[^/]+)\.txt",
        ),
        companion_paths=(
            "labels/*.cache",
            "darknet/obj.*",
            *(f"darknet/{split}.txt" for split in SPLIT_KINDS),
        ),
        unlabelled_is_background=True,
    )
]
