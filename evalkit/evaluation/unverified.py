"""Detections about which the labels make no claim, so that a miss is no false alarm."""

import numpy as np

from evalkit._support.arrays import Ints, Mask, among
from evalkit.evaluation.measures import Measure, Side
from evalkit.evaluation.protocols import Protocol
from evalkit.geometry.sweep import overlapping
from evalkit.pairing.pair import Pair
from evalkit.schema.columns import values_in
from evalkit.schema.fields import ABSENT, FEDERATED, NOT_EXHAUSTIVE, REGIONS, class_ids_in

# The share of a detection that must lie in a region, as in KITTI's devkit.
INSIDE = 0.5


def excused_detections(
    pair: Pair, protocol: Protocol, measure: Measure, absent: Mask
) -> Mask | None:
    """Those that are ignored unless they match, if any can be. `absent` objects are not there."""
    images, reasons = pair.truth.images, []
    if protocol.unverified == "ignored" and FEDERATED in images.extras:
        reasons.append(_unchecked_classes(pair, absent))
    if protocol.unverified == "ignored" and REGIONS in images.extras:
        reasons.append(_in_regions(pair))
    if protocol.crowd == "group" and measure.truth.crowd.any():
        reasons.append(_in_groups(measure, protocol, len(pair.truth.classes)))
    return np.any(reasons, axis=0) if reasons else None


def _in_groups(measure: Measure, protocol: Protocol, classes: int) -> Mask:
    """A group is found once, and further detections inside it are no mistake."""
    truth, found = measure.truth, measure.found
    rows, inside = np.flatnonzero(truth.crowd), np.zeros(len(found), bool)
    groups = Side.by_class(truth, rows, classes)
    everyone = Side.by_class(found, np.arange(len(found)), classes)
    least = protocol.main_iou - measure.slack
    for pairs in measure.overlaps(groups, everyone, least, truth.crowd[rows], protocol):
        inside[pairs.detection] = True
    return inside


def _unchecked_classes(pair: Pair, absent: Mask) -> Mask:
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

    present = (truth.image * classes + truth.label)[~absent]
    checked = np.append(present, listed(ABSENT))
    checked = checked[~among(checked, listed(NOT_EXHAUSTIVE))]
    is_checked = among(found.image * classes + found.label, checked)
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
