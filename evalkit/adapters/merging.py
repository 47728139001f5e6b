"""Joining several datasets into one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column, values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import INFO, LICENCE, LICENCES, holds_something
from evalkit.schema.images import Images
from evalkit.schema.naming import id_order
from evalkit.schema.notices import Notice, one_per_kind
from evalkit.storage.sizes import in_unit

LEFT_OUT = Notice(
    "fields-differ", "Dataset fields that differ, kept from the first source", loss=True
)
CLASSES_DIFFER = Notice(
    "class-fields-differ", "Merged classes whose fields differ, kept from the first", loss=True
)
IDS_REPEAT = Notice("image-ids-changed", "Images whose ids are not kept, as the sources' repeat")
D = TypeVar("D", bound=Dataset)


def merge_loaded(parts: Sequence[Loaded]) -> Loaded:
    readings = [part.reading for part in parts]
    merged = merge(parts)
    if merged.images.ids is None and all(part.images.ids is not None for part in parts):
        merged = merged.with_notices(IDS_REPEAT.counted(len(merged.images)))
    conflicts = conflicting_fields([(p.classes, p.classes.names) for p in parts if len(parts) > 1])
    return merged.noting(
        format=readings[0].format if len({each.format for each in readings}) == 1 else "",
        files=tuple(file for each in readings for file in each.files),
        searched=frozenset[str]().union(*(each.searched for each in readings)),
        left_out=one_per_kind([*(n for each in readings for n in each.left_out), *conflicts]),
    )


def conflicting_fields(
    tables: Iterable[tuple[Classes, Sequence[str | None]]],
) -> tuple[Notice, ...]:
    """Each table comes with the names under which its classes are merged."""
    first: dict[tuple[str, str], Any] = {}
    conflicts = {}
    for table, names in tables:
        for name, fields in zip(names, values_in(table.extras, "fields", len(table)), strict=True):
            for key, value in (fields or {}).items():
                if name and value and first.setdefault((name, key), value) != value:
                    conflicts[name] = f"{key} of {name}"
    return CLASSES_DIFFER.counted(len(conflicts), conflicts.values())


def merge(parts: Sequence[D], *, keep_ids: bool = False) -> D:
    """All the images side by side, with classes joined by name.

    With `keep_ids`, the parts are splits of one dataset, whose image ids stay even if they repeat.
    """
    if len(parts) == 1:
        return parts[0]
    if len({part.unit for part in parts}) > 1:
        parts = [in_unit(part, "pixels", "merging with boxes in pixels") for part in parts]
    classes, labels = _joined_classes(parts)
    parts = _with_one_licence_list(
        [part.with_classes(classes, rows) for part, rows in zip(parts, labels, strict=True)]
    )

    boxes, first = [], 0
    for part in parts:
        boxes.append(part.boxes.moved(images=np.arange(first, first + len(part.images))))
        first += len(part.images)
    images = Images.joined([part.images for part in parts])
    if not keep_ids and len(set(images.ids or ())) < len(images):
        images = replace(images, ids=None)
    fields, differing = _joined_fields([part.fields for part in parts])
    notices = [notice for part in parts for notice in part.notices]
    return replace(
        parts[0],
        images=images,
        boxes=Boxes.joined(boxes),
        fields=fields,
        notices=one_per_kind([*notices, *LEFT_OUT.counted(len(differing), differing)]),
    )


def _joined_classes(parts: Sequence[Dataset]) -> tuple[Classes, list[Ints]]:
    """One table, and the rows in it of each part's classes."""
    tables = [part.classes for part in parts]
    first = tables[0]
    bare = [part for part in parts if not part.classes.named and len(part.classes)]
    if all((table.names, table.ids) == (first.names, first.ids) for table in tables):
        classes, labels = first, [np.arange(len(first))] * len(parts)
    elif bare and any(table.named and len(table) for table in tables):
        raise InputError(f"{bare[0].origin}: its classes are only numbers; name them with --names")
    else:
        classes = replace(_union(tables), named=not bare)
        row_of = {name: row for row, name in enumerate(classes.names)}
        labels = [np.array([row_of[name] for name in table.names], int) for table in tables]

    fields: list[dict[str, Any]] = [{} for _ in classes.names]
    for table, rows in zip(tables, labels, strict=True):
        stated = values_in(table.extras, "fields", len(table))
        for row, entry in zip(rows.tolist(), stated, strict=True):
            fields[row] |= {k: v for k, v in (entry or {}).items() if not fields[row].get(k)}
    return replace(classes, extras={"fields": Column.of(fields)} if any(fields) else {}), labels


def _union(tables: Sequence[Classes]) -> Classes:
    entries = [entry for table in tables for entry in zip(table.names, table.ids, strict=True)]
    id_of = dict(entries)
    ids_agree = len(set(entries)) == len(id_of) == len(set(id_of.values()))
    if ids_agree and all(table.numbering == "id" for table in tables):
        names = sorted(id_of, key=lambda name: id_order(id_of[name]))
        return Classes(tuple(names), tuple(map(id_of.__getitem__, names)), "id")
    return Classes.listed(id_of, ordered=tables[0].numbering != "none")


def _with_one_licence_list(parts: list[D]) -> list[D]:
    """A licence whose id an earlier source uses for another gets a new one, on its images too."""
    known: dict[str, dict[str, Any]] = {}
    for at, part in enumerate(parts):
        listed = part.fields.get(LICENCES)
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            continue
        new_id, licences = {}, []
        for licence in listed:
            old = str(licence.get("id"))
            if known.get(old, licence) != licence:
                taken = {*known, *(str(each.get("id")) for each in listed)}
                new_id[old] = next(id_ for id_ in count(1) if str(id_) not in taken)
                licence = licence | {"id": new_id[old]}
            known[str(licence.get("id"))] = licence
            licences.append(licence)
        images = part.images.with_fields_changed(partial(_relicensed, new_id))
        parts[at] = replace(part, images=images, fields={**part.fields, LICENCES: licences})
    return parts


def _relicensed(new_id: Mapping[str, int], fields: dict[str, Any]) -> dict[str, Any]:
    old = str(fields.get(LICENCE))
    return fields | {LICENCE: new_id[old]} if LICENCE in fields and old in new_id else fields


def _joined_fields(sources: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """The datasets' own fields, and the names of those that cannot be joined."""
    joined, differing = {}, []
    for name in dict.fromkeys(name for fields in sources for name in fields):
        values = _each_once([fields[name] for fields in sources if name in fields])
        values = [value for value in values if holds_something(value)] or values[:1]
        joined[name] = values[0]
        if len(values) == 1:
            continue
        if all(isinstance(value, list) for value in values):
            joined[name] = _each_once([entry for value in values for entry in value])
        elif name == INFO and isinstance(values[0], dict):
            joined[name] = values[0] | {"merged_with": values[1:]}
        else:
            differing.append(name)
    return joined, differing


def _each_once(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())
