"""`write`: a dataset into a format's files."""

import os
import shutil
from dataclasses import dataclass, replace

import numpy as np

from evalkit.conversion.destination import commit, require_free
from evalkit.conversion.fitting import fitted
from evalkit.conversion.verifying import verify as read_back
from evalkit.dataset import Dataset, Images
from evalkit.errors import InputError, some
from evalkit.files import suffix_of
from evalkit.formats.base import Format
from evalkit.formats.output import Output
from evalkit.formats.registry import format_named, is_built_in
from evalkit.notices import Notice, one_per_kind
from evalkit.options import PathLike
from evalkit.pictures import Picture, locate, with_sizes
from evalkit.placing import staging
from evalkit.progress import announce, track
from evalkit.tables import Documented

PICTURE_MODES = ("copy", "link")
OTHER_SHAPE = Notice(
    "size-mismatch",
    "Pictures of another shape than their labels state, on which the boxes may be misplaced",
    "`evalkit check` lists them",
    loss=True,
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
    is_folder = format.writes == "folder" or (
        format.writes == "either" and suffix_of(destination) not in format.suffixes
    )
    require_free(destination, format, is_folder=is_folder, overwrite=overwrite)
    return format, is_folder


def write(
    dataset: Dataset,
    destination: PathLike,
    format: str,
    *,
    overwrite: bool = False,
    pictures: str | None = None,
    strict: bool = False,
    verify: bool = False,
    voc_origin: int = 0,
) -> Conversion:
    """Write a dataset, all or nothing.

    `pictures` is "copy" or "link". `strict` refuses any loss; `verify` reads the output back first.
    """
    path = os.fspath(destination)
    target, is_folder = writable(format, path, overwrite=overwrite)
    if pictures not in (None, *PICTURE_MODES):
        raise InputError(f"pictures is {pictures!r}; use copy or link")
    if pictures and not is_folder:
        raise InputError(f"{path}: is one file, with no place for pictures; leave --pictures out")
    if target.unit == "pixels" or dataset.unit == "pixels":
        dataset = replace(dataset, images=with_sizes(dataset.images))
    found: dict[int, Picture] = {}
    if pictures:
        dataset, found = _with_pictures(dataset)
    dataset = fitted(dataset, target)

    with staging(path) as scratch:
        output = Output(os.path.join(scratch, "new"), is_folder, bool(pictures), voc_origin)
        if is_folder:
            output.make_folder("")
        announce(f"Writing {path}")
        _run_writer(target, dataset, output)
        notices = one_per_kind([*dataset.notices, *output.notices])
        if strict and (losses := [f"\n  {notice}" for notice in notices if notice.loss]):
            raise InputError(
                f"--strict refuses these losses, so nothing was written:{''.join(losses)}"
            )
        for name, row in track(output.pictures.items() if pictures else (), "Adding pictures"):
            add = os.symlink if pictures == "link" else shutil.copyfile
            add(os.path.realpath(found[row].path), output.place_for(name))
        if verify:
            read_back(dataset, output, target)
        notices += commit(output, path, target, dataset, scratch)
    return Conversion(
        path,
        target.name,
        len(dataset.images),
        len(dataset.classes.real_rows),
        len(dataset.boxes),
        len(output.pictures) if pictures else 0,
        {
            name: len(rows)
            for name, rows in dataset.images.splits.items()
            if "splits" in target.holds
        },
        verify,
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


def _with_pictures(dataset: Dataset) -> tuple[Dataset, dict[int, Picture]]:
    """Each image's picture, and its name with that picture's true extension."""
    images: Images = dataset.images
    found = locate(images, range(len(images)))
    if missing := np.setdiff1d(np.arange(len(images)), list(found)).tolist():
        raise InputError(
            f"{dataset.origin}: found no picture for {len(missing):,} images "
            f"({some(images.examples(missing), 3)}); give their folder with --images, or leave "
            "them out with --missing-images skip"
        )
    names = (stem + os.path.splitext(found[row].name)[1] for row, stem in enumerate(images.stems))
    stated = images.size[:, 0] / images.size[:, 1]
    actual = with_sizes(replace(images, size=images.size * np.nan), images.sized).size
    wrong = np.flatnonzero(np.abs(actual[:, 0] / actual[:, 1] / stated - 1) > 0.01)
    dataset = dataset.with_notices(OTHER_SHAPE.counted(len(wrong), images.examples(wrong)))
    return replace(dataset, images=replace(images, names=tuple(names))), found
