"""What a user should know about how the rules met their data."""

from dataclasses import replace

import numpy as np

from evalkit._support.arrays import distinct, run_starts
from evalkit.evaluation.matching import empty_objects
from evalkit.evaluation.result import Result
from evalkit.evaluation.shapes import NOUNS
from evalkit.pairing.pair import Pair
from evalkit.schema.fields import FEDERATED
from evalkit.schema.notices import Notice

# Evaluation exports usually go down to 0.001 or 0.05; prediction exports stop at 0.25 or more.
EVIDENT_CUT, DETECTIONS_TO_TELL = 0.1, 10

DIFFICULT_COUNTED = Notice(
    "difficult-counted",
    "Objects marked difficult, which this protocol counts like any other",
    "The voc protocols ignore them",
)
CAP_CUTS = Notice(
    "cap-cuts-detections",
    "Images that hold more objects of a class than the cap lets a model find",
    "Raise the cap with --max-dets, or use the voc protocol",
)
MOSTLY_CROWDS = Notice(
    "mostly-crowds",
    "Most labels are marked as crowds, and so are not scored",
    "CVAT marks every mask so; to score them, pass --rule crowd=counted",
)
SIZES_UNKNOWN = Notice(
    "sizes-unknown",
    "Images of unknown size, which leave the figures by object size undefined",
    "Give the folder of pictures with --images",
)
CUT_BEFORE_EXPORT = Notice(
    "scores-cut",
    "Detections that seem to have been cut at a high score before export, which lowers AP",
    "Export them down to a confidence of 0.001",
)
EMPTY_LABELS = Notice("empty-labels", "Labels with no width or no height, which are no objects")
UNVERIFIED = Notice(
    "unverified-detections",
    "Detections in DontCare regions or of classes not checked in their image, never false alarms",
    "To count them, pass --rule unverified=counted",
)
UNJUDGED = Notice(
    "classes-not-in-truth",
    "Detections of classes that the labels never mention, left out",
    "Join a class with --rename OLD=NEW, or make them false alarms with --unknown-classes count",
)


OTHER_SHAPES = Notice("other-shapes", "Detections scored on their box, though both sides have more")
WITHOUT_MASK = Notice(
    "without-mask", "Labels and detections without a mask, taken to fill their box"
)
OTHER_PROTOCOL = Notice("other-protocol", "Images of a dataset that has a protocol of its own")
NO_LISTS = Notice(
    "all-verified",
    "Images with no word on which classes were checked, taken as checked for all",
    "The published figure needs LVIS's lists, or Open Images' --image-labels",
)
FEDERATED_PROTOCOLS = ("lvis", "openimages")


def scoring_notices(result: Result) -> tuple[Notice, ...]:
    pair, protocol, matches = Pair(result.truth, result.detections), result.protocol, result.matches
    truth, found, images = pair.truth.boxes, pair.detections.boxes, pair.truth.images
    notices: tuple[Notice, ...] = ()
    if protocol.difficult == "counted":
        notices += pair.truth.notice(DIFFICULT_COUNTED, truth.difficult & ~truth.crowd)
    if protocol.crowd not in ("counted", "group") and 2 * np.count_nonzero(truth.crowd) > len(
        truth
    ):
        notices += pair.truth.notice(MOSTLY_CROWDS, truth.crowd)
    if protocol.caps and len(matches.capped):
        classes = np.int64(len(pair.truth.classes))
        groups = np.sort(truth.image * classes + truth.label)
        cut = found.image.take(matches.capped) * classes + found.label.take(matches.capped)
        cut = distinct(cut[run_starts(cut)])
        objects = groups.searchsorted(cut, "right") - groups.searchsorted(cut)
        crowded = distinct(cut[objects > protocol.caps[-1]] // classes)
        notices += CAP_CUTS.counted(len(crowded), images.examples(crowded))
    if protocol.areas and pair.truth.unit == "fractions":
        unsized = np.flatnonzero(~images.sized)
        notices += SIZES_UNKNOWN.counted(len(unsized), images.examples(unsized))
    if protocol.empty == "ignored":
        notices += pair.truth.notice(EMPTY_LABELS, empty_objects(result.measure))
    if result.excused is not None and protocol.name not in FEDERATED_PROTOCOLS:
        notices += pair.detections.notice(UNVERIFIED, result.excused)
    commonest = [f"{name} {count:,}" for name, count in result.unjudged.items()]
    notices += UNJUDGED.counted(sum(result.unjudged.values()), commonest)
    return notices + _score_cut(result) + _about_shapes(result) + _published_under(result)


def _score_cut(result: Result) -> tuple[Notice, ...]:
    """A cut can have cost only the objects that were not found."""
    score = result.detections.boxes.score
    if len(score) < DETECTIONS_TO_TELL or (lowest := score.min()) < EVIDENT_CUT:
        return ()
    whole = 1 if score.max() <= 1 else 100  # some tools give scores in percent
    misses = (result.by_area[0].hits[0] < result.objects).any()
    is_cut = (
        misses
        and not len(result.matches.capped)
        and EVIDENT_CUT * whole <= lowest < score.max() <= whole
    )
    return CUT_BEFORE_EXPORT.counted(len(score) if is_cut else 0, [f"lowest score {lowest:.2f}"])


def _about_shapes(result: Result) -> tuple[Notice, ...]:
    if result.shape == "box" and (others := result.other_shapes):
        advice = "; ".join(f"--shape {name} scores the {NOUNS[name]}" for name in others)
        return replace(OTHER_SHAPES, advice=advice).counted(len(result.detections.boxes))
    sides = (result.truth, result.detections) if result.shape == "mask" else ()
    bare = (~side.boxes.having("mask") & ~side.boxes.having("oriented") for side in sides)
    return tuple(
        n for side, rows in zip(sides, bare, strict=True) for n in side.notice(WITHOUT_MASK, rows)
    )


def _published_under(result: Result) -> tuple[Notice, ...]:
    truth, name = result.truth, result.protocol.name
    has_lists = FEDERATED in truth.images.extras
    own = "lvis" if has_lists and truth.format == "coco" else truth.format
    if own != name and own in ("dota", *FEDERATED_PROTOCOLS):
        advice = f"--protocol {own} gives the figure that is published"
        return replace(OTHER_PROTOCOL, advice=advice).counted(len(truth.images))
    return NO_LISTS.counted(
        len(truth.images) if name in FEDERATED_PROTOCOLS and not has_lists else 0
    )
