"""Writing COCO JSON that pycocotools, detectron2 and CVAT load as it is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import msgspec
import numpy as np

from evalkit._support.arrays import renumbering
from evalkit.adapters.coco.tables import Tables
from evalkit.adapters.format import shelves
from evalkit.adapters.output import Output, extension, partition, size_of, tidy_numbers
from evalkit.adapters.parsing.json_files import json_bytes, read_json
from evalkit.adapters.source import Source
from evalkit.schema.boxes import SHAPES, Boxes
from evalkit.schema.columns import picked, values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import INFO, LICENCES, NAMED_IN_ROWS, PLACEHOLDERS
from evalkit.schema.images import Images
from evalkit.schema.naming import Id, canonical_id
from evalkit.schema.notices import Notice

RECORDS_PER_BLOCK = 1 << 11
SHELVES = shelves(
    r"annotations/instances_(?:results|(?P<split>[^/]+))\.json",
    r"(?P<split>train|val\w*|test)/_annotations\.coco\.json",
)
NO_SIZE = Notice(
    "no-size", "Images written without a size", "Give the folder of pictures with --images"
)
IDS_CHANGED = Notice("image-ids-changed", "Images given new ids, since theirs repeat or mix types")
BOX_IDS_CHANGED = Notice(
    "annotation-ids-changed", "Annotations given new ids, since pycocotools misreads 0 and repeats"
)


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: Id
    category_id: Id
    bbox: list[float]
    score: float | None = None
    id: Id | None = None
    area: float | None = None
    iscrowd: int | None = None
    segmentation: Any = None
    difficult: int = 0
    keypoints: Any = None
    file_name: str | None = None


def write_coco(dataset: Dataset, output: Output) -> None:
    images = dataset.images
    has_no_classes = not dataset.classes.named or NAMED_IN_ROWS in dataset.classes.extras
    was_list = output.source_format == "coco" and dataset.boxes.scored and not output.is_folder
    if has_no_classes and (not images.named or (was_list and images.ids is not None)):
        name = "annotations/instances_results.json"
        output.write(_records(dataset, images.ids or (), output, results=True), name)
        return
    unsized = np.flatnonzero(~images.sized)
    output.notices += NO_SIZE.counted(len(unsized), images.examples(unsized))
    if not output.is_folder:
        output.write(_document(dataset, _names_apart(dataset, output), output))
        return
    splits = partition(images) or {"": []}
    if output.earlier and dataset.classes.named:
        dataset = _in_ids_of_kept_splits(dataset, output.earlier, splits)
    for split, rows in splits.items():
        stems = zip(rows, output.file_stems(images, rows), strict=True)
        names = [stem + extension(images, row) for row, stem in stems]
        for row, name in zip(rows, names, strict=True):
            output.pictures["/".join(filter(None, ["images", split, name]))] = row
        document = _document(dataset.take_images(np.array(rows, int)), names, output)
        output.write(document, f"annotations/instances_{split or 'default'}.json")


def _in_ids_of_kept_splits(dataset: Dataset, earlier: Source, written: Collection[str]) -> Dataset:
    """A model that is trained on one split is scored on another by the same class ids."""
    id_of: dict[str, Id] = {}
    for name, splits in SHELVES(earlier).items():
        if splits.isdisjoint(["", *written]):
            listed = read_json(earlier.open(earlier.path_of(name)), None, Tables).categories
            id_of |= {str(entry.name): canonical_id(entry.id) for entry in listed or ()}
    if not id_of:
        return dataset
    fresh = count(max((id_ for id_ in id_of.values() if isinstance(id_, int)), default=0) + 1)
    ids = tuple(id_of[name] if name in id_of else next(fresh) for name in dataset.classes.names)
    classes = replace(dataset.classes, ids=ids, numbering="id")
    return dataset.with_classes(classes, np.arange(len(classes)))


def _names_apart(dataset: Dataset, output: Output) -> list[str]:
    """Images that have usable ids may share a name; others could not be told apart."""
    images = dataset.images
    if _usable(images.ids):
        return list(images.names)
    return output.file_names(images)


def _usable(ids: Sequence[Id] | None) -> bool:
    return ids is not None and len(set(ids)) == len(ids) and len(set(map(type, ids))) < 2


def _document(dataset: Dataset, names: list[str], output: Output) -> Iterator[bytes]:
    images, classes = dataset.images, dataset.classes
    image_ids: Sequence[Id] = images.ids or ()
    if not _usable(images.ids):
        output.notices += IDS_CHANGED.counted(len(image_ids))
        image_ids = (renumbering(images.tie_order(), len(images)) + 1).tolist()
    if classes.numbering != "id" or not _usable(classes.ids):
        classes = replace(classes, ids=tuple(range(1, len(classes) + 1)))
        dataset = dataset.with_classes(classes, np.arange(len(classes)))

    head = {INFO: {}, LICENCES: [], **dataset.fields}
    head |= {
        "images": _images(dataset.images, image_ids, names),
        "categories": _categories(dataset),
    }
    yield json_bytes(head)[:-1] + b',"annotations":'
    yield from _records(dataset, image_ids, output, results=False)
    yield b"}\n"


def _images(images: Images, ids: Sequence[Id], names: list[str]) -> list[dict[str, Any]]:
    entries = []
    stated = values_in(images.extras, "fields", len(images))
    for row, (splits, fields) in enumerate(zip(images.splits_of_each(), stated, strict=True)):
        entry: dict[str, Any] = {"id": ids[row], "file_name": names[row]}
        if (size := size_of(images, row)) != (0, 0):
            entry["width"], entry["height"] = size
        if splits:
            entry["split"] = splits[0] if len(splits) == 1 else splits
        entries.append(entry | fields | entry if fields else entry)
    return entries


def _categories(dataset: Dataset) -> list[dict[str, Any]]:
    classes = dataset.classes
    stated = values_in(classes.extras, "fields", len(classes))
    entries = {
        id_: {"id": id_, "name": name, "supercategory": "", **(fields or {})}
        for id_, name, fields in zip(classes.ids, classes.names, stated, strict=True)
    }
    placeholders = dataset.fields.get(PLACEHOLDERS, [])[:1]
    # It reads back as no class only while it is the parent of them all.
    parents = {str(entry["supercategory"]) for entry in entries.values()}
    kept = [
        each for each in placeholders if each["id"] not in entries and parents == {each["name"]}
    ]
    return [*kept, *entries.values()]


def _annotation_ids(boxes: Boxes, output: Output) -> list[Any]:
    """The source's own where they are usable, and new ones after those for the rest."""
    if "id" not in boxes.extras:
        return list(range(1, len(boxes) + 1))
    ids, seen = boxes.extras["id"].unparsed(), set[Id]()
    if set(map(type, ids)) <= {int} and len(unique := set(ids)) == len(ids) and 0 not in unique:
        return ids
    fresh = count(max((id_ for id_ in ids if isinstance(id_, int)), default=0) + 1)
    changed = []
    for row, id_ in enumerate(ids):
        if not id_ or not isinstance(id_, int | float | str) or id_ in seen:
            changed += [] if id_ is None else [f"id {id_}"]
            ids[row] = next(fresh)
        seen.add(ids[row])
    output.notices += BOX_IDS_CHANGED.counted(len(changed), changed)
    return ids


def _records(
    dataset: Dataset, image_ids: Sequence[Id], output: Output, *, results: bool
) -> Iterator[bytes]:
    ids = None if results else _annotation_ids(dataset.boxes, output)
    names = dataset.classes.names if dataset.classes.named else [None] * len(dataset.classes)
    yield b"["
    for start in range(0, len(dataset.boxes), RECORDS_PER_BLOCK):
        stop = min(start + RECORDS_PER_BLOCK, len(dataset.boxes))
        boxes = dataset.boxes.take(np.arange(start, stop))
        # COCO's own numbers have been through no arithmetic, so they have no noise to round off.
        exact = boxes.having("id") | (output.source_format == "coco")
        columns: list[Any] = [
            picked(image_ids, boxes.image),
            picked(dataset.classes.ids, boxes.label),
            tidy_numbers(boxes.xywh, exact=exact[:, None]),
            boxes.score.tolist() if boxes.scored else repeat(None),
        ]
        masks, keypoints, fields = (_stored(boxes, name) for name in (*SHAPES, "fields"))
        area = tidy_numbers(boxes.object_area, exact=exact & ~np.isnan(boxes.area))
        crowd, difficult = (flag.astype(int).tolist() for flag in (boxes.crowd, boxes.difficult))
        if ids is None:  # a result has these only if its source did
            is_stated = (~np.isnan(boxes.area)).tolist()
            area = [size if stated else None for size, stated in zip(area, is_stated, strict=True)]
            crowd = [
                flag if stated else None for flag, stated in zip(crowd, is_stated, strict=True)
            ]
            columns += [_stored(boxes, "id"), area, crowd, masks]
        else:
            columns += [ids[start:stop], area, crowd, [mask or () for mask in masks]]
        columns += [difficult, keypoints]
        if results and dataset.images.named:
            columns.append(picked(dataset.images.names, boxes.image))
        records: list[Any] = list(map(Record, *columns))
        for row in np.flatnonzero(boxes.having("fields")).tolist():
            records[row] = _with_fields(records[row], fields[row], names[boxes.label[row]])
        yield b"," if start else b""
        yield json_bytes(records)[1:-1]
    yield b"]"


def _stored(boxes: Boxes, extra: str) -> list[Any]:
    return boxes.extras[extra].unparsed() if extra in boxes.extras else [None] * len(boxes)


def _with_fields(record: Record, fields: dict[str, Any], name: str | None) -> dict[str, Any]:
    columns = {k: v for k, v in msgspec.structs.asdict(record).items() if v is not None}
    if "category_name" in fields:  # it would beat the id, so it must follow any change
        fields = fields | {"category_name": name or str(record.category_id)}
    if not record.difficult or fields.get("ignore"):
        del columns["difficult"]
    return columns | fields
