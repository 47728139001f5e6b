"""Pascal VOC: XML files, flat or in the devkit's tree, and the devkit's result files."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from evalkit.dataset import Dataset, base_of, split_kind, stem_of
from evalkit.errors import InputError, some
from evalkit.files import list_files, suffix_of
from evalkit.formats.base import Format, Sample
from evalkit.formats.collector import ATTRIBUTES, MASKS, OTHER_FILES, Collector
from evalkit.formats.output import Output, Row, extension, rows_by_image, safe_name, size_of
from evalkit.formats.source import LabelFile, Source
from evalkit.formats.voc_xml import CORNERS, parse_all
from evalkit.formats.xml_files import escaped
from evalkit.helpers import SharedWork
from evalkit.naming import composed
from evalkit.notices import Notice
from evalkit.progress import track
from evalkit.text import DATASET_FILE_LIMIT, SETTINGS_FILE_LIMIT, number

FILES_PER_PART, PARTS_WORTH_A_HELPER = 100, 15
RESULT_FILE = re.compile(r"(?i)(comp\d.*?)_det_([^_]+)_(.+)\.txt")
NO_XML = Notice("listed-without-xml", "Listed images that have no XML file, taken as background")
NOT_JPEG = Notice("named-jpg", "Pictures of other types named .jpg, as the devkit tree requires")


def is_voc(file: Sample) -> bool:
    return file.xml_root == "annotation" or RESULT_FILE.fullmatch(file.name) is not None


def read_voc(source: Source) -> Dataset:
    collector = Collector(source)
    results = [name for name in source.names("txt") if RESULT_FILE.fullmatch(base_of(name))]
    # A devkit holds both the labels and the results.
    if results and (source.as_detections or not source.is_folder or not source.names("xml")):
        _read_results(source, results, collector)
    else:
        _read_annotations(source, collector)
    return _shifted(collector.dataset(), -source.inputs.voc_origin)


def _shifted(dataset: Dataset, step: int) -> Dataset:
    """Move the min corners only, which turns 1-based inclusive pixels into plain coordinates."""
    if not step:
        return dataset
    boxes = replace(dataset.boxes, xywh=dataset.boxes.xywh + np.array([step, step, -step, -step]))
    return replace(dataset, boxes=boxes, inclusive=step < 0)


def _read_annotations(source: Source, collector: Collector) -> None:
    files = source.label_files(source.names("xml"))
    trees: dict[str, list[LabelFile]] = {}
    for file in files:
        trees.setdefault(file.folder, []).append(file)
    homes = {folder: _home_of(folder) for folder in trees}
    splits = {folder: _image_sets(source, homes[folder]) for folder in trees if source.is_folder}
    # Only the wanted split's files need parsing: VOC2012's val is a third of its folder.
    if any(source.inputs.split in lists for lists in splits.values()):
        wanted = {
            folder: lists.get(source.inputs.split or "", {}) for folder, lists in splits.items()
        }
        files = [file for file in files if composed(file.stem) in wanted[file.folder]]

    paths = [file.path for file in files]
    parts = [paths[at : at + FILES_PER_PART] for at in range(0, len(paths), FILES_PER_PART)]
    work = SharedWork(
        partial(parse_all, encoding=source.inputs.encoding),
        parts,
        len(parts) // PARTS_WORTH_A_HELPER,
    )
    pages = [page for part in work.results("Reading XML files") for page in part]

    used = {found[0] for page in pages if isinstance(page, tuple) for found in page.objects}
    for home in dict.fromkeys(homes.values()):
        collector.declare(_label_map(source, home, used))
    rows = {}
    for file, page in zip(files, pages, strict=True):
        if page is None:
            collector.count(OTHER_FILES, file.path)
        elif isinstance(page, str):
            source.fail(page)
        else:
            image = collector.image_of(file, page.size, page.filename)
            rows[file.folder, composed(file.stem)] = image
            for name, corners, score, difficult, line in page.objects:
                collector.box(image, name, corners, score, difficult=difficult, line=line)
            if page.with_attributes:
                collector.count(ATTRIBUTES, image, page.with_attributes)
            if page.polygons:
                collector.count(MASKS, image, page.polygons)

    for folder, lists in splits.items():
        present = {composed(file.stem) for file in trees[folder]}
        for split, stems in lists.items():
            for stem in stems if present & stems.keys() else ():
                if stem not in present and (folder, stem) not in rows:
                    rows[folder, stem] = collector.image_of(LabelFile(folder, stem, "", folder))
                    collector.count(NO_XML, rows[folder, stem])
                if (folder, stem) in rows:
                    collector.splits.setdefault(split, []).append(rows[folder, stem])
    collector.splits = {name: sorted(set(members)) for name, members in collector.splits.items()}


def _home_of(folder: str) -> str:
    """The folder that holds ImageSets and labelmap.txt."""
    is_inner = os.path.basename(os.path.abspath(folder)).lower() == "annotations"
    return os.path.normpath(os.path.join(folder, os.pardir)) if is_inner else folder


def _image_sets(source: Source, home: str) -> dict[str, dict[str, None]]:
    """The stems of each split."""
    folder = os.path.join(home, "ImageSets", "Main")
    folder = folder if os.path.isdir(folder) else os.path.dirname(folder)
    files = {name[:-4]: name for name in list_files(folder, deep=False) if suffix_of(name) == "txt"}
    splits = {}
    for split, name in files.items():
        with source.reading(name):
            lines = [line.strip() for line in source.text(os.path.join(folder, name)).splitlines()]
            lines = [composed(line.replace("\\", "/")) for line in lines if line]
            is_per_class = "_" in split and all(re.search(r"\s(-?1|0)$", line) for line in lines)
            if lines and not is_per_class:
                splits[split] = dict.fromkeys(
                    stem_of(line.rpartition("JPEGImages/")[2]).removesuffix(".xml")
                    for line in lines
                )
    return splits


def _label_map(source: Source, home: str, used: set[str]) -> list[str]:
    """CVAT's list of classes, whose lines are name:colour:parts:actions."""
    path = os.path.join(home, "labelmap.txt")
    if not source.is_folder or not os.path.isfile(path):
        return []
    lines = [line.strip() for line in source.text(path, SETTINGS_FILE_LIMIT).splitlines()]
    entries = [line for line in lines if line and not line.startswith("# label:")]
    if "background" not in used:  # CVAT adds it to every export
        entries = [entry for entry in entries if entry != "background:0,0,0::"]
    return [name for entry in entries if (name := entry.rsplit(":", 3)[0])]


def _read_results(source: Source, names: list[str], collector: Collector) -> None:
    files = {name: found for name in names if (found := RESULT_FILE.fullmatch(base_of(name)))}
    wanted = split_kind(source.inputs.split or "")
    files = {name: f for name, f in files.items() if split_kind(f[2]) == wanted} or files
    runs = sorted({name[: -len(found[3]) - 4] for name, found in files.items()})
    if len(runs) > 1:
        raise InputError(
            f"{source.path}: holds the results of several runs or splits ({some(runs)}); "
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


def write_voc(dataset: Dataset, output: Output) -> None:
    images = dataset.images
    rows = rows_by_image(_shifted(dataset, output.voc_origin))
    stems = output.file_stems(images, list(range(len(images))), flat=True)
    output.make_folder("Annotations")
    for image, stem in enumerate(track(stems, "Writing")):
        suffix = extension(images, image)
        if output.with_pictures:
            output.notices += NOT_JPEG.counted(suffix.lower() not in (".jpg", ".jpeg"), [stem])
            suffix = ".jpg"
        output.pictures[f"JPEGImages/{stem}{suffix}"] = image
        text = "".join(_annotation(base_of(stem) + suffix, size_of(images, image), rows[image]))
        output.write(text, f"Annotations/{stem}.xml")

    kinds = [split_kind(name) for name in images.splits]
    names = kinds if len(set(kinds)) == len(kinds) else list(images.splits)
    lists = {safe_name(n): r.tolist() for n, r in zip(names, images.splits.values(), strict=True)}
    if not lists or {"train", "val"} <= set(lists):
        both = sorted({*lists["train"], *lists["val"]}) if lists else range(len(stems))
        lists.setdefault("trainval", list(both))
    for name, members in lists.items():
        output.write("".join(f"{stems[row]}\n" for row in members), f"ImageSets/Main/{name}.txt")
    classes = (dataset.classes.names[row] for row in dataset.classes.real_rows)
    output.write("".join(f"{name}:::\n" for name in classes), "labelmap.txt")


def _annotation(filename: str, size: tuple[int, int], rows: list[Row]) -> Iterator[str]:
    yield (
        f"<annotation>\n  <folder>JPEGImages</folder>\n  <filename>{escaped(filename)}</filename>\n"
        f"  <size>\n    <width>{size[0]}</width>\n    <height>{size[1]}</height>\n"
        "    <depth>3</depth>\n  </size>\n  <segmented>0</segmented>\n"
    )
    for _, name, (xmin, ymin, xmax, ymax), score, _, difficult in rows:
        scored = "" if score is None else f"    <score>{score}</score>\n"
        yield (
            f"  <object>\n    <name>{escaped(name)}</name>\n    <pose>Unspecified</pose>\n"
            f"    <truncated>0</truncated>\n    <difficult>{difficult:d}</difficult>\n{scored}"
            f"    <bndbox>\n      <xmin>{xmin}</xmin>\n      <ymin>{ymin}</ymin>\n"
            f"      <xmax>{xmax}</xmax>\n      <ymax>{ymax}</ymax>\n    </bndbox>\n  </object>\n"
        )
    yield "</annotation>\n"


FORMATS = [
    Format(
        "voc",
        "Pascal VOC XML, flat or as a devkit tree, and devkit result files",
        ("xml", "txt"),
        is_voc,
        read_voc,
        write_voc,
        holds=(
            "scores",
            "difficult",
            "splits",
            "empty images",
            "unused classes",
            "spaces",
            "overhang",
        ),
        writes="folder",
        label_paths=("Annotations/*.xml",),
        companion_paths=("ImageSets/Main/*.txt",),
    )
]
