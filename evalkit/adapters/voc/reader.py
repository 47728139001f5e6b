"""Pascal VOC: XML files, flat or in the devkit's tree, and the devkit's result files."""

from functools import partial

from evalkit._support.processes import SharedWork
from evalkit.adapters.collector import OTHER_FILES, PARTS, Collector
from evalkit.adapters.details import is_simple
from evalkit.adapters.format import Format
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import LabelFile, Source
from evalkit.adapters.voc.devkit import (
    META_FILE,
    RESULT_FILE,
    devkit_root,
    image_sets,
    label_map,
    read_results,
    shelved_files,
    shifted,
)
from evalkit.adapters.voc.pages import Page, parse_all
from evalkit.adapters.voc.writer import write_voc
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NEVER_LABELLED, attributes
from evalkit.schema.naming import base_of, composed
from evalkit.schema.notices import Notice
from evalkit.storage.disk import Disk

FILES_PER_PART, PARTS_WORTH_A_HELPER = 100, 15
COPIES = Notice(
    "copies-of-annotations", "XML files in folders that repeat Annotations, passed over"
)
NO_XML = Notice("listed-without-xml", "Listed images that have no XML file, taken as background")


def is_voc(file: Sample) -> bool:
    return file.xml_root == "annotation" or RESULT_FILE.fullmatch(file.name) is not None


def read_voc(source: Source) -> Dataset:
    collector = Collector(source)
    results = [name for name in source.names("txt") if RESULT_FILE.fullmatch(base_of(name))]
    # A devkit holds both the labels and the results.
    if results and (source.as_detections or not source.is_folder or not source.names("xml")):
        read_results(source, results, collector)
    else:
        _read_annotations(source, collector)
    source.facts["inclusive"] = source.inputs.voc_origin == 1
    return shifted(collector.dataset(), -source.inputs.voc_origin)


def _read_annotations(source: Source, collector: Collector) -> None:
    found = source.label_files(_without_copies(source.names("xml"), collector))
    homes = {folder: devkit_root(folder) for folder in dict.fromkeys(file.folder for file in found)}
    splits = {
        folder: image_sets(source, home) for folder, home in homes.items() if source.is_folder
    }
    # Only the wanted split's files need parsing: VOC2012's val is a third of its folder.
    files, wanted = found, source.inputs.split or ""
    if any(wanted in lists for lists in splits.values()):
        files = [f for f in found if composed(f.stem) in splits[f.folder].get(wanted, ())]

    pages = _parsed(files, source)
    used = {each[0] for page in pages if isinstance(page, Page) for each in page.objects}
    for home in dict.fromkeys(homes.values()):
        collector.declare(label_map(source, home, used))
    rows: dict[str, dict[str, int | None]] = {folder: {} for folder in homes}
    for file in found:
        rows[file.folder][composed(file.stem)] = None
    for file, page in zip(files, pages, strict=True):
        if page is None:
            collector.count(OTHER_FILES, file.path)
        elif isinstance(page, str):
            source.fail(page)
        else:
            rows[file.folder][composed(file.stem)] = _add(page, file, collector)
    for folder, lists in splits.items():
        _add_splits(lists, rows[folder], folder, collector)


def _without_copies(names: list[str], collector: Collector) -> list[str]:
    """Beside a folder called Annotations, one that repeats its files is a backup or a model's."""
    parts = [name.split("/") for name in names]
    originals = {(*path[:-2], path[-1]) for path in parts if path[-2:-1] == ["Annotations"]}
    copies = {
        tuple(path[:-1])
        for path in parts
        if originals
        and path[-2:-1] not in ([], ["Annotations"])
        and (*path[:-2], path[-1]) in originals
    }
    kept = []
    for name, path in zip(names, parts, strict=True):
        if copies and tuple(path[:-1]) in copies:
            collector.count(COPIES, path[-2])
        else:
            kept.append(name)
    return kept


def _parsed(files: list[LabelFile], source: Source) -> list[Page | str | None]:
    paths = [file.path for file in files]
    parts = [paths[at : at + FILES_PER_PART] for at in range(0, len(paths), FILES_PER_PART)]
    helpers = len(parts) // PARTS_WORTH_A_HELPER if isinstance(source.store, Disk) else 0
    open_file = source.store.open if source.is_folder else source.open
    work = SharedWork(partial(parse_all, open_file, source.inputs.encoding), parts, helpers)
    return [page for part in work.results("Reading XML files") for page in part]


def _add(page: Page, file: LabelFile, collector: Collector) -> int:
    image = collector.image_of(file, page.size, page.filename)
    for name, corners, score, difficult, line, stated, shapes in page.objects:
        fields = stated and attributes(stated)
        collector.box(
            image,
            name,
            corners,
            score,
            difficult=difficult,
            line=line,
            fields=fields,
            shapes=shapes,
        )
    if page.others:
        collector.describe(image, attributes(page.others))
    if page.with_parts:
        collector.leave_out(PARTS, image, page.with_parts)
    return image


def _add_splits(
    lists: dict[str, dict[str, None]],
    rows: dict[str, int | None],
    folder: str,
    collector: Collector,
) -> None:
    """`rows` has each XML file's image, or None for one that was not read."""
    for split, stems in lists.items():
        if rows.keys().isdisjoint(stems):  # a list of something else
            continue
        for stem in (stem for stem in stems if stem not in rows):
            rows[stem] = image = collector.image_of(LabelFile(folder, stem, "", folder))
            collector.count(NO_XML, image)
            collector.marks[NEVER_LABELLED][image] = True
        members = {row for stem in stems if (row := rows[stem]) is not None}
        if members:
            collector.splits[split] = sorted(members.union(collector.splits.get(split, ())))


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
            "sizes",
            "oriented",
        ),
        writes="folder",
        needs=("a split for each image", "whole pixels", "upright pictures"),
        keeps=is_simple,
        shelved=shelved_files,
        companion_paths=("ImageSets/Main/*.txt", "labelmap.txt", META_FILE),
    )
]
