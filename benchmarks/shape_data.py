"""Masks, keypoints, angles and LVIS's lists for the benchmark's boxes.

A shape follows from its box, so a detection that is near an object has nearly its shape.
"""

import math

import numpy as np
from pycocotools import mask as run_lengths

WIDTH, HEIGHT = 640, 480
TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
ELLIPSE = (np.column_stack([np.cos(TURNS), np.sin(TURNS)]) + 1) / 2
POSE = np.random.default_rng(0).random((17, 2))
NEGATIVE_CLASSES = 8  # of an image


def ellipse_in(box):
    return (ELLIPSE * box[2:] + box[:2]).round(2).ravel().tolist()


def _turned(box):
    x, y, width, height = box
    angle = math.sin(x / 200) + math.cos(y / 150)
    return [round(n, 3) for n in (x + width / 2, y + height / 2, width, height, angle)]


def label(extra, record):
    box = record["bbox"]
    if extra == "keypoints":
        seen = np.where((np.arange(17) + record["id"]) % 4, 2, 0)[:, None]
        points = np.hstack([(POSE * box[2:] + box[:2]).round() * (seen > 0), seen]).astype(int)
        record |= {"keypoints": points.ravel().tolist(), "num_keypoints": int((seen > 0).sum())}
    elif extra == "oriented":
        record["obb"] = _turned(box)
    return record


def detection(extra, record, rng):
    box = record["bbox"]
    if extra == "masks":
        (mask,) = run_lengths.frPyObjects([ellipse_in(box)], HEIGHT, WIDTH)
        record["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": mask["counts"].decode()}
    elif extra == "keypoints":
        points = (POSE + rng.normal(0, 0.02, POSE.shape)) * box[2:] + box[:2]
        record["keypoints"] = np.hstack([points, rng.random((17, 1))]).round(2).ravel().tolist()
    elif extra == "oriented":
        record["obb"] = _turned(box)
    return record


def federate(tables, truth, rng):
    classes = len(tables["categories"])
    for at, category in enumerate(tables["categories"]):
        category["frequency"] = "fcr"[3 * at // classes]
    present = [set() for _ in tables["images"]]
    for image, label in zip(truth["image"].tolist(), truth["label"].tolist(), strict=True):
        present[image].add(label + 1)
    for image, ids in zip(tables["images"], present, strict=True):
        absent = set(rng.integers(1, classes + 1, NEGATIVE_CLASSES).tolist()) - ids
        image["neg_category_ids"] = sorted(absent)
        image["not_exhaustive_category_ids"] = [id_ for id_ in sorted(ids) if rng.random() < 0.1]
