"""From a decoded COCO document to the box schema."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np

from evalkit._support.arrays import BLOCK, Ints, totals_before
from evalkit._support.threads import in_threads
from evalkit.adapters.class_names import CLASSES_SKIPPED
from evalkit.adapters.coco.deferred import entry_fields, record_columns
from evalkit.adapters.coco.record_types import RawId
from evalkit.adapters.coco.records import PACKED_BOX_BYTES, Records
from evalkit.adapters.source import Source
from evalkit.errors import InputError, RowError, first_few, require_none
from evalkit.schema.boxes import BOXLESS, Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column, marked
from evalkit.schema.dataset import Dataset
from evalkit.schema.extents import enclosing
from evalkit.schema.fields import FEDERATED, NAMED_IN_ROWS, PLACEHOLDERS
from evalkit.schema.images import Images
from evalkit.schema.naming import Id, base_of, canonical_id, id_order
from evalkit.schema.notices import Notice
from evalkit.schema.shapes import rows_being
from evalkit.storage.files import File, HeldFile
from evalkit.storage.pictures import Home

IMAGES_SKIPPED = Notice("unknown-images", "Boxes on unknown images, skipped", loss=True)


class Image(msgspec.Struct, gc=False):
    id: RawId
    file_name: str | int | None = None
    coco_url: str | None = None  # LVIS has only this
    width: float | None = None
    height: float | None = None
    split: Any = None
    neg_category_ids: msgspec.Raw = msgspec.Raw()


class Category(msgspec.Struct):
    id: RawId
    name: str | int | None = None
    supercategory: Any = None


class Tables(msgspec.Struct):
    images: list[Image] | None = None
    categories: list[Category] | None = None


class Document(NamedTuple):
    file: File
    images: list[Image] | None = None
    categories: list[Category] | None = None
    texts: Mapping[str, File] = {}  # of those two arrays, for their other keys
    fields: Mapping[str, Any] = {}

    @classmethod
    def of(cls, file: File, parts: dict[str, msgspec.Raw]) -> "Document":
        arrays = {name: parts.pop(name) for name in Tables.__struct_fields__ if name in parts}
        tables = msgspec.json.decode(msgspec.json.encode(arrays), type=Tables, strict=False)
        texts = {name: HeldFile(file.path, bytes(raw)) for name, raw in arrays.items()}
        fields = {name: msgspec.json.decode(raw) for name, raw in parts.items()}
        return cls(file, tables.images, tables.categories, texts, fields)


def dataset_of(
    document: Document, parts: list[Records], home: Home, split: str, source: Source
) -> Dataset:
    place, fields = home.labels, document.fields
    mentions, first_image = _pooled(parts, [part.images for part in parts])
    categories, first_class = _pooled(parts, [part.categories for part in parts])
    image_ids = [canonical_id(key[0] if isinstance(key, tuple) else key) for key in mentions]
    stated = [key if isinstance(key, tuple) else (key, None) for key in categories]
    class_ids = [canonical_id(name if id_ is None else id_) for id_, name in stated]
    if document.images:
        images = _image_table(document.images, document.texts["images"], split)
        image_rows = _rows_in(images.ids or (), image_ids)
    else:
        names = [key[1] if isinstance(key, tuple) else None for key in mentions]
        images, image_rows = _images_of_results(image_ids, names)
    if document.categories:
        classes = _class_table(document.categories, document.texts["categories"])
        if _starts_with_placeholder(classes, document.categories, class_ids):
            (others, *_) = classes.extras["fields"].values()
            placeholder = {"id": classes.ids[0], "name": classes.names[0], **others}
            fields = {**fields, PLACEHOLDERS: [placeholder]}
            classes = classes.take(np.arange(1, len(classes)))
        id_of = dict(zip(classes.names, classes.ids, strict=True))
        class_ids = [
            id_of.get(str(i), i) if s[0] is None else i
            for i, s in zip(class_ids, stated, strict=True)
        ]
    else:
        classes, class_ids = _classes_of_results(class_ids, [name for _, name in stated])
    class_rows = _rows_in(classes.ids, class_ids)
    extras = record_columns(document.file, parts)
    boxes = _boxes(
        parts,
        [image_rows[at:] for at in first_image],
        [class_rows[at:] for at in first_class],
        extras,
    )

    if BOXLESS in extras:
        boxes = _with_boxes_around_shapes(boxes, place)

    def unlisted(
        key: str, ids: list[Id], rows: Ints, column: Ints, kind: Notice
    ) -> tuple[Notice, ...]:
        unknown = [ids[at] for at in np.flatnonzero(rows < 0)]
        if not unknown:
            return ()
        lost = np.flatnonzero(column < 0)
        if getattr(source.inputs, kind.code.replace("-", "_")) != "skip":
            source.fail(
                f"{place}: at annotation[{lost[0]}]: the file does not list the {key} "
                f"{first_few(dict.fromkeys(unknown))}; add it, or pass --{kind.code} skip"
            )
        return kind.counted(len(lost), (f"id {id_}" for id_ in unknown))

    notices = unlisted("image_id", image_ids, image_rows, boxes.image, IMAGES_SKIPPED)
    notices += unlisted("category_id", class_ids, class_rows, boxes.label, CLASSES_SKIPPED)
    if notices:
        boxes = boxes.where((boxes.image >= 0) & (boxes.label >= 0))
    images = replace(images, homes=(home,) * len(images))
    return Dataset(images, classes, boxes, notices=notices, fields=fields, origin=place)


def _pooled(parts: list[Records], news: list[dict[int, Any]]) -> tuple[list[Any], list[int]]:
    """Every decoder's ids in one list, and for each part where its decoder's begin."""
    numbered: dict[int, dict[int, Any]] = {}
    for part, new in zip(parts, news, strict=True):
        numbered.setdefault(part.decoder, {}).update(new)
    keys: list[Any] = []
    first = {}
    for decoder, by_number in numbered.items():
        first[decoder] = len(keys)
        keys += map(by_number.__getitem__, range(len(by_number)))
    return keys, [first[part.decoder] for part in parts]


def _rows_in(table: Sequence[Hashable], keys: Sequence[Hashable]) -> Ints:
    row_of = {key: row for row, key in enumerate(table)}
    return np.array([row_of.get(key, -1) for key in keys], np.int32)


def _boxes(
    parts: list[Records], images: list[Ints], classes: list[Ints], extras: Mapping[str, Column]
) -> Boxes:
    """Empties the parts as it goes. Each has its own tables from numbers to rows."""
    counts = [sum(len(run["image"]) for run in part.runs) // 4 for part in parts]
    *starts, total = totals_before(np.array(counts, np.int64)).tolist()
    image, label, xywh = np.empty(total, np.int32), np.empty(total, np.int32), np.empty((total, 4))
    absent = {"score": np.nan, "area": np.nan, "crowd": False, "difficult": False}
    present = {name for part in parts for run in part.runs for name in run}
    columns = {name: np.full(total, value) for name, value in absent.items() if name in present}

    def fill(at: int) -> None:
        runs, parts[at].runs, start = parts[at].runs, [], starts[at]
        for names, group in groupby(runs, tuple):
            alike = list(group)
            joined = {name: b"".join([run[name] for run in alike]) for name in names}
            count = len(joined["image"]) // 4
            rows, start = slice(start, start + count), start + count
            image[rows] = images[at].take(np.frombuffer(joined["image"], np.int32))
            label[rows] = classes[at].take(np.frombuffer(joined["category"], np.int32))
            xywh[rows] = np.ndarray((count, 4), ">f8", joined["bbox"], 2, (PACKED_BOX_BYTES, 9))
            for name in columns.keys() & names:
                columns[name][rows] = np.frombuffer(joined[name], columns[name].dtype)

    in_threads(fill, range(len(parts)), worth_it=total > BLOCK)
    if "area" in columns and not (columns["area"] > 0).any():
        del columns["area"]  # an exporter that does not know the areas writes 0 for them all
    return Boxes.of(image, label, xywh, extras=extras, **columns)


def _with_boxes_around_shapes(boxes: Boxes, place: str) -> Boxes:
    rows, xywh, area = np.flatnonzero(boxes.having(BOXLESS)), boxes.xywh.copy(), boxes.area.copy()
    try:
        with rows_being(rows):
            xywh[rows], own_area = enclosing(boxes.take(rows))
        require_none(np.isnan(xywh[:, 0]), "there is no bbox, and no shape to take one from")
    except RowError as error:
        raise InputError(
            f"{place}: at annotation[{error.row}]: {error}; correct or remove that entry"
        ) from None
    is_stated = (area[rows] > 0) & np.isnan(boxes.score[rows])  # a result's is never read
    area[rows] = np.where(is_stated, area[rows], own_area)
    return replace(boxes, xywh=xywh, area=area)


def _rows_by_id(entries: Sequence[Any], name: str, place: str) -> dict[Id, int]:
    """The entries' rows in order of id. One that is listed twice counts once."""
    row_of: dict[Id, int] = {}
    for row, entry in enumerate(entries):
        first = entries[row_of.setdefault(canonical_id(entry.id), row)]
        if first is not entry and getattr(first, name) != getattr(entry, name):
            raise InputError(
                f"{place}: the id {entry.id!r} stands for both {getattr(first, name)!r} and "
                f"{getattr(entry, name)!r}, so its annotations are ambiguous; give each its own id"
            )
    return {id_: row_of[id_] for id_ in sorted(row_of, key=id_order)}


def _image_table(entries: list[Image], text: File, split: str) -> Images:
    row_of = _rows_by_id(entries, "file_name", text.path)
    entries = [entries[row] for row in row_of.values()]
    stated_names = (str(image.file_name or base_of(image.coco_url or "")) for image in entries)
    names = [name.strip().replace("\\", "/") for name in stated_names]
    splits: dict[str, list[int]] = {}
    for row, image in enumerate(entries):
        if image.split or split:
            stated = image.split if isinstance(image.split, list) else [image.split or split]
            for name in {name for name in stated if name and isinstance(name, str)}:
                splits.setdefault(name, []).append(row)
    columns = ("id", "file_name", "width", "height", *(["split"] if splits else []))
    return Images.of(
        [name or str(id_) for name, id_ in zip(names, row_of, strict=True)],
        [(image.width or 0, image.height or 0) for image in entries],
        ids=list(row_of),
        splits=dict(sorted(splits.items())),
        extras={"fields": entry_fields(text, list(row_of.values()), columns)}
        | marked(FEDERATED, [len(image.neg_category_ids) > 0 for image in entries]),
    )


def _classes_of_results(ids: list[Id], names: list[Any]) -> tuple[Classes, list[Id]]:
    """A table of the classes that the records mention, and the id in it of each mention.

    A record's own name for its class beats its id, whose meaning only the model knows.
    """
    stated = ["" if name is None else str(name).strip() for name in names]
    if all(
        not name or (name.isdecimal() and name == str(id_))
        for id_, name in zip(ids, stated, strict=True)
    ):
        return Classes.bare(sorted(set(ids), key=id_order), "id"), ids
    name_of = {id_: name for id_, name in zip(ids, stated, strict=True) if name}
    meant = [name or name_of.get(id_, str(id_)) for id_, name in zip(ids, stated, strict=True)]
    id_of: dict[str, Id] = dict(zip(meant, ids, strict=True))
    if len(set(id_of.values())) < len(id_of):
        id_of = {name: id_ for id_, name in enumerate(sorted(id_of), 1)}
    order = sorted(id_of, key=lambda name: id_order(id_of[name]))
    extras = marked(NAMED_IN_ROWS, [True] * len(order))
    classes = Classes(tuple(order), tuple(map(id_of.__getitem__, order)), "id", extras=extras)
    return classes, list(map(id_of.__getitem__, meant))


def _images_of_results(ids: list[Id], names: list[str | None]) -> tuple[Images, Ints]:
    """A table of the images that the records mention, and the row of each mention."""
    if not names or not all(names):
        table = sorted(set(ids), key=id_order)
        return Images.of(list(map(str, table)), ids=table), _rows_in(table, ids)
    mentions = [(id_, str(name).replace("\\", "/")) for id_, name in zip(ids, names, strict=True)]
    named = list(dict.fromkeys(mentions))
    return Images.of([name for _, name in named], ids=[id_ for id_, _ in named]), _rows_in(
        named, mentions
    )


def _class_table(entries: list[Category], text: File) -> Classes:
    row_of = _rows_by_id(entries, "name", text.path)
    stated = (entries[row].name for row in row_of.values())
    given = ["" if name is None else str(name).strip() for name in stated]
    return Classes(
        tuple(name or str(id_) for name, id_ in zip(given, row_of, strict=True)),
        tuple(row_of),
        "id",
        named=any(given),
        extras={"fields": entry_fields(text, list(row_of.values()), ("id", "name"))},
    )


def _starts_with_placeholder(classes: Classes, entries: list[Category], used: list[Id]) -> bool:
    """Roboflow lists the project itself first, as the parent of every real class."""
    parent_of = {canonical_id(entry.id): entry.supercategory for entry in entries}
    (first, *others), names = classes.ids, classes.names
    return (
        bool(others)
        and all(parent_of[id_] == names[0] for id_ in others)
        and (parent_of[first] != names[0] or names[0] in names[1:])
        and first not in used
    )
