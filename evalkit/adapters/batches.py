"""The lists of dicts that torchvision and torchmetrics pass around, as checked columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from evalkit.adapters.array_shapes import shape_columns
from evalkit.adapters.class_names import MOST_CLASSES
from evalkit.adapters.memory import as_array
from evalkit.errors import InputError, RowError
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import BOXLESS, LARGEST_COORDINATE, Boxes
from evalkit.schema.columns import marked
from evalkit.schema.extents import enclosing
from evalkit.schema.naming import Id, canonical_id, folded

Batch: TypeAlias = Sequence[Mapping[str, Any]]

# Each key's column, and its value where an image lacks the key.
PREDICTION_KEYS = {"labels": ("label", None), "scores": ("score", None)}
TARGET_KEYS = {
    "labels": ("label", None),
    "iscrowd": ("crowd", 0.0),
    "difficult": ("difficult", 0.0),
    "area": ("area", np.nan),
}


# Other libraries' words for those keys, which must not be passed over as unknown ones are.
_MEANT = {
    **dict.fromkeys(["iscrowd", "crowd", "crowds", "isgroupof", "groupof"], "iscrowd"),
    **dict.fromkeys(["difficult", "isdifficult", "difficults", "difficulties"], "difficult"),
    **dict.fromkeys(["area", "areas"], "area"),
    **dict.fromkeys(["imageid", "imageids", "imgid"], "image_id"),
}


@lru_cache(64)
def require_spelling(keys: tuple[Any, ...]) -> None:
    for key in keys:
        meant = _MEANT.get(folded(str(key)), key)
        if meant not in keys:
            raise InputError(f"targets: the key {key!r} is not read; call it {meant!r}")


def boxes_of(
    batch: Batch, layout: str, shape: str | None, most_classes: int, *, scored: bool
) -> Boxes:
    """Copy a batch into boxes whose `label` holds the caller's own numbers."""
    side = "predictions" if scored else "targets"
    try:
        for keys in set() if scored else set(map(tuple, batch)):
            require_spelling(keys)
        extras = shape_columns(batch, shape)
        if extras and ("oriented" in extras or not all("boxes" in item for item in batch)):
            extras |= marked(BOXLESS, [True] * len(next(iter(extras.values()))))
            arrays = [np.zeros((as_array(item["labels"]).size, 4)) for item in batch]
        else:
            arrays = [as_array(item["boxes"]) for item in batch]
        if shapes := [array.shape for array in arrays if array.size and array.shape[1:] != (4,)]:
            raise ValueError(f"boxes has the shape {shapes[0]}, not (N, 4)")
        counts = [array.size // 4 for array in arrays]
        layouts = [item.get("layout", layout) for item in batch]
        if len(set(layouts)) > 1:
            arrays, layouts = list(map(to_xywh, arrays, layouts)), ["xywh"]
        xywh = to_xywh(np.concatenate(arrays, axis=None), layouts[0])
        columns = {
            column: _column(batch, key, counts, absent)
            for key, (column, absent) in (PREDICTION_KEYS if scored else TARGET_KEYS).items()
            if absent is None or any(key in item for item in batch)
        }
    except KeyError as error:
        raise InputError(f"{side}: an image lacks the key {error}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{side}: {error}; give a list with one dict of arrays per image"
        ) from None
    label = columns.pop("label")
    if not ((label >= 0) & (label < most_classes) & (label == np.trunc(label))).all():
        raise InputError(
            f"{side}: labels must be whole numbers from 0 to {MOST_CLASSES - 1:,}; remove "
            "any padding"
        )
    if (
        not (np.abs(xywh) <= LARGEST_COORDINATE).all()
        or not np.isfinite(columns.get("score", 0)).all()
    ):
        raise InputError(f"{side}: a box or score is NaN or infinite; the model may have diverged")
    image = np.repeat(np.arange(len(batch), dtype=np.int32), counts)
    boxes = Boxes.of(image, label, xywh, extras=extras, **columns)
    if BOXLESS not in extras:
        return boxes
    try:
        xywh, area = enclosing(boxes)
    except RowError as error:
        raise InputError(f"{side}: {error}") from None
    return replace(boxes, xywh=xywh, area=np.where(np.isnan(boxes.area), area, boxes.area))


def _column(batch: Batch, key: str, counts: list[int], absent: float | None) -> Any:
    arrays = [
        as_array(item[key])
        if key in item or (absent is None and count)
        else np.full(count, absent, float)
        for item, count in zip(batch, counts, strict=True)
    ]
    if [array.size for array in arrays] != counts:
        raise ValueError(f"an image has more or fewer {key} than boxes")
    return np.concatenate(arrays, axis=None).astype(np.float64)


def id_of(value: Any) -> Id:
    """An image id, which a dataset may have wrapped in a tensor."""
    if isinstance(value, int | str):
        return canonical_id(value)
    plain = as_array(value).ravel().tolist()
    if len(plain) == 1 and isinstance(plain[0], int | float):
        return canonical_id(plain[0])
    return canonical_id(str(plain[0] if len(plain) == 1 else plain))
