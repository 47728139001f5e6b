"""One image's boxes as frameworks return them, taken by their attributes with no import.

Each becomes a dict like torchvision's. Its "boxes" are in its "layout" if it states one, and it
may also have "names" beside "labels", and "filename", "size", "track_id", "polygons" and "poly".
Faults raise ValueError.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from evalkit.adapters.memory import as_array
from evalkit.geometry import oriented
from evalkit.geometry.layouts import LAYOUTS

Item: TypeAlias = Mapping[str, Any]


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__getitem__")


def is_framework_object(value: Any) -> bool:
    if isinstance(value, Mapping):
        has_arrays = any(hasattr(value.get(key), "shape") for key in ("boxes", "pred_boxes"))
        return has_arrays or hasattr(value.get("instances"), "pred_boxes")
    marks = ("xyxy", "orig_shape", "pred_boxes", "pred_instances", "shape")
    return not is_frame(value) and any(hasattr(value, mark) for mark in marks)


def item_of(value: Any) -> Item:
    if isinstance(value, Mapping):
        return _of_dict(value)
    if hasattr(value, "orig_shape"):
        return _of_ultralytics(value)
    if hasattr(value, "xyxy"):
        return _of_supervision(value)
    if hasattr(value, "pred_instances"):  # mmdetection
        found = value.pred_instances
        return _stated(
            boxes=found.bboxes,
            scores=found.scores,
            labels=found.labels,
            masks=getattr(found, "masks", None),
            filename=getattr(value, "img_path", None),
        )
    if hasattr(value, "pred_boxes") and hasattr(value, "pred_classes"):  # detectron2
        shapes = {name: getattr(value, f"pred_{name}", None) for name in ("masks", "keypoints")}
        return _stated(
            boxes=value.pred_boxes.tensor, scores=value.scores, labels=value.pred_classes, **shapes
        )
    rows = as_array(value).astype(float)
    if rows.size and rows.shape[1:] != (6,):
        raise ValueError(f"an array has the shape {rows.shape}, not (N, 6): corners, score, class")
    rows = rows.reshape(-1, 6)
    return _stated(boxes=rows[:, :4], scores=rows[:, 4], labels=rows[:, 5])


def _stated(**values: Any) -> dict[str, Any]:
    return {"layout": "xyxy"} | {key: value for key, value in values.items() if value is not None}


def _of_dict(item: Mapping[str, Any]) -> Item:
    if (
        "labels" in item
        and "text_labels" not in item
        and not hasattr(item.get("boxes"), "canvas_size")
    ):
        return item
    if "instances" in item:
        return item_of(item["instances"])
    if "logits" in item:
        raise ValueError(
            "these are a model's raw outputs; pass them through the image processor's "
            "post_process_object_detection, with target_sizes"
        )
    if "class_labels" in item:  # as Hugging Face's processors prepare them for training
        height, width = as_array(item["orig_size"]).tolist()
        boxes = as_array(item["boxes"]).reshape(-1, 4) * [width, height, width, height]
        own = {key: item[key] for key in ("image_id", "iscrowd") if key in item}
        return _stated(
            boxes=boxes, layout="cxcywh", labels=item["class_labels"], size=(width, height), **own
        )
    described = dict(item)
    if item.get("text_labels") is not None:
        described["names"] = item["text_labels"]
    return (
        described | _of_torchvision(item["boxes"])
        if hasattr(item.get("boxes"), "canvas_size")
        else described
    )


def _of_torchvision(boxes: Any) -> dict[str, Any]:
    """Its angles are in degrees, anticlockwise on the screen."""
    layout, numbers = boxes.format.name.lower(), as_array(boxes).astype(float)
    size = {"size": tuple(boxes.canvas_size)[::-1]}
    if layout in LAYOUTS:
        return {"boxes": numbers, "layout": layout} | size
    corners = numbers.reshape(-1, 4, 2) if layout == "xyxyxyxy" else np.zeros(0)
    if layout != "xyxyxyxy":
        corners = oriented.turned_corners(numbers * [1, 1, 1, 1, -np.pi / 180])
        if layout == "xywhr":  # it turns about its first corner
            corners += numbers[:, None, :2] - corners[:, :1]
    return {"boxes": oriented.extents_of(corners), "layout": "xywh", "poly": corners} | size


def _of_supervision(found: Any) -> Item:
    data = getattr(found, "data", None) or {}
    return _stated(
        boxes=found.xyxy,
        scores=found.confidence,
        labels=found.class_id,
        names=data.get("class_name"),
        masks=getattr(found, "mask", None),
        poly=data.get("xyxyxyxy"),
        track_id=getattr(found, "tracker_id", None),
    )


def _of_ultralytics(result: Any) -> Item:
    """Its masks' own arrays are at the model's input size, and their outlines at the picture's."""
    is_turned = getattr(result, "obb", None) is not None
    found, masks, points = (
        result.obb if is_turned else result.boxes,
        getattr(result, "masks", None),
        getattr(result, "keypoints", None),
    )
    if found is None:
        raise ValueError("this result has no boxes; use a detection model")
    labels = as_array(found.cls).astype(int)
    return _stated(
        boxes=found.xyxy,
        scores=found.conf,
        labels=labels,
        names=[result.names[label] for label in labels.tolist()],
        poly=found.xyxyxyxy if is_turned else None,
        polygons=None if masks is None else masks.xy,
        keypoints=None if points is None else points.data,
        track_id=getattr(found, "id", None),
        filename=result.path,
        size=tuple(result.orig_shape)[1::-1],
    )
