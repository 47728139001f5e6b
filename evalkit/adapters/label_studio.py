"""Label Studio's JSON export: an array of tasks, with boxes in percent."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from evalkit.adapters.collector import SHAPES_LEFT_OUT, Collector, attributes, rotated
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, rows_by_image, size_of
from evalkit.adapters.parsing.json_files import json_bytes, read_json
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, stem_of
from evalkit.schema.notices import Notice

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
AS_BACKGROUND = Notice(
    "unannotated-as-background",
    "Tasks never annotated, which read back as free of objects",
    loss=True,
)


class Value(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    labels: list[str] = []
    score: float | None = None


class Item(msgspec.Struct):
    type: str = ""
    id: str | int | None = None
    value: Value = msgspec.field(default_factory=Value)
    original_width: float | None = None
    original_height: float | None = None
    meta: Any = None
    score: float | None = None


class Version(msgspec.Struct):
    result: list[Item] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    score: float | None = None


class Task(msgspec.Struct):
    data: dict[str, Any]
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
            tasks = read_json(source.open(path), source.inputs.encoding, list[Task])
            labels = [
                [v for v in t.annotations + t.completions if not v.was_cancelled] for t in tasks
            ]
            found = [[v for v in task.predictions if isinstance(v, Version)] for task in tasks]
            use_found = any(found) and (source.as_detections or not any(labels))
            for at, versions in enumerate(found if use_found else labels):
                with source.reading(f"{path}: task {at + 1}"):
                    image = _read_task(tasks[at], versions, use_found, path, collector)
                    if unread := [v for v in (labels if use_found else found)[at] if v.result]:
                        collector.leave_out(OTHER_SIDE, image, len(unread))
    return collector.dataset(unit="fractions")


def _read_task(
    task: Task, versions: list[Version], scored: bool, path: str, collector: Collector
) -> int:
    chosen = max(reversed(versions), key=lambda version: version.ground_truth, default=Version())
    sizes = [(i.original_width, i.original_height) for i in chosen.result]
    size = next(((w, h) for w, h in sizes if w and h), (0.0, 0.0))
    key, name = _image_name(task)
    image = collector.new_image(name, size, file=path)
    if len(task.data) > 1 or task.meta:
        others = {other: value for other, value in task.data.items() if other != key}
        collector.describe(image, attributes(others | {"meta": task.meta or None}))
    if not versions and not scored:
        collector.count(UNANNOTATED, image)
        collector.leave_out(AS_BACKGROUND, image)
        collector.never_labelled.add(image)
    if len(versions) > 1:
        collector.count(OTHER_VERSIONS, image, len(versions) - 1)

    # With separate <Rectangle> and <Labels> tags, a region is two items that share an id.
    names = {item.id: item.value.labels for item in chosen.result if item.type == "labels"}
    for item in chosen.result:
        value = item.value
        if item.type == "labels":
            continue
        is_box = (
            value.rectanglelabels or value.polygonlabels or item.type in ("rectangle", "polygon")
        )
        if not is_box:
            collector.count(SHAPES_LEFT_OUT, image)
            continue
        corners = [side / 100 for side in _corners(value, size, image, collector)]
        scores = (item.score, value.score, chosen.score) if scored else ()
        score = next((score for score in scores if score is not None), None)
        for name in value.rectanglelabels or value.polygonlabels or names.get(item.id) or [""]:
            fields = attributes({"meta": item.meta}) if item.meta else None
            collector.box(image, name, corners, score, fields=fields)
    return image


def _corners(
    value: Value, size: tuple[float, float], image: int, collector: Collector
) -> Sequence[float]:
    if value.points is not None:
        return collector.extent(image, value.points)
    if value.x is None or value.y is None or value.width is None or value.height is None:
        raise ValueError("a rectangle needs x, y, width and height")
    corners = value.x, value.y, value.x + value.width, value.y + value.height
    if not value.rotation:
        return corners
    if not size[0]:
        raise ValueError("a rotated rectangle needs original_width and original_height")
    # The turn is in pixels, and a percent of the width is not a percent of the height.
    pixels = [side * scale for side, scale in zip(corners, size * 2, strict=True)]
    points = rotated(pixels, value.rotation, (pixels[0], pixels[1]))
    return collector.extent(image, [(x / size[0], y / size[1]) for x, y in points])


def _image_name(task: Task) -> tuple[str, str]:
    """The key in the task's data that has the picture, and that picture's name."""
    from urllib.parse import unquote

    def name_in(url: str) -> str:
        if "?d=" in url:  # a file served from local storage
            return unquote(url.partition("?d=")[2])
        if "/upload/" in url:  # uploads get a random prefix
            return re.sub(r"^[0-9a-f]{8}-", "", unquote(base_of(url)))
        return unquote(url.partition("://")[2].partition("?")[0]) if "://" in url else url

    names = {key: name_in(url) for key, url in task.data.items() if isinstance(url, str)}
    pictures = [key for key, name in names.items() if stem_of(name) != name]
    key = "image" if names.get("image") else next(iter(pictures or names), "")
    return key, names.get(key, "")


def write_label_studio(dataset: Dataset, output: Output) -> None:
    tasks = []
    names = output.file_names(dataset.images)
    key = "predictions" if dataset.boxes.scored else "annotations"
    for image, rows in enumerate(rows_by_image(dataset, "xywh")):
        width, height = size_of(dataset.images, image)
        result = [
            {
                "id": f"box{image}_{at}",
                "type": "rectanglelabels",
                "from_name": "label",
                "to_name": "image",
                "value": {
                    **dict(zip(("x", "y", "width", "height"), _percent(row.box), strict=True)),
                    "rotation": 0,
                    "rectanglelabels": [row.name],
                },
            }
            | ({"original_width": width, "original_height": height} if width else {})
            | ({} if row.score is None else {"score": row.score})
            for at, row in enumerate(rows)
        ]
        tasks.append({"id": image + 1, "data": {"image": names[image]}, key: [{"result": result}]})
    output.write(json_bytes(tasks))


def _percent(box: list[float]) -> list[float]:
    return [round(side * 100, 10) for side in box]


FORMATS = [
    Format(
        "label-studio",
        "Label Studio's JSON export",
        ("json",),
        is_label_studio,
        read_label_studio,
        write_label_studio,
        holds=("scores", "empty images", "spaces", "overhang"),
        unit="fractions",
    )
]
