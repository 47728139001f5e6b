"""`write`: a dataset into a format's files."""

import os
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from evalkit._support.keywords import with_call_explained
from evalkit._support.memory import collector_paused
from evalkit._support.progress import announce
from evalkit._support.tables import Documented
from evalkit.adapters.format import Format
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.reading import inputs_of, load
from evalkit.adapters.registry import format_named, is_built_in
from evalkit.adapters.source import Source
from evalkit.conversion.changes import with_scores_settled
from evalkit.conversion.destination import require_free, require_free_beside, require_outside_source
from evalkit.conversion.fitting import fitted
from evalkit.conversion.pictures import (
    add_pictures,
    with_names_of_pictures,
    with_pictures,
    with_unlabelled_settled,
    without_foreign_paths,
)
from evalkit.conversion.replacing import commit
from evalkit.conversion.verifying import verify
from evalkit.errors import InputError
from evalkit.options.functions import WriteOptions
from evalkit.options.inputs import Inputs, PathLike
from evalkit.pairing.numbering import with_settled_names
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import EMBEDDED
from evalkit.schema.notices import Notice, one_per_kind
from evalkit.storage.pictures import Picture
from evalkit.storage.placing import staging
from evalkit.storage.sizes import with_sizes
from evalkit.storage.store import suffix_of

PICTURES_NEEDED = Notice(
    "no-pictures",
    "Images that its tool opens only with their pictures beside them",
    "Add them with --pictures copy or --pictures link",
)


@dataclass(frozen=True)
class Conversion(Documented):
    """What was written. The notices marked `loss` count what was not."""

    destination: str
    format: str
    images: int
    classes: int
    boxes: int
    pictures: int
    splits: dict[str, int]
    verified: bool
    notices: tuple[Notice, ...]


def writable(name: str, destination: str, *, overwrite: bool) -> tuple[Format, bool]:
    """The format and whether it is written as a folder here, if it can be written here at all."""
    format = format_named(name)
    if format.write is None:
        raise InputError(f"{name} can be read but not written; `evalkit formats` lists the others")
    if destination in ("-", "/dev/stdout") or suffix_of(destination) in ("gz", "zip"):
        raise InputError(
            f"{destination}: archives and pipes are read but not written; name a file or a folder"
        )
    is_folder = format.writes == "folder" or (
        format.writes == "either" and suffix_of(destination) not in format.suffixes
    )
    require_free(destination, format, is_folder=is_folder, overwrite=overwrite)
    return format, is_folder


@with_call_explained
def write(
    dataset: Dataset, destination: PathLike, format: str, **options: Unpack[WriteOptions]
) -> Conversion:
    """Write a dataset, all or nothing.

    `pictures` is "copy" or "link". `strict` refuses any loss; `verify` reads the output back first.
    """
    inputs = inputs_of(WriteOptions, options)
    loaded = with_settled_names(load(dataset, inputs))
    return write_dataset(
        with_unlabelled_settled(loaded, inputs), os.fspath(destination), format, inputs
    )


@collector_paused()
def write_dataset(dataset: Loaded, path: str, format: str, inputs: Inputs) -> Conversion:
    target, is_folder = writable(format, path, overwrite=inputs.overwrite)
    if inputs.pictures and not is_folder:
        raise InputError(f"{path}: is one file, with no place for pictures; leave --pictures out")
    dataset = with_scores_settled(dataset, target, inputs)
    if inputs.url_prefix and target.name != "label-studio":
        raise InputError("--url-prefix goes with --to label-studio; leave it out")
    dataset = with_names_of_pictures(dataset, all_of_them=inputs.images is not None)
    if target.unit == "pixels" or dataset.unit == "pixels" or "sizes" in target.holds:
        dataset = replace(dataset, images=with_sizes(dataset.images))
    dataset = without_foreign_paths(dataset, names_files=not is_folder)
    found: dict[int, Picture] = {}
    if inputs.pictures:
        dataset, found = with_pictures(dataset, target)
    elif "pictures" in target.needs and not dataset.boxes.scored:
        lacking = int(np.count_nonzero(~dataset.images.having(EMBEDDED)))
        dataset = dataset.with_notices(PICTURES_NEEDED.counted(lacking))
    dataset = fitted(dataset, target, inputs.shape)

    with staging(path) as staged:
        earlier = (
            Source(path, inputs_of(WriteOptions, {})) if is_folder and os.path.isdir(path) else None
        )
        output = Output(
            staged,
            is_folder,
            bool(inputs.pictures),
            inputs.voc_origin,
            dataset.format,
            earlier,
            inputs.shape,
            inputs.url_prefix or "",
        )
        if is_folder:
            output.make_folder("")
        announce(f"Writing {path}")
        _run_writer(target, dataset, output)
        notices = one_per_kind([*dataset.notices, *output.notices])
        if inputs.strict and (losses := [f"\n  {notice}" for notice in notices if notice.loss]):
            raise InputError(
                f"--strict refuses these losses, so nothing was written:{''.join(losses)}"
            )
        require_outside_source(path, output, dataset)
        if inputs.pictures:
            add_pictures(output, found, path, link=inputs.pictures == "link")
        if inputs.verify:
            verify(dataset, output, target)
        require_free_beside(path, output, overwrite=inputs.overwrite)
        notices += commit(output, path, target, dataset, found)
    splits = dataset.images.splits if "splits" in target.holds else {}
    return Conversion(
        path,
        target.name,
        len(dataset.images),
        len(dataset.classes),
        len(dataset.boxes),
        len(output.pictures) if inputs.pictures else 0,
        {name: len(rows) for name, rows in splits.items()},
        inputs.verify,
        notices,
    )


def _run_writer(format: Format, dataset: Dataset, output: Output) -> None:
    assert format.write
    try:
        format.write(dataset, output)
    except Exception as error:
        if isinstance(error, InputError | OSError) or is_built_in(format):
            raise
        raise InputError(
            f"the {format.name} plugin failed, so nothing was written: {error!r}"
        ) from error
