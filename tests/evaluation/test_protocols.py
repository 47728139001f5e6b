import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scenes import scene
from support import EXAMPLE, coco, codes, refusal, results

import evalkit
from evalkit._support import arrays
from evalkit.evaluation import matching, scoring, tally
from evalkit.geometry import sweep


def evaluate(truth, detections, *protocol, **rules):
    return evalkit.evaluate(truth, detections, *protocol, assume="as-written", **rules)


def exactly(ours, theirs):
    assert_allclose(np.array(ours, float), theirs, rtol=0, atol=1e-12)


def assert_equals_pycocotools(result, run):
    for area, scores in enumerate(result.by_area):
        exactly(
            scores.ap,
            reference.undefined_as_nan(run.eval["precision"][:, :, :, area, -1]).mean(axis=1),
        )


@pytest.mark.parametrize("seed", range(60))
def test_coco_equals_pycocotools(seed):
    truth, detections = scene(seed)
    result, run = evaluate(truth, detections, "coco"), reference.pycocotools(truth, detections)
    assert_equals_pycocotools(result, run)
    exactly(list(result.summary.values()), reference.undefined_as_nan(run.stats))


@pytest.mark.parametrize("seed", range(6))
def test_more_lanes_than_a_word_holds(seed):
    truth, detections = scene(seed, images=6)
    thresholds = np.linspace(0.05, 1, 20)
    areas = {"a": (0, 500), "b": (400, 1024), "c": (1024, 5000), "d": (5000, 1e10)}
    result = evaluate(truth, detections, "coco", iou=thresholds, areas=areas, caps=[2, 5])
    ranges = [[0, 1e10], *map(list, areas.values())]
    run = reference.pycocotools(
        truth, detections, iouThrs=thresholds, areaRng=ranges, maxDets=[2, 5]
    )
    assert_equals_pycocotools(result, run)
    exactly(
        result.summary["AR2"],
        np.nanmean(reference.undefined_as_nan(run.eval["recall"][:, :, 0, 0])),
    )


@pytest.mark.parametrize("seed", range(5))
def test_shards_blocks_and_threads_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(matching, "BOXES_PER_SHARD", 20)
    monkeypatch.setattr(matching, "GROUP_SLOTS", 4)
    monkeypatch.setattr(matching, "PAIRS_PER_WAVE", 1)
    monkeypatch.setattr(matching, "SMALLEST_WAVE", 2)
    monkeypatch.setattr(sweep, "CANDIDATES_WORTH_TWO_SWEEPS", 0)
    monkeypatch.setattr(scoring, "BOXES_WORTH_THREADS", 0)
    for module in (arrays, sweep, tally):
        monkeypatch.setattr(module, "BLOCK", 16)
    truth, detections = scene(seed, images=12)
    assert_equals_pycocotools(
        evaluate(truth, detections, "coco"), reference.pycocotools(truth, detections)
    )


@pytest.mark.parametrize("protocol", ["voc", "voc07", "voc12"])
@pytest.mark.parametrize("seed", range(40))
def test_voc_equals_plain_loops(protocol, seed):
    truth, detections = scene(seed)
    result = evaluate(truth, detections, protocol, iou=[0.3, 0.5, 0.75])
    exactly(
        result.by_area[0].ap,
        [reference.voc_ap(truth, detections, protocol, t) for t in (0.3, 0.5, 0.75)],
    )


@pytest.mark.parametrize("protocol", ["ultralytics", "ultralytics-old"])
@pytest.mark.parametrize("seed", range(15))
def test_ultralytics_equals_plain_loops(protocol, seed):
    truth, detections = scene(seed, flood=False)
    old, result = protocol.endswith("old"), evaluate(truth, detections, protocol)
    exactly(
        result.by_area[0].ap,
        [reference.ultralytics_ap(truth, detections, t, old) for t in result.protocol.iou],
    )


BOX, ELSEWHERE = (10, 10, 40, 40), (100, 10, 40, 40)


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [("coco", 51 / 101), ("ultralytics", 0.495), ("ultralytics-old", 0.75), ("voc07", 6 / 11)],
)
def test_half_of_the_objects_found_without_error(protocol, expected):
    truth = coco([("a", "cat", BOX), ("a", "cat", ELSEWHERE)])
    assert evaluate(truth, results([("a", "cat", BOX, 0.9)]), protocol).map == pytest.approx(
        expected
    )


def test_image_cap_counts_across_classes_and_grows_with_the_objects():
    truth = coco([("a", "cat", BOX)])
    found = results(
        [("a", "dog", ELSEWHERE, 0.9), ("a", "dog", ELSEWHERE, 0.8), ("a", "cat", BOX, 0.7)]
    )
    assert [evaluate(truth, found, image_cap=cap).map for cap in (2, 3)] == [0, 1]
    fuller = coco([("a", "cat", BOX), *[("b", "dog", BOX)] * 3])
    assert evaluate(fuller, found, image_cap=2).ap["cat"] == 1


def test_worked_example():
    # docs/worked-example.md derives these.
    truth, found = EXAMPLE / "truth.json", EXAMPLE / "detections.json"
    assert evalkit.evaluate(truth, found).ap == pytest.approx({"person": 0.76, "car": 0.375})
    assert evalkit.evaluate(truth, found, "voc07").ap == pytest.approx(
        {"person": 8.4 / 11, "car": 4 / 11}
    )


@pytest.mark.parametrize("seed", range(5))
def test_curves_and_match_table_show_each_detection(seed):
    truth, detections = scene(seed)
    result = evaluate(truth, detections)
    hits, objects = reference.voc_hits(truth, detections, 1, "voc", 0.5)
    assert result.curve("c1").true_positives.tolist() == np.cumsum(hits).tolist()
    assert result.curve("c1").objects == objects
    table = result.match_table()
    assert ((table["class"] == "c1") & (table["outcome"] == "false_positive")).sum() == hits.count(
        False
    )
    for row in np.flatnonzero(table["truth_row"] >= 0):
        label = truth["annotations"][table["truth_row"][row]]
        assert table["iou"][row] == pytest.approx(
            reference.iou(label["bbox"], detections[row]["bbox"])
        )


def test_class_subset_and_class_agnostic():
    truth = coco([("a", "cat", BOX), ("a", "dog", ELSEWHERE)])
    found = results([("a", "cat", BOX, 0.9), ("a", "cat", ELSEWHERE, 0.8)])
    assert evaluate(truth, found).ap == {"cat": 1, "dog": 0}
    assert evaluate(truth, found, classes="dog").ap == {"dog": 0}
    assert evaluate(truth, found, class_agnostic=True).ap == {"object": 1}
    assert "bird" in refusal(evaluate, truth, found, classes=["bird"])


@pytest.mark.parametrize("protocol", sorted({*evalkit.PROTOCOLS} - {"lvis", "openimages"}))
def test_inverted_detection_is_a_false_positive(protocol):
    found = results([("a", "cat", (50, 10, -40, 40), 0.9), ("a", "cat", BOX, 0.8)])
    result = evaluate(coco([("a", "cat", BOX)]), found, protocol)
    assert (result.classes[0].true_positives, result.classes[0].false_positives) == (1, 1)
    assert codes(result) == {"inverted-detections": 1}


def test_coco_notices_difficult_objects_and_a_cap_that_bites():
    truth = coco([("a", "cat", BOX, {"difficult": 1})] * 3)
    found = results([("a", "cat", BOX, 0.5)] * 3)
    assert codes(evaluate(truth, found, "coco", caps=2)) == {
        "difficult-counted": 3,
        "cap-cuts-detections": 1,
    }
    assert codes(evaluate(truth, found, "coco")) == {"difficult-counted": 3}


def test_no_objects_gives_no_score():
    result = evaluate(coco([]), results([("a", "cat", BOX, 0.5)]), "coco")
    assert result.map is None
    assert set(result.summary.values()) == {None}


@pytest.mark.parametrize(
    "rules", [{"iou": 0}, {"iou": 50}, {"caps": [0]}, {"crowd": "x"}, {"protocol": "map"}]
)
def test_impossible_rules_are_refused(rules):
    assert refusal(evaluate, coco([]), [], **rules)
