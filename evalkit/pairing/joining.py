"""The steps of pairing, in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, renumbering
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.repairs import pending, repaired
from evalkit.errors import InputError
from evalkit.options.inputs import Inputs
from evalkit.pairing.class_table import ClassJoin
from evalkit.pairing.evidence import Sample
from evalkit.pairing.images import in_one_split, join_images
from evalkit.pairing.numbering import (
    Numbering,
    named_like,
    numberings,
    possible_shifts,
    require_known,
    settle,
)
from evalkit.pairing.pair import Pair
from evalkit.pairing.scores import with_scores
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import MissingSizes, in_unit, with_sizes

INVERTED = Notice("inverted-detections", "Inverted or empty detections, counted as false positives")
MOSTLY_UNDETECTED = Notice(
    "images-without-detections",
    "Images that have objects but no detections, counted as all missed",
    "If the model saw only some images, score only those with --split",
)
SIZES_DIFFER = Notice("sizes-differ", "Images whose size differs between labels and detections")


class Trial(NamedTuple):
    """What the diagnosis needs to try other readings of one model's detections."""

    sample: Sample
    label: Ints  # the truth's row for each of the model's classes
    shifts: dict[int, Ints]  # the same, were its numbers off by one
    assume: frozenset[str]


def pair(truth: Loaded, sides: Sequence[Loaded], inputs: Inputs) -> list[tuple[Pair, Trial]]:
    """Pair one ground truth with each model's detections, on the same images and classes."""
    if not len(truth.images):
        raise InputError(f"{truth.origin}: holds no images, so there is nothing to score against")
    sides = [with_scores(side, truth, inputs) for side in sides]
    truth = named_like(in_one_split(truth, sides, inputs).with_ordered_corners(), sides)
    classes = ClassJoin(truth.classes)

    placed, trials = [], []
    for side in sides:
        truth, side, rows = join_images(truth, side, inputs)
        stated = np.full((len(truth.images), 2), np.nan)
        stated[rows[rows >= 0]] = side.images.size[rows >= 0]
        truth, side = _with_shared_sizes(truth, side, rows, stated)
        if "fractions" in pending(side, inputs):
            truth = replace(truth, images=with_sizes(truth.images))
        side, trial = _placed(truth, side, rows, stated, classes, inputs)
        placed.append(side)
        trials.append(trial)

    table, order = classes.table(), truth.images.tie_order()
    truth = truth.with_classes(table, classes.truth_rows).with_notices(classes.notices)
    truth, *placed = _in_one_unit([truth, *placed])
    place = renumbering(order, len(order))
    truth = truth.take_images(order).noting(settled=True)
    pairs = [
        Pair(
            truth,
            replace(
                side, images=truth.images, classes=table, boxes=side.boxes.moved(images=place)
            ).noting(settled=True),
        )
        for side in placed
    ]
    return list(zip(pairs if table.named else _without_gaps(pairs), trials, strict=True))


def _without_gaps(pairs: list[Pair]) -> list[Pair]:
    """A number that has no name and no box is no class."""
    sides = [pairs[0].truth, *(each.detections for each in pairs)]
    used = np.array(sorted({row for side in sides for row in side.used_classes()}), int)
    table = pairs[0].truth.classes
    return [each.with_classes(table.take(used), renumbering(used, len(table))) for each in pairs]


def _with_shared_sizes(
    truth: Loaded, found: Loaded, rows: Ints, stated: Floats
) -> tuple[Loaded, Loaded]:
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
    truth: Loaded, found: Loaded, rows: Ints, stated: Floats, classes: ClassJoin, inputs: Inputs
) -> tuple[Loaded, Trial]:
    """The detections on the truth's images, with the rows of the shared class table."""
    assume = pending(found, inputs)
    placed = replace(found, images=truth.images, boxes=found.boxes.moved(images=rows))
    if (
        "fractions" in assume
        and (lacking := placed.images_with_boxes() & ~truth.images.sized).any()
    ):
        raise MissingSizes(placed, lacking, "--assume fractions")
    used, detected = placed.used_classes(), rows[rows >= 0]
    labels = truth.boxes.moved(labels=classes.truth_rows)
    sample = Sample.of(
        replace(truth, classes=classes.table(), boxes=labels), placed, stated, detected
    )

    def evidence(numbering: Numbering) -> int:
        return sample.hits(classes.rows(numbering, found.classes), assume)

    numbering = settle(numberings(truth, found), found, used, evidence)
    notices = require_known(
        numbering,
        found,
        used,
        skip=inputs.unknown_classes == "skip",
        offset=inputs.class_offset or 0,
    )
    label, joined = classes.add(numbering, placed, used, inputs)
    shifted = possible_shifts(numbering, found, used, inputs)
    shifts = {step: classes.rows(shifted[step], found.classes) for step in shifted}

    boxes = placed.boxes.moved(labels=label)
    if assume:
        boxes = repaired(placed, boxes, assume, truth.images.size, stated)
    notices += joined + _mostly_undetected(truth, detected)
    if found.reading.settled:
        notices = ()
    placed = replace(placed, boxes=boxes).with_notices(notices)
    return with_inverted_noticed(placed), Trial(sample, label, shifts, assume)


def _mostly_undetected(truth: Loaded, detected: Ints) -> tuple[Notice, ...]:
    with_objects = truth.images_with_boxes()
    lonely = np.flatnonzero(with_objects & (renumbering(detected, len(with_objects)) < 0))
    if 2 * len(lonely) <= np.count_nonzero(with_objects):
        return ()
    return MOSTLY_UNDETECTED.counted(len(lonely), truth.images.examples(lonely))


def with_inverted_noticed(found: Loaded) -> Loaded:
    inverted = np.minimum(found.boxes.xywh[:, 2], found.boxes.xywh[:, 3]) <= 0
    others = tuple(notice for notice in found.notices if notice.code != INVERTED.code)
    return replace(found, notices=others + found.notice(INVERTED, inverted))


def _in_one_unit(sides: list[Loaded]) -> list[Loaded]:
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
