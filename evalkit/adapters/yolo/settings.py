"""Finding and reading a YOLO dataset's settings and class names."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.adapters.class_names import MOST_CLASSES, names_in, read_names, read_yaml
from evalkit.adapters.folders import SPLIT_KINDS, is_layout_folder, spelt_like
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.adapters.yolo.rows import looks_like_row
from evalkit.errors import InputError, first_few
from evalkit.schema.fields import MIRRORS, NAMES_BY_CLASS, SIGMAS
from evalkit.schema.naming import base_of, split_kind
from evalkit.storage.files import SETTINGS_FILE_LIMIT
from evalkit.storage.store import suffix_of

NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels", "names.txt", "predefined_classes.txt")


@dataclass
class Settings:
    """What a data.yaml or .data file says."""

    path: str = ""
    names: tuple[str, ...] | None = None
    classes: int = 0  # how many there are, if that is stated
    keypoints: tuple[int, int] | None = None
    splits: dict[str, list[str]] = field(default_factory=dict)  # folders or image lists
    roots: list[str] = field(default_factory=list)  # what those may be relative to
    of_poses: dict[str, Any] = field(default_factory=dict)  # fields for the dataset


def is_settings(file: Sample) -> bool:
    if suffix_of(file.name) == "data":
        return file.has(r"(?m)^\s*(classes|names|train)\s*=")
    return suffix_of(file.name) in ("yaml", "yml") and file.has(
        r"""(?m)(^|[{,])\s*["']?(names|nc)["']?\s*:"""
    )


def find_settings(source: Source) -> Settings:
    path = _settings_file(source)
    settings = read_settings(source, path) if path else Settings()
    is_whole = source.is_folder and Path(os.path.abspath(path or "")).is_relative_to(
        os.path.abspath(source.root)
    )
    if path != source.path and not is_whole:
        settings.splits = {}  # the user named a part of the dataset, so these only lend names
    if settings.names is None and (path := _names_file(source)):
        settings.names = _names(source, path)
    return settings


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
        [os.path.join(home, n) for n in source.store.files_in(home, deep=False)]
        for home in _homes(source)
    ]
    if source.is_folder:  # as when an archive unpacks into a folder of its own
        groups.insert(1, [source.path_of(name) for name in source.names(*suffixes)])
    for group in groups:
        paths = [p for p in group if suffix_of(p) in suffixes and is_settings(source.sample(p))]
        usual = [p for p in paths if os.path.basename(p).lower() in ("data.yaml", "dataset.yaml")]
        if len(usual or paths) > 1:
            raise InputError(
                f"{source.path}: several datasets ({first_few(usual or paths)}); name one"
            )
        if paths:
            return (usual or paths)[0]
    return None


def _names_file(source: Source) -> str | None:
    inside = [source.path_of(name) for name in source.listing if _is_names_file(base_of(name))]
    above = (
        os.path.join(home, name)
        for home in _homes(source)
        for name in source.store.files_in(home, deep=False)
        if _is_names_file(name)
    )
    paths = [p for p in inside or above if not looks_like_row(source.sample(p).first_row)]
    if len(paths) > 1 and len({_names(source, path) for path in paths}) > 1:
        if source.inputs.names is not None:
            return None
        raise InputError(
            f"{source.path}: {first_few(paths)} name the classes differently; choose with --names"
        )
    return paths[0] if paths else None


def _is_names_file(name: str) -> bool:
    return name.lower() in NAME_FILES or suffix_of(name) == "names"


def _names(source: Source, path: str) -> tuple[str, ...]:
    source.used.append(path)
    return read_names(source.open(path, SETTINGS_FILE_LIMIT), source.inputs.encoding)


def read_settings(source: Source, path: str) -> Settings:
    stated: Any
    if suffix_of(path) == "data":
        lines = source.text(path, SETTINGS_FILE_LIMIT).splitlines()
        stated = {k.strip(): v.strip() for k, _, v in (line.partition("=") for line in lines)}
    else:
        source.used.append(path)
        stated = read_yaml(source.open(path, SETTINGS_FILE_LIMIT), source.inputs.encoding)
    if not isinstance(stated, dict):
        raise InputError(f"{path}: expected keys such as names, train and val")

    home, root = os.path.dirname(path) or ".", stated.get("path")
    roots = [home]
    if root and isinstance(root, str) and "\0" not in root:
        roots = [spelt_like(path, os.path.join(home, root)), home, spelt_like(path, root)]
    names = _stated_names(source, path, stated.get("names"))
    count = stated.get("nc", stated.get("classes"))
    classes = int(count) if isinstance(count, str) and re.fullmatch(r"[0-9]{1,9}", count) else 0
    if names and classes and len(names) != classes:
        raise InputError(
            f"{path}: states {classes} classes but has {len(names)} names; correct one"
        )
    keypoints = _keypoints(path, stated["kpt_shape"]) if stated.get("kpt_shape") else None
    return Settings(
        path,
        names,
        min(classes, MOST_CLASSES),
        keypoints,
        _stated_splits(stated),
        roots,
        _of_poses(path, stated, names or ()),
    )


def _stated_names(source: Source, path: str, names: object) -> tuple[str, ...] | None:
    if isinstance(names, str):  # the path of a names file
        places = candidates(names, [os.path.dirname(path) or "."])
        if found := next(filter(source.store.is_file, places), None):
            return _names(source, found)
    return names_in(names, path) if names and suffix_of(path) != "data" else None


def _keypoints(path: str, shape: object) -> tuple[int, int]:
    texts = shape if isinstance(shape, list) and all(isinstance(n, str) for n in shape) else []
    if not re.fullmatch(r"[1-9][0-9]{0,3},[23]", ",".join(texts)) or len(texts) != 2:
        raise InputError(f"{path}: kpt_shape must be like [17, 3]")
    return int(texts[0]), int(texts[1])


def _of_poses(path: str, stated: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, kind in ((MIRRORS, int), (SIGMAS, float)):
        try:
            fields |= (
                {key: list(map(kind, stated[key]))} if isinstance(stated.get(key), list) else {}
            )
        except (ValueError, TypeError):
            raise InputError(f"{path}: {key} must be a list with a number for each point") from None
    if isinstance(by_index := stated.get(NAMES_BY_CLASS), dict):
        listed = ((name, by_index.get(str(at))) for at, name in enumerate(names))
        fields[NAMES_BY_CLASS] = {name: points for name, points in listed if points}
    return fields


def _stated_splits(stated: dict[str, Any]) -> dict[str, list[str]]:
    splits = {}
    for key, value in stated.items():
        places = [p for p in (value if isinstance(value, list) else [value]) if isinstance(p, str)]
        places = [place for place in places if place not in ("", "null", "~") and "\0" not in place]
        is_split = split_kind(key) in SPLIT_KINDS or all(p.startswith("images/") for p in places)
        if places and is_split and key != "names":
            splits["val" if key == "valid" else key] = places
    return splits


def candidates(path: str, roots: list[str]) -> Iterator[str]:
    """Where a stated path may lead, given that datasets move and their paths are seldom updated."""
    path = path.replace("\\", "/")
    yield from (os.path.normpath(os.path.join(root, path)) for root in roots)
    parts = [part for part in path.split("/") if part not in ("", ".")]
    for cut in range(1, len(parts)):
        if split_kind(parts[cut - 1]) in SPLIT_KINDS and cut >= len(parts) - 1:
            return  # what is left could be another split's
        yield from (os.path.normpath(os.path.join(root, *parts[cut:])) for root in roots)
