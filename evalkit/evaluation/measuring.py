"""Parsing both sides' shapes into their measure."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalkit._support.arrays import Floats, Mask
from evalkit._support.keywords import accepted
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.evaluation.measures import Measure
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.shape_measures import (
    KeypointMeasure,
    MaskMeasure,
    OrientedMeasure,
    Outlined,
)
from evalkit.geometry import oriented
from evalkit.geometry.keypoints import COCO_SIGMAS
from evalkit.geometry.layouts import areas
from evalkit.options.rules import RuleOptions
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import SIGMAS
from evalkit.schema.masks import Drawing, masks_of, sizes_told_by_masks
from evalkit.schema.moving import with_shapes_scaled
from evalkit.schema.points import corners_of, points_of
from evalkit.schema.poses import require_usual_count
from evalkit.schema.shapes import stored
from evalkit.storage.sizes import PIXEL_DECIMALS

# IoU hardly changes with scale, so fractions can be drawn on an image of any size.
NOMINAL_SIDE = 2000


def shape_measure_of(pair: Pair, protocol: Protocol) -> Measure:
    truth, found = pair.truth.boxes, pair.detections.boxes
    plain = truth, found, pair.truth.unit
    if protocol.shape == "keypoints":
        area = np.where(
            np.isnan(truth.area), protocol.keypoint_area * areas(truth.xywh), truth.area
        )
        return KeypointMeasure(truth, found, pair.truth.unit, area, *_poses(pair, protocol))
    size = _grid_sizes(pair) if protocol.shape == "mask" else None
    ours, theirs = _corners(pair) if size is None else _masks(pair, size)
    outlined = *plain, np.where(np.isnan(truth.area), ours.area, truth.area), ours, theirs
    return OrientedMeasure(*outlined) if size is None else MaskMeasure(*outlined, size)


def _corners(pair: Pair) -> Iterator[Outlined]:
    for side in (pair.truth, pair.detections):
        with side.placing_faults():
            corners = corners_of(side.boxes)
        yield Outlined(
            corners, oriented.extents_of(corners), np.abs(oriented.signed_areas(corners))
        )


def _grid_sizes(pair: Pair) -> Floats:
    """Each image's size; or, where nothing tells it, one that holds all its shapes."""
    sides, size = (pair.truth, pair.detections), pair.truth.images.size
    for side in sides:
        with side.placing_faults():
            size = sizes_told_by_masks(side.boxes, size)
    is_fractions = pair.truth.unit == "fractions"
    if np.isnan(size).any():
        reach = np.full_like(size, NOMINAL_SIDE if is_fractions else 1)
        for boxes in (side.boxes for side in sides if not is_fractions):
            np.maximum.at(reach, boxes.image, np.ceil(boxes.xywh[:, :2] + boxes.xywh[:, 2:]) + 2)
        size = np.where(np.isnan(size), reach, size)
    return size


def _masks(pair: Pair, size: Floats) -> tuple[Outlined, Outlined]:
    def on_grid(side: Loaded) -> Boxes:
        if side.unit == "pixels":
            return side.boxes
        scaled = replace(side.boxes, xywh=side.boxes.xywh * np.tile(size[side.boxes.image], 2))
        return with_shapes_scaled(scaled, size, PIXEL_DECIMALS)

    truth, found = pair.truth, pair.detections
    with truth.placing_faults(), Drawing(on_grid(truth), size) as labels:
        with found.placing_faults():
            theirs = masks_of(on_grid(found), size)
        return Outlined(*labels.masks()), Outlined(*theirs)


def _poses(pair: Pair, protocol: Protocol) -> tuple[Floats, Floats, Floats, Mask]:
    sides, points = (pair.truth, pair.detections), []
    usual = np.zeros(len(pair.truth.classes), np.int64)
    for side in sides:
        with side.placing_faults():
            points.append(points_of(side.boxes))
            usual = require_usual_count(side, points[-1], usual)
    most = max(each.shape[1] for each in points)
    ours, theirs = (
        each
        if each.shape[1] == most
        else np.pad(each, ((0, 0), (0, most - each.shape[1]), (0, 0)), constant_values=np.nan)
        for each in points
    )
    stated = stored(pair.truth.boxes, "fields")
    has_none = np.array([(fields or {}).get("num_keypoints") == 0 for fields in stated], bool)
    is_counted = np.array(["num_keypoints" in (fields or ()) for fields in stated], bool)
    unlabelled = np.where(is_counted, has_none, ~(ours[:, :, 2] > 0).any(axis=1))
    return ours, theirs, _sigmas(pair.truth, protocol, most), unlabelled


def _sigmas(truth: Dataset, protocol: Protocol, points: int) -> Floats:
    sigmas = protocol.sigmas or truth.fields.get(SIGMAS)
    if sigmas is None and points == len(COCO_SIGMAS):
        sigmas = COCO_SIGMAS
    elif sigmas is None and (protocol.name.startswith("ultralytics") or not points):
        sigmas = [1 / max(points, 1)]
    elif sigmas is None:
        raise InputError(
            f"{truth.origin}: its objects have {points} keypoints, and COCO's sigmas are for 17; "
            "give your own with --sigmas, one for each point or one for all, such as 0.05"
        )
    stated = np.array(accepted(RuleOptions, {"sigmas": sigmas})["sigmas"])
    if len(stated) not in (1, points) and points:
        raise InputError(
            f"{truth.origin}: its objects have {points} keypoints, but there are {len(stated)} "
            "sigmas; give --sigmas one for each point, or one for all"
        )
    return np.resize(stated, points)
