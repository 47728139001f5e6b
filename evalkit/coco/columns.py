"""pycocotools' annotations as columns, with its own meaning for every key."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from evalkit._support.arrays import Ints, stable_order
from evalkit.adapters.records.blocks import Coded
from evalkit.schema.boxes import Boxes
from evalkit.schema.columns import Column

_NULL = msgspec.Raw(b"null")
SHAPE_KEYS = {"segm": ("mask", "segmentation"), "keypoints": ("keypoints", "keypoints")}


class Peculiar(Exception):
    """The data meets one of pycocotools' accidents, which only its own code reproduces."""


class Annotations(NamedTuple):
    """`image` and `label` of the boxes are places in the two lists of ids."""

    boxes: Boxes
    image_ids: Sequence[Any]
    class_ids: Sequence[Any]


class _Image(msgspec.Struct, gc=False):
    id: int
    width: int = 0
    height: int = 0


class _Category(msgspec.Struct):
    id: int


class _Label(msgspec.Struct, gc=False):
    id: Annotated[int, msgspec.Meta(gt=0)]
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float
    iscrowd: int
    segmentation: msgspec.Raw = _NULL
    keypoints: msgspec.Raw = _NULL
    num_keypoints: int | None = None


class PlainLabels(msgspec.Struct):
    """A file of labels in which nothing is out of the ordinary."""

    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Label]

    def __post_init__(self) -> None:
        if len({each.id for each in self.annotations}) < len(self.annotations):
            raise ValueError("ids repeat")


def of_records(
    records: Sequence[Any],
    kind: str,
    keys: Sequence[str],
    getter: Callable[[str], Any] = itemgetter,
) -> Annotations:
    """`keys` are those of "score", "area", "iscrowd" and "bbox" that are read."""
    try:
        cells = {key: list(map(getter(key), records)) for key in ("image_id", "category_id", *keys)}
        images, classes = Coded.of(cells.pop("image_id")), Coded.of(cells.pop("category_id"))
        four = cells.pop("bbox", None)
        if four is not None and set(map(len, four)) - {4}:
            raise Peculiar
        xywh = (
            np.zeros(4 * len(records))
            if four is None
            else np.fromiter(chain.from_iterable(four), float)
        )
        numbers = {key: np.array(column, float) for key, column in cells.items()}
        extras = {}
        if kind in SHAPE_KEYS:
            name, key = SHAPE_KEYS[kind]
            extras[name] = Column.of(list(map(_as_json, map(getter(key), records))))
        if kind == "keypoints" and "score" not in keys:
            counts = map(getter("num_keypoints"), records)
            extras["fields"] = Column.of([{"num_keypoints": int(count)} for count in counts])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Peculiar from None
    boxes = Boxes.of(
        np.frombuffer(images.codes, np.int32),
        np.frombuffer(classes.codes, np.int32),
        xywh,
        score=numbers.get("score", np.nan),
        area=numbers.get("area", np.nan),
        crowd=numbers.get("iscrowd", False),
        extras=extras,
    )
    if not all(np.isfinite(column).all() for column in (xywh, *numbers.values())):
        raise Peculiar
    return Annotations(boxes, images.values, classes.values)


def of_plain_labels(labels: PlainLabels, kind: str) -> Annotations:
    return of_records(labels.annotations, kind, ("bbox", "area", "iscrowd"), attrgetter)


def _as_json(shape: Any) -> msgspec.Raw:
    if isinstance(shape, msgspec.Raw):
        return shape
    if isinstance(shape, dict) and isinstance(shape.get("counts"), bytes):
        shape = {**shape, "counts": shape["counts"].decode()}
    return msgspec.Raw(msgspec.json.encode(shape, enc_hook=lambda array: array.tolist()))


def chosen(
    annotations: Annotations, image_ids: Sequence[Any], class_ids: Sequence[Any], *, as_one: bool
) -> Boxes:
    """Those on these images and of these classes, numbered by their places in the two lists."""

    def places(own: Sequence[Any], wanted: Sequence[Any]) -> Ints:
        place_of = {id_: at for at, id_ in enumerate(wanted)}
        return np.array([place_of.get(id_, -1) for id_ in own], np.int64)

    boxes = annotations.boxes.moved(images=places(annotations.image_ids, image_ids))
    boxes = boxes.moved(labels=places(annotations.class_ids, class_ids))
    if not as_one:
        return boxes
    # pycocotools strings an image's classes together, which settles ties.
    return boxes.take(stable_order(boxes.label)).moved(labels=np.zeros(len(class_ids), np.int64))
