"""Compares evalkit with the real Ultralytics and tidecv: python benchmarks/outside_checks.py

Neither is a dependency, so install the one to check by hand. The data is generated, with no ties
in score or overlap, since both tools leave the order of ties open.
"""

import importlib.util
from importlib.metadata import version
from unittest import mock

import data
import numpy as np

import evalkit
from evalkit.evaluation.curves import RECALL_LEVELS
from evalkit.geometry.layouts import from_xywh

SHAPE = data.Shape(400, 8, 3000, 40)


def sample(seed):
    truth = data.make_truth(SHAPE, seed)
    found = data.make_detections(SHAPE, truth, seed, 1)
    found["score"] += np.random.default_rng(seed).random(len(found["score"])) * 1e-6
    sides = [
        evalkit.from_arrays(
            s["image"],
            s["label"],
            s["box"],
            s.get("score"),
            layout="xywh",
            images=range(SHAPE.images),
        )
        for s in (truth, found)
    ]
    return truth, found, sides


def ultralytics_gap(seed):
    import torch
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils.metrics import ap_per_class, box_iou

    truth, found, sides = sample(seed)
    validator, correct = DetectionValidator(), []
    for image in range(SHAPE.images):
        boxes, labels = [], []
        for side in (truth, found):
            here = side["image"] == image
            boxes.append(torch.tensor(from_xywh(side["box"][here], "xyxy")))
            labels.append(torch.tensor(side["label"][here]))
        if len(labels[0]):
            correct.append(
                validator.match_predictions(labels[1], labels[0], box_iou(*boxes)).numpy()
            )
        else:
            correct.append(np.zeros((len(labels[1]), 10), bool))
    theirs = ap_per_class(np.vstack(correct), found["score"], found["label"], truth["label"])[5]
    return {
        name: np.abs(evalkit.evaluate(*sides, name).by_area[0].ap.T - theirs).max()
        for name in ("ultralytics", "ultralytics-old")
    }


def tide_gap(seed):
    from tidecv import TIDE, Data

    truth, found, sides = sample(seed)
    labels, detections = Data("labels"), Data("detections")
    for image, label, box, _ in data.rows_of(truth, np.arange(SHAPE.objects)):
        labels.add_ground_truth(image, label, box)
    for image, label, box, score in data.rows_of(found, np.arange(len(found["score"]))):
        labels.add_image(image, str(image))
        detections.add_detection(image, label, score, box)
    run = TIDE().evaluate(labels, detections, mode=TIDE.BOX)
    ours = evalkit.analyze(*sides, "coco", resamples=0).errors
    gains = {kind.short_name.lower(): gain / 100 for kind, gain in run.fix_main_errors().items()}
    counts = {kind.short_name.lower(): len(errors) for kind, errors in run.error_dict.items()}
    # tidecv's recall levels are k / 100, and pycocotools' lie a hair above ten of those.
    with mock.patch.dict(RECALL_LEVELS, {"101-point": np.arange(101) / 100}):
        on_its_levels = evalkit.analyze(*sides, "coco", resamples=0).errors
    return {
        "gains on its recall levels": max(abs(on_its_levels[k].gain - gains[k]) for k in ours),
        "counts": max(abs(ours[kind].at_any_score - counts[kind]) for kind in ours),
        "gains": max(abs(ours[kind].gain - gains[kind]) for kind in ours),
    }


if __name__ == "__main__":
    for package, gap in (("ultralytics", ultralytics_gap), ("tidecv", tide_gap)):
        if importlib.util.find_spec(package):
            gaps = [gap(seed) for seed in range(5)]
            worst = ", ".join(f"{key} {max(g[key] for g in gaps):.2g}" for key in gaps[0])
            print(f"{package} {version(package)}, largest differences: {worst}")
