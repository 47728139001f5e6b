"""Masks, keypoints and oriented boxes behind the one matcher."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scenes import SIZE, scene
from shape_scenes import bitmap, mask_scene, packed, pose_scene, turned
from shapely import Polygon
from support import cli, coco, put, refusal

import evalkit
from evalkit._support.arrays import ratio

BOX = (10, 20, 30, 40)
SQUARE = [10, 20, 40, 20, 40, 60, 10, 60]


def scored(truth, found, shape, protocol="coco", **options):
    return evalkit.evaluate(truth, found, protocol, shape=shape, assume="as-written", **options)


def assert_equals_pycocotools(result, run):
    precision, recall = run.eval["precision"][..., -1], run.eval["recall"][..., -1]
    for area, scores in enumerate(result.by_area):
        ours = scores.ap, ratio(scores.hits, scores.objects)
        for mine, theirs in zip(
            ours, (precision[..., area].mean(axis=1), recall[..., area]), strict=True
        ):
            assert_allclose(np.nan_to_num(mine, nan=-1), theirs, rtol=0, atol=1e-12)
    summary = [-1 if value is None else value for value in result.summary.values()]
    assert_allclose(summary, run.stats, rtol=0, atol=1e-12)


@pytest.mark.parametrize("with_boxes", [False, True])
@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    ("make", "shape", "kind"),
    [(mask_scene, "mask", "segm"), (pose_scene, "keypoints", "keypoints")],
)
def test_shapes_equal_pycocotools(make, shape, kind, seed, with_boxes):
    truth, found = make(seed, with_boxes)
    result = scored(truth, found, shape)
    assert_equals_pycocotools(result, reference.pycocotools(truth, found, kind))
    if seed < 6:
        assert evalkit.crosscheck(scored(truth, found, shape, "voc12")).agrees


@pytest.mark.parametrize("key", ["poly", "obb", "rbox", "segmentation"])
@pytest.mark.parametrize("seed", range(4))
def test_oriented_overlaps_equal_shapely(key, seed):
    truth, found = scene(seed, flags=False, images=12)
    outlines = []
    for each in (*truth["annotations"], *found):
        (x, y, w, h), angle = each.pop("bbox"), 0.3 + each["image_id"]
        outlines.append(Polygon(np.reshape(ring := turned((x, y, w, h), angle), (4, 2))))
        each[key] = {"poly": ring, "segmentation": [ring]}.get(
            key, [x + w / 2, y + h / 2, w, h, angle]
        )
    result = evalkit.evaluate(truth, found, assume="as-written")
    outcomes, first = result.outcomes(), len(truth["annotations"])
    assert (result.shape, outcomes.true.any()) == ("oriented", True)
    for row in np.flatnonzero(outcomes.true):
        ours, theirs = outlines[outcomes.truth_row[row]], outlines[first + row]
        assert outcomes.iou[row] == pytest.approx((ours & theirs).area / (ours | theirs).area)


def test_thin_boxes_that_cross_do_not_match():
    one, other = (turned((20, 48, 80, 4), angle) for angle in (0.7, -0.7))
    truth = coco([("a", "cat", (), {"poly": one})])
    found = [{"image_id": 1, "category_id": 1, "poly": other, "score": 1}]
    assert (evalkit.evaluate(truth, found).map, scored(truth, found, "box").map) == (0, 1)
    assert evalkit.crosscheck(truth, found).steps[1].change == 1


def test_the_headline_says_what_was_scored():
    truth, found = mask_scene(1)
    put({"t.json": truth, "d.json": found})
    headline = " ".join(cli("evaluate", "t.json", "d.json").stdout.split())
    assert "on boxes; --shape mask scores the masks" in headline
    assert "has no keypoints" in refusal(scored, truth, found, "keypoints")
    assert "has no masks" in refusal(scored, truth, scene(1)[1], "mask")
    assert evalkit.evaluate(*pose_scene(1)).shape == "keypoints"


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (packed([SQUARE], (50, 100)), "50 x 100 but its image is 200 x 100"),
        ({"size": [100, 200], "counts": [5, 5]}, "do not add up"),
        ({"size": [100, 200], "counts": [30_000, -10_000]}, "do not add up"),
        (
            {"size": [100, 200], "counts": packed([SQUARE], (200, 100))["counts"][:-3]},
            "run lengths",
        ),
        ({"size": [100, 200], "counts": "o" * 40 + "0"}, "damaged"),
        ({"size": [100, 200], "counts": "0é1"}, "damaged"),
        ({"size": [100, 200], "counts": ""}, "do not add up"),
        ({"size": [10**6, 10**6], "counts": [10**12]}, "pixels"),
        ({"counts": "1234"}, "neither"),
        ("circle", "neither"),
        ([SQUARE[:-1]], "odd number"),
        ([[0, 0, 1e11, 0, 5, 5]], "pixels away"),
        ([[0, 0, 9e5, 9e5] * 50], "outline"),
    ],
)
def test_a_bad_mask_is_named_and_reaches_no_compiled_code(mask, words):
    good = ("a", "cat", BOX, {"segmentation": [SQUARE], "score": 1})
    bad = coco([good, ("b", "cat", BOX, {"segmentation": mask, "score": 1})])
    message = refusal(scored, coco([good]), bad, "mask")
    assert (words in message, "image b.jpg" in message) == (True, True), message
    assert words in refusal(evalkit.convert, bad, "out.xml", "cvat")
    (problem,) = evalkit.check(bad).problems
    assert (problem.code, words in problem.places[0]) == ("broken-shapes", True)
    assert scored(coco([good]), bad, "box").map == 1


def test_sigmas_and_points_must_fit():
    truth, found = pose_scene(2, points=5)
    assert "--sigmas" in refusal(scored, truth, found, "keypoints")
    assert "3 sigmas" in refusal(scored, truth, found, "keypoints", sigmas=[0.1] * 3)
    run = reference.pycocotools(truth, found, "keypoints", kpt_oks_sigmas=np.full(5, 0.07))
    precision = run.eval["precision"][..., 0, 0]
    assert scored(truth, found, "keypoints", sigmas=0.07).map == pytest.approx(
        precision[precision >= 0].mean()
    )
    longer = truth["annotations"][0] | {"keypoints": [1] * 18, "score": 1}
    assert "6 keypoints" in refusal(scored, truth, [longer], "keypoints", sigmas=0.07)


@pytest.mark.parametrize(("make", "shape"), [(mask_scene, "mask"), (pose_scene, "keypoints")])
def test_the_evaluator_takes_torchvisions_masks_and_keypoints(make, shape):
    truth, found = make(3, True)
    workers = [
        evalkit.Evaluator("coco", layout="xywh", shape=shape, assume="as-written") for _ in "ab"
    ]
    for at, image in enumerate(truth["images"]):
        sides = []
        for rows in (found, truth["annotations"]):
            own = [row for row in rows if row["image_id"] == image["id"]]
            keys = {
                "boxes": "bbox",
                "labels": "category_id",
                "scores": "score",
                "iscrowd": "iscrowd",
                "area": "area",
            }
            side = {key: [row.get(name, 0) for row in own] for key, name in keys.items()}
            if shape == "mask":
                side["masks"] = (
                    np.reshape([bitmap(row["segmentation"]) for row in own], (-1, 1, *SIZE)) * 0.9
                )
            else:
                side["keypoints"] = np.reshape([row["keypoints"] for row in own], (-1, 17, 3))
            sides.append([side])
        workers[at % 2].update(*sides, [image["id"]])
    result = workers[0].merge(pickle.loads(pickle.dumps(workers[1]))).compute()
    assert result.summary == pytest.approx(scored(truth, found, shape).summary)
    shard = evalkit.Evaluator("coco", shape=shape).add(truth, found, assume="as-written")
    assert pickle.loads(pickle.dumps(shard)).compute().summary == pytest.approx(result.summary)


def test_errors_are_told_by_the_shape():
    upper, lower = [10, 20, 40, 20, 10, 60], [40, 20, 40, 60, 10, 60]
    truth = coco([("a", "cat", BOX, {"segmentation": [upper]})])
    found = coco([("a", "cat", BOX, {"segmentation": [lower], "score": 1})])
    errors = evalkit.analyze(truth, found, shape="mask", confidence=0).errors
    assert {kind for kind, error in errors.items() if error.count} == {"bkg", "miss"}
    same = coco([("a", "cat", BOX, {"segmentation": [upper], "score": 1})])
    assert evalkit.compare(truth, found, same, shape="mask").delta == 1


@pytest.mark.parametrize("others", [{}, {"note": "only the widest record type takes this"}])
def test_a_pose_said_to_have_no_keypoints_is_no_object(others):
    pose = {"keypoints": [20, 30, 2] * 17, "area": 1200}
    truth = coco(
        [
            ("a", "cat", BOX, pose | {"num_keypoints": 17} | others),
            ("b", "cat", BOX, pose | {"num_keypoints": 0} | others),
        ]
    )
    found = [{"image_id": 1, "category_id": 1, "score": 0.9, "keypoints": pose["keypoints"]}]
    result = evalkit.evaluate(truth, found, "coco", shape="keypoints")
    assert (result.classes[0].objects, result.map) == (1, 1)
