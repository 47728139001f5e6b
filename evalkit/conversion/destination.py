"""What may happen to a destination that already exists."""

import filecmp
import os
from fnmatch import fnmatchcase

from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.files import list_files, suffix_of
from evalkit.formats.base import Format
from evalkit.formats.output import Output
from evalkit.formats.registry import claims
from evalkit.formats.sample import sample_of
from evalkit.naming import PICTURE_SUFFIXES
from evalkit.notices import Notice
from evalkit.placing import place, place_one, refuse_if_source

STALE = Notice("stale-labels", "Label files from before, removed")
LEFT_PICTURES = Notice(
    "pictures-left",
    "Pictures from before that now have no labels, kept",
    "A trainer will take them as background, so remove any that do not belong",
)


def require_free(path: str, format: Format, *, is_folder: bool, overwrite: bool) -> None:
    if not os.path.lexists(path) or (is_folder and os.path.isdir(path) and not os.listdir(path)):
        return
    if os.path.isdir(path) != is_folder or not (is_folder or os.path.isfile(path)):
        wanted = "a folder" if is_folder else "a file"
        raise InputError(
            f"{path}: exists, but {format.name} is written as {wanted}; choose another name"
        )
    if not overwrite:
        raise InputError(f"{path}: already exists; choose another name, or pass --overwrite")
    if not is_folder and suffix_of(path) not in format.suffixes and not _holds_labels(path, format):
        raise InputError(
            f"{path}: holds no {format.name} labels, so it is not replaced; choose another name"
        )


def commit(
    output: Output, path: str, format: Format, dataset: Dataset, scratch: str
) -> tuple[Notice, ...]:
    """Move the staged output to its destination, clearing the labels of an earlier one."""
    if not os.path.isdir(path):
        refuse_if_source([path], dataset.files)
        place_one(output.path, os.path.realpath(path), scratch)
        return ()

    new, old = list_files(output.path), list_files(path)
    added = set(new)
    for name in added.intersection(old).intersection(output.pictures):
        if not filecmp.cmp(
            os.path.join(path, name), os.path.join(output.path, name), shallow=False
        ):
            raise InputError(
                f"{os.path.join(path, name)}: is another picture than the source's, and pictures "
                "are never replaced; remove it, or write elsewhere"
            )
        added.remove(name)
    doomed = [name for name in old if name in added or _is_stale(path, name, format)]
    home = os.path.join(os.path.realpath(path), "")
    for folder in {os.path.dirname(name) for name in (*added, *doomed)}:
        if not os.path.join(os.path.realpath(os.path.join(path, folder)), "").startswith(home):
            raise InputError(
                f"{os.path.join(path, folder)}: is a link out of the destination; write elsewhere"
            )
    removals = [os.path.join(path, name) for name in doomed]
    refuse_if_source(removals, dataset.files)

    moves = [(os.path.join(output.path, name), os.path.join(path, name)) for name in sorted(added)]
    empty = [folder for folder, inner, files in os.walk(output.path) if not inner and not files]
    targets = [os.path.join(path, os.path.relpath(folder, output.path)) for folder in empty]
    moves += [(f, t) for f, t in zip(empty, targets, strict=True) if not os.path.exists(t)]
    place(moves, removals, scratch)
    folders = {os.path.dirname(name) for name in output.pictures}
    left = [
        os.path.basename(name)
        for name in old
        if suffix_of(name) in PICTURE_SUFFIXES
        and name not in output.pictures
        and os.path.dirname(name) in folders
    ]
    stale = [name for name in doomed if name not in added]
    return STALE.counted(len(stale), stale) + LEFT_PICTURES.counted(len(left), left)


def _is_stale(folder: str, name: str, format: Format) -> bool:
    def among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)

    if among(format.companion_paths):
        return True
    path = os.path.join(folder, name)
    if format.writes == "folder" and "/" not in name and suffix_of(name) == format.suffixes[0]:
        return os.path.isfile(path) and claims(format, sample_of(path))  # from a flat layout
    is_candidate = suffix_of(name) in format.suffixes and among(format.label_paths)
    return is_candidate and _holds_labels(path, format)


def _holds_labels(path: str, format: Format) -> bool:
    if not os.path.isfile(path):
        return False
    sample = sample_of(path)
    is_background = not sample.head.strip() and suffix_of(path) == "txt"
    return is_background or claims(format, sample)
