"""pycocotools on one class. Helper processes run this too, so it imports little."""

import io
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from itertools import chain, count, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Floats

Columns: TypeAlias = Mapping[str, NDArray[Any]]  # by COCO's keys

IOU_TYPES = {"box": "bbox", "mask": "segm", "keypoints": "keypoints"}


class Settings(NamedTuple):
    shape: str
    caps: tuple[int, ...]
    sigmas: Floats | None
    size: Floats  # of each image


def _records(columns: Columns) -> list[dict[str, Any]]:
    """Ids start at 1, as a match with id 0 reads as no match."""
    keys = ("id", "category_id", *columns)
    lists = (column.tolist() for column in columns.values())
    return [dict(zip(keys, row, strict=True)) for row in zip(count(1), repeat(1), *lists)]


def class_ap(settings: Settings, sides: tuple[Columns, Columns]) -> float | None:
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return _run(_records(sides[0]), _records(sides[1]), settings)


def _run(
    truth: list[dict[str, Any]], detections: list[dict[str, Any]], settings: Settings
) -> float | None:
    from pycocotools.cocoeval import COCOeval

    if not truth:
        return None
    ids = sorted({record["image_id"] for record in chain(truth, detections)})
    sides = np.nan_to_num(settings.size[ids]).round().astype(int).tolist()
    images = [{"id": i, "width": w, "height": h} for i, (w, h) in zip(ids, sides, strict=True)]
    run = COCOeval(_coco(truth, images), _coco(detections, images), IOU_TYPES[settings.shape])
    run.params.iouThrs, run.params.maxDets = np.array([0.5]), list(settings.caps)
    run.params.areaRng, run.params.areaRngLbl = [[0, np.inf]], ["all"]
    if settings.sigmas is not None:
        run.params.kpt_oks_sigmas = settings.sigmas[: _trim_poses(truth, detections)]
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
