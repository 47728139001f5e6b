"""Detections about which the labels make no claim, so that a miss is no false alarm."""

import numpy as np

from evalkit._support.arrays import Ints, Mask
from evalkit.geometry.sweep import overlapping
from evalkit.pairing.pair import Pair
from evalkit.schema.columns import values_in
from evalkit.schema.fields import ABSENT, FEDERATED, NOT_EXHAUSTIVE, REGIONS, class_ids_in
from evalkit.schema.images import Images

# The share of a detection that must lie in a region, as in KITTI's devkit.
INSIDE = 0.5


def has_unverified_parts(images: Images) -> bool:
    return FEDERATED in images.extras or REGIONS in images.extras


def unverified(pair: Pair) -> Mask:
    """(detections,)"""
    excused = np.zeros(len(pair.detections.boxes), bool)
    if FEDERATED in pair.truth.images.extras:
        excused |= _unchecked_classes(pair)
    if REGIONS in pair.truth.images.extras:
        excused |= _in_regions(pair)
    return excused


def _unchecked_classes(pair: Pair) -> Mask:
    """LVIS checks an image only for the classes that it has or that it lists as absent."""
    truth, found, images = pair.truth.boxes, pair.detections.boxes, pair.truth.images
    classes = np.int64(len(pair.truth.classes))
    row_of = {id_: row for row, id_ in enumerate(pair.truth.classes.ids)}
    stated = values_in(images.extras, "fields", len(images))

    def listed(name: str) -> Ints:
        couples = [
            image * classes + row_of[id_]
            for image, fields in enumerate(stated)
            for id_ in class_ids_in(fields or {}, name)
            if id_ in row_of
        ]
        return np.array(couples, np.int64)

    present = truth.image * classes + truth.label
    checked = np.setdiff1d(np.append(present, listed(ABSENT)), listed(NOT_EXHAUSTIVE))
    is_checked = np.isin(found.image * classes + found.label, checked)
    return images.having(FEDERATED).take(found.image) & ~is_checked


def _in_regions(pair: Pair) -> Mask:
    images, found = pair.truth.images, pair.detections.boxes
    stated = values_in(images.extras, REGIONS, len(images))
    image = np.repeat(np.arange(len(images)), [len(boxes or ()) for boxes in stated])
    regions = np.array([box for boxes in stated for box in boxes or ()], float).reshape(-1, 4)
    if pair.truth.unit == "fractions":
        regions = np.nan_to_num(regions / np.tile(images.size[image], 2))
    inside, is_region = np.zeros(len(found), bool), np.ones(len(regions), bool)
    for pairs in overlapping(regions, image, found.xywh, found.image, INSIDE, is_region):
        inside[pairs.detection] = True
    return inside
