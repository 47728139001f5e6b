"""Reading boxes as the user says that they were meant: --assume and --default-score."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.geometry.layouts import areas, from_xywh, to_xywh
from evalkit.options.inputs import Inputs
from evalkit.schema.boxes import LARGEST_COORDINATE, Boxes
from evalkit.schema.moving import with_shapes_scaled
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import PIXEL_DECIMALS, MissingSizes, turned, with_sizes

DEFAULT_SCORE = Notice(
    "default-score",
    "Detections without a score, given the default",
    "AP then depends on their order",
)


def with_default_score(found: Loaded, inputs: Inputs) -> Loaded:
    if inputs.default_score is None:
        return found
    unscored = np.isnan(found.boxes.score)
    score = np.where(unscored, inputs.default_score, found.boxes.score)
    scored = replace(found, boxes=replace(found.boxes, score=score))
    return scored.with_notices(found.notice(DEFAULT_SCORE, unscored))


def pending(found: Loaded, inputs: Inputs) -> frozenset[str]:
    """The repairs that were asked for, and that an earlier reading has not made."""
    if found.reading.settled:
        return frozenset()
    repairs: frozenset[str] = inputs.assume - found.reading.assumed - {"as-written"}
    return repairs


def repaired(
    found: Loaded, boxes: Boxes, assume: Set[str], size: Floats, stated_size: Floats
) -> Boxes:
    """The boxes as they would have been read, had the assumptions been known.

    They are in `found`'s unit. `size` is by image; `stated_size` is what their own file says.
    """
    numbers, score = from_xywh(boxes.xywh, found.reading.layout), boxes.score
    as_coordinate = score.clip(-LARGEST_COORDINATE, LARGEST_COORDINATE)
    if "score-second" in assume:
        numbers, score = np.column_stack([numbers[:, 1:], as_coordinate]), numbers[:, 0].copy()
    if "score-last" in assume:
        numbers, score = np.column_stack([as_coordinate, numbers[:, :3]]), numbers[:, 3].copy()
    layout = next(
        (name for name in ("xyxy", "xywh", "cxcywh") if name in assume), found.reading.layout
    )
    xywh = to_xywh(numbers, layout)
    if found.unit == "pixels" and not assume.isdisjoint(("fractions", "resized")):
        factors = size if "fractions" in assume else np.nan_to_num(size / stated_size, nan=1)
        xywh *= np.tile(factors.take(boxes.image, axis=0), 2)
        boxes = with_shapes_scaled(boxes, factors, PIXEL_DECIMALS)
    return replace(boxes, xywh=xywh, score=score)


def on_its_own(dataset: Loaded, inputs: Inputs) -> Loaded:
    """Repair a dataset that has no ground truth beside it, so only its pictures tell the sizes."""
    assume, stated = pending(dataset, inputs), dataset.images.size
    if not assume:
        return with_default_score(dataset, inputs)
    if assume & {"score-second", "score-last"} and not dataset.boxes.scored:
        raise InputError(f"{dataset.origin}: has no column for a score; leave that --assume out")
    if "labels-included" in assume:
        raise InputError("--assume labels-included needs the labels; give them with --ids-from")
    if "repeated" in assume:
        dataset = replace(dataset, boxes=dataset.boxes.where(dataset.boxes.first_copies()))
    if "turned" in assume:
        dataset = replace(dataset, images=turned(dataset.images))
    if "fractions" in assume:
        dataset = replace(dataset, unit="fractions")
    if "resized" in assume and dataset.unit == "pixels":
        images = with_sizes(replace(dataset.images, size=stated * np.nan))
        if (lacking := dataset.images_with_boxes() & ~images.sized).any():
            raise MissingSizes(dataset, lacking, "--assume resized")
        dataset = replace(dataset, images=images)
    boxes = repaired(dataset, dataset.boxes, assume, dataset.images.size, stated)
    # An area that was worked out from the wrong numbers is wrong too.
    was_derived = np.isclose(boxes.area, areas(dataset.boxes.xywh), 0.01)
    boxes = replace(boxes, area=np.where(was_derived, np.nan, boxes.area))
    fixed = replace(dataset, boxes=boxes).noting(assumed=dataset.reading.assumed | assume)
    return with_default_score(fixed, inputs)
