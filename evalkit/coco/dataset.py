"""pycocotools' COCO, whose dicts are built only when someone looks at them."""

import io
import os
import re
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from pycocotools import coco as original

from evalkit.adapters.coco.sharing import opened_ahead
from evalkit.adapters.reading import inputs_of, load
from evalkit.coco.columns import Annotations, Peculiar, PlainLabels, of_records
from evalkit.errors import InputError
from evalkit.options.inputs import PathLike, ReadOptions
from evalkit.schema.boxes import BOXLESS

DICTS = ("dataset", "anns", "cats", "imgs", "imgToAnns", "catToImgs")


class Unbuilt(NamedTuple):
    """What stands for the dicts until one is read or assigned."""

    build: Callable[[], Any]  # gives pycocotools' own object
    labels: PlainLabels | None = None
    results: Callable[[str], Annotations] | None = None  # for a kind of overlap


def unbuilt(coco: Any) -> Unbuilt | None:
    state: Unbuilt | None = vars(coco).get("_unbuilt")
    return state if vars(coco).keys().isdisjoint(DICTS) else None


class COCO(original.COCO):  # type: ignore[misc]
    def __init__(self, annotation_file: PathLike | None = None) -> None:
        if annotation_file is None:
            super().__init__()
            return
        print("loading annotations into memory...")
        start = time.time()
        with open(annotation_file, "rb") as file:
            data = file.read()
        try:
            labels = msgspec.json.decode(data, type=PlainLabels)
        except (msgspec.DecodeError, UnicodeError):
            labels = None
        self._unbuilt = Unbuilt(partial(_indexed, data), labels)
        if labels is None or type(self).createIndex is not COCO.createIndex:
            super().__init__()
            del self._unbuilt
            self.dataset = _document(data)
            print(f"Done (t={time.time() - start:0.2f}s)")
            self.createIndex()
        else:
            print(f"Done (t={time.time() - start:0.2f}s)\ncreating index...\nindex created!")

    def __getattr__(self, name: str) -> Any:
        if name not in DICTS or "_unbuilt" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._build()
        return self.__dict__[name]

    def __getstate__(self) -> dict[str, Any]:
        self._build()
        return self.__dict__

    def _build(self) -> None:
        if state := self.__dict__.get("_unbuilt"):
            with redirect_stdout(io.StringIO()):
                built = state.build()
            for name in DICTS:
                self.__dict__.setdefault(name, getattr(built, name))
            self.__dict__.pop("_unbuilt", None)

    def loadRes(self, resFile: Any) -> "COCO":  # DETR calls this with pycocotools' own as `self`
        start, made = time.time(), COCO.__new__(COCO)
        source = os.fspath(resFile) if isinstance(resFile, os.PathLike) else resFile
        try:
            results, records = _results_in(source)
            if not set(results("bbox").image_ids) <= set(ids_in(self)[0]):
                raise Peculiar
        except Peculiar:
            made.__dict__.update(vars(original.COCO.loadRes(self, source)))
            return made
        made._unbuilt = Unbuilt(lambda: original.COCO.loadRes(self, records()), results=results)
        print("Loading and preparing results...")
        print(f"DONE (t={time.time() - start:0.2f}s)\ncreating index...\nindex created!")
        return made


def _document(data: bytes) -> dict[str, Any]:
    import json

    document = json.loads(data)
    assert isinstance(document, dict), f"annotation file format {type(document)} not supported"
    return document


def _indexed(data: bytes) -> Any:
    built = original.COCO()
    built.dataset = msgspec.json.decode(data)
    built.createIndex()
    return built


def ids_in(coco: Any) -> tuple[list[Any], list[Any]]:
    """Of its images and of its classes."""
    if (state := unbuilt(coco)) and state.labels:
        images = dict.fromkeys(image.id for image in state.labels.images)
        return list(images), [each.id for each in state.labels.categories]
    return coco.getImgIds(), coco.getCatIds() if "categories" in coco.dataset else []


def _results_in(source: Any) -> tuple[Callable[[str], Annotations], Callable[[], Any]]:
    """Their columns, with the areas that pycocotools gives them; and the records themselves."""
    if isinstance(source, str):
        return _results_file(source)
    if not isinstance(source, list) or not source or not isinstance(source[0], dict):
        raise Peculiar
    records = list(source)
    if (
        type(records[0].get("bbox")) is not list
        or not records[0]["bbox"]
        or "caption" in records[0]
    ):
        raise Peculiar  # pycocotools takes the boxes from the shapes
    columns = cache(lambda kind: _with_areas(of_records(records, kind, ("bbox", "score"))))
    return columns, lambda: records


def _results_file(path: str) -> tuple[Callable[[str], Annotations], Callable[[], Any]]:
    try:
        with opened_ahead(path) as opened:
            found, file = (
                load(opened, inputs_of(ReadOptions, {}), "coco", as_detections=True),
                opened.file,
            )
    except InputError:
        raise Peculiar from None
    boxes, ids = found.boxes, (*(found.images.ids or ()), *found.classes.ids)
    is_boxless = boxes.having(BOXLESS)
    is_plain = (
        len(boxes)
        and not np.isnan(boxes.score).any()
        and not (found.classes.named or found.fields or "oriented" in boxes.extras)
        and is_boxless.all() == is_boxless.any()
        and all(isinstance(id_, int) for id_ in ids)
        and not re.search(rb'_id"\s*:\s*"', file.read(0, 4096))
    )
    if not is_plain:
        raise Peculiar
    results = _with_areas(Annotations(boxes, found.images.ids or (), found.classes.ids))
    return lambda _kind: results, lambda: msgspec.json.decode(file.read())


def _with_areas(results: Annotations) -> Annotations:
    boxes = results.boxes
    if BOXLESS in boxes.extras:
        return results
    return results._replace(boxes=replace(boxes, area=boxes.xywh[:, 2] * boxes.xywh[:, 3]))
