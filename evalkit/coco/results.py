"""The evalkit result of what a COCOeval was given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.adapters.reading import read
from evalkit.coco.accumulating import rules_of
from evalkit.coco.columns import SHAPE_KEYS, Peculiar
from evalkit.errors import InputError
from evalkit.evaluation.entry import evaluate
from evalkit.evaluation.result import Result
from evalkit.schema.naming import canonical_id


def result_of(truth: Any, found: Any, params: Any) -> Result:
    try:
        rules = rules_of(params)
    except Peculiar:
        raise InputError(
            "these params have no evalkit protocol; check iouThrs and areaRng"
        ) from None
    labels = read(truth, unknown_images="skip", unknown_classes="skip")
    image_ids, class_ids = (
        set(map(canonical_id, np.array(ids).tolist())) for ids in (params.imgIds, params.catIds)
    )
    records = found.dataset.get("annotations", [])
    labels = labels.take_images(
        np.flatnonzero([id_ in image_ids for id_ in labels.images.ids or ()])
    )
    names = [
        n
        for n, id_ in zip(labels.classes.names, labels.classes.ids, strict=True)
        if id_ in class_ids
    ]
    areas = [
        (name, *ends)
        for name, ends in zip(params.areaRngLbl, params.areaRng, strict=False)
        if name != "all"
    ]
    # Where pycocotools made a result's box from its shape, the area is not that box's.
    keys = ("image_id", "category_id", "score", *(["bbox"] if params.iouType == "bbox" else []))
    shape_key = SHAPE_KEYS.get(params.iouType, ("", "bbox"))[1]
    results = [
        {key: each[key] for key in (*keys, shape_key, *["bbox"] * _has_area_of_box(each))}
        for each in records
        if canonical_id(np.array(each["image_id"]).tolist()) in image_ids
    ]
    return evaluate(
        labels,
        results,
        rules.with_rules(
            areas=areas,
            classes=None if len(names) == len(labels.classes) else names,
            class_agnostic=not params.useCats,
        ),
        join="id",
        unknown_classes="skip",
        assume="as-written",
    )


def _has_area_of_box(record: Mapping[str, Any]) -> bool:
    return "bbox" in record and bool(record["area"] == record["bbox"][2] * record["bbox"][3])
