"""YOLO text labels, in the layouts of Ultralytics and Darknet."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np

from evalkit.arrays import cut_by_cost
from evalkit.boxes import Boxes
from evalkit.dataset import Classes, Dataset, Folder, Images
from evalkit.formats import yolo_rows
from evalkit.formats.base import Format
from evalkit.formats.collector import OTHER_FILES, SHAPES_AS_BOXES
from evalkit.formats.kitti import is_kitti
from evalkit.formats.sample import Sample, sample_of
from evalkit.formats.source import Source
from evalkit.formats.yolo_layout import Entry, find_entries, is_image_list
from evalkit.formats.yolo_rows import Rows, looks_like_row
from evalkit.formats.yolo_settings import find_settings, is_settings
from evalkit.formats.yolo_writer import write_yolo
from evalkit.geometry import to_xywh
from evalkit.naming import PathIndex, stem_of
from evalkit.notices import Notice
from evalkit.pictures import list_pictures
from evalkit.progress import track
from evalkit.text import NUMBERS_OR_NOTHING

CHARACTERS_PER_BLOCK = 1 << 18
MISSING_SPLIT = Notice("missing-split", "Splits that the settings name but that are not there")
UNLISTED = Notice("unlisted-labels", "Label files in no split of the settings, left out", loss=True)
TRACK_IDS = Notice(
    "track-ids",
    "Rows whose sixth column is taken for a track id, as it has only whole numbers",
    "Scores are fractions from 0 to 1",
    loss=True,
)
ORPHANS = Notice(
    "labels-without-picture",
    "Label files without a picture, which a trainer would skip",
    "To skip them here too, pass --missing-images skip",
)


def is_yolo(file: Sample) -> bool:
    row = file.first_row
    return is_settings(file) or (
        file.name.endswith(".txt") and looks_like_row(row) and not is_kitti(file)
    )


def read_yolo(source: Source) -> Dataset:
    settings = find_settings(source)
    found, missing_splits = find_entries(source, settings)
    has_pictures = any(entry.picture for entry in found)
    entries, texts, strays = [], [], []
    for entry in track(found, "Reading label files"):
        with source.reading(entry.label):
            is_alone = entry.label and not entry.picture and source.path != entry.label
            if is_alone and _is_companion(entry.label):
                continue
            if is_alone and has_pictures and not sample_of(entry.label).has(NUMBERS_OR_NOTHING):
                strays.append(os.path.basename(entry.label))
                continue
            texts.append(yolo_rows.tidy(source.text(entry.label)) if entry.label else "")
            entries.append(entry)

    keypoints = settings.keypoints or source.inputs.kpt_shape
    rows = _parse(source, entries, texts, keypoints)
    notices = MISSING_SPLIT.counted(len(missing_splits), missing_splits)
    notices += OTHER_FILES.counted(len(strays), strays)
    notices += _unlisted(source, found) if settings.splits and not source.inputs.split else ()
    sixth = rows.last[rows.columns == 6]
    is_whole = len(sixth) and (sixth == np.trunc(sixth)).all()
    if is_whole and (sixth.max() > 1 or (sixth.min() == 0 and not source.as_detections)):
        notices += TRACK_IDS.counted(len(sixth))
        rows.score[rows.columns == 6] = np.nan
    boxes = Boxes.of(
        rows.file, rows.label, to_xywh(rows.cxcywh, "cxcywh"), score=rows.score, line=rows.line
    )

    orphans = [row for row, entry in enumerate(entries) if not entry.picture]
    if not has_pictures and source.inputs.images is not None and not source.as_detections:
        entries += _background(entries, os.fspath(source.inputs.images))
    images = _image_table(entries)
    if has_pictures and not boxes.scored and source.inputs.missing_images == "keep":
        notices += ORPHANS.counted(len(orphans), images.examples(orphans))

    count = max(settings.classes, rows.label.max(initial=-1) + 1)
    classes = replace(Classes.bare(range(count), "index"), offered=settings.names)
    dataset = Dataset(
        images, classes, boxes, "fractions", notices, layout="cxcywh", keypoints=keypoints
    )
    advice = "" if keypoints else "If these are poses, give their shape with --kpt-shape K D"
    return dataset.with_notices(
        dataset.notice(replace(SHAPES_AS_BOXES, advice=advice), rows.is_shape)
    )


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


def _is_companion(path: str) -> bool:
    """Whether a text file without a picture is a read-me, or a list of images or of names."""
    name = os.path.basename(path).lower()
    usual = ("readme", "licen", "note", "class", "label", "name", "predefined", "image", "log")
    if not name.startswith((*usual, "train", "val", "test", "requirements", "default")):
        return False
    sample = sample_of(path)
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


def _background(entries: list[Entry], folder: str) -> list[Entry]:
    """Pictures without a label file, from those subfolders of --images that have labelled ones."""
    pictures = list_pictures(folder)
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
            found.append(Entry(stem_of(name), folder, name, splits=[*splits] * (len(splits) == 1)))
    return found


def _image_table(entries: list[Entry]) -> Images:
    splits: dict[str, list[int]] = {}
    for row, entry in enumerate(entries):
        for split in entry.splits:
            splits.setdefault(split, []).append(row)
    folders = {}
    for folder in {entry.folder for entry in entries}:
        path = os.path.abspath(folder)
        # Ultralytics saves a run's pictures beside its labels folder.
        above = [os.path.dirname(path)] * (os.path.basename(path) == "labels")
        folders[folder] = tuple(map(Folder, [path, *above]))
    return Images.of(
        [entry.picture or entry.stem for entry in entries],
        stems=[entry.stem for entry in entries],
        splits=splits,
        sources=[entry.label for entry in entries],
        folders=[folders[entry.folder] for entry in entries],
    )


FORMATS = [
    Format(
        "yolo",
        "YOLO text labels, in Ultralytics and Darknet layouts",
        ("txt", "yaml", "yml", "data"),
        is_yolo,
        read_yolo,
        write_yolo,
        holds=("scores", "splits", "empty images", "unused classes", "spaces"),
        unit="fractions",
        writes="folder",
        label_paths=(
            "labels/*.txt",
            *(f"{split}/labels/*.txt" for split in ("train", "val*", "test")),
        ),
        companion_paths=("labels/*.cache",),
    )
]
