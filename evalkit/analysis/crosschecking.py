"""`crosscheck`: our evaluator against pycocotools, and the walk from one's mAP to the other's."""

from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np

from evalkit._support.tables import Table, Tabular
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.reading import inputs_of
from evalkit.analysis.annotation_ids import misreading
from evalkit.analysis.reference import pycocotools_ap50
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.measuring import NOMINAL_SIDE
from evalkit.evaluation.protocols import COCO, Protocol
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score
from evalkit.options.functions import CrosscheckOptions
from evalkit.pairing.pair import Pair
from evalkit.schema.moving import with_shapes_scaled
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import PIXEL_DECIMALS

TOLERANCE = 1e-12
TARGET = replace(COCO, iou=(0.5,), areas=(), caps=(100,))
WALK = {
    "shape": "upright boxes in place of oriented ones",
    "iou": "IoU 0.5 only",
    "inclusive_pixels": "box sides without the +1",
    "exceeds": "an overlap need only reach the threshold",
    "difficult": "difficult objects count",
    "crowd": "crowds absorb the detections inside them",
    "empty": "labels without width or height count",
    "empty_detections": "detections without width or height count",
    "unverified": "detections count where the labels make no claim",
    "next_best": "a detection may take its next best object",
    "iou_tie": "equal overlaps go to the last object",
    "image_cap": "no cap per image",
    "caps": "at most {} detections per image and class",
    "interpolation": "101-point interpolation",
}


@dataclass(frozen=True)
class Step:
    rule: str
    map: float | None
    change: float | None = None
    most_moved: str | None = None  # the class whose AP this rule changes most
    moved_by: float | None = None


@dataclass(frozen=True)
class ClassCheck:
    name: str
    ap: float | None  # under the user's protocol
    evalkit_ap50: float | None
    pycocotools_ap50: float | None
    difference: float


@dataclass(frozen=True)
class Crosscheck(Tabular):
    """With a sample, the two AP50s are the sample's; the steps are always of the whole."""

    agrees: bool
    evalkit_ap50: float | None
    pycocotools_ap50: float | None
    max_abs_difference: float
    pycocotools_version: str
    sampled: bool
    images_checked: int
    detections_checked: int
    classes: tuple[ClassCheck, ...]
    steps: tuple[Step, ...]
    notices: tuple[Notice, ...]
    result: Result = field(repr=False)

    def tables(self) -> dict[str, Table]:
        return {"classes": Table.of(ClassCheck, self.classes), "steps": Table.of(Step, self.steps)}


def crosscheck(
    truth: Scorable,
    detections: Scorable | None = None,
    protocol: str | Protocol | None = None,
    **options: Unpack[CrosscheckOptions],
) -> Crosscheck:
    """Require our AP under COCO's rules at IoU 0.5 to equal pycocotools', class by class.

    With more than `sample` detections, it checks a seeded choice of images with about that many.
    """
    from importlib.metadata import version

    inputs = inputs_of(CrosscheckOptions, options)
    (result,) = evaluate_all(truth, [detections], protocol, inputs)
    whole = _in_nominal_pixels(Pair(result.truth, result.detections))
    steps, ours = _walk(result, whole)
    notices = result.notices
    if misread := misreading(ours):
        steps += (Step(misread.rule, misread.map, (misread.map or 0) - (ours.map or 0)),)
        notices += misread.notices
    checked = _sampled(whole, inputs.sample, inputs.seed)
    if checked is not whole:
        ours = score(checked, ours.protocol)
    theirs = pycocotools_ap50(ours)

    classes = tuple(
        ClassCheck(
            name, result.ap[name], a, b, float(a is not b) if a is None or b is None else abs(a - b)
        )
        for (name, a), b in zip(ours.ap.items(), theirs, strict=True)
    )
    worst = max((each.difference for each in classes), default=0.0)
    defined = [ap for ap in theirs if ap is not None]
    return Crosscheck(
        worst <= TOLERANCE,
        ours.map,
        float(np.mean(defined)) if defined else None,
        worst,
        version("pycocotools"),
        checked is not whole,
        len(checked.truth.images),
        len(checked.detections.boxes),
        classes,
        steps,
        notices,
        result,
    )


def _in_nominal_pixels(pair: Pair) -> Pair:
    """IoU does not change with scale, so fractions can stand on images of any size."""
    if pair.truth.unit == "pixels":
        return pair

    def scaled(side: Loaded) -> Loaded:
        xywh = (side.boxes.xywh * NOMINAL_SIDE).round(PIXEL_DECIMALS + 3)
        size = np.full((len(side.images), 2), float(NOMINAL_SIDE))
        boxes = with_shapes_scaled(replace(side.boxes, xywh=xywh), size, PIXEL_DECIMALS + 3)
        return replace(side, images=replace(side.images, size=size), boxes=boxes, unit="pixels")

    return Pair(scaled(pair.truth), scaled(pair.detections))


def _walk(start: Result, pair: Pair) -> tuple[tuple[Step, ...], Result]:
    protocol = start.protocol
    rules = replace(protocol, areas=(), caps=protocol.caps[-1:], classes=None, class_agnostic=False)
    steps, after = [Step(f"{protocol.name} protocol", start.map)], start
    shape = "box" if start.shape == "oriented" else start.shape
    target = replace(TARGET, caps=(20,) if shape == "keypoints" else (100,), shape=shape)
    if not pair.truth.boxes.is_empty.any() and protocol.empty == "ignored":
        rules = replace(rules, empty=target.empty)
    if start.excused is None:
        rules = replace(rules, unverified=target.unverified)
    changes = [rule for rule in WALK if getattr(rules, rule) != getattr(target, rule)]
    for rule in changes or ["iou"]:
        rules = rules.with_rules(**{rule: getattr(target, rule)})
        known = after.measure if after.shape == rules.shape else None
        before, after = after, score(pair, rules, measure=known)
        moves = np.nan_to_num(after.class_ap - before.class_ap)
        step = Step(
            WALK[rule].format(*target.caps),
            after.map,
            None if after.map is None or before.map is None else after.map - before.map,
        )
        if len(moves) and abs(moves[most := int(np.abs(moves).argmax())]) > TOLERANCE:
            step = replace(
                step, most_moved=pair.truth.classes.names[most], moved_by=float(moves[most])
            )
        steps.append(step)
    return tuple(steps), after


def _sampled(pair: Pair, detections: int | None, seed: int) -> Pair:
    if detections is None or len(pair.detections.boxes) <= detections:
        return pair
    images = len(pair.truth.images)
    order = np.random.default_rng(seed).permutation(images)
    held = np.bincount(pair.detections.boxes.image, minlength=images)[order].cumsum()
    rows = np.sort(order[: held.searchsorted(detections) + 1])
    return pair if len(rows) == images else pair.take_images(rows)
