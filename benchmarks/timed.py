"""Jobs that are timed inside a process: python timed.py JOB ARGUMENT...

Each prepares its input, and returns the function to time. That returns an answer to compare.
"""

import contextlib
import importlib
import json
import os
import sys
import time
from pathlib import Path


def loaded(tool, folder, kind="bbox"):
    """From loaded data to COCO's figures. `kind` is pycocotools' iouType, or obb or lvis."""
    module, truth, found = (
        importlib.import_module(tool),
        f"{folder}/truth.json",
        f"{folder}/found.json",
    )
    if tool == "evalkit":
        truth, found, evaluate = module.read(truth), module.read(found), module.evaluate
        return lambda: list(evaluate(truth, found, "coco").summary.values())
    if tool == "vernier.instance":
        return _vernier(module, truth, found, kind)
    truth = module.COCO(truth)
    found = truth.loadRes(found)
    if kind == "lvis":
        return lambda: figures(module.COCOeval(truth, found, "bbox", lvis_style=True))
    return lambda: figures(module.COCOeval(truth, found, kind))


def _vernier(module, truth, found, kind):
    """It has no loaded form of a results file, so it is raced only from the files."""
    overlap = {"bbox": module.Bbox, "segm": module.Segm, "keypoints": module.Keypoints}[kind]
    evaluator = module.Evaluator(iou=overlap(), parity_mode="strict")
    inputs = Path(truth).read_bytes(), Path(found).read_bytes()
    return lambda: _defined(evaluator.evaluate(*inputs, num_threads=os.cpu_count()).stats)


def _defined(stats):
    return [None if value == -1 else float(value) for value in stats]


def figures(run, evaluated=False):
    if not evaluated:
        run.evaluate()
    run.accumulate()
    run.summarize()
    return _defined(run.stats)


def whole(tool, folder, kind="bbox"):
    return lambda: loaded(tool, folder, kind)()


def bare_pycocotools(folder):
    """The least that gives AP at IoU 0.5: one threshold, one area range and one cap."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(f"{folder}/truth.json")
    run = COCOeval(truth, truth.loadRes(f"{folder}/found.json"), "bbox")
    run.params.iouThrs, run.params.maxDets = run.params.iouThrs[:1], [100]
    run.params.areaRng, run.params.areaRngLbl = run.params.areaRng[:1], ["all"]
    run.evaluate()
    run.accumulate()
    precision = run.eval["precision"]
    return lambda: float(precision[precision > -1].mean())


def epoch(tool, folder):
    """A validation epoch in batches of 16, each tool given the input that suits it best."""
    import data
    import numpy as np

    name, seed = Path(folder).name.split("-")
    shape = data.SHAPES[name]
    truth = data.make_truth(shape, int(seed))
    found = data.make_detections(shape, truth, int(seed), 1)
    rows = [
        np.split(np.arange(len(side["image"])), side["image"].searchsorted(range(1, shape.images)))
        for side in (truth, found)
    ]
    batches = [range(start, min(start + 16, shape.images)) for start in range(0, shape.images, 16)]
    return (_evalkit_epoch if tool == "evalkit" else _hotcoco_epoch)(
        truth, found, *rows, batches, shape
    )


def _evalkit_epoch(truth, found, objects, detections, batches, _shape):
    from evalkit import Evaluator

    def dicts(side, rows, **keys):
        return {
            key: side[column][rows]
            for key, column in {"boxes": "box", "labels": "label", **keys}.items()
        }

    inputs = [
        (
            [dicts(found, detections[image], scores="score") for image in batch],
            [
                dicts(truth, objects[image], iscrowd="crowd") | {"image_id": image}
                for image in batch
            ],
        )
        for batch in batches
    ]

    def run():
        evaluator = Evaluator("coco", layout="xywh")
        for predictions, targets in inputs:
            evaluator.update(predictions, targets)
        return list(evaluator.compute().summary.values())

    return run


def _hotcoco_epoch(truth, found, objects, detections, batches, shape):
    import numpy as np
    from hotcoco import StreamingEval

    def label(row):
        box = truth["box"][row].tolist()
        ids = {
            "id": row + 1,
            "image_id": int(truth["image"][row]),
            "category_id": int(truth["label"][row]),
        }
        return ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": int(truth["crowd"][row])}

    table = np.column_stack([found["image"], found["box"], found["score"], found["label"]])
    inputs = [
        (
            [{"id": image} for image in batch],
            [label(row) for image in batch for row in objects[image].tolist()],
            table[np.concatenate([detections[image] for image in batch])],
        )
        for batch in batches
    ]

    def run():
        evaluator = StreamingEval([{"id": at, "name": str(at)} for at in range(shape.classes)])
        for batch in inputs:
            evaluator.update(*batch)
        return figures(evaluator.finalize(), evaluated=True)

    return run


def call(name, *arguments):
    """One of evalkit's functions, already imported. NAME=VALUE arguments are its options."""
    import evalkit

    function = getattr(evalkit, name)
    options = dict(word.split("=") for word in arguments if "=" in word)
    return lambda: bool(function(*(word for word in arguments if "=" not in word), **options))


def write(source, destination, format):
    import evalkit

    dataset, function = evalkit.read(source), evalkit.write
    return lambda: function(dataset, destination, format).boxes


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        job = globals()[sys.argv[1]](*sys.argv[2:])
        start = time.perf_counter()
        answer = job()
        seconds = time.perf_counter() - start
    print("\n" + json.dumps({"seconds": seconds, "answer": answer}))
