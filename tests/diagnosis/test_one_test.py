"""Mistakes in part of a model that otherwise matches well, and models that are only weak."""

import shlex
import shutil
from math import comb
from pathlib import Path

import models
import numpy as np
import pytest
from support import DEMO, cli, cli_json, codes, put, refusal

import evalkit
from evalkit.diagnosis.chance import binomial_tail
from evalkit.geometry.layouts import from_xywh, to_xywh


def sound(images=120, classes=8):
    rng = np.random.default_rng(7)
    truth = models.labels(rng, images, classes)
    return truth, models.model(rng, truth)


def after_one_paste(*words):
    refused = cli("evaluate", *words)
    assert refused.exit_code == 2
    return cli_json("evaluate", *words, *shlex.split(refused.stderr.splitlines()[-1]))["map"]


def test_the_tail_is_the_binomial_sum():
    exact = sum(comb(20, k) * 0.1**k * 0.9 ** (20 - k) for k in range(7, 21))
    assert binomial_tail(7, 20, 0.1) == pytest.approx(exact, rel=1e-9)


def test_at_most_one_weak_model_in_a_thousand_is_refused():
    refused = []
    for seed in range(1000):
        try:
            evalkit.evaluate(*models.weak_model(seed))
        except evalkit.InputError as error:
            refused.append(str(error))
    assert len(refused) <= 1, refused


@pytest.mark.parametrize("mistake", models.MISTAKES)
def test_pasting_the_options_gives_the_right_score(mistake):
    truth, rows = sound()
    put(dict(zip(("t.json", "d.json"), models.MISTAKES[mistake](truth, rows), strict=True)))
    right = evalkit.evaluate(truth, rows).map
    assert after_one_paste("t.json", "d.json") == pytest.approx(right, abs=1e-9)


def test_a_class_that_a_shorter_list_of_names_displaces():
    truth, rows = sound()
    put({"t.json": truth, "names.txt": "\n".join(f"c{n}" for n in (1, 2, 3, 4, 5, 6, 8))})
    rows = [row for row in rows if row["category_id"] < 8]
    put({"d.json": [row | {"category_id": row["category_id"] - 1} for row in rows]})
    right = evalkit.evaluate(truth, rows).map
    assert after_one_paste("t.json", "d.json", "--names", "names.txt") == pytest.approx(right)


def test_a_stated_size_that_is_turned_round():
    truth, rows = sound()
    put({"plain.json": truth})
    evalkit.convert(rows, "d", "yolo", ids_from="plain.json")
    right = evalkit.evaluate(truth, "d").map
    turned = [each | {"width": each["height"], "height": each["width"]} for each in truth["images"]]
    put({"t.json": truth | {"images": turned}})
    assert after_one_paste("t.json", "d") == pytest.approx(right)


def test_missing_label_files_are_refused_and_true_background_is_scored():
    evalkit.convert(DEMO / "coco.json", "set", "yolo", pictures="link")
    files = sorted(Path("set/labels/train").iterdir())
    for path in files[:39]:
        path.unlink()
    kept = [path.stem for path in files[39:]]
    right = evalkit.evaluate(DEMO / "coco.json", DEMO / "candidate", only_images=kept).map
    assert after_one_paste("set", DEMO / "candidate") == pytest.approx(right, abs=1e-3)
    assert evalkit.check("set").images_never_labelled == 39
    shutil.copytree(DEMO / "candidate", "quiet")
    for path in files[:39]:
        Path("quiet", path.name).unlink(missing_ok=True)
    assert len(evalkit.evaluate("set", "quiet").truth.images) == 90


def test_a_few_repeated_images_and_a_stopped_run_are_notices():
    truth, rows = sound()
    again = [row for row in rows if row["image_id"] < 4]
    assert codes(evalkit.evaluate(truth, rows + again))["repeated-detections"] == 3
    stopped = [row for row in rows if row["image_id"] <= 80]
    (notice,) = (n for n in evalkit.evaluate(truth, stopped).notices if "without" in n.code)
    assert "--only-images" in notice.advice
    seen = sorted({row["image_id"] for row in stopped})
    assert (
        evalkit.evaluate(truth, stopped, only_images="detected").map
        == evalkit.evaluate(truth, rows, only_images=seen).map
    )


def test_labels_against_themselves_are_fine():
    truth, _ = sound()
    assert evalkit.evaluate(truth, truth, default_score=1).map == 1


def streamed(truth, rows, protocol="voc", targets=None, predictions=None, shift=0):
    evaluator = evalkit.Evaluator(protocol)
    for image in truth["images"]:
        sides = []
        for listed, change in ((rows, predictions), (truth["annotations"], targets)):
            own = [row for row in listed if row["image_id"] == image["id"]]
            corners = from_xywh([row["bbox"] for row in own], "xyxy")
            labels = [row["category_id"] - shift * ("score" in row) for row in own]
            scores = [row.get("score", 1) for row in own]
            boxes = change(corners) if change else corners
            sides.append([{"boxes": boxes, "labels": labels, "scores": scores}])
        evaluator.update(*sides)
    return evaluator.compute()


def as_fractions(corners):
    return corners / [640, 480, 640, 480]


def as_sizes(corners):
    return to_xywh(corners, "xyxy")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"targets": as_fractions}, "targets are fractions"),
        ({"predictions": as_fractions}, "predictions are fractions"),
        ({"targets": as_sizes, "predictions": as_sizes}, 'layout="xywh"'),
        ({"predictions": as_sizes}, "a width and a height"),
        ({"shift": 1}, "shifted by one"),
        ({"targets": as_fractions, "predictions": as_fractions, "protocol": "voc12"}, "a pixel"),
    ],
)
def test_the_evaluator_refuses_what_can_never_be_right(mistake, words):
    assert words in refusal(streamed, *sound(), **mistake)


@pytest.mark.parametrize("seed", range(40))
def test_the_evaluator_scores_a_model_in_its_first_epoch(seed):
    truth, rows = models.weak_model(seed)
    assert streamed(truth, rows).map == pytest.approx(evalkit.evaluate(truth, rows).map)
