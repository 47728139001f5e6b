"""Masks, keypoints and oriented boxes, from the arrays in which frameworks hold them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.adapters.memory import as_array
from evalkit.geometry.run_lengths import from_bitmaps
from evalkit.schema.columns import Column

KEYS = {"mask": "masks", "keypoints": "keypoints", "oriented": "oriented boxes"}


def shape_columns(batch: Sequence[Mapping[str, Any]], shape: str | None) -> dict[str, Column]:
    """Only the shape that is scored, since packing masks takes time. Raises ValueError."""
    if shape is None and any("poly" in item for item in batch):
        shape = "oriented"
    if shape not in KEYS:
        return {}
    values = []
    for item in batch:
        count = as_array(item["labels"]).size
        if shape == "oriented" and "poly" not in item:
            item = {"poly": item["boxes"]}
        found = shapes_of_item(item, shape) if count else []
        if found is None:
            raise ValueError(f"an image lacks the key {KEYS[shape]!r}")
        if len(found) != count:
            raise ValueError(f"an image has more or fewer {KEYS[shape]} than labels")
        values += found
    return {shape: Column.of(values)}


def shapes_of_item(item: Mapping[str, Any], shape: str) -> list[Any] | None:
    if shape == "mask" and "polygons" in item:
        return [[_finite(ring).ravel().tolist()] for ring in item["polygons"]]
    key, read = {
        "mask": ("masks", _masks),
        "keypoints": ("keypoints", _keypoints),
        "oriented": ("poly", _corners),
    }[shape]
    return read(item[key]) if key in item else None


def _masks(given: Any) -> list[Any]:
    if isinstance(given, list | tuple) and all(isinstance(each, Mapping) for each in given):
        texts = (each["counts"] for each in given)
        return [
            {
                "size": list(map(int, each["size"])),
                "counts": text.decode() if isinstance(text, bytes) else text,
            }
            for each, text in zip(given, texts, strict=True)
        ]
    # A tensor is compared where it is, so that only booleans are copied.
    bitmaps = as_array((given if hasattr(given, "detach") else np.asarray(given)) > 0.5)
    if bitmaps.ndim == 4 and bitmaps.shape[1] == 1:
        bitmaps = bitmaps[:, 0]
    if bitmaps.ndim != 3:
        raise ValueError(f"masks has the shape {bitmaps.shape}, not (N, height, width)")
    return list(from_bitmaps(bitmaps))


def _keypoints(given: Any) -> list[Any]:
    points = _finite(given)
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise ValueError(f"keypoints has the shape {points.shape}, not (N, K, 3) or (N, K, 2)")
    if points.shape[2] == 2:
        points = np.dstack([points, np.full(points.shape[:2], 2)])
    listed: list[Any] = points.reshape(len(points), -1).tolist()
    return listed


def _corners(given: Any) -> list[Any]:
    boxes = _finite(given)
    if boxes.shape[1:] not in ((5,), (8,), (4, 2)):
        raise ValueError(
            f"oriented boxes have the shape {boxes.shape}, not (N, 4, 2) or (N, 8) for corners, or "
            "(N, 5) for centre, size and radians"
        )
    listed: list[Any] = boxes.reshape(len(boxes), -1).tolist()
    return listed


def _finite(given: Any) -> Floats:
    values = as_array(given).astype(np.float64)
    if not np.isfinite(values).all():
        raise ValueError("a shape has NaN or infinite numbers; the model may have diverged")
    return values
