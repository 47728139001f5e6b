"""Finding the frames of a video: neighbouring images whose labels nearly repeat."""

import re

import numpy as np

from evalkit._support.arrays import Ints, Mask, renumbering
from evalkit.geometry.sweep import overlapping
from evalkit.schema.boxes import Boxes
from evalkit.schema.dataset import Dataset

SAME_OBJECT = 0.5  # IoU
SAME_SCENE = 0.5  # the share of two frames' objects that are the same
SHORTEST_RUN = 3  # two photos can be alike by chance


def find_runs(truth: Dataset) -> Ints:
    """A number from 0 for each image, which the frames of one run share."""
    images = truth.images
    orders = [images.tie_order()]
    if images.named:
        # frame_9 comes before frame_10.
        keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), stem) for stem in images.stems]
        by_name = np.array(sorted(range(len(keys)), key=keys.__getitem__), int)
        orders += [] if np.array_equal(by_name, orders[0]) else [by_name]
    return min(
        (_runs_along(truth, order) for order in orders), key=lambda runs: runs.max(initial=0)
    )


def _runs_along(truth: Dataset, order: Ints) -> Ints:
    labelled = order[truth.images_with_boxes()[order]]
    boxes = truth.boxes.moved(images=renumbering(labelled, len(order)))
    position = renumbering(order, len(order))[labelled]
    # Each link spans the positions between its frames, so empty or flickering ones are bridged.
    spans = np.zeros(len(order) + 1, np.int64)
    for gap in (1, 2):
        first = np.flatnonzero(_repeats(boxes, len(labelled), len(truth.classes), gap))
        if len(first):
            first = first[~_framed_as_usual(boxes, len(labelled))[first]]
        np.add.at(spans, position[first] + 1, 1)
        np.add.at(spans, position[first + gap] + 1, -1)
        if len(first) < 2:
            break
    starts = spans.cumsum()[:-1] == 0
    run = starts.cumsum() - 1
    starts |= np.bincount(run[position], minlength=len(order))[run] < SHORTEST_RUN
    runs: Ints = (starts.cumsum() - 1)[renumbering(order, len(order))]
    return runs


def _repeats(boxes: Boxes, frames: int, classes: int, gap: int) -> Mask:
    """Whether each frame's labels nearly repeat in the frame that many after it."""
    group = boxes.image.astype(np.int64) * classes + boxes.label
    is_again = np.zeros((2, len(boxes)), bool)
    for pairs in overlapping(boxes.xywh, group + gap * classes, boxes.xywh, group, SAME_OBJECT):
        is_again[0, pairs.truth] = is_again[1, pairs.detection] = True
    count = np.bincount(boxes.image, minlength=frames)
    earlier, later = (np.bincount(boxes.image[flags], minlength=frames) for flags in is_again)
    repeats: Mask = earlier[:-gap] + later[gap:] > SAME_SCENE * (count[:-gap] + count[gap:])
    return repeats


def _framed_as_usual(boxes: Boxes, frames: int) -> Mask:
    """Images with one object, where distant images have theirs too: product photos, not frames."""
    lone = boxes.where(np.bincount(boxes.image, minlength=frames).take(boxes.image) == 1)
    is_usual = np.zeros(frames, bool)
    far = (lone.image + frames // 2) % frames
    for pairs in overlapping(lone.xywh, far, lone.xywh, lone.image, SAME_OBJECT):
        is_usual[lone.image[pairs.truth]] = True
    return is_usual
