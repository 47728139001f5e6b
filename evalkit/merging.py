"""Joining several datasets into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalkit.boxes import Boxes
from evalkit.dataset import Classes, Dataset, Images
from evalkit.errors import InputError
from evalkit.naming import id_order
from evalkit.notices import one_per_kind
from evalkit.pictures import in_unit


def merge(parts: Sequence[Dataset], *, keep_ids: bool = False) -> Dataset:
    """All the images side by side, with classes joined by name.

    With `keep_ids`, the parts are splits of one dataset, whose image ids stay even if they repeat.
    """
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return Dataset(Images.of([]), Classes.listed([]), Boxes.of([], [], []))
    if len({part.unit for part in parts}) > 1:
        parts = [in_unit(part, "pixels", "merging with boxes in pixels") for part in parts]

    classes, labels = _joined_classes(parts)
    boxes, first = [], 0
    for part, label in zip(parts, labels, strict=True):
        rows = np.arange(first, first + len(part.images))
        boxes.append(part.boxes.moved(images=rows, labels=np.array(label, int)))
        first += len(rows)
    images = Images.joined([part.images for part in parts])
    if not keep_ids and len(set(images.ids or ())) < len(images):
        images = replace(images, ids=None)
    return replace(
        parts[0],
        images=images,
        classes=classes,
        boxes=Boxes.joined(boxes),
        notices=one_per_kind(notice for part in parts for notice in part.notices),
        left_out=one_per_kind(notice for part in parts for notice in part.left_out),
        files=tuple(file for part in parts for file in part.files),
    )


def _joined_classes(parts: Sequence[Dataset]) -> tuple[Classes, list[list[int]]]:
    tables = [part.classes for part in parts]
    first = tables[0]
    if all((table.names, table.ids) == (first.names, first.ids) for table in tables):
        unused = all(table.placeholder is not None for table in tables)
        return first if unused else replace(first, placeholder=None), [
            list(range(len(first)))
        ] * len(parts)
    bare = [part for part in parts if not part.classes.named and len(part.classes)]
    if bare and any(table.named and len(table) for table in tables):
        raise InputError(f"{bare[0].origin}: its classes are only numbers; name them with --names")

    real = [(table.names[row], table.ids[row]) for table in tables for row in table.real_rows]
    id_of = dict(real)
    ids_agree = len(set(real)) == len(id_of) == len(set(id_of.values()))
    if ids_agree and all(table.numbering == "id" for table in tables):
        names = sorted(id_of, key=lambda name: id_order(id_of[name]))
        classes = Classes(tuple(names), tuple(map(id_of.__getitem__, names)), "id")
    else:
        classes = Classes.listed(id_of, ordered=first.numbering != "none")
    row_of = {name: row for row, name in enumerate(classes.names)}
    labels = [[row_of.get(name, -1) for name in table.names] for table in tables]
    return replace(classes, named=not bare), labels
