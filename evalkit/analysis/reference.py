"""A live run of pycocotools. It gets shapes and nothing else: none of our overlaps or matches."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from functools import partial
from itertools import chain, count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Floats, Ints, stable_order, totals_before
from evalkit._support.progress import track
from evalkit.evaluation.measures import KeypointMeasure, MaskMeasure
from evalkit.evaluation.result import Result
from evalkit.geometry.layouts import areas
from evalkit.schema.boxes import Boxes
from evalkit.schema.points import corners_of
from evalkit.schema.shapes import mask_values, stored

IOU_TYPES = {"box": "bbox", "mask": "segm", "keypoints": "keypoints"}


def pycocotools_ap50(ours: Result) -> list[float | None]:
    """Each class's AP at IoU 0.5, on the shape and with the cap that gave this result.

    Classes are independent, so each is run alone on just the images that it occurs in. That keeps
    the time in step with the boxes, where one run would visit every image for every class.
    """
    classes, measure = len(ours.truth.classes), ours.measure
    size = measure.size if isinstance(measure, MaskMeasure) else ours.truth.images.size
    sides = []
    for boxes in (ours.truth.boxes, ours.detections.boxes):
        start = totals_before(np.bincount(boxes.label, minlength=classes))
        columns = _columns(boxes, ours, scored=boxes is ours.detections.boxes)
        sides.append(
            map(partial(_records, columns), np.split(stable_order(boxes.label), start[1:-1]))
        )
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return [
            _class_ap(next(sides[0]), next(sides[1]), ours, size)
            for _ in track(range(classes), "Running pycocotools")
        ]


def _columns(boxes: Boxes, ours: Result, *, scored: bool) -> dict[str, NDArray[Any]]:
    """By COCO's keys. A negative area would be ignored, and not counted as false."""
    xywh = np.hstack([boxes.xywh[:, :2], np.maximum(boxes.xywh[:, 2:], 0)])
    columns: dict[str, Any] = {"image_id": boxes.image, "bbox": xywh, "area": areas(xywh)}
    columns["iscrowd"] = boxes.crowd.astype(int) * (not scored)
    if scored:
        columns["score"] = boxes.score
    if ours.shape == "mask":
        columns["segmentation"] = np.fromiter(_segmentations(boxes), object, len(boxes))
    if isinstance(measure := ours.measure, KeypointMeasure):
        points = measure.detected if scored else measure.labelled
        columns["keypoints"] = points.reshape(len(points), 3 * points.shape[1])
        if not scored:
            columns |= {"area": measure.object_area, "num_keypoints": 1 - measure.unlabelled}
    return columns


def _segmentations(boxes: Boxes) -> Iterator[Any]:
    """As the file has them, so that pycocotools draws its own. They have all been checked."""
    corners = corners_of(boxes.without("mask")).reshape(-1, 8).tolist()
    for mask, ring in zip(mask_values(stored(boxes, "mask")), corners, strict=True):
        if isinstance(mask, list):
            yield [part for part in mask if len(part) > 4] or [[0] * 6]
        else:
            yield mask or [ring]


def _records(columns: Mapping[str, NDArray[Any]], rows: Ints) -> list[dict[str, Any]]:
    """Ids start at 1, as a match with id 0 reads as no match."""
    keys = ("id", "category_id", *columns)
    lists = (column[rows].tolist() for column in columns.values())
    return [dict(zip(keys, row, strict=True)) for row in zip(count(1), repeat(1), *lists)]


def _class_ap(
    truth: list[dict[str, Any]], detections: list[dict[str, Any]], ours: Result, size: Floats
) -> float | None:
    from pycocotools.cocoeval import COCOeval

    if not truth:
        return None
    ids = sorted({record["image_id"] for record in chain(truth, detections)})
    sides = np.nan_to_num(size[ids]).round().astype(int).tolist()
    images = [{"id": i, "width": w, "height": h} for i, (w, h) in zip(ids, sides, strict=True)]
    run = COCOeval(_coco(truth, images), _coco(detections, images), IOU_TYPES[ours.shape])
    run.params.iouThrs, run.params.maxDets = np.array([0.5]), list(ours.protocol.caps)
    run.params.areaRng, run.params.areaRngLbl = [[0, np.inf]], ["all"]
    if isinstance(ours.measure, KeypointMeasure):
        run.params.kpt_oks_sigmas = ours.measure.sigmas[: _trim_poses(truth, detections)]
    run.evaluate()
    run.accumulate()
    precision = run.eval["precision"]
    return None if (precision < 0).all() else float(precision.mean())


def _trim_poses(truth: list[dict[str, Any]], detections: list[dict[str, Any]]) -> int:
    """Take off the padding, and return the class's number of points."""
    given = ~np.isnan([record["keypoints"] for record in chain(truth, detections)])
    length = int(given.sum(axis=1).max())
    for records, absent in ((truth, 0), (detections, 1e15)):
        for record in records:
            record["keypoints"] = np.nan_to_num(record["keypoints"][:length], nan=absent).tolist()
    return length // 3


def _coco(records: list[dict[str, Any]], images: list[dict[str, int]]) -> Any:
    """Built by hand, because loadRes fails on an empty list."""
    from pycocotools.coco import COCO

    coco = COCO()
    coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": records}
    coco.createIndex()
    return coco
