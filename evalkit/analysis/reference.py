"""A live run of pycocotools. It gets shapes and nothing else: none of our overlaps or matches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import stable_order, totals_before
from evalkit._support.processes import SharedWork
from evalkit.analysis.reference_run import Settings, class_ap
from evalkit.evaluation.result import Result
from evalkit.evaluation.shape_measures import KeypointMeasure, MaskMeasure
from evalkit.geometry.layouts import areas
from evalkit.schema.boxes import Boxes
from evalkit.schema.points import corners_of
from evalkit.schema.shapes import mask_values, stored

DETECTIONS_WORTH_A_HELPER = 15_000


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
        by_class = np.split(stable_order(boxes.label), start[1:-1])
        sides.append([{key: column[rows] for key, column in columns.items()} for rows in by_class])
    sigmas = measure.sigmas if isinstance(measure, KeypointMeasure) else None
    run = partial(class_ap, Settings(ours.shape, ours.protocol.caps, sigmas, size))
    # Helpers work from the far end, so the large classes go at both ends and the small between.
    order = np.argsort(-np.bincount(ours.detections.boxes.label, minlength=classes), kind="stable")
    turns = np.concatenate([order[::2], order[1::2][::-1]]).tolist()
    helpers = len(ours.detections.boxes) // DETECTIONS_WORTH_A_HELPER
    work = SharedWork(run, [(sides[0][row], sides[1][row]) for row in turns], helpers)
    by_row = dict(zip(turns, work.results("Running pycocotools"), strict=True))
    return [by_row[row] for row in range(classes)]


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
