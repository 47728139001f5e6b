"""Reading Label Studio's tasks."""

import os
import re
from typing import Any

import msgspec

from evalkit.adapters.collector import Collector
from evalkit.adapters.format import Format
from evalkit.adapters.label_studio.regions import Item, pieces_of
from evalkit.adapters.label_studio.writer import CONFIG_ENDING, write_label_studio
from evalkit.adapters.parsing.json_files import read_json
from evalkit.adapters.parsing.xml_files import read_xml
from evalkit.adapters.pieces import add_pieces
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import ADDRESS, NEVER_LABELLED, attributes
from evalkit.schema.naming import base_of, stem_of
from evalkit.schema.notices import Notice
from evalkit.storage.files import SETTINGS_FILE_LIMIT

OTHER_VERSIONS = Notice(
    "other-annotations",
    "Further annotations of a task, left out in favour of its ground truth or its last one",
    loss=True,
)
OTHER_SIDE = Notice(
    "other-side", "Predictions beside annotations, or the reverse, left out", loss=True
)
UNANNOTATED = Notice(
    "unannotated-tasks",
    "Tasks that were skipped or never annotated, taken as background",
    "If they hold objects, pass --only-images labelled",
)
REPEATED = Notice("repeated-tasks", "Tasks that the export repeats word for word, read once")


class Version(msgspec.Struct):
    result: list[Item] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    score: float | None = None


class Task(msgspec.Struct):
    data: dict[str, Any]
    id: Any = None
    meta: Any = None
    annotations: list[Version] = []
    completions: list[Version] = []
    predictions: list[Version | int] = []  # an export may list only their ids


def is_label_studio(file: Sample) -> bool:
    has_versions = file.has(r'"(annotations|completions|predictions)"\s*:\s*\[')
    has_task = file.has(r'"data"\s*:\s*\{') or file.has_key("from_name")
    return file.has(r"\A\s*\[") and ((has_versions and has_task) or _is_minimal(file))


def _is_minimal(file: Sample) -> bool:
    return file.has_key("rectanglelabels") and not file.has_key("from_name", "result")


def read_label_studio(source: Source) -> Dataset:
    collector = Collector(source)
    for path in source.paths("json", like=is_label_studio):
        with source.reading(path):
            if _is_minimal(source.sample(path)):
                raise ValueError("this is Label Studio's JSON-MIN; export the project as JSON")
            _declare_classes(source, path, collector)
            tasks = read_json(source.open(path), source.inputs.encoding, list[Task])
            _read_tasks(tasks, path, collector)
    return collector.dataset(unit="fractions")


def _declare_classes(source: Source, path: str, collector: Collector) -> None:
    """From the labelling config that lies beside the tasks, if one does."""
    config = os.path.splitext(path)[0] + CONFIG_ENDING
    if source.store.is_file(config):
        source.used.append(config)
        root = read_xml(source.store.open(config, SETTINGS_FILE_LIMIT), source.inputs.encoding)
        for tag in ("RectangleLabels", "PolygonLabels"):
            collector.declare(
                filter(None, (e.get("value") for e in root.iterfind(f".//{tag}/Label")))
            )


def _read_tasks(tasks: list[Task], path: str, collector: Collector) -> None:
    source = collector.source
    labels = [[v for v in t.annotations + t.completions if not v.was_cancelled] for t in tasks]
    found = [[v for v in task.predictions if isinstance(v, Version)] for task in tasks]
    if source.as_detections and not any(found) and any(task.predictions for task in tasks):
        raise ValueError(
            "it lists only the ids of its predictions; export them too, with a snapshot"
        )
    scored = any(found) and (source.as_detections or not any(labels))
    first_with_id: dict[str, Task] = {}
    for at, (task, versions) in enumerate(zip(tasks, found if scored else labels, strict=True)):
        first = task if task.id is None else first_with_id.setdefault(str(task.id), task)
        if first is not task and first == task:
            collector.count(REPEATED, f"task {task.id}")
            continue
        with source.reading(f"{path}: task {at + 1}"):
            chosen = max(reversed(versions), key=lambda each: each.ground_truth, default=Version())
            rows = [
                _read_image(task, key, items, chosen if scored else None, path, collector)
                for key, items in _items_by_picture(task, chosen.result).items()
            ]
            for image in rows if not versions and not scored else ():
                collector.count(UNANNOTATED, image)
                collector.marks[NEVER_LABELLED][image] = True
            if len(versions) > 1:
                collector.count(OTHER_VERSIONS, rows[0], len(versions) - 1)
            unread = labels[at] if scored else task.predictions
            if count := sum(isinstance(each, int) or bool(each.result) for each in unread):
                collector.leave_out(OTHER_SIDE, rows[0], count)


def _items_by_picture(task: Task, items: list[Item]) -> dict[str, list[Item]]:
    """By the key in the task's data. Where it shows several, `to_name` ties a region to one."""
    names = {key: _name_in(url) for key, url in task.data.items() if isinstance(url, str)}
    pictures = [key for key, name in names.items() if stem_of(name) != name]
    targets = {item.to_name for item in items if item.original_width}
    if len(pictures) > 1 and targets and targets <= {*pictures} and targets != {"image"}:
        return {key: [item for item in items if item.to_name == key] for key in pictures}
    if len(targets) > 1 or any(
        isinstance(v, list) and v and all(isinstance(u, str) and stem_of(u) != u for u in v)
        for v in task.data.values()
        if not pictures
    ):
        raise ValueError(
            "it shows several images, and its regions do not name their key in data; name each "
            "<Image> as its key"
        )
    return {"image" if names.get("image") else next(iter(pictures or names), ""): items}


def _read_image(
    task: Task,
    key: str,
    items: list[Item],
    prediction: Version | None,
    path: str,
    collector: Collector,
) -> int:
    sizes = ((item.original_width, item.original_height) for item in items)
    size = next(((w, h) for w, h in sizes if w and h), (0.0, 0.0))
    image = collector.new_image(_name_in(task.data.get(key, "")), size, file=path)
    collector.marks[ADDRESS][image] = key, task.data[key]
    if len(task.data) > 1 or task.meta:
        others = {other: value for other, value in task.data.items() if other != key}
        collector.describe(image, attributes(others | {"meta": task.meta or None}))
    pieces = []
    for piece, item in pieces_of(items, size, collector, image):
        scores = (item.score, item.value.score, prediction.score) if prediction else ()
        piece.score = next((score for score in scores if score is not None), None)
        pieces.append(piece)
    add_pieces(collector, image, pieces, joins_boxes=False)
    return image


def _name_in(url: str) -> str:
    if "/" not in url:
        return url
    from urllib.parse import unquote

    if "?d=" in url:  # a file served from local storage
        return unquote(url.partition("?d=")[2])
    if "/upload/" in url:  # uploads get a random prefix
        return re.sub(r"^[0-9a-f]{8}-", "", unquote(base_of(url)))
    return unquote(url.partition("://")[2].partition("?")[0]) if "://" in url else url


FORMATS = [
    Format(
        "label-studio",
        "Label Studio's JSON export",
        ("json",),
        is_label_studio,
        read_label_studio,
        write_label_studio,
        holds=(
            "scores",
            "empty images",
            "unlabelled images",
            "unused classes",
            "spaces",
            "sizes",
            "masks",
            "oriented",
            "keypoints",
        ),
        unit="fractions",
        needs=("detections inside",),
        keeps=lambda _name, _value: True,
        keeps_of_images=lambda name, _value: name != "image",
    )
]
