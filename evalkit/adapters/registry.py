"""The known formats, and telling which one a file or folder is in."""

import os
import sys
from collections.abc import Iterable, Sequence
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
# Each format's module and suffixes, so that a job imports only those that its files may be in.
BUILT_IN = {
    "coco": ("coco.reader", "json"),
    "voc": ("voc.reader", "xml txt"),
    "yolo": ("yolo.reader", "txt yaml yml data"),
    "cvat": ("cvat.reader", "xml"),
    "labelme": ("labelme.reader", "json"),
    "label-studio": ("label_studio.reader", "json"),
    "csv": ("records.reader", "csv tsv txt"),
    "json-records": ("records.reader", "json jsonl ndjson"),
    "openimages": ("open_images", "csv"),
    "kitti": ("kitti", "txt"),
    "createml": ("createml", "json"),
    "text-xyxy": ("plain_text", "txt"),
    "text-xywh": ("plain_text", "txt"),
    "dota": ("dota", "txt"),
}
USUAL = {"json": "coco", "xml": "voc", "txt": "yolo", "yaml": "yolo", "csv": "csv"}
SAMPLES_PER_SUFFIX = 12
BROKEN_PLUGIN = Notice(
    "broken-plugin", "Format plugins that failed", "The other formats still work"
)

_plugins: dict[str, Format] = {}
_broken: dict[str, str] = {}


def register(format: Format) -> Format:
    """Make a format known to every command and function."""
    if not isinstance(format, Format):
        raise TypeError(f"register takes an evalkit.Format, not {type(format).__name__}")
    if not is_built_in(format):
        _plugins[format.name] = format
    elif format is not format_named(format.name):
        raise ValueError(f"{format.name} is the name of a built-in format")
    return format


@cache
def _load_plugins() -> None:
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


def _names() -> list[str]:
    _load_plugins()
    return [*BUILT_IN, *_plugins]


def formats() -> tuple[Format, ...]:
    """Every format that can be read, plugins included."""
    return tuple(map(format_named, _names()))


def _suffixes_of(name: str) -> Sequence[str]:
    return BUILT_IN[name][1].split() if name in BUILT_IN else _plugins[name].suffixes


def is_built_in(format: Format) -> bool:
    return format.name in BUILT_IN


def broken_plugins() -> dict[str, str]:
    """The error of each plugin that failed to load or to look at a file."""
    _load_plugins()
    return dict(_broken)


def plugin_notices() -> tuple[Notice, ...]:
    return BROKEN_PLUGIN.counted(len(broken_plugins()), _broken)


def format_named(name: str) -> Format:
    if name in BUILT_IN:
        listed: list[Format] = import_module(f"evalkit.adapters.{BUILT_IN[name][0]}").FORMATS
        return next(format for format in listed if format.name == name)
    if name not in _names():
        broken = f" (its plugin failed: {_broken[name]})" if name in _broken else ""
        raise InputError(f"unknown format {name!r}{broken}; use one of {', '.join(_names())}")
    return _plugins[name]


def _claimants(sample: Sample, suffix: str) -> list[str]:
    """No other built-in format claims what COCO's or VOC's does, so those are asked first."""
    names = [name for name in _names() if suffix in _suffixes_of(name)] or _names()
    usual = USUAL[suffix] if suffix in ("json", "xml") else None
    if usual and claims(format_named(usual), sample):
        return [usual, *(n for n in names if n in _plugins and claims(_plugins[n], sample))]
    return [name for name in names if claims(format_named(name), sample)]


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
    known = {suffix for name in _names() for suffix in _suffixes_of(name)}

    found: dict[str, str] = {}
    blank = True
    for suffix in [suffix for suffix in by_suffix if suffix in known or not source.is_folder]:
        for name, sample in _samples(source, by_suffix[suffix]):
            blank = False
            found = dict.fromkeys(_claimants(sample, suffix), name) | found

    if "dota" in found and suffix_of(found.get("yolo", "")) in ("yaml", "yml"):
        del found["yolo"]  # Roboflow adds a data.yaml to its DOTA export
    if len(found) > 1:
        found.pop("json-records", None)  # it claims whatever has a box's keys
    # A plugin is the more specific claim: it may well be a dialect of a built-in format.
    chosen = [name for name in found if name in _plugins] or list(found)
    if len(chosen) == 1:
        return format_named(chosen[0])
    if chosen:
        readings = first_few(f"{name} ({found[name]})" for name in chosen)
        raise InputError(f"{source.path}: could be read as {readings}; choose with {option}")
    if blank and source.is_folder and _is_yolo_without_rows(source, set(by_suffix)):
        return format_named("yolo")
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
            format_named(USUAL[suffix]).read(replace(source, faults=None, used=[], facts={}))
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
