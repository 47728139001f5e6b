"""The known formats, and telling which one a file or folder is in."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType

from evalkit.adapters.folders import labels_for
from evalkit.adapters.format import Format
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.errors import InputError, first_few
from evalkit.schema.naming import PICTURE_SUFFIXES
from evalkit.schema.notices import Notice
from evalkit.storage.store import suffix_of

ENTRY_POINT_GROUP = "evalkit.formats"
BUILT_IN = (
    "coco.reader voc.reader yolo.reader cvat.reader labelme.reader label_studio.reader "
    "records.reader open_images kitti createml plain_text dota"
)
USUAL = {"json": "coco", "xml": "voc", "txt": "yolo", "yaml": "yolo", "csv": "csv"}
SAMPLES_PER_SUFFIX = 12
BROKEN_PLUGIN = Notice(
    "broken-plugin", "Format plugins that failed", "The other formats still work"
)

_formats: dict[str, Format] = {}
_broken: dict[str, str] = {}


def register(format: Format) -> Format:
    """Make a format known to every command and function."""
    if not isinstance(format, Format):
        raise TypeError(f"register takes an evalkit.Format, not {type(format).__name__}")
    if any(known.name == format.name and known is not format for known in _built_in()):
        raise ValueError(f"{format.name} is the name of a built-in format")
    _formats[format.name] = format
    return format


@cache
def _built_in() -> list[Format]:
    modules = (import_module(f"evalkit.adapters.{name}") for name in BUILT_IN.split())
    return [format for module in modules for format in module.FORMATS]


@cache
def _load() -> None:
    for format in _built_in():
        register(format)
    if not _may_have_plugins():
        return

    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
            loaded = loaded() if callable(loaded) else loaded
            # A module or function may have called `register` itself.
            if loaded is not None and not isinstance(loaded, ModuleType):
                for format in loaded if isinstance(loaded, list | tuple) else [loaded]:
                    register(format)
        except (Exception, SystemExit) as error:
            _broken[entry.name] = f"{type(error).__name__}: {error}"


def _may_have_plugins() -> bool:
    """Importing importlib.metadata takes a tenth of a small job, and few users have a plugin."""
    for folder in (str(entry) or "." for entry in sys.path):
        if os.path.isfile(folder):  # an archive of packages
            return True
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            if name.lower().endswith((".dist-info", "egg-info")):
                with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb") as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        return True
    return False


def formats() -> tuple[Format, ...]:
    """Every format that can be read, plugins included."""
    _load()
    return tuple(_formats.values())


def is_built_in(format: Format) -> bool:
    return any(known.name == format.name for known in _built_in())


def broken_plugins() -> dict[str, str]:
    """The error of each plugin that failed to load or to look at a file."""
    _load()
    return dict(_broken)


def plugin_notices() -> tuple[Notice, ...]:
    return BROKEN_PLUGIN.counted(len(broken_plugins()), _broken)


def format_named(name: str) -> Format:
    _load()
    if name not in _formats:
        broken = f" (its plugin failed: {_broken[name]})" if name in _broken else ""
        raise InputError(f"unknown format {name!r}{broken}; use one of {', '.join(_formats)}")
    return _formats[name]


def claims(format: Format, sample: Sample) -> bool:
    try:
        return bool(format.recognise(sample))
    except Exception as error:
        if is_built_in(format):
            raise
        _broken[format.name] = f"{type(error).__name__}: {error}"
        return False


def recognise(source: Source, option: str) -> Format:
    """The one format that claims the source's files. `option` is the flag that overrides this."""
    by_suffix: dict[str, list[str]] = {}
    for name in source.listing:
        by_suffix.setdefault(suffix_of(name), []).append(name)
    known = {suffix for format in formats() for suffix in format.suffixes}

    found: dict[str, str] = {}
    blank = True
    for suffix in [suffix for suffix in by_suffix if suffix in known or not source.is_folder]:
        asked = [format for format in formats() if suffix in format.suffixes] or formats()
        for name, sample in _samples(source, by_suffix[suffix]):
            blank = False
            found = {format.name: name for format in asked if claims(format, sample)} | found

    if "dota" in found and suffix_of(found.get("yolo", "")) in ("yaml", "yml"):
        del found["yolo"]  # Roboflow adds a data.yaml to its DOTA export
    if len(found) > 1:
        found.pop("json-records", None)  # it claims whatever has a box's keys
    # A plugin is the more specific claim: it may well be a dialect of a built-in format.
    chosen = [name for name in found if not is_built_in(_formats[name])] or list(found)
    if len(chosen) == 1:
        return _formats[chosen[0]]
    if chosen:
        readings = first_few(f"{name} ({found[name]})" for name in chosen)
        raise InputError(f"{source.path}: could be read as {readings}; choose with {option}")
    if blank and source.is_folder and _is_yolo_without_rows(source, set(by_suffix)):
        return _formats["yolo"]
    if blank and not source.is_folder:
        raise InputError(f"{source.path}: the file is empty; export it again")
    broken = "".join(f". The plugin {name} failed: {error}" for name, error in _broken.items())
    raise InputError(
        f"{source.path}: no labels in a known format{_first_fault(source, by_suffix)}. "
        f"Name the format with {option}; `evalkit formats` lists them{broken}"
    )


def _is_yolo_without_rows(source: Source, suffixes: set[str]) -> bool:
    """A detector that finds nothing writes nothing, and YOLO names a split by its pictures."""
    store = source.store
    has_labels_folder = labels_for(store, source.path) != source.path or store.is_folder(
        source.path_of("labels")
    )
    return suffixes <= {*PICTURE_SUFFIXES, "txt"} and (
        not suffixes or "txt" in suffixes or has_labels_folder
    )


def _first_fault(source: Source, by_suffix: dict[str, list[str]]) -> str:
    """What the usual format for these files has against them."""
    suffix = max(by_suffix, key=lambda suffix: len(by_suffix[suffix]) * (suffix in USUAL))
    if suffix in USUAL:
        try:
            _formats[USUAL[suffix]].read(replace(source, faults=None, used=[], facts={}))
        except InputError as error:
            return f". As {USUAL[suffix]}: {error}"
    return ""


def _samples(source: Source, names: list[str]) -> Iterable[tuple[str, Sample]]:
    """Files that are not blank, from every stretch of the listing."""
    step = len(names) // SAMPLES_PER_SUFFIX + 1
    for start in range(0, len(names), step):
        for name in names[start : start + step]:
            with source.reading(name):
                sample = source.sample(source.path_of(name))
                # An empty list is COCO's results only where it is all that there is.
                if sample.head.strip() not in ("", "[]" if len(names) > 1 else ""):
                    yield name, sample
                    break
