"""From a decoded COCO document to the box schema."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from evalkit.arrays import Ints
from evalkit.boxes import Boxes
from evalkit.dataset import Classes, Dataset, Images
from evalkit.errors import InputError, some
from evalkit.formats.class_names import CLASSES_SKIPPED
from evalkit.formats.coco_records import (
    PACKED_BOX_BYTES,
    RawId,
    Records,
)
from evalkit.formats.collector import BESIDES_BOXES
from evalkit.formats.source import Source
from evalkit.naming import Id, base_of, canonical_id, id_order
from evalkit.notices import Notice

LICENCES = Notice("licences", "Image licences, which are not carried over", "They still apply")
IMAGES_SKIPPED = Notice("unknown-images", "Boxes on unknown images, skipped", loss=True)


class Image(msgspec.Struct, gc=False):
    id: RawId
    file_name: str | int | None = None
    coco_url: str | None = None  # LVIS has only this
    width: float | None = None
    height: float | None = None
    split: Any = None


class Category(msgspec.Struct):
    id: RawId
    name: str | int | None = None
    supercategory: Any = None


class Document(msgspec.Struct):
    images: list[Image] | None = None
    categories: list[Category] | None = None
    licenses: Any = None
    annotations: msgspec.Raw = msgspec.Raw(b"null")


def dataset_of(
    document: Document, parts: list[Records], place: str, split: str, source: Source
) -> Dataset:
    mentions, first_image = _pooled(parts, [part.images for part in parts])
    categories, first_class = _pooled(parts, [part.categories for part in parts])
    image_ids = [canonical_id(key[0] if isinstance(key, tuple) else key) for key in mentions]
    class_ids = list(map(canonical_id, categories))
    if document.images:
        images = _image_table(document.images, place, split)
        image_rows = _rows_in(images.ids or (), image_ids)
    else:
        images, image_rows = _images_of_results(
            image_ids, [key[1] if isinstance(key, tuple) else None for key in mentions]
        )
    if document.categories:
        classes = _class_table(document.categories, class_ids, place)
    else:
        classes = Classes.bare(sorted(set(class_ids), key=id_order), "id")
    class_rows = _rows_in(classes.ids, class_ids)
    boxes = _boxes(
        parts, [image_rows[at:] for at in first_image], [class_rows[at:] for at in first_class]
    )

    notices: tuple[Notice, ...] = ()
    for ids, rows, column, field, option, kind in (
        (
            image_ids,
            image_rows,
            boxes.image,
            "image_id",
            source.inputs.unknown_images,
            IMAGES_SKIPPED,
        ),
        (
            class_ids,
            class_rows,
            boxes.label,
            "category_id",
            source.inputs.unknown_classes,
            CLASSES_SKIPPED,
        ),
    ):
        if unknown := [ids[at] for at in np.flatnonzero(rows < 0)]:
            lost = np.flatnonzero(column < 0)
            if option != "skip":
                source.fail(
                    f"{place}: at annotation[{lost[0]}]: the file does not list the {field} "
                    f"{some(dict.fromkeys(unknown))}; add it, or pass --{kind.code} skip"
                )
            notices += kind.counted(len(lost), (f"id {id_}" for id_ in unknown))
    if notices:
        boxes = boxes.where((boxes.image >= 0) & (boxes.label >= 0))
    extras = [kind.counted(sum(part.extras[kind.code] for part in parts)) for kind in BESIDES_BOXES]
    listed = document.licenses if isinstance(document.licenses, list) else []
    extras.append(
        LICENCES.counted(sum(isinstance(e, dict) and bool(e.get("name")) for e in listed))
    )
    images = replace(images, sources=(place,) * len(images))
    return Dataset(images, classes, boxes, notices=notices, left_out=sum(extras, ()), origin=place)


def _pooled(parts: list[Records], news: list[dict[int, Any]]) -> tuple[list[Any], list[int]]:
    """Every decoder's ids in one list, and for each part where its decoder's begin."""
    numbered: dict[int, dict[int, Any]] = {}
    for part, new in zip(parts, news, strict=True):
        numbered.setdefault(part.decoder, {}).update(new)
    keys: list[Any] = []
    first = {}
    for decoder, own in numbered.items():
        first[decoder] = len(keys)
        keys += map(own.__getitem__, range(len(own)))
    return keys, [first[part.decoder] for part in parts]


def _rows_in(table: Sequence[Hashable], keys: Sequence[Hashable]) -> Ints:
    row_of = {key: row for row, key in enumerate(table)}
    return np.array([row_of.get(key, -1) for key in keys], np.int32)


def _boxes(parts: list[Records], images: list[Ints], classes: list[Ints]) -> Boxes:
    """Empties the parts as it goes. Each has its own tables from numbers to rows."""
    total = sum(len(run["image"]) for part in parts for run in part.runs) // 4
    image, label, xywh = np.empty(total, np.int32), np.empty(total, np.int32), np.empty((total, 4))
    absent = {"score": np.nan, "area": np.nan, "crowd": False, "difficult": False}
    present = {name for part in parts for run in part.runs for name in run}
    columns = {name: np.full(total, value) for name, value in absent.items() if name in present}
    rows = slice(0, 0)
    for part, image_rows, class_rows in zip(parts, images, classes, strict=True):
        part.runs.reverse()
        while part.runs:
            run = part.runs.pop()
            count = len(run["image"]) // 4
            rows = slice(rows.stop, rows.stop + count)
            image[rows] = image_rows.take(np.frombuffer(run["image"], np.int32))
            label[rows] = class_rows.take(np.frombuffer(run["category"], np.int32))
            first = len(run["bbox"]) - count * PACKED_BOX_BYTES + 2
            xywh[rows] = np.ndarray((count, 4), ">f8", run["bbox"], first, (PACKED_BOX_BYTES, 9))
            for name in columns.keys() & run.keys():
                columns[name][rows] = np.frombuffer(run[name], columns[name].dtype)
    if "area" in columns and not (columns["area"] > 0).any():
        del columns["area"]  # an exporter that does not know the areas writes 0 for them all
    return Boxes.of(image, label, xywh, **columns)


def _by_id(entries: Sequence[Any], name: str, place: str) -> dict[Id, Any]:
    """Entries in order of id. One that is listed twice counts once."""
    by_id: dict[Id, Any] = {}
    for entry in entries:
        first = by_id.setdefault(canonical_id(entry.id), entry)
        if first is not entry and getattr(first, name) != getattr(entry, name):
            raise InputError(
                f"{place}: the id {entry.id!r} stands for both {getattr(first, name)!r} and "
                f"{getattr(entry, name)!r}, so its annotations are ambiguous; give each its own id"
            )
    return {id_: by_id[id_] for id_ in sorted(by_id, key=id_order)}


def _image_table(entries: list[Image], place: str, split: str) -> Images:
    by_id = _by_id(entries, "file_name", place)
    names = [str(image.file_name or base_of(image.coco_url or "")) for image in by_id.values()]
    splits: dict[str, list[int]] = {}
    for row, image in enumerate(by_id.values()):
        stated = image.split if isinstance(image.split, list) else [image.split or split]
        for name in {name for name in stated if name and isinstance(name, str)}:
            splits.setdefault(name, []).append(row)
    return Images.of(
        [
            name.strip().replace("\\", "/") or str(id_)
            for name, id_ in zip(names, by_id, strict=True)
        ],
        [(image.width or 0, image.height or 0) for image in by_id.values()],
        ids=list(by_id),
        splits=dict(sorted(splits.items())),
        named=any(names),
    )


def _images_of_results(ids: list[Id], names: list[str | None]) -> tuple[Images, Ints]:
    """A table of the images that the records mention, and the row of each mention."""
    if not names or not all(names):
        table = sorted(set(ids), key=id_order)
        return Images.of(list(map(str, table)), ids=table, named=False), _rows_in(table, ids)
    mentions = [(id_, str(name).replace("\\", "/")) for id_, name in zip(ids, names, strict=True)]
    named = list(dict.fromkeys(mentions))
    return Images.of([name for _, name in named], ids=[id_ for id_, _ in named]), _rows_in(
        named, mentions
    )


def _class_table(entries: list[Category], used: list[Id], place: str) -> Classes:
    by_id = _by_id(entries, "name", place)
    given = ["" if entry.name is None else str(entry.name).strip() for entry in by_id.values()]
    if not any(given):
        return Classes.bare(by_id, "id")
    names = tuple(name or str(id_) for name, id_ in zip(given, by_id, strict=True))
    parents = [entry.supercategory for entry in by_id.values()]
    # Roboflow lists the project itself first, as the parent of every real class.
    is_placeholder = (
        len(names) > 1
        and all(parent == names[0] for parent in parents[1:])
        and (parents[0] != names[0] or (names[0] in names[1:]))
        and next(iter(by_id)) not in used
    )
    return Classes(
        names,
        tuple(by_id),
        "id",
        parents=tuple(parent if isinstance(parent, str) else "" for parent in parents),
        placeholder=0 if is_placeholder else None,
    )
