"""Outside answers: pycocotools itself, and plain loops written from each protocol's definition."""

import contextlib
import copy
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def pycocotools(truth, detections, kind="bbox", **settings):
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = copy.deepcopy(truth)
        labels.createIndex()
        run = COCOeval(
            labels, labels.loadRes(copy.deepcopy(detections)) if detections else COCO(), kind
        )
        vars(run.params).update(settings)
        run.evaluate()
        run.accumulate()
        if not settings:
            run.summarize()
    return run


def undefined_as_nan(values):
    return np.where(np.asarray(values) < 0, np.nan, values)


def iou(a, b, plus=0):
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]) + plus
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1]) + plus
    if width <= 0 or height <= 0:
        return 0.0
    return (
        width
        * height
        / ((a[2] + plus) * (a[3] + plus) + (b[2] + plus) * (b[3] + plus) - width * height)
    )


def ranked(detections, category):
    own = [d for d in detections if d["category_id"] == category]
    return sorted(own, key=lambda d: (-d["score"], d["image_id"]))


def voc_hits(truth, detections, category, protocol, threshold):
    """For each counted detection from best to worst, whether it is right; and the object count."""

    def ignored(label):
        return bool(label["iscrowd"] or label["difficult"])

    objects = [a for a in truth["annotations"] if a["category_id"] == category]
    if protocol == "voc":  # mmdetection lists the ignored objects last
        objects.sort(key=ignored)
    taken, hits = set(), []
    for detection in ranked(detections, category):
        best, overlap = None, 0
        for label in objects:
            own = iou(label["bbox"], detection["bbox"], plus=protocol != "voc")
            if label["image_id"] == detection["image_id"] and own > overlap:
                best, overlap = label, own
        if overlap < threshold:
            hits.append(False)
        elif not ignored(best):
            hits.append(best["id"] not in taken)
            taken.add(best["id"])
    return hits, sum(not ignored(label) for label in objects)


def curve(hits, objects):
    found = np.cumsum(hits)
    return list(found / objects), list(found / np.arange(1, len(hits) + 1))


def area_under(hits, objects, levels=None):
    if not objects:
        return np.nan
    recall, precision = curve(hits, objects)
    if levels is not None:
        points = list(zip(recall, precision, strict=True))
        return np.mean([max((p for r, p in points if r >= level), default=0) for level in levels])
    return sum(max(precision[at:]) / objects for at, hit in enumerate(hits) if hit)


def voc_ap(truth, detections, protocol, threshold=0.5):
    levels = [k * 0.1 for k in range(11)] if protocol == "voc07" else None
    return [
        area_under(*voc_hits(truth, detections, category["id"], protocol, threshold), levels)
        for category in truth["categories"]
    ]


def ultralytics_ap(truth, detections, threshold, old):
    """By class: the trapezoid area under 101 samples of the line through the envelope's points."""
    scores = []
    for category in truth["categories"]:
        objects = [
            a
            for a in truth["annotations"]
            if a["category_id"] == category["id"] and not a["iscrowd"]
        ]
        taken, hits = set(), []
        for detection in ranked(detections, category["id"]):
            here = [
                a
                for a in objects
                if a["image_id"] == detection["image_id"] and (old or a["id"] not in taken)
            ]
            best = max(here, key=lambda a: iou(a["bbox"], detection["bbox"]), default=None)
            hit = (
                best is not None
                and iou(best["bbox"], detection["bbox"]) >= threshold
                and best["id"] not in taken
            )
            hits.append(hit)
            taken |= {best["id"]} if hit else set()
        if not objects or not hits:
            scores.append(0.0 if objects else np.nan)
            continue
        recall, precision = curve(hits, len(objects))
        drop = [] if old else [(recall[-1], 0.0)]
        x, y = zip((0.0, 1.0), *zip(recall, precision, strict=True), *drop, (1.0, 0.0), strict=True)
        grid = np.linspace(0, 1, 101)
        scores.append(np.trapezoid(np.interp(grid, x, [max(y[at:]) for at in range(len(y))]), grid))
    return scores


def tide(truth, detections):
    """TIDE's kind for each false positive, for data without crowds or caps, at IoU 0.5."""
    objects, used, wrong = truth["annotations"], set(), []
    for row in sorted(range(len(detections)), key=lambda row: -detections[row]["score"]):
        d = detections[row]
        here = [(iou(a["bbox"], d["bbox"]), a) for a in objects if a["image_id"] == d["image_id"]]
        same = [pair for pair in here if pair[1]["category_id"] == d["category_id"]]
        free = [pair for pair in reversed(same) if pair[0] >= 0.5 and pair[1]["id"] not in used]
        if free:
            used.add(max(free, key=lambda pair: pair[0])[1]["id"])
        else:
            wrong.append(
                (row, same, [pair for pair in here if pair[1]["category_id"] != d["category_id"]])
            )
    kinds, aimed_at = {}, set()
    for row, *sides in wrong:
        same, other = (max(side, key=lambda pair: pair[0], default=(0, None)) for side in sides)
        if 0.1 <= same[0] <= 0.5:
            kinds[row] = "loc"
            aimed_at.add(same[1]["id"])
        elif other[0] >= 0.5:
            kinds[row] = "cls"
            aimed_at.add(other[1]["id"])
        elif any(overlap >= 0.5 and a["id"] in used for overlap, a in sides[0]):
            kinds[row] = "dupe"
        else:
            kinds[row] = "bkg" if max(same[0], other[0]) <= 0.1 else "both"
    return kinds, [row for row, a in enumerate(objects) if a["id"] not in used | aimed_at]
