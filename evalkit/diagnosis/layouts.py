"""Readings that put the boxes elsewhere: another layout, scale, column or image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, distinct
from evalkit.diagnosis.chance import Suspicion
from evalkit.geometry.layouts import to_xywh
from evalkit.geometry.sweep import overlapping
from evalkit.pairing.evidence import NEAR, Sample, top
from evalkit.pairing.images import neighbours
from evalkit.schema.boxes import Boxes
from evalkit.storage.sizes import turned, with_sizes

FAULTS = {
    "score-second": "the confidence is in the second column, not the last",
    "score-last": "the confidence is in the last column, not the second",
    "xyxy": "the boxes are two corners (x1 y1 x2 y2)",
    "xywh": "the boxes are a top-left corner, a width and a height",
    "cxcywh": "the boxes are a centre, a width and a height",
    "fractions": "the coordinates are fractions of the image's size, not pixels",
    "resized": "the boxes were made on resized images, of the size that their file states",
}
OTHER_LAYOUTS = ("xyxy", "xywh", "cxcywh")
# How often a box that missed an object may land on it by luck, at each IoU.
LUCK = {0.5: 0.1, 0.7: 0.02, 0.8: 0.005, 0.9: 0.001}
CLEARLY_BETTER = 0.2  # in IoU


class _Reading(NamedTuple):
    fault: str
    options: tuple[str, ...]
    found: Boxes
    objects: Boxes | None = None  # where it is the labels that are read otherwise
    advice: str = ""


def layout_suspicions(sample: Sample, *, search: bool = True) -> Iterator[Suspicion]:
    """The best reading. An object agrees if the reading puts a box on it far better than before.

    Without `search`, only the layouts are tried.
    """
    if not len(sample.objects):
        return
    written = _Reading("", (), sample.best(sample.written.assume))
    (before,) = _best_overlaps(sample, [written])
    readings = list(_repairs(sample, search=search))
    # Sizes and images are wrong only where whole images fail.
    image = sample.objects.image
    failing = len(distinct(image)) - len(distinct(image[before >= 0.5]))
    if search and 10 * failing > np.count_nonzero(sample.chosen):
        readings += [*_other_images(sample), *_turned_sizes(sample)]
    readings += _labels_as_corners(sample, written)

    witnesses = len(sample.objects) * min(len(written.found) / sample.count, 1)
    suspicions = []
    for reading, after in zip(readings, _best_overlaps(sample, readings), strict=True):
        lost = np.count_nonzero((before >= 0.5) & (after < before - CLEARLY_BETTER))
        shown = (
            f"read that way, {np.count_nonzero(after >= 0.5)} of {len(after)} sampled objects are "
            f"found, against {np.count_nonzero(before >= 0.5)} as written"
        )
        for iou, luck in LUCK.items():
            gained = int(np.count_nonzero((after >= iou) & (before < iou - CLEARLY_BETTER)))
            trials = max(round(witnesses), gained, 1)
            chance = min(luck + int(lost) / trials, 1.0)
            suspicions.append(
                Suspicion(
                    "boxes-in-doubt",
                    reading.fault,
                    shown,
                    gained,
                    trials,
                    chance,
                    len(readings) * len(LUCK),
                    reading.options,
                    reading.advice,
                    reading.objects is not None,
                )
            )
    if suspicions:
        yield min(suspicions, key=lambda each: (each.chance, -each.agreeing))


def _repairs(sample: Sample, *, search: bool) -> Iterator[_Reading]:
    truth, found, stated, assumed = sample.written
    scales = [""]
    if search and found.unit == "fractions":
        scales.append("score-second")
    elif search:
        scales += ["score-last"] if found.format != "coco" else []
        scales += ["resized"] if (np.abs(stated - truth.images.size) > 1).any() else []
        is_fraction = np.abs(sample.detections.xywh) <= 1
        scales += ["fractions"] if 2 * is_fraction.sum() > is_fraction.size else []
    size = (
        with_sizes(truth.images, sample.chosen).size
        if len(scales) > 1 and scales[-1] == "fractions"
        else None
    )
    layouts = ["", *(name for name in OTHER_LAYOUTS if name != found.reading.layout)]
    best = top(sample.detections, sample.count)
    for names in product(scales, layouts):
        tried = [name for name in names if name]
        if set(tried) != assumed & FAULTS.keys():
            fault = " and ".join(FAULTS[name] for name in tried) or "the boxes need no repair"
            advice = "Leave out the --assume that you gave" if assumed & FAULTS.keys() else ""
            boxes = sample.best(set(tried), None if names[0].startswith("score") else best, size)
            yield _Reading(fault, tuple(f"--assume {name}" for name in tried), boxes, None, advice)


def _other_images(sample: Sample) -> Iterator[_Reading]:
    truth, found, _, assumed = sample.written
    for step, word in ((1, "after"), (-1, "before")) if len(truth.images) > 2 else ():
        moved = found.boxes.moved(
            images=np.where(sample.chosen[to := neighbours(truth.images, step)], to, -1)
        )
        fault = f"each detection belongs to the image {word} the one that it names"
        yield _Reading(fault, (f"--image-offset {step}",), sample.best(assumed, moved))


def _turned_sizes(sample: Sample) -> Iterator[_Reading]:
    truth, found, _, assumed = sample.written
    if truth.unit != found.unit and "turned" not in assumed:
        boxes = sample.best(assumed, size=turned(truth.images, sample.chosen).size)
        fault = "the stated size of the images has its width and height the wrong way round"
        yield _Reading(fault, ("--assume turned",), boxes)


def _labels_as_corners(sample: Sample, written: _Reading) -> list[_Reading]:
    xywh = sample.objects.xywh
    if sample.written.truth.reading.layout != "xywh" or not (xywh[:, 2:] > xywh[:, :2]).all():
        return []
    objects = replace(sample.objects, xywh=to_xywh(xywh, "xyxy"))
    advice = "Correct the labels, as `evalkit convert --assume xyxy` does"
    return [_Reading(FAULTS["xyxy"], (), written.found, objects, advice)]


def _best_overlaps(sample: Sample, readings: Sequence[_Reading]) -> Floats:
    """(readings, objects), in one sweep in which each reading has images of its own."""
    best = np.zeros((len(readings), len(sample.objects)))
    if not readings:
        return best
    sides = []
    for parts in (
        [sample.objects if r.objects is None else r.objects for r in readings],
        [r.found for r in readings],
    ):
        groups = [part.image + np.int64(at * len(sample.chosen)) for at, part in enumerate(parts)]
        sides.append((np.concatenate([part.xywh for part in parts]), np.concatenate(groups)))
    for pairs in overlapping(*sides[0], *sides[1], NEAR):
        np.maximum.at(best.reshape(-1), pairs.truth, pairs.iou)
    return best
