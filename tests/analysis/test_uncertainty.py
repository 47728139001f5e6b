import numpy as np
import pytest
from numpy.testing import assert_allclose
from scenes import scene
from support import DEMO, cli, coco, put, refusal, results

import evalkit
from evalkit.analysis.intervals import Spread, Support, errors_to_reach
from evalkit.analysis.resampling import Resampling
from evalkit.evaluation.reweighting import Reweighting

BOX = (0, 0, 10, 10)


@pytest.mark.parametrize("protocol", ["voc", "voc07", "coco", "ultralytics-old"])
@pytest.mark.parametrize("seed", range(15))
def test_a_resample_equals_evaluating_the_resampled_dataset(protocol, seed):
    truth, detections = scene(seed, images=6)
    result = evalkit.evaluate(truth, detections, protocol, assume="as-written")
    copies = Resampling(np.arange(6), 1, seed).draw(0)
    times = dict(zip(result.truth.images.ids, copies, strict=True))

    def repeated(rows, key):
        return [
            row | {key: row[key] * 10 + copy} for row in rows for copy in range(times[row[key]])
        ]

    resampled = truth | {
        "images": repeated(truth["images"], "id"),
        "annotations": repeated(truth["annotations"], "image_id"),
    }
    scratch = evalkit.evaluate(
        resampled, repeated(detections, "image_id"), protocol, assume="as-written", join="id"
    )
    assert_allclose(Reweighting(result).ap(copies), scratch.by_area[0].ap, rtol=0, atol=1e-12)


def test_a_class_that_vanishes_does_not_move_the_mean():
    resampled, support = (
        np.array([[0.9, 0.1], [0.9, np.nan]] * 10),
        Support(*np.full((3, 2), 50), 50),
    )
    spread = Spread.of(resampled, np.array([0.9, 0.1]), support, np.zeros(2))
    assert (spread.mean_error, spread.mean_bias) == pytest.approx((0, 0))


@pytest.mark.parametrize(
    ("images", "students_t"), [(5, 2.776), (10, 2.262), (31, 2.042), (1001, 1.962)]
)
def test_reach_follows_the_t_table(images, students_t):
    assert errors_to_reach(images) == pytest.approx(
        students_t * (images / (images - 1)) ** 0.5, rel=0.004
    )


def box_in(image):
    """Elsewhere in each image, as in photos."""
    return (20 * (image % 7), 0, 10, 10)


def coin_flips(found, total, name="cat"):
    """One object per image, of which the model finds those numbered in `found`."""
    images = tuple(f"i{n}" for n in range(total))
    truth = coco([(stem, name, box_in(n)) for n, stem in enumerate(images)], images)
    return truth, results([(images[n], name, box_in(n), 0.5) for n in found], images=images)


def test_the_interval_of_a_plain_proportion():
    # With no false alarms AP is the share found: 0.7 +- 1.96 * sqrt(0.7 * 0.3 / 400) = 0.045.
    intervals = evalkit.analyze(*coin_flips(range(280), 400)).intervals
    assert intervals.map == pytest.approx((0.655, 0.745), abs=0.004)
    assert (intervals.classes[0].low, intervals.classes[0].high) == pytest.approx(
        (0.653, 0.743), abs=0.004
    )
    assert not intervals.classes[0].too_few


def test_three_right_answers_prove_little():
    intervals = evalkit.analyze(*coin_flips(range(3), 3)).intervals
    assert intervals.classes[0].too_few
    assert max(intervals.classes[0].low, intervals.map[0]) < 0.5


def test_intervals_are_seeded():
    result = evalkit.evaluate(DEMO / "coco.json", DEMO / "baseline.json")
    first, again, other = (
        evalkit.analyze(result, resamples=50, seed=seed).intervals.map for seed in (1, 1, 2)
    )
    assert first == again != other


def test_pairing_detects_a_gain_that_separate_intervals_would_hide():
    # 16 more of 400 found: 0.04 +- 1.96 * sqrt(0.04 * 0.96 / 400) = 0.019.
    truth, old = coin_flips(range(280), 400)
    new = coin_flips(range(296), 400)[1]
    compared = evalkit.compare(truth, old, new)
    assert (compared.verdict, compared.fixed.count, compared.broken.count) == ("better", 16, 0)
    assert compared.interval == pytest.approx((0.021, 0.059), abs=0.002)
    assert evalkit.compare(truth, new, old).verdict == "worse"
    same = evalkit.compare(evalkit.evaluate(truth, old), evalkit.evaluate(truth, old))
    assert (same.verdict, same.delta) == ("undecided", 0)


def test_class_verdicts_allow_for_the_number_of_classes():
    # 6 more of 100 is 2.5 standard errors: enough alone, but not as one of 20 chances.
    images, names = tuple(f"i{n}" for n in range(100)), tuple(f"c{n}" for n in range(20))
    truth = coco(
        [(s, name, box_in(n)) for n, s in enumerate(images) for name in names], images, names
    )
    old, new = (
        results(
            [
                (images[n], name, box_in(n), 0.5)
                for name in names
                for n in range(60 + more * (name == "c0"))
            ],
            images=images,
            classes=names,
        )
        for more in (0, 6)
    )
    assert evalkit.compare(truth, old, new, classes=["c0"]).classes[0].verdict == "better"
    assert evalkit.compare(truth, old, new).classes[0].verdict == "undecided"


@pytest.mark.parametrize(
    ("found", "status"), [(range(40), 1), ([*range(1, 70), 80], 0), (range(90), 0)]
)
def test_the_gate_fails_only_on_a_real_regression(found, status):
    truth, old = coin_flips(range(71), 100)
    put({"t.json": truth, "old.json": old, "new.json": coin_flips(found, 100)[1]})
    words = ("compare", "t.json", "old.json", "new.json", "--resamples", 200)
    assert cli(*words).exit_code == 0
    assert (
        cli(*words, "--fail-if-worse").exit_code
        == cli(*words, "--fail-if-class-worse").exit_code
        == status
    )


def test_one_object_decides_nothing():
    truth, cats = coin_flips(range(100), 100)
    dog = {"image_id": 1, "category_id": 2, "bbox": list(BOX)}
    truth["annotations"].append(dog)
    assert evalkit.compare(truth, [*cats, dog | {"score": 1}], cats).verdict == "undecided"
    low, high = evalkit.analyze(truth, cats).intervals.map
    assert (low < 0.4, high > 0.7) == (True, True)


def test_results_keep_their_rules_and_must_share_their_ground_truth():
    truth, found = coin_flips(range(10), 20)
    result = evalkit.evaluate(truth, found, "coco", class_agnostic=True)
    assert evalkit.compare(result.truth, result, result).results[1].protocol == result.protocol
    assert "protocol" in refusal(evalkit.compare, result, evalkit.evaluate(truth, found))
    other = evalkit.evaluate(*coin_flips(range(10), 10), "coco", class_agnostic=True)
    assert "ground truth" in refusal(evalkit.compare, result, other)


def test_a_notice_about_one_model_names_it():
    truth, found = coin_flips(range(20), 20)
    (notice,) = evalkit.compare(truth, found, found[:2]).notices
    assert notice.message.startswith("candidate: Images that have objects but no detections")


def test_a_class_that_is_no_longer_found_fails_the_gate():
    truth, cats = coin_flips(range(50), 50)
    dogs = [{"image_id": n, "category_id": 2, "bbox": [150, 20 * n, 9, 9]} for n in (1, 2, 3)]
    truth["annotations"] += dogs
    old = cats + [dog | {"score": 1} for dog in dogs]
    put({"t.json": truth, "old.json": old, "new.json": cats, "near.json": old[:-1]})
    lost = cli("compare", "t.json", "old.json", "new.json", "--fail-if-class-worse", "--markdown")
    assert (lost.exit_code, "- **Failed:** AP of dog fell to 0" in lost.stdout) == (1, True)
    dog = evalkit.compare(truth, old, cats).classes[1]
    assert dog.low == -1 < dog.high < 0
    slight = cli("compare", "t.json", "old.json", "near.json", "--fail-if-class-worse")
    assert (slight.exit_code, "cannot judge 1 of 2 classes (dog)" in slight.stderr) == (0, True)


def test_groups_from_a_field_are_compared_each_on_its_own():
    truth, old = coin_flips(range(100), 100)
    for image in truth["images"]:
        image["attributes"] = {"light": "day" if image["id"] <= 50 else "night"}
    day, night = evalkit.compare(truth, old, old[:80], groups="light").groups
    assert (day.name, day.delta, day.verdict) == ("day", 0, "undecided")
    assert (night.candidate, night.broken, night.verdict) == (pytest.approx(0.6), 20, "worse")
    assert "light" in refusal(evalkit.compare, truth, old, old, groups="weather")


def test_markdown_leads_with_the_answer():
    truth, old = coin_flips(range(80), 100)
    put({"t.json": truth, "old.json": old, "new.json": old[:40]})
    scored = cli("evaluate", "t.json", "new.json", "--markdown", "--fail-under", 0.5).stdout
    assert scored.startswith("**mAP 0.4000** (95% interval 0.3")
    assert scored.index("**Failed:** mAP is 0.4") < scored.index("- Note:") < scored.index("| cat")
    compared = cli("compare", "t.json", "old.json", "new.json", "--markdown").stdout
    assert compared.startswith("**The candidate is worse:** mAP goes from 0.8000 to 0.4000")
