"""The user's own groups of images: from a CSV, a mapping, the folders or a field."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from evalkit._support.keywords import one_or_many
from evalkit.adapters.choosing import image_finder
from evalkit.adapters.parsing.sheets import read_rows
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import PathLike
from evalkit.schema.columns import values_in
from evalkit.schema.images import Images
from evalkit.schema.naming import base_of
from evalkit.schema.notices import Notice
from evalkit.storage.files import IMAGE_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.text import text_of

# A CSV of image and group, the word "folders", a field's name, or groups by image name.
Groups: TypeAlias = PathLike | Mapping[str, str]
Members: TypeAlias = dict[str, list[int]]

UNGROUPED = "(no group)"
UNKNOWN_IMAGES = Notice("groups-unknown-images", "Images in the groups that were not scored")


def members_of(
    images: Images, groups: Groups, encoding: str | None
) -> tuple[Members, tuple[Notice, ...]]:
    notices: tuple[Notice, ...] = ()
    if groups == "folders":
        members = _by_folder(images)
    elif isinstance(groups, str) and groups != "-" and not os.path.exists(groups):
        members = _by_field(images, groups)
    else:
        members, notices = _as_listed(images, groups, encoding)
    if others := sorted(set(range(len(images))).difference(*members.values())):
        members[UNGROUPED] = others
    return dict(sorted(members.items())), notices


def _by_folder(images: Images) -> Members:
    members: Members = {}
    for row, stem in enumerate(images.stems):
        for folder in stem.split("/")[-2:-1]:
            members.setdefault(folder, []).append(row)
    if not members:
        raise InputError("the images are not in subfolders; give a CSV of image and group")
    return members


def _by_field(images: Images, name: str) -> Members:
    members: Members = {}
    known: dict[str, None] = {}
    stated = values_in(images.extras, "fields", len(images))
    for row, (fields, splits) in enumerate(zip(stated, images.splits_of_each(), strict=True)):
        flat = _flattened({"split": list(splits) or None, **(fields or {})})
        known |= dict.fromkeys(flat)
        for value in one_or_many(flat.get(name, ())):
            members.setdefault(str(value), []).append(row)
    if not members:
        fields = f"their fields are {first_few(known, 12)}" if known else "they have none"
        raise InputError(f"{name}: is no file, and no field of the images; {fields}")
    return members


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A nested field goes by its own name, and by its parents' with dots between."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            inner = _flattened(value)
            flat = inner | {f"{name}.{key}": each for key, each in inner.items()} | flat
        elif value is not None and value != "":
            flat[name] = value
    return flat


def _as_listed(
    images: Images, groups: Groups, encoding: str | None
) -> tuple[Members, tuple[Notice, ...]]:
    rows_of = image_finder(images)
    place = "groups" if isinstance(groups, Mapping) else os.fspath(groups)
    if isinstance(groups, Mapping):
        listed = [(str(image), str(group)) for image, group in groups.items()]
    else:
        table = read_rows(place, text_of(open_file(place, IMAGE_FILE_LIMIT), encoding))
        # Titles and the header come before the first row that names an image.
        first = next((at for at, row in enumerate(table) if any(map(rows_of, row[:2]))), len(table))
        at = _image_column([row for row in table[first:] if len(row) > 1], rows_of)
        listed = [(row[at], row[1 - at]) for row in table[first:] if len(row) > 1]
    members: Members = {}
    unknown = []
    for image, group in listed:
        rows = rows_of(image)
        if len(rows) > 1:
            raise InputError(
                f"{place}: {image} could be any of {first_few(images.names[r] for r in rows)}; add "
                "its folder"
            )
        if rows and group:
            members.setdefault(group, []).extend(rows)
        if not rows:
            unknown.append(base_of(image.replace("\\", "/")))
    if not members:
        raise InputError(
            f"{place}: names none of the images; each row needs an image, such as "
            f"{images.names[0]}, and then its group"
        )
    return members, UNKNOWN_IMAGES.counted(len(unknown), unknown)


def _image_column(table: list[list[str]], rows_of: Callable[[str], Sequence[int]]) -> int:
    """A group's number can pass for an image's id, but names fewer images."""
    named = [sum(bool(rows_of(cell)) for cell in {row[at] for row in table[:200]}) for at in (0, 1)]
    return int(named[1] > named[0])
