"""The steps of pairing, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from evalkit._support.arrays import Floats, Ints, among, renumbering
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.records.layouts import WORDS, in_doubt
from evalkit.adapters.repairs import pending, repaired
from evalkit.errors import InputError
from evalkit.options.inputs import Inputs
from evalkit.pairing.class_table import ClassJoin
from evalkit.pairing.copies import copied_labels
from evalkit.pairing.evidence import AsWritten
from evalkit.pairing.images import in_one_split, join_images, named_images
from evalkit.pairing.numbering import Numbering, named_like, numberings, require_known, settle
from evalkit.pairing.pair import Pair
from evalkit.pairing.scope import in_scope
from evalkit.pairing.scores import with_scores
from evalkit.schema.notices import Notice
from evalkit.schema.poses import with_points_ordered_like
from evalkit.storage.sizes import MissingSizes, in_unit, turned, with_sizes

INVERTED = Notice("inverted-detections", "Inverted or empty detections, counted as false positives")
SIZES_DIFFER = Notice("sizes-differ", "Images whose size differs between labels and detections")


def pair(truth: Loaded, sides: Sequence[Loaded], inputs: Inputs) -> list[tuple[Pair, AsWritten]]:
    """Pair one ground truth with each model's detections, on the same images and classes."""
    if not len(truth.images):
        raise InputError(f"{truth.origin}: holds no images, so there is nothing to score against")
    sides = [with_scores(side, truth, inputs) for side in sides]
    truth = named_like(in_one_split(truth, sides, inputs).with_ordered_corners(), sides)
    if "turned" in inputs.assume and not truth.reading.settled:
        truth = replace(truth, images=turned(truth.images))
    classes = ClassJoin(truth.classes)

    placed, written, seen = [], [], []
    for side in sides:
        side = replace(side, boxes=with_points_ordered_like(side, truth))
        truth, side, rows = join_images(truth, side, inputs)
        seen.append(named_images(truth, side, rows, inputs))
        stated = np.full((len(truth.images), 2), np.nan)
        stated[rows[rows >= 0]] = side.images.size[rows >= 0]
        truth, side = _with_shared_sizes(truth, side, rows, stated)
        if "fractions" in pending(side, inputs):
            truth = replace(truth, images=with_sizes(truth.images))
        side = replace(side, images=truth.images, boxes=side.boxes.moved(images=rows))
        if side.reading.is_classless and len(truth.classes) == 1:
            side = replace(side, classes=replace(side.classes, names=truth.classes.names))
        written.append(_with_one_layout(AsWritten(truth, side, stated, pending(side, inputs))))
        placed.append(_in_shared_classes(written[-1], classes, inputs))

    table, order = classes.table(), truth.images.tie_order()
    truth = truth.with_classes(table, classes.truth_rows).with_notices(classes.notices)
    truth = truth.noting(unlisted=truth.reading.unlisted | classes.unlisted)
    truth, *placed = _in_one_unit([truth, *placed])
    place = renumbering(order, len(order))
    truth = truth.take_images(order)
    placed = [
        replace(side, images=truth.images, classes=table, boxes=side.boxes.moved(images=place))
        for side in placed
    ]
    pairs = in_scope(truth, placed, [among(order, rows) for rows in seen], inputs)
    return [(_settled(each, raw.assume), raw) for each, raw in zip(pairs, written, strict=True)]


def _with_one_layout(written: AsWritten) -> AsWritten:
    """Where a file's titles leave several, the one under which far more objects are found."""
    reading = written.found.reading
    if (
        not reading.other_layouts
        or reading.settled
        or (written.assume | reading.assumed) & WORDS.keys()
    ):
        return written
    layouts = reading.layout, *reading.other_layouts
    tried = [written._replace(assume=written.assume | {layout}) for layout in layouts]
    samples = [each.sample() for each in tried]
    hits = [sample.hits() + sample.hits(iou=0.75) for sample in samples]
    second, most = sorted(hits)[-2:]
    if most <= 2 * second:
        raise InputError(f"{written.found.origin}: {in_doubt(layouts)}")
    return tried[hits.index(most)]


def _settled(pair: Pair, assume: frozenset[str]) -> Pair:
    found = pair.detections
    if "repeated" in assume:
        found = replace(found, boxes=found.boxes.where(found.boxes.first_copies()))
    if "labels-included" in assume:
        is_label = np.zeros(len(found.boxes), bool)
        is_label[copied_labels(pair.truth.boxes, found.boxes).detection] = True
        found = replace(found, boxes=found.boxes.where(~is_label))
    return Pair(pair.truth.noting(settled=True), with_inverted_noticed(found).noting(settled=True))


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


def _in_shared_classes(written: AsWritten, classes: ClassJoin, inputs: Inputs) -> Loaded:
    """The detections, repaired as the user asks, with the rows of the shared class table."""
    truth, found, stated, assume = written
    if "fractions" in assume and (lacking := found.images_with_boxes() & ~truth.images.sized).any():
        raise MissingSizes(found, lacking, "--assume fractions")
    used, sample = found.used_classes(), cache(written.sample)

    def evidence(numbering: Numbering) -> int:
        return sample().hits(classes.rows(numbering, found.classes), classes.truth_rows)

    numbering = settle(numberings(truth, found), found, used, evidence)
    if inputs.unknown_classes == "count":
        unnamed = {found.classes.ids[row]: str(found.classes.ids[row]) for row in used}
        numbering = numbering._replace(names=unnamed | dict(numbering.names))
    skip = inputs.unknown_classes == "skip"
    notices = require_known(numbering, found, used, skip=skip, offset=inputs.class_offset or 0)
    label, respelled = classes.add(numbering, found, used)

    boxes = found.boxes.moved(labels=label)
    if assume:
        boxes = repaired(found, boxes, assume, truth.images.size, stated)
    if found.reading.settled:
        return replace(found, boxes=boxes)
    numbers = {name: id_ for id_, name in numbering.names.items() if found.classes.by_position}
    found = found.noting(numbers=numbers, model_names=tuple(numbering.names.values()))
    return replace(found, boxes=boxes).with_notices(notices + respelled)


def with_inverted_noticed(found: Loaded) -> Loaded:
    others = tuple(notice for notice in found.notices if notice.code != INVERTED.code)
    return replace(found, notices=others + found.notice(INVERTED, found.boxes.is_empty))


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
