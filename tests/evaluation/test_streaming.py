import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas
import polars
import pytest
import reference
from numpy.testing import assert_allclose
from scenes import per_image, scene
from support import DEMO, coco, listing, refusal, results

import evalkit


def fed(items, protocol="coco", **settings):
    evaluator = evalkit.Evaluator(protocol, **settings)
    for start in range(0, len(items), 2):
        evaluator.update(*zip(*items[start : start + 2], strict=True))
    return evaluator


def names_of(truth):
    return {category["id"]: category["name"] for category in truth["categories"]}


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_equals_pycocotools(seed):
    truth, detections = scene(seed)
    summary = fed(per_image(truth, detections)[::-1]).compute().summary
    expected = reference.undefined_as_nan(reference.pycocotools(truth, detections).stats)
    assert_allclose(np.array(list(summary.values()), float), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "rules",
    [{}, {"protocol": "voc07"}, {"classes": ["c1"]}, {"class_agnostic": True}, {"image_cap": 2}],
)
@pytest.mark.parametrize("seed", range(4))
def test_shards_merge_exactly_in_any_order_and_repeats_count_once(rules, seed):
    truth, detections = scene(seed, images=7)
    items = per_image(truth, detections)
    padded = items + items[:2]  # as a distributed sampler evens out its ranks
    shards = [
        pickle.dumps(fed(padded[rank::3], names=names_of(truth), **rules)) for rank in range(3)
    ]
    batch = evalkit.evaluate(
        truth, detections, **{"protocol": "coco", "assume": "as-written"} | rules
    )
    for order in itertools.permutations(shards):
        first, *others = map(pickle.loads, order)
        merged = first.merge(others).compute()
        assert (merged.summary, merged.classes) == (batch.summary, batch.classes)


def test_images_without_ids_all_count_and_merge_alike():
    items = [
        (found, {k: v for k, v in target.items() if k != "image_id"})
        for found, target in per_image(*scene(3, images=6))
    ]
    one, other = (
        fed(a).merge(fed(b)).compute() for a, b in itertools.permutations([items[:3], items[3:]])
    )
    assert one.to_dict() == other.to_dict()
    assert len(fed(items).merge(fed(items)).compute().truth.images) == 12


def test_compute_between_batches_and_reset():
    items = per_image(*scene(5, images=6))
    evaluator = fed(items[:2])
    assert len(evaluator.compute().truth.images) == 2
    evaluator.update(*zip(*items[2:], strict=True))
    assert evaluator.compute().to_dict() == fed(items).compute().to_dict()
    evaluator.reset()
    assert "update()" in refusal(evaluator.compute)


def test_batches_are_copied_and_tensors_need_no_torch():
    class Tensor:
        def __init__(self, values):
            self.numpy = lambda: values
            self.detach = self.cpu = self.double = lambda: self
            self.is_floating_point = lambda: values.dtype.kind == "f"

    buffer, label = np.array([[0.0, 0, 9, 9]]), Tensor(np.array([1]))
    evaluator = evalkit.Evaluator()
    evaluator.update(
        [{"boxes": Tensor(buffer), "labels": label, "scores": [1]}],
        [{"boxes": [[0, 0, 9, 9]], "labels": label}],
    )
    buffer += 100
    assert evaluator.compute().ap == {"1": 1}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"scores": [np.nan]}, "NaN"),
        ({"labels": [1, 2]}, "more or fewer labels"),
        ({"labels": [-1]}, "padding"),
        ({"boxes": [[1, 2, 3]]}, "(N, 4)"),
    ],
)
def test_faulty_batches(change, words):
    good = {"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [1]}
    assert words in refusal(evalkit.Evaluator().update, [good | change], [good])


def test_one_id_for_two_different_images_is_refused():
    items = [
        (
            {"boxes": [], "labels": [], "scores": []},
            {"boxes": [[0, 0, side, 9]], "labels": [0], "image_id": 0},
        )
        for side in (5, 9)
    ]
    assert "twice with different labels" in refusal(fed(items).compute)
    assert "protocols" in refusal(fed(items).merge, fed(items, "voc"))


def test_pickles_are_no_larger_than_the_models_output():
    rng = np.random.default_rng(0)
    corners = rng.random((20_000, 4), np.float32).cumsum(axis=1) * 100
    found = {
        "boxes": corners,
        "labels": rng.integers(80, size=20_000),
        "scores": rng.random(20_000, np.float32),
    }
    evaluator = fed([(found, {"boxes": corners[:5], "labels": found["labels"][:5]})], "voc")
    assert len(pickle.dumps(evaluator)) < sum(array.nbytes for array in found.values())


def test_shards_of_files_join_by_name():
    box, evaluator = (0, 0, 9, 9), evalkit.Evaluator()
    for stem, classes, score in (("a", ("dog", "cat"), 0.9), ("b", ("cat",), 0.8)):
        tables = {"images": (stem,), "classes": classes}
        evaluator.add(
            coco([(stem, "cat", box)], **tables), results([(stem, "cat", box, score)] * 2, **tables)
        )
    assert evaluator.compute().ap == {"cat": pytest.approx((1 + 2 / 3) / 2), "dog": None}


def test_a_streamed_result_feeds_the_analyses_and_the_report():
    truth, detections = scene(2, images=7)
    result = fed(per_image(truth, detections), names=names_of(truth)).compute()
    batch = evalkit.analyze(truth, detections, "coco", assume="as-written", resamples=20)
    made = evalkit.report(result, output="r.html", resamples=20)
    assert (made.analysis.intervals, made.analysis.confusion) == (batch.intervals, batch.confusion)
    assert evalkit.compare(result, result, resamples=20).delta == 0


def test_from_arrays():
    sizes = {"a.jpg": (200, 100), "empty.jpg": (9, 9)}
    truth = evalkit.from_arrays(
        ["a.jpg"],
        [1],
        [[0.125, 0.4, 0.15, 0.4]],
        layout="cxcywh",
        names=["cat", "dog"],
        images=sizes,
        fractions=True,
    )
    assert (listing(truth), len(truth.images)) == ([("a", "dog", 10, 20, 40, 60)], 2)
    found = evalkit.from_arrays(
        ["a", "empty"], ["dog", "dog"], [[20, 10, 60, 40]] * 2, [0.5, 0.9], layout="yxyx"
    )
    assert evalkit.evaluate(truth, found).map == 0.5
    assert "score has the shape" in refusal(
        evalkit.from_arrays, [1], [1], [[0, 0, 1, 1]], [0.5, 0.5]
    )


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_columns_make_data_frames(frame):
    result = evalkit.evaluate(DEMO / "coco.json", DEMO / "baseline.json")
    assert list(frame(result.to_columns())["ap"]) == list(result.ap.values())
    assert (frame(result.truth.to_columns())["class"] == "car").sum() == result.classes[0].objects
    assert (frame(result.match_table())["outcome"] == "true_positive").sum() == sum(
        c.true_positives for c in result.classes
    )


def test_flat_dict_and_notebook_table():
    names = ("a<b", "dog")
    result = evalkit.evaluate(coco([("a", "a<b", (0, 0, 9, 9))], classes=names), [])
    assert result.to_flat_dict("val/") == {
        "val/mAP": 0,
        "val/AP50": 0,
        "val/AR": 0,
        "val/AP/a_b": 0,
    }
    assert "<td>a&lt;b</td><td>0.0000</td>" in result._repr_html_()


def test_a_forgotten_reset_is_noticed_and_names_can_be_a_file():
    target = {"boxes": [[0, 0, 9, 9]], "labels": [1], "image_id": Path("a.jpg")}
    epochs = [(target | {"boxes": [[0, 0, side, 9]], "scores": [1]}, target) for side in (9, 2)]
    result = fed(epochs, names=DEMO / "data.yaml").compute()
    assert (result.notices[0].code, result.classes[1].name) == ("repeats-differ", "van")


def test_streams_without_ids_compare_only_in_the_same_order():
    targets = [{"boxes": [[0, 0, side, 9]], "labels": [0]} for side in (5, 20, 60, 200)]
    items = [(target | {"scores": [1]}, target) for target in targets]
    one, other = (fed(items[:2]).merge(fed(items[2:])).compute() for _ in range(2))
    assert evalkit.compare(one, other, resamples=20).delta == 0
    assert "image_id" in refusal(evalkit.compare, fed(items).compute(), fed(items[::-1]).compute())
