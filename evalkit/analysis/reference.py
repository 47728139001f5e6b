"""A live run of pycocotools. It gets boxes and nothing else: none of our overlaps or matches."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from evalkit._support.arrays import stable_order, totals_before
from evalkit._support.progress import track
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes


def pycocotools_ap50(pair: Pair) -> list[float | None]:
    """Each class's AP at IoU 0.5, with up to 100 detections per image.

    Classes are independent, so each is run alone on just the images that it occurs in. That keeps
    the time in step with the boxes, where one run would visit every image for every class.
    """
    classes = len(pair.truth.classes)
    sides = []
    for boxes in (pair.truth.boxes, pair.detections.boxes):
        start = totals_before(np.bincount(boxes.label, minlength=classes))
        sides.append(
            [boxes.take(rows) for rows in np.split(stable_order(boxes.label), start[1:-1])]
        )
    with redirect_stdout(io.StringIO()):
        return [
            _class_ap(sides[0][row], sides[1][row])
            for row in track(range(classes), "Running pycocotools")
        ]


def _class_ap(truth: Boxes, detections: Boxes) -> float | None:
    from pycocotools.cocoeval import COCOeval

    images = np.union1d(truth.image, detections.image).tolist()
    if not images:
        return None
    run = COCOeval(
        _coco(truth, images, scored=False), _coco(detections, images, scored=True), "bbox"
    )
    run.params.iouThrs, run.params.maxDets = np.array([0.5]), [100]
    run.params.areaRng, run.params.areaRngLbl = [[0, np.inf]], ["all"]
    run.evaluate()
    run.accumulate()
    precision = run.eval["precision"]
    return None if (precision < 0).all() else float(precision.mean())


def _coco(boxes: Boxes, images: list[int], *, scored: bool) -> Any:
    """Built by hand, because loadRes fails on an empty list."""
    from pycocotools.coco import COCO

    records = []
    columns = (boxes.image, boxes.xywh, boxes.score, boxes.crowd)
    # Ids start at 1, as a match with id 0 reads as no match.
    for id_, (image, (x, y, w, h), score, crowd) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True), 1
    ):
        w, h = max(w, 0), max(h, 0)  # a negative area would be ignored, not counted as false
        record = {
            "id": id_,
            "image_id": image,
            "category_id": 1,
            "bbox": [x, y, w, h],
            "area": w * h,
        }
        records.append(
            record | ({"score": score, "iscrowd": 0} if scored else {"iscrowd": int(crowd)})
        )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": id_} for id_ in images],
        "categories": [{"id": 1}],
        "annotations": records,
    }
    coco.createIndex()
    return coco
