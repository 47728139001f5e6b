"""Classes, objects and detections about which the labels say less than yes or no."""

import json

import pytest
from support import DEMO, cli, cli_json, coco, codes, put, refusal, results

import evalkit

BOX, FAR = (10, 10, 30, 30), (120, 40, 30, 30)
KITTI = "{} 0 0 0 {} -1 -1 -1 -1000 -1000 -1000 -10\n"


def test_a_class_that_the_labels_never_mention_is_listed_and_not_judged():
    truth = coco([("a", "cat", BOX)])
    rows = [("a", "cat", BOX, {"score": 0.5}), ("a", "tie", FAR, {"score": 0.9})]
    found = coco([*rows, ("b", "dog", BOX, {"score": 0.7})], classes=("cat", "dog", "tie"))
    result = evalkit.evaluate(truth, found, confidence=0.1)
    assert (result.unjudged, result.overall.false_alarms) == ({"tie": 1}, 1)  # the dog is listed
    counted = evalkit.evaluate(truth, found, confidence=0.1, unknown_classes="count")
    assert counted.overall.false_alarms == 2


def test_precision_recall_and_f1_at_a_confidence_leave_ap_alone():
    put({"t.json": coco([("a", "cat", BOX), ("b", "cat", BOX)])})
    rows = [("a", "cat", BOX, 0.9), ("a", "cat", FAR, 0.8), ("b", "cat", FAR, 0.7)]
    put({"d.json": results([*rows, ("b", "cat", BOX, 0.2)])})
    at = cli_json("evaluate", "t.json", "d.json", "--confidence", 0.7)
    assert [at[key] for key in ("precision", "recall", "f1")] == pytest.approx([1 / 3, 1 / 2, 0.4])
    assert at["map"] == cli_json("evaluate", "t.json", "d.json")["map"] == 0.75
    assert "F1 0.400" in cli("evaluate", "t.json", "d.json", "--confidence", 0.7).stdout


@pytest.mark.parametrize("extra", [(FAR, {"ignore": 1}), ((120, 40, 0, 30), {})])
def test_ignored_and_empty_labels_are_no_objects_except_under_coco(extra):
    truth = coco([("a", "cat", BOX), ("a", "cat", *extra)])
    found = results([("a", "cat", BOX, 1)])
    assert evalkit.evaluate(truth, found).map == 1
    assert evalkit.evaluate(truth, found, "coco").map == pytest.approx(51 / 101)


@pytest.mark.parametrize(("absent", "partly", "ap"), [([], [], 1), ([1], [], 0.5), ([1], [1], 1)])
def test_lvis_lists_under_the_default_protocol(absent, partly, ap):
    truth = coco([("a", "cat", BOX)])
    truth["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    truth["images"][1] |= {"neg_category_ids": absent, "not_exhaustive_category_ids": partly}
    found = results([("b", "cat", BOX, 0.9), ("a", "cat", BOX, 0.5)])
    assert evalkit.evaluate(truth, found).map == ap


def test_a_region_of_no_class_absorbs_detections_of_any():
    put({"k/a.txt": KITTI.format("Car", "10 10 40 40") + KITTI.format("DontCare", "100 20 190 90")})
    found = coco(
        [("a", "Car", FAR, {"score": 1}), ("a", "Car", BOX, {"score": 0.5})], ("a",), ("Car",)
    )
    assert evalkit.evaluate("k", found).map == 1
    assert evalkit.evaluate("k", found, unverified="counted").map == 0.5
    assert "DontCare" in refusal(evalkit.convert, "k", "out.json", "coco", strict=True)


def test_a_score_cut_is_noticed_by_every_command():
    rows = json.loads((DEMO / "baseline.json").read_text())
    cut = [row for row in rows if row["score"] >= 0.5]
    assert "scores-cut" in codes(evalkit.evaluate(DEMO / "coco.json", cut))
    assert "scores-cut" in codes(evalkit.compare(DEMO / "coco.json", rows, cut, resamples=20))


def test_classes_are_renamed_and_dropped_alike_everywhere():
    truth = coco([("a", "cat", BOX), ("a", "fox", FAR)], classes=("cat", "dog", "fox"))
    found, changes = results([("a", "dog", BOX, 1)]), {"rename": {"dog": "cat"}, "drop": "fox"}
    evaluator = evalkit.Evaluator(names={1: "cat", 2: "dog", 3: "fox"}, layout="xywh", **changes)
    evaluator.update(
        [{"boxes": [BOX], "labels": [2], "scores": [1]}], [{"boxes": [BOX, FAR], "labels": [1, 3]}]
    )
    assert evaluator.compute().ap == evalkit.evaluate(truth, found, **changes).ap == {"cat": 1}
    assert [share.name for share in evalkit.check(truth, **changes).classes] == ["cat"]


@pytest.mark.parametrize(
    ("names", "number"), [("config.json", 17), ("coco91", 17), ("coco80", 15), ("voc", 7)]
)
def test_names_from_a_config_or_a_built_in_list(names, number):
    put({"config.json": {"id2label": {"1": "person", "17": "cat"}}})
    found = [{"image_id": 1, "category_id": number, "bbox": BOX, "score": 1}]
    assert evalkit.evaluate(coco([("a", "cat", BOX)]), found, names=names).map == 1
