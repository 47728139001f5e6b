"""Where a YOLO dataset keeps its labels, pictures, splits and names."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from evalkit.dataset import PICTURE_SUFFIXES, base_of, split_kind, stem_of
from evalkit.errors import InputError, some
from evalkit.files import list_files, suffix_of
from evalkit.formats.base import Sample
from evalkit.formats.class_names import MOST_CLASSES, names_in, read_names, read_yaml
from evalkit.formats.registry import sample_of
from evalkit.formats.source import SPLIT_KINDS, Source, is_layout_folder, labels_for, twin_folder
from evalkit.formats.yolo_rows import looks_like_row
from evalkit.naming import composed
from evalkit.text import SETTINGS_FILE_LIMIT

NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels", "names.txt", "predefined_classes.txt")


@dataclass
class Entry:
    """An image, known by its picture, its label file or both."""

    stem: str
    folder: str  # where its picture is, or would be
    picture: str = ""  # relative to the folder
    label: str = ""
    splits: list[str] = field(default_factory=list)


@dataclass
class Layout:
    entries: list[Entry] = field(default_factory=list)
    names: tuple[str, ...] | None = None
    classes: int = 0  # how many there are, if only that is stated
    keypoints: tuple[int, int] | None = None
    missing_splits: list[str] = field(default_factory=list)


def is_settings(file: Sample) -> bool:
    if suffix_of(file.name) == "data":
        return file.has(r"(?m)^\s*(classes|names|train)\s*=")
    return suffix_of(file.name) in ("yaml", "yml") and file.has(
        r"""(?m)(^|[{,])\s*["']?(names|nc)["']?\s*:"""
    )


def is_image_list(file: Sample) -> bool:
    return suffix_of(file.name) == "txt" and suffix_of(file.first_row.strip()) in PICTURE_SUFFIXES


def find_layout(source: Source) -> Layout:
    layout, declared, roots = Layout(), dict[str, list[str]](), [source.root]
    settings = _settings_file(source)
    if settings:
        declared, roots = _read_settings(source, settings, layout)
        if os.path.abspath(os.path.dirname(settings)) != os.path.abspath(source.root) and not (
            os.path.abspath(settings).startswith(os.path.join(os.path.abspath(source.root), ""))
        ):
            declared = {}  # the user named a part of the dataset; its settings only lend names
    if layout.names is None and (path := _names_file(source)):
        layout.names = _names(source, path)
    if not source.is_folder and settings != source.path and is_image_list(sample_of(source.path)):
        declared = {source.split_named_by(source.path): [os.path.abspath(source.path)]}

    entries: dict[tuple[str, str], Entry] = {}
    for split, places in _splits_to_read(declared, source.inputs.split).items():
        found = [entry for place in places for entry in _entries_at(source, place, roots)]
        if not found:
            layout.missing_splits.append(split)
        for entry in found:
            known = entries.setdefault((entry.folder, entry.stem), entry)
            known.splits += [split] * (bool(split) and split not in known.splits)
    layout.entries = list(entries.values())
    if not entries:
        named_settings = settings == source.path
        layout.entries = _scan(Source(source.root, source.inputs) if named_settings else source)
        if declared and not layout.entries:
            tried = some(place for places in declared.values() for place in places)
            raise InputError(
                f"{settings or source.path}: found no images or labels at {tried}; correct "
                "the paths"
            )
        layout.missing_splits = []
    return layout


def _homes(source: Source) -> Iterator[str]:
    """The source's folder, and those above it as far as the names are a layout's."""
    folder = source.root
    yield folder
    for _ in range(2):
        name = os.path.basename(os.path.abspath(folder))
        if not is_layout_folder(name) and not re.fullmatch(r"obj_\w+_data", name):
            return
        folder = os.path.normpath(os.path.join(folder, os.pardir))
        yield folder


def _settings_file(source: Source) -> str | None:
    suffixes = ("yaml", "yml", "data")
    if not source.is_folder and suffix_of(source.path) in suffixes:
        return source.path
    groups = [
        [os.path.join(home, n) for n in list_files(home, deep=False)] for home in _homes(source)
    ]
    if source.is_folder:  # as when an archive unpacks into a folder of its own
        groups.insert(1, [source.path_of(name) for name in source.names(*suffixes)])
    for group in groups:
        paths = [p for p in group if suffix_of(p) in suffixes and is_settings(sample_of(p))]
        usual = [p for p in paths if os.path.basename(p).lower() in ("data.yaml", "dataset.yaml")]
        if len(usual or paths) > 1:
            raise InputError(f"{source.path}: several datasets ({some(usual or paths)}); name one")
        if paths:
            return (usual or paths)[0]
    return None


def _names_file(source: Source) -> str | None:
    inside = [source.path_of(name) for name in source.listing if _is_names_file(base_of(name))]
    above = (
        os.path.join(home, name)
        for home in _homes(source)
        for name in list_files(home, deep=False)
        if _is_names_file(name)
    )
    paths = [p for p in inside or above if not looks_like_row(sample_of(p).first_row)]
    if len(paths) > 1 and len({_names(source, path) for path in paths}) > 1:
        if source.inputs.names is not None:
            return None
        raise InputError(
            f"{source.path}: {some(paths)} name the classes differently; choose with --names"
        )
    return paths[0] if paths else None


def _is_names_file(name: str) -> bool:
    return name.lower() in NAME_FILES or suffix_of(name) == "names"


def _names(source: Source, path: str) -> tuple[str, ...]:
    source.used.append(path)
    return read_names(path, source.inputs.encoding)


def _read_settings(
    source: Source, path: str, layout: Layout
) -> tuple[dict[str, list[str]], list[str]]:
    """Fill in the names. Returns each split's places, and the folders that they may be under."""
    home = os.path.dirname(path) or "."
    settings: Any
    if suffix_of(path) == "data":
        lines = source.text(path, SETTINGS_FILE_LIMIT).splitlines()
        settings = {k.strip(): v.strip() for k, _, v in (line.partition("=") for line in lines)}
    else:
        source.used.append(path)
        settings = read_yaml(path, source.inputs.encoding)
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected keys such as names, train and val")

    names, count = settings.get("names"), settings.get("nc", settings.get("classes"))
    if names and isinstance(names, str):
        found = next((p for p in _candidates(names, [home]) if os.path.isfile(p)), None)
        if found is None and suffix_of(path) != "data":
            raise InputError(f"{path}: names must be a list, such as [cat, dog], or a map from 0")
        layout.names = _names(source, found) if found else None
    elif names:
        layout.names = names_in(names, path)
    if isinstance(count, str) and re.fullmatch(r"[0-9]{1,9}", count):
        layout.classes = min(int(count), MOST_CLASSES)
        if layout.names and len(layout.names) != layout.classes:
            raise InputError(
                f"{path}: states {count} classes but has {len(layout.names)} names; correct one"
            )
    if shape := settings.get("kpt_shape"):
        texts = shape if isinstance(shape, list) and all(isinstance(n, str) for n in shape) else []
        if not re.fullmatch(r"[1-9][0-9]{0,3} [23]", " ".join(texts)):
            raise InputError(f"{path}: kpt_shape must be like [17, 3]")
        layout.keypoints = int(texts[0]), int(texts[-1])

    splits = {}
    for key, value in settings.items():
        places = [p for p in (value if isinstance(value, list) else [value]) if isinstance(p, str)]
        places = [place for place in places if place not in ("", "null", "~") and "\0" not in place]
        is_split = split_kind(key) in SPLIT_KINDS or all(p.startswith("images/") for p in places)
        if places and is_split and key != "names":
            splits["val" if key == "valid" else key] = places
    root = settings.get("path")
    return splits, [os.path.join(home, root), home, root] if root and isinstance(root, str) else [
        home
    ]


def _splits_to_read(declared: dict[str, list[str]], wanted: str | None) -> dict[str, list[str]]:
    if alike := {
        k: v for k, v in declared.items() if wanted and split_kind(k) == split_kind(wanted)
    }:
        return alike
    # Ultralytics demands both train and val, so one set of images often stands for the two.
    distinct: dict[tuple[str, ...], str] = {}
    for name, places in declared.items():
        if tuple(places) not in distinct or base_of(places[0]) == name:
            distinct[tuple(places)] = name
    return {name: list(places) for places, name in distinct.items()}


def _candidates(path: str, roots: list[str]) -> Iterator[str]:
    """Where a stated path may lead, given that datasets move and their paths are seldom updated."""
    path = path.replace("\\", "/")
    yield from (os.path.normpath(os.path.join(root, path)) for root in roots)
    parts = [part for part in path.split("/") if part not in ("", ".")]
    for cut in range(1, len(parts)):
        if split_kind(parts[cut - 1]) in SPLIT_KINDS and cut >= len(parts) - 1:
            return  # what is left could be another split's
        yield from (os.path.normpath(os.path.join(root, *parts[cut:])) for root in roots)


def _existing_folder(place: str, roots: list[str]) -> str | None:
    return next((p for p in _candidates(place, roots) if os.path.isdir(labels_for(p))), None)


def _entries_at(source: Source, place: str, roots: list[str]) -> list[Entry]:
    if suffix_of(place) != "txt":
        folder = _existing_folder(place, roots)
        return _entries_in(folder) if folder else []
    path = next(filter(os.path.isfile, _candidates(place, roots)), None)
    return _listed(source, path, roots) if path else []


def _entries_in(folder: str, *, deep: bool = True) -> list[Entry]:
    """The images of a folder of pictures, of labels or of both."""
    labels = labels_for(folder)
    pictures = (
        folder
        if labels != folder
        else twin_folder(folder, ("labels",), ("images", "JPEGImages", "Images")) or folder
    )
    listings = {place: list_files(place, deep=deep) for place in {pictures, labels}}
    entries = {}
    for name in listings[pictures]:
        if suffix_of(name) in PICTURE_SUFFIXES:
            entries[composed(stem_of(name))] = Entry(stem_of(name), pictures, name)
    # Labels in their own folder win over any that lie beside the pictures.
    for place in dict.fromkeys([pictures, labels] if pictures == folder else [labels]):
        prefix = os.path.join(place, "")
        for name in listings[place]:
            if suffix_of(name) == "txt":
                stem = name[:-4]
                key = composed(stem) if composed(stem) in entries else composed(stem_of(stem))
                key = key if key in entries and entries[key].picture else composed(stem)
                entries.setdefault(key, Entry(stem, pictures)).label = prefix + name
    return list(entries.values())


def _listed(source: Source, path: str, roots: list[str]) -> list[Entry]:
    roots = [os.path.dirname(path) or ".", *roots, "."]

    @cache
    def folder_of(stated: str) -> tuple[str, dict[str, Entry]]:
        folder = _existing_folder(stated or ".", roots)
        if folder is None:
            raise InputError(
                f"{path}: lists images in {stated}, which is not there; correct the paths"
            )
        return folder, {composed(entry.stem): entry for entry in _entries_in(folder, deep=False)}

    entries = []
    for line in source.text(path).replace("\\", "/").replace("\0", "").splitlines():
        stated, _, name = line.strip().rpartition("/")
        if name and not line.startswith("#"):
            folder, present = folder_of(stated)
            known = present.get(composed(stem_of(name)))
            entries.append((folder, known or Entry(stem_of(name), folder)))
    # Folders below the images' common one become part of their names, to keep them apart.
    folders = {os.path.abspath(entry.folder) for _, entry in entries}
    if len(folders) < 2:
        return [entry for _, entry in entries]
    common = os.path.commonpath(folders)
    below = {f: os.path.relpath(f, common).replace(os.sep, "/") + "/" for f in folders}
    moved = []
    for _, entry in entries:
        prefix = below[os.path.abspath(entry.folder)].removeprefix("./")
        moved.append(
            Entry(
                prefix + entry.stem, common, entry.picture and prefix + entry.picture, entry.label
            )
        )
    return moved


def _scan(source: Source) -> list[Entry]:
    """Without settings, the folders' names tell the splits."""
    if not source.is_folder:
        stem = os.path.splitext(os.path.basename(source.path))[0]
        known = (e for e in _entries_in(source.root, deep=False) if e.stem == stem)
        entry = next(known, Entry(stem, source.root))
        return [Entry(stem, entry.folder, entry.picture, source.path)]
    texts = source.label_files(source.names("txt"))
    places = {file.folder: file.split for file in texts}
    inner = {place: split for place, split in places.items() if place != source.root}
    if not inner:
        return _entries_in(source.root)
    # Once there are layout folders, one that holds others contributes only its own files.
    entries = []
    for place, split in places.items():
        holds_others = any(other.startswith(os.path.join(place, "")) for other in inner)
        for entry in _entries_in(place, deep=not holds_others):
            if entry.label or not holds_others:
                entry.splits = [split] * bool(split)
                entries.append(entry)
    return entries
