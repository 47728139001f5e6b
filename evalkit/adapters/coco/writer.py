"""Writing COCO JSON that pycocotools, detectron2 and CVAT load as it is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import msgspec
import numpy as np

from evalkit._support.arrays import renumbering
from evalkit.adapters.coco.record_types import ORIENTED_KEYS
from evalkit.adapters.coco.tables import Tables
from evalkit.adapters.format import shelves
from evalkit.adapters.output import Output, extension, partition, size_of, tidy_numbers
from evalkit.adapters.parsing.json_files import json_bytes, read_json
from evalkit.adapters.source import Source
from evalkit.schema.boxes import BOXLESS, Boxes
from evalkit.schema.columns import picked, values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import INFO, LICENCES, NAMED_IN_ROWS, PLACEHOLDERS, POINT_NAMES
from evalkit.schema.images import Images
from evalkit.schema.naming import Id, canonical_id
from evalkit.schema.notices import Notice
from evalkit.schema.points import stated_corners
from evalkit.schema.poses import point_names
from evalkit.schema.shapes import stored

RECORDS_PER_BLOCK = 1 << 11
SHELVES = shelves(
    r"annotations/instances_(?:results|(?P<split>[^/]+))\.json",
    r"(?P<split>train|val\w*|test)/_annotations\.coco\.json",
)
IN_ONE_FILE = Notice(
    "splits-lost",
    "Splits in one file, whose images other tools take as one set",
    "Name a folder for a file per split, or choose one with --split",
    loss=True,
)
DIFFICULT_MARKED = Notice(
    "difficult-as-attribute", "Difficult objects, marked in attributes; pycocotools counts them"
)
IDS_CHANGED = Notice("image-ids-changed", "Images given new ids, since theirs repeat or mix types")
BOX_IDS_CHANGED = Notice(
    "annotation-ids-changed", "Annotations given new ids, since pycocotools misreads 0 and repeats"
)


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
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
    output.note_unsized(images)
    if output.source_format != "coco":
        output.notices += dataset.notice(DIFFICULT_MARKED, dataset.boxes.difficult)
    if not output.is_folder:
        if any(len(rows) < len(images) for rows in images.splits.values()):
            output.notices += IN_ONE_FILE.counted(len(images.splits), images.splits)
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
        "categories": _categories(dataset, output),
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


def _categories(dataset: Dataset, output: Output) -> list[dict[str, Any]]:
    classes = dataset.classes
    stated = values_in(classes.extras, "fields", len(classes))
    entries = {
        id_: {"id": id_, "name": name, "supercategory": "", **(fields or {})}
        for id_, name, fields in zip(classes.ids, classes.names, stated, strict=True)
    }
    if "keypoints" in dataset.boxes.extras and output.source_format != "coco":
        for entry, names in zip(entries.values(), point_names(dataset), strict=True):
            if names:
                entry |= {POINT_NAMES: names, "skeleton": entry.get("skeleton", [])}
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
        masks, keypoints, fields = (stored(boxes, n) for n in ("mask", "keypoints", "fields"))
        if "oriented" in boxes.extras:
            _add_outlines(boxes, masks, fields)
        area = tidy_numbers(boxes.object_area, exact=exact & ~np.isnan(boxes.area))
        crowd, difficult = (flag.astype(int).tolist() for flag in (boxes.crowd, boxes.difficult))
        if ids is None:  # a result has these only if its source did
            is_stated = (~np.isnan(boxes.area) & ~boxes.having(BOXLESS)).tolist()
            for row in np.flatnonzero(boxes.having(BOXLESS) & ~boxes.having("oriented")).tolist():
                columns[2][row] = None  # a box would change how pycocotools scores it
            area = [size if stated else None for size, stated in zip(area, is_stated, strict=True)]
            crowd = [
                flag if stated else None for flag, stated in zip(crowd, is_stated, strict=True)
            ]
            columns += [stored(boxes, "id"), area, crowd, masks]
        else:
            columns += [ids[start:stop], area, crowd, [mask or () for mask in masks]]
        columns += [difficult, keypoints]
        if results and dataset.images.named:
            columns.append(picked(dataset.images.names, boxes.image))
        records: list[Any] = list(map(Record, *columns))
        is_ours = ~exact & (boxes.difficult | boxes.having("keypoints"))
        for row in np.flatnonzero(boxes.having("fields") | is_ours).tolist():
            own = _with_marks(records[row], fields[row] or {}) if is_ours[row] else fields[row]
            records[row] = _with_fields(records[row], own, names[boxes.label[row]])
        yield b"," if start else b""
        yield json_bytes(records)[1:-1]
    yield b"]"


def _add_outlines(boxes: Boxes, masks: list[Any], fields: list[Any]) -> None:
    """An oriented box is a polygon of four corners, unless its record has a key for it."""
    corners = stated_corners(boxes).reshape(-1, 8)
    for row in np.flatnonzero(~np.isnan(corners[:, 0])).tolist():
        if masks[row] is None and not any((fields[row] or {}).get(key) for key in ORIENTED_KEYS):
            masks[row] = [tidy_numbers(corners[row])]


def _with_marks(record: Record, fields: dict[str, Any]) -> dict[str, Any]:
    """What COCO's readers look for, in a record that came from another format."""
    if record.difficult:
        fields = fields | {"attributes": {**fields.get("attributes", {}), "difficult": True}}
    if isinstance(record.keypoints, list):
        fields = fields | {"num_keypoints": sum(v > 0 for v in record.keypoints[2::3])}
    return fields


def _with_fields(record: Record, fields: dict[str, Any], name: str | None) -> dict[str, Any]:
    columns = {k: v for k, v in msgspec.structs.asdict(record).items() if v is not None}
    if "category_name" in fields:  # it would beat the id, so it must follow any change
        fields = fields | {"category_name": name or str(record.category_id)}
    if not record.difficult or fields.get("ignore"):
        del columns["difficult"]
    return columns | fields
