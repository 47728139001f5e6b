"""With one line changed, a script prints the same text and gets the same arrays."""

import contextlib
import copy
import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pytest
from numpy.testing import assert_allclose
from scenes import scene
from shape_scenes import mask_scene, pose_scene
from support import put, refusal

import evalkit.coco

OURS = evalkit.coco.COCO, evalkit.coco.COCOeval
THEIRS = pycocotools.coco.COCO, pycocotools.cocoeval.COCOeval
SCENES = {
    "bbox": lambda seed: scene(seed),
    "segm": lambda seed: mask_scene(seed, seed % 2),
    "keypoints": lambda seed: pose_scene(seed, seed % 2),
}


def assert_same(script):
    """`script` gets the two classes, and returns its COCOeval."""
    outcomes = []
    for classes in (OURS, THEIRS):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            outcomes.append((script(*classes), re.sub(r"t=[\d.]+s", "", printed.getvalue())))
    (ours, our_text), (theirs, their_text) = outcomes
    assert our_text == their_text
    assert ours.eval["counts"] == theirs.eval["counts"]
    assert_allclose(ours.stats, theirs.stats, rtol=0, atol=1e-12)
    for name in ("precision", "recall", "scores"):
        assert_allclose(ours.eval[name], theirs.eval[name], rtol=0, atol=1e-12)
    return ours


def saved(truth, found):
    put({"t.json": truth, "d.json": found})
    return bool(found) or pytest.skip("pycocotools takes no empty results")


def usual(kind, as_list=False, summarize=True, before=lambda _run: None, **params):
    def script(COCO, COCOeval):
        truth = COCO("t.json")
        found = truth.loadRes(json.loads(Path("d.json").read_text()) if as_list else "d.json")
        run = COCOeval(truth, found, kind)
        vars(run.params).update(copy.deepcopy(params))
        before(run)
        run.evaluate()
        run.accumulate()
        if summarize:
            run.summarize()
        return run

    return script


@pytest.mark.parametrize("seed", range(1, 13))
@pytest.mark.parametrize("kind", SCENES)
def test_the_usual_script(kind, seed):
    saved(*SCENES[kind](seed))
    run = assert_same(usual(kind, as_list=seed % 4 > 1))
    assert "evalImgs" not in vars(run)  # so our matcher gave the arrays
    assert run.result.map == pytest.approx(run.stats[0]) or run.stats[0] == -1


@pytest.mark.parametrize("seed", [1, 3, 8, 11])
@pytest.mark.parametrize(
    "params",
    [
        {"maxDets": [300, 2, 5]},
        {"useCats": 0},
        {"useCats": 0, "catIds": [2, 1]},
        {"iouThrs": np.array([0.75, 0.3, 1.0, 0.3])},
        {"iouThrs": np.array([0.0, 0.5])},
        {"recThrs": np.linspace(0, 1, 11, dtype=np.float32)},
        {"recThrs": np.array([0.3, 0.31, 0.9])},
        {"areaRng": [[100, 2000], [0, 1e10]]},
        {"catIds": [2, 77, 1]},
    ],
)
def test_any_params(params, seed):
    truth, found = scene(seed)
    saved(truth, found)
    ids = [image["id"] for image in truth["images"]]
    assert_same(usual("bbox", summarize=False, imgIds=[*ids[1:], ids[-1], 5000], **params))


@pytest.mark.parametrize(
    "change", [{"id": 0}, {"id": 2}, {"area": 5}, {"iscrowd": 1}, {"ignore": 1}]
)
def test_its_accidents_and_later_edits_are_kept(change):
    truth, found = scene(3)
    saved(truth, found)

    def edit(run):
        run.cocoGt.anns[1].update(change)
        run.cocoGt.createIndex()

    assert_same(usual("bbox", before=edit))
    next(each for each in truth["annotations"] if each["id"] == 1).update(change)
    saved(truth, found)
    assert_same(usual("bbox"))


@pytest.mark.parametrize("kind", SCENES)
def test_merging_batches_as_torchvision_does(kind):
    truth, found = SCENES[kind](3)
    saved(truth, found)

    def script(COCO, COCOeval):
        labels = copy.deepcopy(COCO("t.json"))
        run, parts = COCOeval(labels, iouType=kind), []
        ids = sorted(labels.getImgIds())
        for batch in (ids[:1], ids[1:]):
            own = copy.deepcopy([row for row in found if row["image_id"] in batch])
            run.cocoDt = COCO.loadRes(labels, own) if own else COCO()
            run.params.imgIds = batch
            run.evaluate()
            lists = np.asarray(run.evalImgs).reshape(-1, len(run.params.areaRng), len(batch))
            parts.append(pickle.loads(pickle.dumps(lists)))
        run.evalImgs, run.params.imgIds = list(np.concatenate(parts, 2).flatten()), ids
        run._paramsEval = copy.deepcopy(run.params)
        run.accumulate()
        run.summarize()
        return run

    assert "Evaluator" in refusal(getattr, assert_same(script), "result")


def test_a_subclass_has_its_way():
    saved(*scene(3))

    def script(COCO, COCOeval):
        class Stricter(COCOeval):
            def computeIoU(self, imgId, catId):
                return np.square(super().computeIoU(imgId, catId))

        return usual("bbox")(COCO, Stricter)

    assert assert_same(script).stats[0] < assert_same(usual("bbox")).stats[0]


def test_the_dicts_and_errors_are_pycocotools():
    truth, found = scene(3)
    saved(truth, found)
    ours, theirs = (COCO("t.json") for COCO, _ in (OURS, THEIRS))
    assert ours.loadRes("d.json").anns == theirs.loadRes("d.json").anns
    assert (ours.dataset, ours.getCatIds(), ours.imgToAnns) == (
        theirs.dataset,
        theirs.getCatIds(),
        theirs.imgToAnns,
    )
    with pytest.raises(IndexError):
        ours.loadRes([])
    with pytest.raises(AssertionError):
        ours.loadRes([found[0] | {"image_id": -5}])
