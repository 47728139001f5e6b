"""Reading COCO JSON: datasets, results lists, and folders of per-split files."""

import mmap
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from evalkit.arrays import Ints
from evalkit.dataset import Boxes, Classes, Dataset, Id, Images, base_of, canonical_id, id_order
from evalkit.errors import InputError, some
from evalkit.formats.base import Format, Sample
from evalkit.formats.class_names import CLASSES_SKIPPED
from evalkit.formats.coco_records import (
    BETWEEN_RECORDS,
    PACKED_BOX_BYTES,
    RawId,
    Records,
    decode_part,
    decode_records,
)
from evalkit.formats.coco_writer import write_coco
from evalkit.formats.collector import ATTRIBUTES, KEYPOINTS, MASKS
from evalkit.formats.json_files import Buffer, decoded, explained
from evalkit.formats.registry import HEAD_BYTES, sample_of
from evalkit.formats.source import Source, folders_near
from evalkit.merging import merge
from evalkit.notices import Notice
from evalkit.parallel import in_processes, workers
from evalkit.text import MIB

BYTES_WORTH_A_HELPER = 8 * MIB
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
    annotations: msgspec.Raw = msgspec.Raw(b"null")


def is_coco(file: Sample) -> bool:
    if file.has(r"\A\s*\["):
        is_result = file.has_key("image_id") and file.has_key("category_id", "bbox")
        return (is_result and not file.has_key("from_name")) or file.has(r"\A\s*\[\s*\]")
    # A long list of categories or licences can fill the whole sample.
    fills_sample = len(file.head) > HEAD_BYTES // 4 and file.has_key("categories", "licenses")
    return file.has(r"\A\s*\{") and (file.has(r'"(images|annotations)"\s*:\s*\[') or fills_sample)


def read_coco(source: Source) -> Dataset:
    paths = source.paths("json")
    if source.is_folder:
        # COCO's own folder also holds captions and keypoints, for the same images.
        named = [path for path in paths if os.path.basename(path).startswith("instances_")]
        paths = [path for path in named or paths if is_coco(sample_of(path))]
    parts = []
    for path in paths:
        with source.reading(path):
            split = source.split_named_by(path)
            if not split and len(paths) > 1:
                split = _split_of_sibling(source, path)
            document, records = decoded(path, source.inputs.encoding, partial(_decode, path))
            parts.append(_dataset(document, records, path, split, source))
    if len({(part.boxes.scored, part.images.named) for part in parts if len(part.boxes)}) > 1:
        raise InputError(
            f"{source.path}: holds both labels and detections ({some(paths)}); name one file"
        )
    return merge(parts, keep_ids=True)


def _split_of_sibling(source: Source, path: str) -> str:
    return os.path.relpath(path, source.root).rpartition(".")[0].rpartition("instances_")[2]


def from_coco(data: Any, source: Source) -> Dataset:
    """From a COCO dict, a results list, or a pycocotools object."""
    data = getattr(data, "dataset", data)
    if not isinstance(data, dict | list | tuple):
        raise TypeError(f"expected a path, a Dataset or COCO data, not {type(data).__name__}")
    try:
        text = msgspec.json.encode(_with_text_masks(data), enc_hook=lambda array: array.tolist())
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the COCO data holds a value that JSON cannot: {error}") from None
    document, records = explained(source.path, text, partial(_decode, source.path))
    return replace(_dataset(document, records, "", "", source), format="coco")


def _with_text_masks(data: Any) -> Any:
    """pycocotools holds packed masks as bytes, which would be encoded as base64."""
    if isinstance(data, dict):
        return {**data, "annotations": _with_text_masks(data.get("annotations") or [])}
    records = list(data)
    for at, record in enumerate(records):
        mask = record.get("segmentation")
        if isinstance(mask, dict) and isinstance(mask.get("counts"), bytes):
            records[at] = {**record, "segmentation": {**mask, "counts": mask["counts"].decode()}}
    return records


def _decode(path: str, data: Buffer) -> tuple[Document, list[Records]]:
    if opening := re.match(rb"\s*\[", data):
        document, start, end = Document(), opening.end(), data.rfind(b"]")
        if end < start or data[end + 1 :].strip():
            raise msgspec.DecodeError
    else:
        document = msgspec.json.decode(data, type=Document, strict=False)
        array = memoryview(document.annotations)
        if array[:1] != b"[":
            if array != b"null" or document.images is None:
                raise msgspec.ValidationError("there is no list of annotations")
            return document, [decode_records(array[:0])]
        address = [np.frombuffer(buffer, np.uint8).ctypes.data for buffer in (array, data)]
        start = address[0] - address[1] + 1
        end = start + len(array) - 2

    shares = min(workers(), (end - start) // BYTES_WORTH_A_HELPER)
    if shares > 1 and isinstance(data, mmap.mmap):
        guesses = (start + (end - start) * share // shares for share in range(1, shares))
        gaps = (BETWEEN_RECORDS.search(data, guess, end) for guess in guesses)
        cuts = [start - 1, *sorted({gap.start(1) for gap in gaps if gap}), end]
        try:
            parts = [(path, cuts[n] + 1, cuts[n + 1]) for n in range(len(cuts) - 1)]
            return document, in_processes(decode_part, parts)
        except msgspec.DecodeError:
            pass  # a cut inside a record, or a fault that needs its true record number
    return document, [decode_records(memoryview(data)[start:end])]


def _dataset(
    document: Document, parts: list[Records], path: str, split: str, source: Source
) -> Dataset:
    place = path or source.path
    image_ids, image = _coded(parts, "image_id")
    class_ids, label = _coded(parts, "category_id")
    if document.images:
        images = _image_table(document.images, place, split)
        image = _rows_in(images.ids or (), image_ids).take(image)
    else:
        images, image = _images_of_results(image_ids, image, *_coded(parts, "file_name"))
    if document.categories:
        classes = _class_table(document.categories, class_ids, place)
    else:
        classes = Classes.bare(sorted(set(map(canonical_id, class_ids)), key=id_order), "id")
    label = _rows_in(classes.ids, class_ids).take(label)

    folders = folders_near(os.path.dirname(path), split) if path else ()
    images = replace(images, sources=(place,) * len(images), folders=(folders,) * len(images))
    boxes = _boxes(parts, image, label)
    notices: tuple[Notice, ...] = ()
    for rows, field, table, option, kind in (
        (image, "image_id", "images", source.inputs.unknown_images, IMAGES_SKIPPED),
        (label, "category_id", "categories", source.inputs.unknown_classes, CLASSES_SKIPPED),
    ):
        if rows.min(initial=0) < 0:
            values, codes = _coded(parts, field)
            lost = np.flatnonzero(rows < 0)
            if option != "skip":
                source.fail(
                    f"{place}: at annotation[{lost[0]}]: {field} {values[codes[lost[0]]]!r} is not "
                    f"among the file's {table}; add it, or pass --{kind.code} skip"
                )
            notices += kind.counted(len(lost), (f"id {values[codes[row]]}" for row in lost))
    extras = (MASKS, KEYPOINTS, ATTRIBUTES)
    left_out = [kind.counted(sum(part.extras[kind.code] for part in parts)) for kind in extras]
    boxes = boxes.where((image >= 0) & (label >= 0))
    return Dataset(
        images, classes, boxes, notices=notices, left_out=sum(left_out, ()), origin=place
    )


def _coded(parts: list[Records], field: str) -> tuple[list[Any], Ints]:
    """A field's values, and each record's position among them."""
    values: list[Any] = []
    codes = []
    for part in parts:
        present = field in part.columns
        own = np.frombuffer(part.columns[field], np.int32) if present else np.zeros(part.rows, "i4")
        codes.append(own + len(values))
        values += part.values[field] if present else [None] * bool(part.rows)
    return values, np.concatenate(codes)


def _rows_in(table: Sequence[Id], ids: list[RawId]) -> Ints:
    row_of = {id_: row for row, id_ in enumerate(table)}
    return np.array([row_of.get(canonical_id(id_), -1) for id_ in ids], np.int32)


def _boxes(parts: list[Records], image: Ints, label: Ints) -> Boxes:
    xywh, start = np.empty((len(image), 4)), 0
    for part in parts:
        if part.rows:
            packed = part.columns.pop("bbox")
            view = np.ndarray((part.rows, 4), ">f8", packed, 2, (PACKED_BOX_BYTES, 9))
            xywh[start : start + part.rows] = view
            start += part.rows

    def column(field: str, absent: Any) -> Any:
        if not any(field in part.columns for part in parts):
            return absent
        return np.concatenate(
            [
                np.frombuffer(part.columns.pop(field), type(absent))
                if field in part.columns
                else np.full(part.rows, absent)
                for part in parts
            ]
        )

    return Boxes.of(
        image,
        label,
        xywh,
        score=column("score", np.nan),
        area=column("area", np.nan),
        crowd=column("iscrowd", False),
        difficult=column("difficult", False),
    )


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


def _images_of_results(
    ids: list[RawId], id_code: Ints, names: list[str | None], name_code: Ints
) -> tuple[Images, Ints]:
    """A table of the images that the records mention, and each record's row in it."""
    if not names or not all(names):
        table = sorted(set(map(canonical_id, ids)), key=id_order)
        images = Images.of([str(id_) for id_ in table], ids=table, named=False)
        return images, _rows_in(table, ids).take(id_code)
    pairs, code = np.unique(id_code.astype(np.int64) * len(names) + name_code, return_inverse=True)
    rows: dict[tuple[Id, str], int] = {}
    row_of_pair = [
        rows.setdefault(
            (canonical_id(ids[at // len(names)]), str(names[at % len(names)])), len(rows)
        )
        for at in pairs.tolist()
    ]
    images = Images.of([name.replace("\\", "/") for _, name in rows], ids=[id_ for id_, _ in rows])
    return images, np.array(row_of_pair, np.int32).take(code)


def _class_table(entries: list[Category], used: list[RawId], place: str) -> Classes:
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
        and next(iter(by_id)) not in map(canonical_id, used)
    )
    return Classes(
        names,
        tuple(by_id),
        "id",
        parents=tuple(parent if isinstance(parent, str) else "" for parent in parents),
        placeholder=0 if is_placeholder else None,
    )


FORMATS = [
    Format(
        "coco",
        "COCO JSON: a dataset, a results list or a folder of splits",
        ("json",),
        is_coco,
        read_coco,
        write_coco,
        holds=(
            "scores",
            "crowd",
            "difficult",
            "areas",
            "splits",
            "empty images",
            "unused classes",
            "spaces",
            "overhang",
        ),
        writes="either",
        label_paths=("annotations/instances_*",),
    )
]
