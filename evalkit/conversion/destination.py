"""Whether a destination may be written at all."""

import os
from pathlib import Path

from evalkit.adapters.format import Format
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.reading import inputs_of
from evalkit.adapters.registry import claims
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.options.functions import WriteOptions
from evalkit.storage.recovery import SCRATCH_PREFIX, settle_around
from evalkit.storage.store import HIDDEN


def require_free(path: str, format: Format, *, is_folder: bool, overwrite: bool) -> None:
    settle_around(path)
    if not os.path.lexists(path):
        return
    if os.path.isdir(path) != is_folder or not (is_folder or os.path.isfile(path)):
        wanted = "a folder" if is_folder else "a file"
        raise InputError(
            f"{path}: exists, but {format.name} is written as {wanted}; choose another name"
        )
    if is_folder and all(name.startswith(SCRATCH_PREFIX) for name in os.listdir(path)):
        return
    if not overwrite:
        raise InputError(f"{path}: already exists; choose another name, or pass --overwrite")
    if not is_folder and not holds_labels(Source(path, inputs_of(WriteOptions, {})), path, format):
        raise InputError(
            f"{path}: holds no {format.name} labels, so it is not replaced; choose another name"
        )


def require_free_beside(path: str, output: Output, *, overwrite: bool) -> None:
    for ending in output.beside:
        place = os.path.splitext(path)[0] + ending
        if os.path.lexists(place) and not (overwrite and os.path.isfile(place)):
            raise InputError(f"{place}: already exists; choose another name, or pass --overwrite")


def holds_labels(place: Source, path: str, format: Format) -> bool:
    if not os.path.isfile(path):
        return False
    sample = place.sample(path)
    return not sample.head.strip() or claims(format, sample)


def require_outside_source(path: str, output: Output, dataset: Loaded) -> None:
    """A later reading of the source must not find the output among its own files."""
    reading, real = dataset.reading, os.path.realpath(path)
    names = [*output.written, *(output.pictures if output.with_pictures else ())]
    files = [os.path.join(real, name) for name in names] if output.is_folder else [real]
    searched = set(reading.searched)
    if output.with_pictures:
        folders = {folder for home in set(dataset.images.homes) if home for folder in home.folders}
        searched |= {folder.store.on_disk(folder.path) for folder in folders if folder.deep}
    for folder, file in {os.path.dirname(file): file for file in files}.items():
        for above in (Path(folder), *Path(folder).parents) if searched else ():
            below = Path(file).relative_to(above).parts
            if str(above) in searched and not any(part.startswith(HIDDEN) for part in below):
                raise InputError(
                    f"{path}: lies inside the source, whose next reading would take it in too; "
                    "write elsewhere"
                )
