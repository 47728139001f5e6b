"""Where a YOLO dataset keeps its labels and pictures."""

import os
from dataclasses import dataclass, field, replace
from functools import cache

from evalkit.adapters.folders import SPLIT_KINDS, labels_for, spelt_like, twin_folder
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.adapters.yolo.settings import (
    Settings,
    candidates,
)
from evalkit.errors import InputError, first_few
from evalkit.schema.naming import PICTURE_SUFFIXES, base_of, composed, split_kind, stem_of
from evalkit.storage.store import Store, suffix_of


@dataclass
class Entry:
    """An image, known by its picture, its label file or both."""

    stem: str
    folder: str  # where its picture is, or would be
    picture: str = ""  # relative to the folder
    label: str = ""
    splits: list[str] = field(default_factory=list)


def is_image_list(file: Sample) -> bool:
    return suffix_of(file.name) == "txt" and suffix_of(file.first_row.strip()) in PICTURE_SUFFIXES


def find_entries(source: Source, settings: Settings) -> tuple[list[Entry], list[str]]:
    """The dataset's images, and the splits that its settings name but that are not there."""
    declared = settings.splits
    if not source.is_folder and is_image_list(source.sample(source.path)):
        declared = {source.split_named_by(source.path): [os.path.basename(source.path)]}
    elif source.is_folder and not settings.path:
        declared = _lists_in(source)
    entries: dict[tuple[str, str], Entry] = {}
    missing = []
    roots = settings.roots if declared is settings.splits and settings.roots else [source.root]
    for split, places in splits_to_read(declared, source.inputs.split).items():
        at = {place: _entries_at(source, place, roots) for place in places}
        found = [entry for entries_there in at.values() for entry in entries_there]
        if not found:
            missing.append(split)
        elif empty := [place for place in places if not at[place]]:
            source.fail(
                f"{settings.path}: a part of {split} is missing ({first_few(empty)}); restore it "
                "or remove it from the list"
            )
        for entry in found:
            known = entries.setdefault((entry.folder, entry.stem), entry)
            if split and split not in known.splits:
                known.splits.append(split)
    if entries:
        return list(entries.values()), missing

    scanned = _scan(
        replace(source, path=source.root, file=None) if settings.path == source.path else source
    )
    if declared and not scanned:
        tried = first_few(place for places in declared.values() for place in places)
        raise InputError(
            f"{settings.path or source.path}: found no images or labels at {tried}; correct "
            "the paths"
        )
    return scanned, []


def _lists_in(source: Source) -> dict[str, list[str]]:
    """Darknet's train.txt and val.txt, where they divide a dataset that has no settings."""
    names = [name for name in source.names("txt") if split_kind(name[:-4]) in SPLIT_KINDS]
    lists = {
        name[:-4]: [name] for name in names if is_image_list(source.sample(source.path_of(name)))
    }
    return lists if len(lists) > 1 else {}


def splits_to_read(declared: dict[str, list[str]], wanted: str | None) -> dict[str, list[str]]:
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


def existing_place(store: Store, place: str, roots: list[str]) -> str | None:
    """The list of images or the folder that a path in the settings leads to."""
    paths = candidates(place, roots)
    if suffix_of(place) == "txt":
        return next(filter(store.is_file, paths), None)
    return next((path for path in paths if store.is_folder(labels_for(store, path))), None)


def _entries_at(source: Source, place: str, roots: list[str]) -> list[Entry]:
    path = existing_place(source.store, place, roots)
    if path is None:
        return []
    is_list = suffix_of(place) == "txt"
    return _listed(source, path, roots) if is_list else _entries_in(source.store, path)


def _entries_in(store: Store, folder: str, *, deep: bool = True) -> list[Entry]:
    """The images of a folder of pictures, of labels or of both."""
    labels = labels_for(store, folder)
    pictures = (
        folder
        if labels != folder
        else twin_folder(store, folder, ("labels",), ("images", "JPEGImages", "Images")) or folder
    )
    listings = {place: store.files_in(place, deep=deep) for place in {pictures, labels}}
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
        folder = existing_place(source.store, stated or ".", roots)
        if folder is None:
            raise InputError(
                f"{path}: lists images in {stated}, which is not there; correct the paths"
            )
        return folder, {
            composed(entry.stem): entry for entry in _entries_in(source.store, folder, deep=False)
        }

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
                prefix + entry.stem,
                spelt_like(path, common),
                entry.picture and prefix + entry.picture,
                entry.label,
            )
        )
    return moved


def _scan(source: Source) -> list[Entry]:
    """Without settings, the folders' names tell the splits."""
    if not source.is_folder:
        stem = os.path.splitext(source.listing[0])[0]
        known = (e for e in _entries_in(source.store, source.root, deep=False) if e.stem == stem)
        entry = next(known, Entry(stem, source.root))
        return [Entry(stem, entry.folder, entry.picture, source.path)]
    texts = source.label_files(source.names("txt"))
    places = {file.folder: file.split for file in texts}
    inner = {place: split for place, split in places.items() if place != source.root}
    if not inner:
        return _entries_in(source.store, source.root)
    entries = []
    for place, split in places.items():
        below = tuple(
            os.path.join(other, "") for other in inner if other.startswith(os.path.join(place, ""))
        )
        here = _entries_in(source.store, place)
        if below:  # the layout folders inside it have their own turn
            labelled = [
                entry for entry in here if entry.label and not entry.label.startswith(below)
            ]
            folders = {entry.stem.rpartition("/")[0] for entry in labelled if entry.picture}
            here = labelled + [
                e for e in here if not e.label and e.stem.rpartition("/")[0] in folders
            ]
        for entry in here:
            entry.splits = [split] if split else []
        entries += here
    return entries
