"""The steps of pairing, in order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalkit.arrays import Floats, Ints, renumbering
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.formats.coco_sharing import reading_ahead
from evalkit.formats.reading import Data, load
from evalkit.notices import Notice, one_per_kind
from evalkit.options import Inputs
from evalkit.pairing.class_table import ClassJoin
from evalkit.pairing.classes import (
    Reading,
    named_like,
    possible_shifts,
    readings,
    require_known,
    settle,
    used_rows,
)
from evalkit.pairing.diagnosis import Sample, repaired
from evalkit.pairing.images import in_one_split, join_images
from evalkit.pairing.scores import with_scores
from evalkit.pictures import MissingSizes, in_unit, with_sizes

INVERTED = Notice("inverted-detections", "Inverted or empty detections, counted as false positives")
MOSTLY_UNDETECTED = Notice(
    "images-without-detections",
    "Images that have objects but no detections, counted as all missed",
    "If the model saw only some images, score only those with --split",
)
SIZES_DIFFER = Notice("sizes-differ", "Images whose size differs between labels and detections")


@dataclass(frozen=True, eq=False)
class Pair:
    """Two datasets with one image table, one class table and one unit.

    The images are in the order in which equal scores rank.
    """

    truth: Dataset
    detections: Dataset

    @property
    def notices(self) -> tuple[Notice, ...]:
        return one_per_kind(dict.fromkeys([*self.truth.notices, *self.detections.notices]))

    def in_pixels(self, purpose: str) -> Self:
        truth = in_unit(self.truth, "pixels", purpose)
        found = in_unit(replace(self.detections, images=truth.images), "pixels", purpose)
        return type(self)(replace(truth, images=found.images), found)

    def in_pixels_if_possible(self) -> Self:
        with suppress(MissingSizes):
            return self.in_pixels("")
        return self


def read_pairs(truth: Data, models: Sequence[Data], inputs: Inputs) -> list[Pair]:
    with reading_ahead(models[0]):
        # The offset is about the detections alone.
        labels = load(
            truth, replace(inputs, class_offset=None), inputs.gt_format, option="--gt-format"
        )
        theirs = replace(inputs, kpt_shape=inputs.kpt_shape or labels.keypoints)
        sides = [
            load(model, theirs, inputs.dets_format, option="--dets-format", as_detections=True)
            for model in models
        ]
    return pair(labels, sides, inputs)


def pair(truth: Dataset, sides: Sequence[Dataset], inputs: Inputs) -> list[Pair]:
    """Pair one ground truth with each model's detections, on the same images and classes."""
    if not len(truth.images):
        raise InputError(f"{truth.origin}: holds no images, so there is nothing to score against")
    sides = [with_scores(side, truth, inputs) for side in sides]
    truth = named_like(in_one_split(truth, sides, inputs).with_ordered_corners(), sides)
    classes = ClassJoin(truth.classes)

    placed = []
    for side in sides:
        truth, side, rows = join_images(truth, side, inputs)
        stated = np.full((len(truth.images), 2), np.nan)
        stated[rows[rows >= 0]] = side.images.size[rows >= 0]
        truth, side = _with_shared_sizes(truth, side, rows, stated)
        if "fractions" in inputs.assumptions:
            truth = replace(truth, images=with_sizes(truth.images))
        placed.append(_placed(truth, side, rows, stated, classes, inputs))

    table, order = classes.table(), truth.images.tie_order()
    boxes = truth.boxes.moved(labels=classes.truth_rows)
    truth = replace(truth, classes=table, boxes=boxes).with_notices(classes.notices)
    truth, *placed = _in_one_unit([truth, *placed])
    place = renumbering(order, len(order))
    truth = truth.take_images(order)
    return [
        Pair(
            truth,
            replace(side, images=truth.images, classes=table, boxes=side.boxes.moved(images=place)),
        )
        for side in placed
    ]


def _with_shared_sizes(
    truth: Dataset, found: Dataset, rows: Ints, stated: Floats
) -> tuple[Dataset, Dataset]:
    """Either side may know an image's size, and the ground truth's word counts."""
    images = truth.images
    differ = np.flatnonzero((np.abs(images.size - stated) > 1).any(axis=1))
    found = found.with_notices(SIZES_DIFFER.counted(len(differ), images.examples(differ)))
    if not images.sized.all():
        images = replace(images, size=np.where(np.isnan(images.size), stated, images.size))
        if found.unit != truth.unit:
            images = with_sizes(images)
            lacking = (rows >= 0) & ~images.sized[rows]
            size = images.size.copy()
            size[rows[lacking]] = with_sizes(found.images, lacking).size[lacking]
            images = replace(images, size=size)
    return replace(truth, images=images), found


def _placed(
    truth: Dataset, found: Dataset, rows: Ints, stated: Floats, classes: ClassJoin, inputs: Inputs
) -> Dataset:
    """The detections on the truth's images, with the rows of the shared class table."""
    own, assume = found.classes, inputs.assumptions
    placed = replace(found, images=truth.images, boxes=found.boxes.moved(images=rows))
    if (
        "fractions" in assume
        and (lacking := placed.images_with_boxes() & ~truth.images.sized).any()
    ):
        raise MissingSizes(placed, lacking, "--assume fractions")
    used, detected = used_rows(placed), rows[rows >= 0]
    labels = truth.boxes.moved(labels=classes.truth_rows)
    sample = Sample.of(
        replace(truth, classes=classes.table(), boxes=labels), placed, stated, detected
    )

    def evidence(reading: Reading) -> int:
        return sample.hits(classes.rows(reading, own), assume)

    reading = settle(readings(truth, found), found, used, evidence)
    notices = require_known(reading, found, used, inputs)
    label, joined = classes.add(reading, placed, used, inputs)
    if "as-written" not in assume:
        shifts = possible_shifts(reading, own, used, inputs)
        notices += sample.diagnose(
            label, {step: classes.rows(shifts[step], own) for step in shifts}, assume
        )

    boxes = placed.boxes.moved(labels=label)
    if assume - {"as-written"}:
        boxes = repaired(placed, boxes, assume, truth.images.size, stated)
    notices += joined + _mostly_undetected(truth, detected)
    return with_inverted_noticed(replace(placed, boxes=boxes).with_notices(notices))


def _mostly_undetected(truth: Dataset, detected: Ints) -> tuple[Notice, ...]:
    with_objects = truth.images_with_boxes()
    lonely = np.flatnonzero(with_objects & (renumbering(detected, len(with_objects)) < 0))
    if 2 * len(lonely) <= np.count_nonzero(with_objects):
        return ()
    return MOSTLY_UNDETECTED.counted(len(lonely), truth.images.examples(lonely))


def with_inverted_noticed(found: Dataset) -> Dataset:
    inverted = np.minimum(found.boxes.xywh[:, 2], found.boxes.xywh[:, 3]) <= 0
    others = tuple(notice for notice in found.notices if notice.code != INVERTED.code)
    return replace(found, notices=others + found.notice(INVERTED, inverted))


def _in_one_unit(sides: list[Dataset]) -> list[Dataset]:
    """Pixels where the sizes allow; fractions do as well for any protocol without a pixel rule."""
    truth = sides[0]
    sides = [replace(side, images=truth.images) for side in sides]
    if len({side.unit for side in sides}) == 1:
        return sides
    purpose = "comparing fractions with pixels"
    try:
        return [in_unit(side, "pixels", purpose) for side in sides]
    except MissingSizes:
        return [in_unit(side, "fractions", purpose) for side in sides]
