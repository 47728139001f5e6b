"""Readings in which an input has too much or too little: repeats, copies, and missing parts."""

from collections.abc import Iterator

import numpy as np

from evalkit._support.arrays import Mask, distinct, run_starts
from evalkit.diagnosis.chance import REFUSAL_LEVEL, Suspicion, binomial_tail
from evalkit.diagnosis.classes import PURITY, Witnesses
from evalkit.errors import first_few
from evalkit.geometry.sweep import overlapping
from evalkit.pairing.copies import copied_labels
from evalkit.pairing.evidence import NEAR, SAMPLE_OBJECTS, Sample, top
from evalkit.pairing.pair import Pair
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NEVER_LABELLED
from evalkit.schema.notices import Notice

REPEATED_IMAGES = Notice(
    "repeated-detections",
    "Images whose detections all come twice, so that each repeat is a false alarm",
    "To count each once, pass --assume repeated",
)
UNDETECTED = Notice(
    "images-without-detections",
    "Images that have objects but no detections, counted as all missed",
    "If the run stopped early or saw only some images, pass --only-images detected",
)
# No model repeats half of its rows, or gives half of the labels to the digit.
EVEN = 0.5
# An honest model alarms on at most this share of background images, or as often as on the rest.
ALARMS_ON_BACKGROUND = 0.25


def repeat_suspicions(sample: Sample) -> Iterator[Suspicion]:
    boxes = top(sample.detections, 4 * SAMPLE_OBJECTS)
    scores = np.count_nonzero(run_starts(np.sort(boxes.score)))
    if 3 * scores > 2 * len(boxes):  # too few scores repeat for the rows to
        return
    is_first = boxes.first_copies()
    if is_first.all() or "repeated" in sample.written.assume:
        return
    distinct_rows, repeated = int(is_first.sum()), int(boxes.where(~is_first).first_copies().sum())
    if repeated >= PURITY * distinct_rows:
        shown = f"{repeated} of {distinct_rows} sampled detections are repeated to the last digit"
        fault = "the run was written twice, the second time appended to the first"
        yield Suspicion(
            "repeats-in-doubt",
            fault,
            shown,
            repeated,
            distinct_rows,
            EVEN,
            1,
            ("--assume repeated",),
        )


def copy_suspicions(witnesses: Witnesses) -> Iterator[Suspicion]:
    """Labels that are scored against themselves have no other detections beside them."""
    score = witnesses.best.score
    if score.max(initial=0) != 1 or witnesses.pair.detections.boxes.score.min() == 1:
        return
    objects = len(witnesses.objects)
    copied = len(distinct(copied_labels(witnesses.objects, witnesses.best).truth))
    if copied >= PURITY * objects:
        shown = f"{copied} of {objects} sampled labels are there with a confidence of 1"
        fault = "the labels stand among the model's detections, as --save-hybrid writes them"
        yield Suspicion(
            "labels-in-doubt", fault, shown, copied, objects, EVEN, 1, ("--assume labels-included",)
        )


def missing_label_suspicions(witnesses: Witnesses, eligible: Mask | None) -> Iterator[Suspicion]:
    """Images without a label file, on which the model finds as much as on the rest."""
    truth, found = witnesses.pair.truth, witnesses.pair.detections.boxes
    unlabelled, scores = truth.images.having(NEVER_LABELLED), witnesses.best.score
    finders = witnesses.finder[witnesses.finder >= 0]
    if not unlabelled.any() or not len(finders):
        return
    sure = found.where(found.score >= np.quantile(scores[finders], 0.25))
    is_false = np.ones(len(sure), bool)
    for pairs in overlapping(truth.boxes.xywh, truth.boxes.image, sure.xywh, sure.image, NEAR):
        is_false[pairs.detection] = False
    has_alarm, has_false = (
        np.bincount(rows, minlength=len(unlabelled)) > 0
        for rows in (sure.image, sure.image[is_false])
    )
    asked = unlabelled if eligible is None else unlabelled & eligible
    alarmed, images = int(has_alarm[asked].sum()), int(asked.sum())
    if alarmed >= images * has_alarm[~unlabelled].mean() * 2 / 3:
        chance = (has_false[~unlabelled].sum() + 2) / (np.count_nonzero(~unlabelled) + 3)
        yield Suspicion(
            "labels-missing-in-doubt",
            f"{np.count_nonzero(unlabelled):,} images that count as background were never labelled "
            f"({first_few(truth.images.examples(np.flatnonzero(unlabelled)), 3)})",
            f"the model is sure of objects in {alarmed} of {images}, about as often as in the rest",
            alarmed,
            images,
            max(float(chance), ALARMS_ON_BACKGROUND),
            options=("--only-images labelled",),
            advice="Better still, restore their labels",
            in_truth=True,
        )


def repeated_images(found: Dataset) -> tuple[Notice, ...]:
    """Where every row comes twice, their bits cancel out."""
    boxes = found.boxes
    bits = np.zeros(len(found.images), np.int64)
    np.bitwise_xor.at(bits, boxes.image, np.ascontiguousarray(boxes.score).view(np.int64))
    suspects = bits == 0
    if not suspects.any() or not (suspects := suspects & found.images_with_boxes()).any():
        return ()
    boxes = boxes.where(suspects.take(boxes.image))
    rows, firsts = (
        np.bincount(image, minlength=len(bits))
        for image in (boxes.image, boxes.image[boxes.first_copies()])
    )
    twice = np.flatnonzero(suspects & (rows == 2 * firsts))
    return REPEATED_IMAGES.counted(len(twice), found.images.examples(twice))


def undetected_images(pair: Pair) -> tuple[Notice, ...]:
    """More images without detections than the model's others make likely."""
    images = pair.truth.images
    rows = np.flatnonzero(pair.truth.images_with_boxes())
    counts = np.bincount(pair.detections.boxes.image, minlength=len(images))[rows]
    empty = rows[counts == 0]
    if not len(empty):
        return ()
    at_end = len(rows) - 1 - int(np.flatnonzero(counts).max(initial=-1))
    earlier = (len(empty) - at_end + 1) / (len(rows) - at_end + 2)
    # An honest model gives an image one or two detections nearly as often as none.
    sparse = int(np.count_nonzero(counts <= 2))
    chance = min(binomial_tail(at_end, at_end, earlier), binomial_tail(len(empty), sparse, EVEN))
    if 2 * len(empty) <= len(rows) and chance > 10 * REFUSAL_LEVEL:
        return ()
    return UNDETECTED.counted(len(empty), images.examples(empty))
