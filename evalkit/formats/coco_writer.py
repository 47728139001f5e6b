"""Writing COCO JSON that pycocotools, detectron2 and CVAT load as it is."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from evalkit.arrays import renumbering
from evalkit.dataset import Dataset
from evalkit.formats.json_files import json_text
from evalkit.formats.output import Output, extension, partition, size_of, tidy_numbers
from evalkit.naming import Id
from evalkit.notices import Notice

RECORDS_PER_BLOCK = 1 << 14
NO_SIZE = Notice(
    "no-size", "Images written without a size", "Give the folder of pictures with --images"
)
IDS_CHANGED = Notice("image-ids-changed", "Images given new ids, since theirs repeat or mix types")


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: Id
    category_id: Id
    bbox: list[float]
    score: float | None = None
    id: int | None = None
    area: float | None = None
    iscrowd: int | None = None
    segmentation: tuple[()] | None = None
    difficult: int = 0


def write_coco(dataset: Dataset, output: Output) -> None:
    images = dataset.images
    if not images.named and not dataset.classes.named:
        name = "annotations/instances_results.json"
        output.write(_records(dataset, images.ids or (), dataset.classes.ids, results=True), name)
        return
    unsized = np.flatnonzero(~images.sized)
    output.notices += NO_SIZE.counted(len(unsized), images.examples(unsized))
    if not output.is_folder:
        output.write(_document(dataset, _names_apart(dataset, output), output))
        return
    for split, rows in (partition(images) or {"": []}).items():
        stems = zip(rows, output.file_stems(images, rows), strict=True)
        names = [stem + extension(images, row) for row, stem in stems]
        for row, name in zip(rows, names, strict=True):
            output.pictures["/".join(filter(None, ["images", split, name]))] = row
        document = _document(dataset.take_images(np.array(rows, int)), names, output)
        output.write(document, f"annotations/instances_{split or 'default'}.json")


def _names_apart(dataset: Dataset, output: Output) -> list[str]:
    """Images that have usable ids may share a name; others could not be told apart."""
    images = dataset.images
    if _usable(images.ids):
        return [stem + extension(images, row) for row, stem in enumerate(images.stems)]
    return output.file_names(images)


def _usable(ids: Sequence[Id] | None) -> bool:
    return ids is not None and len(set(ids)) == len(ids) and len(set(map(type, ids))) < 2


def _document(dataset: Dataset, names: list[str], output: Output) -> Iterator[str]:
    images, classes = dataset.images, dataset.classes
    image_ids: Sequence[Id] = images.ids or ()
    if not _usable(images.ids):
        output.notices += IDS_CHANGED.counted(len(image_ids))
        image_ids = (renumbering(images.tie_order(), len(images)) + 1).tolist()
    keeps_ids = classes.numbering == "id" and _usable(classes.ids)
    class_ids = classes.ids if keeps_ids else range(1, len(classes) + 1)

    image_table = []
    for row, splits in enumerate(images.splits_of_each()):
        entry: dict[str, Any] = {"id": image_ids[row], "file_name": names[row]}
        if (size := size_of(images, row)) != (0, 0):
            entry["width"], entry["height"] = size
        if splits:
            entry["split"] = splits[0] if len(splits) == 1 else splits
        image_table.append(entry)
    class_table = [
        {"id": id_, "name": name, "supercategory": parent}
        for id_, name, parent in zip(
            class_ids, classes.names, classes.parents or [""] * len(classes), strict=True
        )
    ]
    head = {"info": {}, "licenses": [], "images": image_table, "categories": class_table}
    yield json_text(head)[:-1] + ',"annotations":'
    yield from _records(dataset, image_ids, class_ids, results=False)
    yield "}\n"


def _records(
    dataset: Dataset, image_ids: Sequence[Id], class_ids: Sequence[Id], *, results: bool
) -> Iterator[str]:
    yield "["
    for start in range(0, len(dataset.boxes), RECORDS_PER_BLOCK):
        rows = np.arange(start, min(start + RECORDS_PER_BLOCK, len(dataset.boxes)))
        boxes = dataset.boxes.take(rows)
        columns: list[Any] = [
            [image_ids[row] for row in boxes.image.tolist()],
            [class_ids[row] for row in boxes.label.tolist()],
            tidy_numbers(boxes.xywh),
            boxes.score.tolist() if boxes.scored else [None] * len(boxes),
        ]
        if not results:
            flags = [flag.astype(int).tolist() for flag in (boxes.crowd, boxes.difficult)]
            area = tidy_numbers(boxes.object_area)
            columns += [(rows + 1).tolist(), area, flags[0], [()] * len(boxes), flags[1]]
        yield "," * (start > 0) + json_text(list(map(Record, *columns)))[1:-1]
    yield "]"
