"""Detections that are copies of the labels."""

import numpy as np

from evalkit.geometry.sweep import Overlaps, overlapping
from evalkit.schema.boxes import Boxes

# What survives six decimals of a fraction, or whole pixels.
SAME_BOX = 0.98


def copied_labels(truth: Boxes, found: Boxes) -> Overlaps:
    """The detections of confidence 1 that are the box of a label."""
    certain = np.flatnonzero(found.score == 1)
    xywh, image = found.xywh.take(certain, axis=0), found.image.take(certain)
    pairs = Overlaps.joined(overlapping(truth.xywh, truth.image, xywh, image, SAME_BOX))
    return pairs._replace(detection=certain[pairs.detection])
