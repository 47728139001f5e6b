"""Seeded scenes of masks, poses and quadrilaterals, as COCO data."""

import numpy as np
from pycocotools import mask as coco_mask
from scenes import SIZE, scene


def blob(rng, box, points=7):
    x, y, width, height = box
    angle = np.sort(rng.uniform(0, 2 * np.pi, points))
    reach = rng.uniform(0.3, 0.5, points)
    xs, ys = x + width * (0.5 + reach * np.cos(angle)), y + height * (0.5 + reach * np.sin(angle))
    return np.column_stack([xs, ys]).round(1).ravel().tolist()


def packed(rings, size=SIZE):
    mask = coco_mask.merge(coco_mask.frPyObjects(rings, size[1], size[0]))
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def bitmap(mask, size=SIZE):
    if isinstance(mask, list):
        mask = packed(mask, size)
    elif isinstance(mask["counts"], list):
        mask = coco_mask.frPyObjects(mask, *mask["size"])
    return coco_mask.decode(mask).astype(bool)


def plain_runs(pixels):
    edges = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=False))
    return {"size": list(pixels.shape), "counts": np.diff([0, *edges, pixels.size]).tolist()}


def _outline(box):
    """Equal boxes get equal outlines, so overlaps tie; a third of them come in two parts."""
    rng = np.random.default_rng(int(box[2] // 8 + box[3]))
    x, y, width, height = box
    halves = [[x, y, width * 0.6, height], [x + width * 0.5, y, width / 2, height]]
    return [blob(rng, part, 12) for part in (halves if rng.random() < 0.3 else [box])]


def mask_scene(seed, with_boxes=True):
    truth, found = scene(seed)
    for each in truth["annotations"]:
        rings = _outline(each["bbox"])
        each["segmentation"] = plain_runs(bitmap(rings)) if each["iscrowd"] else rings
    for each in found:
        each["segmentation"] = packed(_outline(each["bbox"]))
        if not with_boxes:
            del each["bbox"]
    return truth, found


def pose_scene(seed, with_boxes=False, points=17):
    (truth, found), rng = scene(seed), np.random.default_rng(seed)
    body = rng.random((points, 2))

    def pose(box, visibility, noise):
        xy = (box[:2] + body * box[2:] + rng.integers(-noise, noise + 1, body.shape)).round()
        return np.column_stack([xy * (visibility > 0)[:, None], visibility]).ravel().tolist()

    for each in truth["annotations"]:
        visibility = rng.integers(0, 3, points) * (rng.random() < 0.8)
        each["keypoints"] = pose(each["bbox"], visibility, 0)
        each["num_keypoints"] = int(np.count_nonzero(visibility))
    for each in found:
        each["keypoints"] = pose(each["bbox"], np.ones(points), rng.choice([0, 2, 6]))
        if not with_boxes:
            del each["bbox"]
    return truth, found


def turned(box, angle):
    x, y, width, height = box
    offsets = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    corners = (offsets.real * width + 1j * offsets.imag * height) * np.exp(1j * angle)
    corners += complex(x + width / 2, y + height / 2)
    return np.column_stack([corners.real, corners.imag]).ravel().tolist()
