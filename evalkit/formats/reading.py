"""`read`: the steps that follow every format's reader."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from evalkit.dataset import Dataset, Folder
from evalkit.errors import InputError
from evalkit.formats import registry
from evalkit.formats.class_names import with_names
from evalkit.formats.source import Source
from evalkit.naming import base_of, split_kind
from evalkit.notices import Notice
from evalkit.options import Inputs, PathLike
from evalkit.pictures import locate
from evalkit.progress import announce

# A path, a dataset, or COCO data: its dict, a results list or a pycocotools object.
Data: TypeAlias = PathLike | Dataset | Mapping[str, Any] | Sequence[Mapping[str, Any]]

LARGEST_COORDINATE = 1e12
PREDICTIONS = Notice(
    "predictions-among-labels", "Files of predictions among the labels, passed over"
)
NO_PICTURE = Notice("no-picture", "Images left out because their picture is missing", loss=True)


def read(source: Data, format: str | None = None, **options: Any) -> Dataset:
    """Read labels or detections. The format is recognised unless given; `options` are `Inputs`."""
    dataset = load(source, Inputs(**options), format)
    return dataset if dataset.boxes.scored else dataset.with_ordered_corners()


def load(
    data: Data,
    inputs: Inputs,
    format: str | None = None,
    *,
    option: str = "--from",
    as_detections: bool = False,
    faults: list[str] | None = None,
) -> Dataset:
    """A dataset as written, with the input options applied."""
    if isinstance(data, str | os.PathLike):
        source = Source(os.fspath(data), inputs, as_detections, faults)
        dataset = checked(_read_files(source, format, option), source)
    elif isinstance(data, Dataset):
        source, dataset = Source(data.origin, inputs, as_detections, faults), data
    else:
        from evalkit.formats.coco import from_coco

        source = Source("<memory>", inputs, as_detections, faults)
        dataset = checked(from_coco(data, source), source)

    dataset = with_names(dataset if as_detections else _without_predictions(dataset), source)
    if inputs.images is not None:
        folders = ((Folder(os.path.abspath(inputs.images), deep=True),),) * len(dataset.images)
        dataset = replace(dataset, images=replace(dataset.images, folders=folders))
    if inputs.split not in (None, "all"):
        dataset = _in_split(dataset, str(inputs.split), optional=as_detections)
    if inputs.missing_images == "skip" and not as_detections:
        everything = range(len(dataset.images))
        found = locate(dataset.images, everything)
        missing = [row for row in everything if row not in found]
        notices = NO_PICTURE.counted(len(missing), dataset.images.examples(missing))
        dataset = dataset.take_images(np.array(list(found), int)).with_notices(notices)
    return dataset


def _read_files(source: Source, name: str | None, option: str) -> Dataset:
    if not os.path.exists(source.path):
        raise InputError(f"{source.path}: no such file or folder")
    if not source.is_folder and not os.path.isfile(source.path):
        raise InputError(f"{source.path}: not a regular file; save the data to one first")
    format = registry.format_named(name) if name else registry.recognise(source, option)
    announce(f"Reading {source.path}")
    try:
        dataset = format.read(source)
        files = tuple(dict.fromkeys([source.path, *source.used]))
        dataset = replace(dataset, origin=source.path, format=format.name, files=files)
    except Exception as error:
        if isinstance(error, InputError) or registry.is_built_in(format):
            raise
        raise InputError(f"{source.path}: the {format.name} plugin failed: {error!r}") from error
    if name and not len(dataset.images) and not source.names(*format.suffixes) and source.listing:
        raise InputError(f"{source.path}: no .{format.suffixes[0]} files, so no {name} labels")
    return dataset.with_notices(registry.plugin_notices())


def checked(dataset: Dataset, source: Source) -> Dataset:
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


def _without_predictions(dataset: Dataset) -> Dataset:
    """Leave out a folder of scored files for images that unscored files also describe."""
    images, unscored = dataset.images, np.isnan(dataset.boxes.score)
    if unscored.all() or not unscored.any():
        return dataset
    folder_of = [os.path.dirname(source) for source in images.sources]
    labelled = set(dataset.boxes.image[unscored].tolist())
    stems = {base_of(images.stems[row]) for row in labelled}
    own = {folder_of[row] for row in labelled}
    scored = set(dataset.boxes.image.tolist()) - labelled
    foreign = {folder_of[row] for row in scored if base_of(images.stems[row]) in stems} - own
    kept = np.flatnonzero([folder not in foreign for folder in folder_of])
    notices = PREDICTIONS.counted(len(images) - len(kept), map(os.path.basename, sorted(foreign)))
    return dataset.take_images(kept).with_notices(notices)


def _in_split(dataset: Dataset, wanted: str, *, optional: bool) -> Dataset:
    splits = dataset.images.splits
    alike = [name for name in splits if split_kind(name).lower() == split_kind(wanted).lower()]
    names = [wanted] if wanted in splits else alike
    if len(names) == 1:
        return take_split(dataset, names[0])
    if optional:
        return dataset
    fix = f"use one of {', '.join(splits)}" if splits else "it has no splits, so leave --split out"
    raise InputError(f"{dataset.origin}: there is no split {wanted!r}; {fix}")


def take_split(dataset: Dataset, name: str) -> Dataset:
    rows = dataset.images.splits[name]
    images = replace(dataset.images, splits={name: rows})
    return replace(dataset, images=images).take_images(rows)


def several(data: Any) -> list[Any]:
    """A list of sources from one or many. A list of dicts is one source: COCO results."""
    is_many = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
    return list(data) if is_many else [data]
