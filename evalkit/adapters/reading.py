"""`read`: the steps that follow every format's reader."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, TypeAlias, Unpack

import numpy as np

from evalkit._support.keywords import settings
from evalkit._support.memory import collector_paused
from evalkit._support.progress import announce
from evalkit.adapters import registry
from evalkit.adapters.choosing import as_chosen, image_list
from evalkit.adapters.class_names import class_list, with_names
from evalkit.adapters.folders import unwrapped
from evalkit.adapters.loaded import Loaded, Reading
from evalkit.adapters.repairs import on_its_own
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.options.inputs import InputOptions, Inputs, PathLike, ReadOptions
from evalkit.schema.boxes import LARGEST_COORDINATE
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, split_kind
from evalkit.schema.notices import Notice
from evalkit.storage.disk import Disk
from evalkit.storage.opening import Opened, pictures_folder
from evalkit.storage.pictures import Folder, Home, home_of, locate

# A path, a dataset, COCO data, records, a data frame, or frameworks' objects by file name.
Data: TypeAlias = PathLike | Dataset | Mapping[Any, Any] | Iterable[Any]

PREDICTIONS = Notice(
    "predictions-among-labels", "Files of predictions among the labels, passed over"
)
NO_PICTURE = Notice("no-picture", "Images left out because their picture is missing", loss=True)


def read(source: Data, format: str | None = None, **options: Unpack[ReadOptions]) -> Dataset:
    """Read labels or detections. The format is recognised unless it is given."""
    inputs = inputs_of(ReadOptions, options)
    dataset = as_chosen(on_its_own(load(source, inputs, format), inputs), inputs)
    return dataset if dataset.boxes.scored else dataset.with_ordered_corners()


def inputs_of(group: Any, options: Mapping[str, Any]) -> Inputs:
    """A function's options, checked, with the files that they name opened once for all sources."""
    inputs = SimpleNamespace(
        **{"shape": None} | vars(settings(InputOptions, {})) | vars(settings(group, options))
    )
    inputs.given = {name: getattr(inputs, name) for name in options}
    inputs.class_list = None if inputs.names is None else class_list(inputs.names, inputs.encoding)
    only = inputs.only_images
    inputs.image_list = None if only is None else image_list(only, inputs.encoding)
    inputs.picture_folder, inputs.class_codes = None, {}
    if inputs.images is not None:
        place = pictures_folder(inputs.images)
        inputs.picture_folder = Folder(place.store, place.path, deep=True)
    return inputs


def changed(inputs: Inputs, **options: Any) -> Inputs:
    return SimpleNamespace(**vars(inputs) | options)


def load(
    data: Data,
    inputs: Inputs,
    format: str | None = None,
    *,
    option: str = "--from",
    as_detections: bool = False,
    faults: list[str] | None = None,
) -> Loaded:
    """A dataset as written, with the options applied that name classes and choose images."""
    source = Source("<memory>", inputs, as_detections=as_detections, faults=faults)
    if isinstance(data, str | os.PathLike):
        opened = data if isinstance(data, Opened) else Opened(data, inputs.encoding)
        source = _source_at(opened, source)
        dataset = checked(_read_files(source, opened.path, format, option), source)
    elif isinstance(data, Dataset):
        dataset = Loaded.of(data)
    else:
        from evalkit.adapters.records.objects import from_memory

        dataset = checked(from_memory(data, source), source)

    if not dataset.reading.settled:
        dataset = with_names(dataset if as_detections else _without_predictions(dataset), source)
    return _chosen_images(dataset, inputs, as_detections=as_detections)


def _source_at(opened: Opened, source: Source) -> Source:
    store, path, file, is_stream = opened.place
    if not isinstance(store, Disk):
        if not store.files_in(path) and not source.as_detections:
            raise InputError(f"{path}: the archive holds no files; download or pack it again")
        path = unwrapped(store, path)
    return replace(source, path=path, store=store, file=file, opened=opened, is_stream=is_stream)


def _read_files(source: Source, origin: str, name: str | None, option: str) -> Loaded:
    format = registry.format_named(name) if name else registry.recognise(source, option)
    announce(f"Reading {origin}")
    try:
        with collector_paused():
            dataset = replace(format.read(source), origin=origin)
    except Exception as error:
        if isinstance(error, InputError) or registry.is_built_in(format):
            raise
        raise InputError(f"{origin}: the {format.name} plugin failed: {error!r}") from error
    if name and not len(dataset.images) and not source.names(*format.suffixes) and source.listing:
        raise InputError(f"{origin}: no .{format.suffixes[0]} files, so no {name} labels")
    store, used = source.store, dict.fromkeys(source.used)
    store.require_unchanged([path for path in used if path != source.path])
    files = tuple(map(store.absolute, [origin, *used] if isinstance(store, Disk) else [origin]))
    reading = Reading(format.name, files, frozenset(store.searched), **source.facts)
    return Loaded.of(dataset, reading).with_notices(registry.plugin_notices())


def _chosen_images(dataset: Loaded, inputs: Inputs, *, as_detections: bool) -> Loaded:
    if inputs.picture_folder is not None:
        images, folders = dataset.images, (inputs.picture_folder,)
        homes = (Home(home_of(images, row).labels, folders) for row in range(len(images)))
        dataset = replace(dataset, images=replace(images, homes=tuple(homes)))
    if inputs.split not in (None, "all"):
        dataset = _in_split(dataset, inputs.split, optional=as_detections)
    if inputs.missing_images == "skip" and not as_detections:
        everything = range(len(dataset.images))
        found = locate(dataset.images, everything)
        missing = [row for row in everything if row not in found]
        notices = NO_PICTURE.counted(len(missing), dataset.images.examples(missing))
        dataset = dataset.take_images(np.array(list(found), int)).with_notices(notices)
    return dataset


def checked(dataset: Loaded, source: Source) -> Loaded:
    """Refuse numbers that no box or score can have."""
    xywh, score = dataset.boxes.xywh, dataset.boxes.score
    extreme = np.maximum(xywh.max(initial=0), -xywh.min(initial=0))
    if extreme <= LARGEST_COORDINATE and not np.isinf(score).any():
        return dataset
    sound = (np.abs(xywh) <= LARGEST_COORDINATE).all(axis=1) & ~np.isinf(score)
    for box in np.flatnonzero(~sound)[:100]:
        fault = (
            f"score is {score[box]}" if np.isinf(score[box]) else f"bbox is {xywh[box].tolist()}"
        )
        source.fail(f"{dataset.place(int(box))}: the {fault}; it needs ordinary, finite numbers")
    return replace(dataset, boxes=dataset.boxes.where(sound))


def _without_predictions(dataset: Loaded) -> Loaded:
    """Leave out a folder of scored files for images that unscored files also describe."""
    images, unscored = dataset.images, np.isnan(dataset.boxes.score)
    if unscored.all() or not unscored.any():
        return dataset
    folder_of = [os.path.dirname(home_of(images, row).labels) for row in range(len(images))]
    labelled = set(dataset.boxes.image[unscored].tolist())
    stems = {base_of(images.stems[row]) for row in labelled}
    label_folders = {folder_of[row] for row in labelled}
    scored = set(dataset.boxes.image.tolist()) - labelled
    foreign = {
        folder_of[row] for row in scored if base_of(images.stems[row]) in stems
    } - label_folders
    kept = np.flatnonzero([folder not in foreign for folder in folder_of])
    notices = PREDICTIONS.counted(len(images) - len(kept), map(os.path.basename, sorted(foreign)))
    return dataset.take_images(kept).with_notices(notices)


def _in_split(dataset: Loaded, wanted: str, *, optional: bool) -> Loaded:
    splits = dataset.images.splits
    alike = [name for name in splits if split_kind(name).lower() == split_kind(wanted).lower()]
    names = [wanted] if wanted in splits else alike
    if len(names) == 1:
        return take_split(dataset, names[0])
    if optional:
        return dataset
    fix = f"use one of {', '.join(splits)}" if splits else "it has no splits, so leave --split out"
    raise InputError(f"{dataset.origin}: there is no split {wanted!r}; {fix}")


def take_split(dataset: Loaded, name: str) -> Loaded:
    rows = dataset.images.splits[name]
    images = replace(dataset.images, splits={name: rows})
    return replace(dataset, images=images).take_images(rows).noting(split=name)


def several(data: Any) -> list[Any]:
    """A list of sources from one or many. A list of dicts is one source: COCO results."""
    is_many = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
    is_many = is_many and not hasattr(data[0], "orig_shape")  # Ultralytics' results
    return list(data) if is_many else [data]
