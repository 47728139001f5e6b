"""The problems of a dataset's boxes and class names."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from evalkit.adapters.loaded import Loaded
from evalkit.checks.problems import (
    DUPLICATES,
    EMPTY_BOX,
    OUTSIDE,
    OVERHANGING,
    SIMILAR_NAMES,
    SWAPPED,
    Problem,
    Spot,
    box_spot,
)
from evalkit.geometry.layouts import from_xywh
from evalkit.geometry.sweep import overlapping
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import folded

DUPLICATE_IOU = 0.98
# Rounding, and VOC's 1-based corners, put a box up to a pixel over the edge.
OVERHANG = {"pixels": 1.0, "fractions": 1e-3}


def box_problems(dataset: Loaded) -> Iterator[Problem]:
    def where(kind: Problem, chosen: ArrayLike) -> Iterator[Problem]:
        return kind.at(np.flatnonzero(chosen).tolist(), partial(box_spot, dataset))

    sides = dataset.boxes.xywh[:, 2:]
    yield from where(EMPTY_BOX, (sides == 0).any(axis=1))
    yield from where(SWAPPED, (sides < 0).any(axis=1))

    boxes = dataset.with_ordered_corners().boxes
    size = dataset.images.size[boxes.image] if dataset.unit == "pixels" else 1
    low, high = np.hsplit(from_xywh(boxes.xywh, "xyxy"), 2)
    over = ((low < -OVERHANG[dataset.unit]) | (high > size + OVERHANG[dataset.unit])).any(axis=1)
    outside = over & ((high <= 0) | (low >= size)).any(axis=1)
    yield from where(OUTSIDE, outside)
    yield from where(OVERHANGING, over & ~outside)

    group = boxes.image.astype(np.int64) * len(dataset.classes) + boxes.label
    repeats = np.zeros(len(boxes), bool)
    for pairs in overlapping(boxes.xywh, group, boxes.xywh, group, DUPLICATE_IOU):
        repeats[pairs.detection[pairs.detection > pairs.truth]] = True
    yield from where(DUPLICATES, repeats)


def name_problems(dataset: Dataset) -> Iterator[Problem]:
    """Names alike but for case, spacing or a plural; or, if long, for one slip of the finger."""
    names = dataset.classes.names if dataset.classes.named else ()
    alike: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        key = folded(name)
        slips = len(key) > 5 and key.isascii() and key.isalpha()
        for variant in {
            key,
            key.removesuffix("s"),
            key.removesuffix("es"),
            *(key[:n] + key[n + 1 :] for n in range(1, len(key) if slips else 0)),
        }:
            alike.setdefault(variant, []).append(row)
    couples = sorted({couple for rows in alike.values() for couple in combinations(rows[:10], 2)})
    yield from SIMILAR_NAMES.at((f"{names[a]!r} and {names[b]!r}" for a, b in couples), Spot)
