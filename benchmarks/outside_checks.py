"""Compares evalkit with Ultralytics, tidecv, lvis and dotadevkit, where they are installed.

None is a dependency, so install the one to check by hand. The data is generated, with no ties
in score or overlap, since the tools leave the order of ties open.
"""

import importlib.util
import json
import tempfile
from importlib.metadata import version
from itertools import product
from pathlib import Path
from unittest import mock

import data
import numpy as np

import evalkit
from evalkit.evaluation.curves import RECALL_LEVELS
from evalkit.geometry.layouts import from_xywh
from evalkit.geometry.oriented import turned_corners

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


def lvis_gap(seed):
    import lvis

    np.float = float  # which lvis still uses
    shape, rng = data.Shape(60, 12, 500, 330, polygons=True), np.random.default_rng(seed)
    truth = data.make_truth(shape, seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.write_coco(
            folder, shape, truth, {"found": data.make_detections(shape, truth, seed, 1)}, seed
        )
        labels = json.loads((folder / "truth.json").read_text())
        for image, key in product(labels["images"], ("neg", "not_exhaustive")):
            image[f"{key}_category_ids"] = (rng.choice(12, 3) + 1).tolist()
        for category in labels["categories"]:
            category["frequency"] = "rcf"[category["id"] % 3]
        for each in labels["annotations"][::17]:
            each |= {"area": 0} if each["id"] % 2 else {"ignore": 1}
        paths = [str(folder / name) for name in ("lvis.json", "found.json")]
        Path(paths[0]).write_text(json.dumps(labels))
        run = lvis.LVISEval(*paths, "bbox")
        run.run()
        ours = evalkit.evaluate(*paths, "lvis").summary
    return {"figures": max(abs(ours[key] - value) for key, value in run.results.items())}


def dota_gap(seed):
    from dotadevkit.evaluate.task1 import voc_eval

    truth, found, _ = sample(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side, place in ((truth, "labels"), (found, "found")):
            boxes = np.column_stack([from_xywh(side["box"], "cxcywh"), side["image"] * 0.37])
            rows = {"image": side["image"].astype(str), "class": [f"c{n}" for n in side["label"]]}
            rows |= {"poly": turned_corners(boxes).round(1).reshape(-1, 8).tolist()}
            rows |= (
                {"score": side["score"].tolist()}
                if "score" in side
                else {"difficult": (side["box"][:, 0] < 40).tolist()}
            )
            records = [
                dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)
            ]
            seen = {str(image) for image in truth["image"]}
            evalkit.convert(
                [each for each in records if each["image"] in seen], folder / place, "dota"
            )
        (folder / "list").write_text("\n".join(seen))
        ours = evalkit.evaluate(folder / "labels", folder / "found", "dota").ap
        paths = (
            f"{name}/found/Task1_{{:s}}.txt",
            f"{name}/labels/labelTxt/{{:s}}.txt",
            f"{name}/list",
        )
        return {"AP": max(abs(ap - voc_eval(*paths, c, 0.5, True)[2]) for c, ap in ours.items())}


if __name__ == "__main__":
    gaps_of = {
        "ultralytics": ultralytics_gap,
        "tidecv": tide_gap,
        "lvis": lvis_gap,
        "dotadevkit": dota_gap,
    }
    for package, gap in gaps_of.items():
        if importlib.util.find_spec(package):
            gaps = [gap(seed) for seed in range(5)]
            worst = ", ".join(f"{key} {max(g[key] for g in gaps):.2g}" for key in gaps[0])
            print(f"{package} {version(package)}, largest differences: {worst}")
