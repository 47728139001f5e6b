"""Shapes and attributes through every format that holds them."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from shape_scenes import bitmap, mask_scene, packed, plain_runs, pose_scene, turned
from support import coco, put, refusal

import evalkit

TARGETS = {"yolo": "out", "cvat": "out.xml", "labelme": "out", "label-studio": "out.json"}
BOX = (10, 20, 30, 40)


def there_and_back(source, format, shape=None, **options):
    path = TARGETS.get(format, "out")
    evalkit.convert(
        source, path, format, verify=True, shape=shape if format == "yolo" else None, **options
    )
    put(
        {
            f"pictures/{image['file_name']}": (image["width"], image["height"])
            for image in source["images"]
        }
    )
    evalkit.convert(path, "back.json", "coco", images="pictures", verify=True)
    return json.loads(Path("back.json").read_text())


def in_order(document):
    names = {image["id"]: image["file_name"] for image in document["images"]}
    return sorted(document["annotations"], key=lambda each: names[each["image_id"]])


def without_crowds(truth):
    return truth | {"annotations": [each | {"iscrowd": 0} for each in truth["annotations"]]}


@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("seed", [1, 3, 8])
def test_masks_come_back_with_their_parts_and_holes(format, seed):
    truth = without_crowds(mask_scene(seed)[0])
    ring = bitmap([[20, 20, 90, 20, 90, 90, 20, 90]]) & ~bitmap([[40, 40, 70, 40, 70, 70, 40, 70]])
    ring[200:210, 200:230] = True
    truth["annotations"][0]["segmentation"] = plain_runs(ring)
    back = there_and_back(truth, format, "mask")
    for before, after in zip(in_order(truth), in_order(back), strict=True):
        one, other = bitmap(before["segmentation"]), bitmap(after["segmentation"])
        assert (one & other).sum() >= 0.98 * (one | other).sum()


@pytest.mark.parametrize("format", TARGETS)
def test_keypoints_come_back(format):
    truth = without_crowds(pose_scene(3, points=4)[0])
    for category in truth["categories"]:
        category["keypoints"] = ["nose", "left_eye", "right_eye", "tail"]
    back = there_and_back(truth, format, "keypoints")
    for before, after in zip(in_order(truth), in_order(back), strict=True):
        for key in ("keypoints", "bbox", "num_keypoints"):
            assert after[key] == pytest.approx(before[key], abs=1e-4)
    assert back["categories"][0]["keypoints"] == truth["categories"][0]["keypoints"]
    if format == "yolo":
        settings = yaml.safe_load(Path("out/data.yaml").read_text())
        assert (settings["kpt_shape"], settings["flip_idx"]) == ([4, 3], [0, 2, 1, 3])


@pytest.mark.parametrize("format", [*TARGETS, "voc", "dota"])
def test_oriented_boxes_come_back(format):
    rings = [turned((60, 35, 70, 12), angle) for angle in (0.3, 2, -1, 4)]
    truth = coco([("a", "cat", (), {"poly": ring}) for ring in rings], ("a",), ("cat",))
    back = there_and_back(truth, format, "oriented", strict=True)
    for ring, each in zip(rings, back["annotations"], strict=True):
        corners = (sorted(np.reshape(r, (4, 2)).tolist()) for r in (ring, each["segmentation"]))
        assert np.allclose(*corners, atol=1e-4)
        assert each["area"] == pytest.approx(70 * 12)


@pytest.mark.parametrize("format", [*TARGETS, "coco"])
@pytest.mark.parametrize(("make", "shape"), [(mask_scene, "mask"), (pose_scene, "keypoints")])
def test_saved_predictions_score_the_same(format, make, shape):
    truth, found = make(3, True)
    path = TARGETS.get(format, "out.json")
    evalkit.convert(
        found, path, format, ids_from=truth, shape=shape, verify=True, assume="as-written"
    )
    after, before = (
        evalkit.evaluate(truth, side, shape=shape, assume="as-written").map
        for side in (path, found)
    )
    assert after == pytest.approx(before, abs=1e-9)


def test_what_a_target_cannot_hold_is_counted():
    shapes = {"segmentation": [[10, 20, 40, 20, 10, 60]], "keypoints": [12, 22, 2], "area": 600}
    truth = coco([("a", "cat", BOX, shapes)], ("a",), ("cat",))

    def lost(format, **options):
        return {
            n.code
            for n in evalkit.convert(truth, f"{format}{options}", format, **options).notices
            if n.loss
        }

    assert lost("yolo") == {"masks", "keypoints", "areas-lost"}
    assert lost("yolo", shape="mask") == {"keypoints"}
    assert lost("dota") >= {"as-rectangles", "keypoints"}
    assert lost("labelme") == set()
    assert "cannot hold" in refusal(evalkit.convert, truth, "out", "kitti", shape="mask")


def test_verify_compares_shapes(monkeypatch):
    monkeypatch.setattr(
        "evalkit.adapters.labelme.writer._places",
        lambda row, _: [{"points": [row.box[:2], row.box[2:]], "shape_type": "rectangle"}],
    )
    truth = coco([("a", "cat", BOX, {"segmentation": [[10, 20, 40, 20, 10, 60]]})])
    assert "shapes of a" in refusal(evalkit.convert, truth, "out", "labelme", verify=True)


@pytest.mark.parametrize("format", ["cvat", "labelme", "label-studio", "voc", "csv", "createml"])
def test_attributes_and_track_ids_travel(format):
    own = {"colour": "<red> & co", "occluded": True, "group_id": 4}
    fields = {"track_id": 0, "attributes": own}
    truth = coco(
        [("a", "cat", BOX, fields), ("a", "cat", (60, 20, 9, 9), fields)], ("a",), ("cat",)
    )
    for each in there_and_back(truth, format, strict=True)["annotations"]:
        assert (each["track_id"], each["attributes"]["colour"]) == (0, own["colour"])
        assert str(each["attributes"]["group_id"]) == "4"


def test_a_brush_region_is_read():
    # 2 x 2 pixels of four channels: 4 zeros, then 12 values of 255.
    bits = f"{16:032b}{7:05b}" + "0011" * 4 + f"100{3:04b}{0:08b}" + f"100{11:04b}{255:08b}"
    rle = list(int(bits.ljust(88, "0"), 2).to_bytes(11))
    item = {
        "original_width": 2,
        "original_height": 2,
        "value": {"rle": rle, "brushlabels": ["cat"]},
    }
    put({"x.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [item]}]}]})
    (mask,) = evalkit.in_pixels(evalkit.read("x.json")).boxes.extras["mask"].values()
    assert bitmap(mask, (2, 2)).tolist() == [[False, True], [True, True]]


def test_check_finds_bad_shapes():
    shapes = [
        {"segmentation": [[10, 20, 40, 60, 40, 20, 10, 50]]},
        {"segmentation": [[10, 20, 400, 20, 10, 60]]},
        {"segmentation": [[10, 20, 40, 60]]},
        {
            "segmentation": packed([[10, 20, 40, 20, 10, 60]], (200, 100)),
            "keypoints": [11, 21, 2] * 3,
        },
        {"keypoints": [11, 21, 2] * 2},
    ]
    truth = coco([("a", "cat", (n * 20, 20, 9, 9), each) for n, each in enumerate(shapes)])
    truth["categories"][0]["keypoints"] = ["a", "b", "c"]
    found = {problem.code: problem.count for problem in evalkit.check(truth).problems}
    assert found == dict.fromkeys(
        ["self-crossing-polygons", "shapes-outside", "degenerate-shapes", "keypoint-count"], 1
    )
