"""Choosing and renaming what was read: --rename, --drop and --only-images."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit._support.arrays import Mask
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.merging import conflicting_fields
from evalkit.adapters.parsing.sheets import read_rows
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.schema.classes import Classes
from evalkit.schema.fields import NEVER_LABELLED
from evalkit.schema.images import Images
from evalkit.schema.naming import PathIndex, base_of, stem_of
from evalkit.schema.notices import Notice
from evalkit.storage.files import IMAGE_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.store import suffix_of
from evalkit.storage.text import text_of

DROPPED = Notice("classes-dropped", "Boxes dropped with their class, as asked")
NOT_LISTED = Notice("only-images", "Images left out by --only-images")
LISTED_UNKNOWN = Notice("listed-images-unknown", "Entries of --only-images that name no image")
# The words that --only-images takes in place of a list.
DETECTED, LABELLED = "detected", "labelled"


def require_classes(wanted: Iterable[str], names: Collection[str]) -> None:
    if unknown := sorted(set(wanted) - set(names)):
        raise InputError(
            f"there is no class {first_few(unknown)}; the classes are {first_few(names, 20)}"
        )


def new_names(
    names: Iterable[str], rename: Mapping[str, str], drop: Collection[str]
) -> list[str | None]:
    """None for a class that is dropped."""
    changed = [None if name in drop else rename.get(name, name).strip() for name in names]
    if "" in changed:
        raise InputError("a class cannot be renamed to nothing; to remove it, use --drop")
    return changed


def table_of(old: Classes, names: Sequence[str | None]) -> Classes:
    """The classes under their new names. Those given one name keep the first one's id."""
    first = sorted({name: row for row, name in reversed(list(enumerate(names))) if name}.values())
    kept = tuple(names[row] or "" for row in first)
    is_renamed = any(name != old.names[row] for name, row in zip(kept, first, strict=True))
    classes = replace(old.take(np.array(first, int)), names=kept, named=old.named or is_renamed)
    is_positional = old.numbering != "id" and classes.named
    return replace(classes, ids=tuple(range(len(kept)))) if is_positional else classes


def with_names_in(dataset: Loaded, classes: Classes, names: Sequence[str | None]) -> Loaded:
    """`names` has the name in the new table of each of the dataset's classes."""
    row_of = {name: row for row, name in enumerate(classes.names)}
    rows = np.array([-1 if name is None else row_of[name] for name in names], int)
    notices = dataset.notice(DROPPED, rows[dataset.boxes.label] < 0)
    return dataset.with_classes(classes, rows).with_notices(notices)


def with_classes_changed(dataset: Loaded, inputs: Inputs) -> Loaded:
    rename, old = inputs.rename or {}, dataset.classes
    if not rename and not inputs.drop:
        return dataset
    require_classes([*rename, *inputs.drop], old.names)
    names = new_names(old.names, rename, inputs.drop)
    # The user asked for the merge, so it is no loss for --strict to refuse.
    notes = [replace(notice, loss=False) for notice in conflicting_fields([(old, names)])]
    return with_names_in(dataset, table_of(old, names), names).with_notices(notes)


def image_list(stated: Any, encoding: str | None) -> str | tuple[str, ...]:
    """One of the two words, or names: from a list, or from the first column of a file."""
    if not isinstance(stated, str | os.PathLike):
        return tuple(map(str, stated))
    if stated in (DETECTED, LABELLED):
        return str(stated)
    file = open_file(stated, IMAGE_FILE_LIMIT)
    text = text_of(file, encoding)
    if suffix_of(file.path) in ("csv", "tsv"):
        return tuple(row[0] for row in read_rows(file.path, text))
    return tuple(
        line.strip().strip('"') for line in text.splitlines() if line.strip() and line[0] != "#"
    )


def image_finder(images: Images) -> Callable[[str], Sequence[int]]:
    """Finds images by name, with or without folders and extension, or else by id."""
    index = PathIndex(images.stems)
    row_of = {str(id_): row for row, id_ in enumerate(images.ids or ())}

    def rows_of(stated: str) -> Sequence[int]:
        name = stated.replace("\\", "/")
        rows = index.find(stem_of(name))[0]
        exact = [row for row in rows if base_of(images.names[row]) == base_of(name)]
        return exact or rows or ([row_of[name]] if name in row_of else [])

    return rows_of


def chosen_images(images: Images, chosen: str | tuple[str, ...]) -> tuple[Mask, tuple[Notice, ...]]:
    if chosen == LABELLED:
        return ~images.having(NEVER_LABELLED), ()
    if chosen == DETECTED:
        raise InputError("--only-images detected needs detections; give it a file of names here")
    rows_of, kept, unknown = image_finder(images), np.zeros(len(images), bool), []
    for name in chosen:
        rows = rows_of(name)
        if len(rows) > 1:
            raise InputError(
                f"--only-images: {name} could be any of {first_few(images.names[r] for r in rows)}"
                "; add its folder, or choose a split with --split"
            )
        kept[list(rows)] = True
        if not rows:
            unknown.append(base_of(name.replace("\\", "/")))
    if not kept.any():
        raise InputError(
            "--only-images names none of the images, which are like "
            f"{first_few(images.examples(range(len(images))), 3)}; list one to a line"
        )
    return kept, LISTED_UNKNOWN.counted(len(unknown), unknown)


def with_images_chosen(dataset: Loaded, kept: Mask, notices: tuple[Notice, ...] = ()) -> Loaded:
    left = np.flatnonzero(~kept)
    notices += NOT_LISTED.counted(len(left), dataset.images.examples(left))
    # Like a split, a choice says nothing of the pictures that lie beside its own.
    return dataset.take_images(np.flatnonzero(kept)).with_notices(notices).noting(split="")


def as_chosen(dataset: Loaded, inputs: Inputs) -> Loaded:
    """For a dataset on its own. A pair is chosen from after it has been joined."""
    if inputs.image_list is not None:
        dataset = with_images_chosen(dataset, *chosen_images(dataset.images, inputs.image_list))
    return with_classes_changed(dataset, inputs)
