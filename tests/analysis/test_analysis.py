from collections import Counter

import numpy as np
import pytest
import reference
from scenes import scene
from support import DEMO, coco, codes, put, refusal, results

import evalkit


def analyze(truth, detections, *protocol, **options):
    return evalkit.analyze(
        truth, detections, *protocol, **{"assume": "as-written", "resamples": 0} | options
    )


def at(x):
    return (x, 0, 10, 10)


@pytest.mark.parametrize("seed", range(25))
def test_kinds_of_error_equal_plain_loops(seed):
    truth, detections = scene(seed, flags=False, flood=False)
    kinds, missed = reference.tide(truth, detections)
    errors = analyze(truth, detections, "coco", confidence=0).errors
    assert {
        row: kind for kind in errors if kind != "miss" for row in errors[kind].rows.tolist()
    } == kinds
    assert errors["miss"].rows[: errors["miss"].at_any_score].tolist() == missed


def test_gains():
    # Four cats and a dog. Ranked, the cat detections are: bkg, hit, dupe, loc, both.
    truth = coco([("a", "cat", at(x)) for x in (0, 20, 40, 60)] + [("a", "dog", at(100))])
    found = results(
        [
            ("a", "cat", at(150), 0.9),
            ("a", "cat", at(0), 0.8),
            ("a", "cat", at(1), 0.7),
            ("a", "cat", at(25), 0.6),
            ("a", "cat", at(105), 0.5),
            ("a", "dog", at(40), 0.95),
            ("a", "dog", at(100), 0.4),
        ]
    )
    cat, dog = 1 / 2 / 4, 1 / 2
    fixed = {
        "cls": ((1 + 2 / 3) / 4, 1),  # the dog on a cat becomes the best cat
        "loc": ((1 / 2 + 2 / 4) / 4, dog),
        "both": (cat, dog),
        "dupe": (cat, dog),
        "bkg": (1 / 4, dog),
        "miss": (1 / 2 / 3, dog),  # the cat at 60 leaves the count
    }
    errors = analyze(truth, found).errors
    assert {kind: error.at_any_score for kind, error in errors.items()} == dict.fromkeys(fixed, 1)
    expected = {kind: (sum(ap) - cat - dog) / 2 for kind, ap in fixed.items()}
    assert {kind: error.gain for kind, error in errors.items()} == pytest.approx(expected)
    assert (errors["cls"].examples[0].labelled, errors["cls"].examples[0].detected) == (
        "cat",
        "dog",
    )


@pytest.mark.parametrize("protocol", list(evalkit.PROTOCOLS))
@pytest.mark.parametrize("seed", range(8))
def test_all_counts_agree_with_evaluating_the_kept_detections(protocol, seed):
    truth, detections = scene(seed)
    groups = {image["file_name"]: str(image["id"] % 2) for image in truth["images"]}
    found = analyze(truth, detections, protocol, confidence=0.4, groups=groups)
    kept = evalkit.evaluate(
        truth, [d for d in detections if d["score"] >= 0.4], protocol, assume="as-written"
    )
    expected = [(c.true_positives, c.missed, c.false_positives) for c in kept.classes]

    def counts(rows):
        return [(row.found, row.missed, row.false_alarms) for row in rows]

    assert counts(each.thresholds.chosen for each in found.classes) == expected
    for rows in ([found.thresholds.chosen], found.sizes, found.groups):
        assert np.sum(counts(rows), axis=0).tolist() == np.sum(expected, axis=0).tolist()
    matrix = found.confusion.matrix()
    right = matrix.diagonal()[:-1]
    assert (
        list(
            zip(
                right,
                matrix[:-1].sum(axis=1) - right,
                matrix[:, :-1].sum(axis=0) - right,
                strict=True,
            )
        )
        == expected
    )
    by_kind = {kind: error.count for kind, error in found.errors.items()}
    assert (by_kind.pop("miss"), sum(by_kind.values())) == tuple(np.sum(expected, axis=0)[1:])
    assert len(found.tables()["mistakes"].rows) == np.sum(expected, axis=0)[1:].sum()
    typed = sum(error.at_any_score for kind, error in found.errors.items() if kind != "miss")
    assert typed == sum(c.false_positives for c in found.result.classes)


def ladder(*steps, objects=4):
    """Detections from (score, is right)."""
    truth = coco([("a", "cat", at(20 * n)) for n in range(objects)])
    free = iter(range(objects))
    return truth, results(
        [
            ("a", "cat", at(20 * next(free)) if right else (0, 50, 9, 9), score)
            for score, right in steps
        ]
    )


def test_thresholds_never_split_equal_scores():
    # Keeping down to 0.91234: 1 of 1 right. To 0.7: 2 of 4. To 0.3: 3 of 5. F1: 2/5, 4/8, 6/9.
    data = ladder(
        (0.91234, True), (0.7, True), (0.7, False), (0.7, False), (0.3, True), (0.1, False)
    )
    points = analyze(*data, precision=0.9, recall=0.5).thresholds
    assert (points.best_f1.confidence, points.best_f1.f1) == (0.3, pytest.approx(6 / 9))
    assert (points.for_precision.confidence, points.for_precision.found) == (0.91, 1)
    assert (points.for_recall.confidence, points.for_recall.precision) == (0.3, 0.6)
    assert analyze(*data, recall=0.8).thresholds.for_recall is None
    assert analyze(*data).at(0.7, "cat").false_alarms == 2


def test_advice_about_scores():
    useless = ladder(*[(0.9 - n / 100, n % 2 == 1) for n in range(20)], objects=10)
    assert set(codes(analyze(*useless))) == {"threshold-buys-nothing"}  # it missed nothing
    cut = ladder(*[(0.9 - n / 100, n < 10) for n in range(20)], objects=12)
    assert set(codes(analyze(*cut))) == {"scores-cut"}
    useful = ladder(*[(0.96 - n / 20, n < 10) for n in range(20)], objects=10)
    assert codes(analyze(*useful)) == {}


def test_calibration():
    # (0.8, 0.9] holds 0.9 right and 0.9 wrong: a gap of 0.4. (0.1, 0.2] holds 0.2 wrong: 0.2.
    calibration = analyze(*ladder((0.9, True), (0.9, False), (0.2, False))).calibration
    assert calibration.ece == pytest.approx(2 / 3 * 0.4 + 1 / 3 * 0.2)
    assert [b.detections for b in calibration.bins] == [0, 1, 0, 0, 0, 0, 0, 0, 2, 0]
    assert analyze(*ladder((90, True))).calibration is None


def test_confusions_worst_images_and_suspects():
    truth = coco([("a", "cat", at(0)), ("b", "cat", at(0)), ("b", "cat", at(40))])
    rows = [
        ("a", "cat", at(0), 0.8),
        ("b", "dog", at(0), 0.9),
        ("b", "dog", at(99), 0.95),
        ("a", "dog", at(99), 0.5),
    ]
    found = analyze(truth, results(rows), confidence=0.1)
    assert found.confusion.matrix().tolist() == [[1, 1, 1], [0, 0, 0], [0, 2, 0]]
    assert [(i.image, i.missed, i.false_alarms) for i in found.worst_images] == [
        ("b.jpg", 2, 2),
        ("a.jpg", 0, 1),
    ]
    assert [(s.kind, s.score) for s in found.suspected_label_errors] == [
        ("unlabelled", 0.95),
        ("other class", 0.9),
    ]
    assert Counter(found.tables()["mistakes"].to_columns()["kind"]) == {
        "bkg": 2,
        "cls": 1,
        "miss": 2,
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_group_scores_as_its_images_alone(seed):
    truth, detections = scene(seed, images=7)
    chosen = truth["images"][:3]
    put(
        {
            "groups.csv": "Cameras\r\nWhere;Picture\r\n"
            + "".join(f"north;{i['file_name']}\r\n" for i in chosen)
            + "south;gone.jpg"
        }
    )
    found = analyze(truth, detections, "coco", groups="groups.csv")
    run = reference.pycocotools(truth, detections, imgIds=[image["id"] for image in chosen])
    precision = run.eval["precision"][:, :, :, 0, -1]
    assert {s.name: s.map for s in found.groups}["north"] == (
        pytest.approx(precision[precision >= 0].mean()) if (precision >= 0).any() else None
    )
    assert codes(found)["groups-unknown-images"] == 1


def test_groups_from_subfolders():
    images = ("day/1", "night/1")
    truth = coco([(stem, "cat", at(0)) for stem in images], images)
    found = analyze(truth, results([("day/1", "cat", at(0), 1)], images=images), groups="folders")
    assert [(s.name, s.map) for s in found.groups] == [("day", 1), ("night", 0)]
    assert "subfolders" in refusal(analyze, coco([]), [], groups="folders")


def test_a_result_stands_for_its_inputs():
    paths = DEMO / "coco.json", DEMO / "baseline.json"
    direct = evalkit.analyze(*paths, "coco", resamples=20)
    assert (
        evalkit.analyze(evalkit.evaluate(*paths, "coco"), resamples=20).to_dict()
        == direct.to_dict()
    )


def test_with_one_class_chosen_the_others_still_explain_its_errors():
    tables = {"images": ("a",), "classes": ("car", "van")}
    places = [(40 * n, 0, 30, 30) for n in range(4)]
    truth = coco(
        [("a", n, box) for n, box in zip(("van", "van", "car", "car"), places, strict=True)],
        **tables,
    )
    said = zip(("van", "car", "van", "car"), places, (0.8, 0.7, 0.9, 0.6), strict=True)
    found = evalkit.analyze(
        truth, results([("a", *row) for row in said], **tables), classes="van", confidence=0.5
    )
    wrong_class = found.errors["cls"]
    assert [(e.labelled, e.detected) for e in wrong_class.examples] == [
        ("car", "van"),
        ("van", "car"),
    ]
    assert [(e.detection_row, e.truth_row) for e in wrong_class.examples] == [(1, None), (None, 1)]
    # AP is a half of the recall at a precision of a half, and 1 once the classes are right.
    assert (found.map, wrong_class.gain) == (0.25, 0.75)
    assert (found.errors["miss"].gain, found.errors["bkg"].count, found.misses.misread) == (0, 0, 1)
    assert {(c.labelled, c.detected) for c in found.confusion.cells} == {
        ("van", "van"),
        ("van", "car"),
        ("car", "van"),
    }


def test_misses_are_told_apart_by_what_the_model_saw():
    places = [(40 * n, 0, 30, 30) for n in range(4)]
    found = results(
        [("a", "cat", places[0], 0.9), ("a", "cat", places[1], 0.2), ("a", "dog", places[2], 0.3)]
    )
    misses = evalkit.analyze(
        coco([("a", "cat", box) for box in places]), found, confidence=0.5
    ).misses
    assert (misses.faint, misses.misread, misses.unseen) == (1, 1, 1)
