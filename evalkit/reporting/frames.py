"""Where things lie in a picture, and what the page calls it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.reporting.embedding import size_of
from evalkit.schema.boxes import Boxes
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.storage.pictures import Picture

FRAME_WITHOUT_SIZE = (800.0, 600.0)
MARGIN, LEAST_MARGIN = 0.3, 32.0  # around a crop's box: a share of it, or pixels


def frames_of(truth: Dataset, pictures: Mapping[int, Picture], *drawn: Boxes) -> Floats:
    """Each image's width and height: as stated, or its picture's, or what holds its boxes."""
    size = truth.images.size.copy()
    for row, picture in pictures.items():
        if np.isnan(size[row, 0]):
            size[row] = size_of(picture) or np.nan
    if not np.isnan(size).any():
        return size
    if truth.unit == "fractions":
        return np.where(np.isnan(size), FRAME_WITHOUT_SIZE, size)
    reach = np.ones_like(size)
    for boxes in (truth.boxes, *drawn):
        np.maximum.at(reach, boxes.image, boxes.xywh[:, :2] + boxes.xywh[:, 2:])
    return np.where(np.isnan(size), np.ceil(reach * 1.05), size)


def in_frames(xywh: Floats, frames: Floats, unit: str) -> Floats:
    """With its corners in order. `frames` has a row for each box."""
    xywh = xywh * np.tile(frames, 2) if unit == "fractions" else xywh
    return np.hstack([xywh[:, :2] + np.minimum(xywh[:, 2:], 0), np.abs(xywh[:, 2:])])


def windows_around(xywh: Floats) -> Floats:
    """Squares centred on the boxes: left, top and side."""
    longer = xywh[:, 2:].max(axis=1, keepdims=True)
    side = longer + np.maximum(longer * MARGIN, LEAST_MARGIN)
    return np.hstack([xywh[:, :2] + (xywh[:, 2:] - side) / 2, side])


def box_path(xywh: Floats) -> str:
    x, y, width, height = xywh.round(2).tolist()
    return f"M{x} {y}h{width}v{height}h{-width}z"


def short_names(images: Images) -> list[str]:
    """With as few folders as tell them apart."""
    parts = [name.split("/") for name in images.names]
    names = [each[-1] for each in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        seen = Counter(names)
        names = [
            "/".join(each[-depth:]) if seen[name] > 1 else name
            for name, each in zip(names, parts, strict=True)
        ]
    return names
