"""Whether two results were scored on the same ground truth, told by comparing its columns."""

from dataclasses import replace

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.pairing.pair import Pair
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.schema.naming import base_of, folded
from evalkit.storage.sizes import in_pixels

# A training loop holds its labels as float32, and YOLO files as six decimals.
RELATIVE_NOISE, PIXEL_NOISE = 1e-4, 0.02


def on_images_of(truth: Loaded, pair: Pair) -> Loaded:
    """A pair's detections on this truth's image table, provided that the two are one truth."""
    rows = require_same_labels(truth, pair.truth)
    found = pair.detections
    return replace(found, images=truth.images, boxes=found.boxes.moved(images=rows))


def require_same_labels(truth: Dataset, other: Dataset) -> Ints:
    """Returns the truth's row for each of the other's images."""
    if truth is other:
        return np.arange(len(truth.images))
    rows = _image_rows(truth.images, other.images)
    if rows is None or not _same_objects(truth, other, rows):
        raise InputError(
            "the results were scored on different ground truths; score every model on the same "
            "images and labels, and in an Evaluator give each image its image_id"
        )
    return rows


def _image_rows(images: Images, others: Images) -> Ints | None:
    by_id = [list(map(str, table.ids or ())) for table in (images, others)]
    by_stem = [list(map(base_of, table.stems)) for table in (images, others)]
    is_numbered = all(by_id) and not (images.named and others.named)
    for keys in [by_id, by_stem] if is_numbered else [by_stem]:
        if sorted(keys[0]) == sorted(keys[1]):
            # Images that share a key go in the order of their whole names.
            ours, theirs = (
                np.lexsort((table.names, key))
                for table, key in zip((images, others), keys, strict=True)
            )
            rows: Ints = ours[np.argsort(theirs)]
            return rows
    return None


def _same_objects(truth: Dataset, other: Dataset, image_rows: Ints) -> bool:
    if truth.unit != other.unit:
        size = np.fmin(truth.images.size[image_rows], other.images.size)
        truth = replace(truth, images=replace(truth.images, size=size[np.argsort(image_rows)]))
        other = replace(other, images=replace(other.images, size=size))
        truth, other = in_pixels(truth), in_pixels(other)
    ours, theirs = truth.boxes, other.boxes.moved(images=image_rows)
    if len(ours) != len(theirs):
        return False
    noise = PIXEL_NOISE if truth.unit == "pixels" else PIXEL_NOISE / 1e4
    is_named = truth.classes.named and other.classes.named
    names = [list(map(folded, side.classes.names)) for side in (truth, other)]
    columns = []
    for boxes, listed in zip((ours, theirs), names, strict=True):
        name = np.array(listed, str)[boxes.label]
        # The odd factor keeps the usual coordinates away from the steps of the rounding.
        coarse = (boxes.xywh / noise * 0.1237).round().T
        ties = (boxes.difficult, boxes.crowd, *([name] if is_named else []))
        order = np.lexsort((*ties, *coarse, boxes.image))
        columns.append((boxes.take(order), name[order].tolist()))
    (ours, our_names), (theirs, their_names) = columns

    couples = set(zip(our_names, their_names, strict=True))
    one_for_one = len(couples) == len(set(our_names)) == len(set(their_names))
    return (
        (our_names == their_names if is_named else one_for_one)
        and all(
            np.array_equal(getattr(ours, c), getattr(theirs, c))
            for c in ("image", "crowd", "difficult")
        )
        and np.allclose(ours.xywh, theirs.xywh, RELATIVE_NOISE, noise)
        and not (np.abs(ours.area - theirs.area) > RELATIVE_NOISE * ours.area + noise).any()
    )
