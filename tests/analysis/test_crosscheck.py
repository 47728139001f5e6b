import json

import numpy as np
import pytest
import reference
from scenes import scene
from support import DEMO, EXAMPLE, cli, cli_json, coco, put, results

import evalkit
from evalkit.evaluation import curves
from evalkit.geometry import sweep as geometry


@pytest.mark.parametrize("protocol", list(evalkit.PROTOCOLS))
@pytest.mark.parametrize("seed", range(6))
def test_the_walk_leads_from_the_users_map_to_pycocotools(protocol, seed):
    truth, detections = scene(seed)
    check = evalkit.crosscheck(truth, detections, protocol, assume="as-written")
    assert check.agrees
    assert (
        check.steps[0].map == evalkit.evaluate(truth, detections, protocol, assume="as-written").map
    )
    whole_run = reference.pycocotools(truth, detections).stats[1]
    for ap50 in (check.steps[-1].map, check.pycocotools_ap50):
        assert ap50 == (None if whole_run < 0 else pytest.approx(whole_run, abs=1e-12))


def test_each_step_shows_its_own_rule():
    # Ignored, the difficult cat costs nothing. Counted it halves AP, and 101 points give 51/101.
    truth = coco(
        [("a", "cat", (0, 0, 9, 9), {"id": 0}), ("a", "cat", (50, 0, 9, 9), {"difficult": 1})]
    )
    steps = evalkit.crosscheck(truth, results([("a", "cat", (0, 0, 9, 9), 0.5)])).steps
    moved = {step.rule: step.map for step in steps if step.change != 0}
    assert moved == pytest.approx(
        {
            "voc protocol": 1,
            "difficult objects count": 0.5,
            "101-point interpolation": 51 / 101,
            "this file's annotation id 0": 0,
        }
    )


def test_inputs_that_pycocotools_itself_cannot_take():
    assert evalkit.crosscheck(DEMO / "coco.json", []).pycocotools_ap50 == 0
    assert evalkit.crosscheck(DEMO / "data.yaml", DEMO / "candidate").agrees
    assert cli_json("crosscheck", EXAMPLE / "truth.json", EXAMPLE / "detections.json")["agrees"]


@pytest.mark.parametrize("fault", ["overlap", "curve"])
def test_a_wrong_evaluator_fails_with_status_1(fault, monkeypatch):
    if fault == "overlap":
        real = geometry.paired_iou
        monkeypatch.setattr(geometry, "paired_iou", lambda *boxes: real(*boxes) * 0.9)
    else:
        monkeypatch.setitem(curves.RECALL_LEVELS, "101-point", np.linspace(0, 1, 100))
    done = cli("crosscheck", DEMO / "coco.json", DEMO / "baseline.json", "--json")
    assert (done.exit_code, json.loads(done.stdout)["agrees"]) == (1, False)
    assert (
        cli("report", DEMO / "coco.json", DEMO / "baseline.json", "--resamples", 0).exit_code == 1
    )
    with open("report.html", encoding="utf-8") as page:
        assert "Do not rely on this page" in page.read()


@pytest.mark.parametrize("id_of", [lambda n: n, lambda n: n % 200 + 1, lambda n: n // 2])
def test_the_walk_ends_where_pycocotools_does_on_misleading_ids(id_of):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = json.loads((DEMO / "coco.json").read_text())
    for row, annotation in enumerate(truth["annotations"]):
        annotation["id"] = id_of(row)
    put({"t.json": truth})
    labels = COCO("t.json")
    run = COCOeval(labels, labels.loadRes(str(DEMO / "baseline.json")), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    check = evalkit.crosscheck("t.json", DEMO / "baseline.json", "coco")
    assert check.agrees
    assert check.steps[-1].map == pytest.approx(run.stats[1], abs=1e-12)
    assert f"{run.stats[1]:.2%}" in check.notices[-1].message
