"""Every way in gives one number."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import per_image, scene
from support import coco, put, refusal, results, voc

import evalkit

BOX = (10, 20, 30, 40)


def pieces(items, rng):
    items = rng.sample(items, len(items))
    cuts = sorted(rng.sample(range(1, len(items)), rng.randint(1, 5)))
    return [items[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.mark.parametrize("seed", range(18))
def test_every_way_in_gives_one_number(seed):
    rng, protocol = random.Random(seed), list(evalkit.PROTOCOLS)[seed % len(evalkit.PROTOCOLS)]
    truth, found = scene(seed, images=9)
    names, plain = {c["id"]: c["name"] for c in truth["categories"]}, {"assume": "as-written"}
    put({"t.json": truth, "d.json": found})
    whole = evalkit.evaluate(truth, found, protocol, **plain)

    def streamed(items):
        evaluator = evalkit.Evaluator(protocol, names=names)
        evaluator.update(*zip(*items, strict=True))
        return pickle.loads(pickle.dumps(evaluator))

    def added(images):
        ids = {image["id"] for image in images}
        labels, rows = (
            [r for r in side if r["image_id"] in ids] for side in (truth["annotations"], found)
        )
        shard = truth | {"images": images, "annotations": labels}
        return evalkit.Evaluator(protocol).add(shard, rows, **plain)

    shared = evalkit.Evaluator(protocol, names=names)
    with ThreadPoolExecutor(4) as pool:
        batches = [zip(*p, strict=True) for p in pieces(per_image(truth, found), rng)]
        list(pool.map(lambda batch: (shared.update(*batch), shared.compute()), batches))
    ways = [
        evalkit.evaluate("t.json", "d.json", protocol, **plain),
        evalkit.evaluate(evalkit.read("t.json"), evalkit.read("d.json"), protocol, **plain),
        evalkit.evaluate(whole.truth, whole.detections, protocol),
        evalkit.analyze(whole, resamples=0).result,
        evalkit.analyze("t.json", whole, resamples=0).result,
        evalkit.Evaluator(protocol)
        .merge(map(streamed, pieces(per_image(truth, found), rng)))
        .compute(),
        evalkit.Evaluator(protocol).merge(map(added, pieces(truth["images"], rng))).compute(),
        shared.compute(),
    ]
    assert [(way.summary, way.classes) for way in ways] == [(whole.summary, whole.classes)] * len(
        ways
    )
    assert evalkit.compare(whole, ways[-1], resamples=20).delta == 0


def test_threads_keep_each_box_on_its_image():
    evaluator = evalkit.Evaluator(layout="xywh")

    def update(image):
        target = {"boxes": [[20 * image, 0, 9, 9]], "labels": [0], "image_id": image}
        evaluator.update([target | {"scores": [1]}], [target])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(update, range(2000)))
    truth = evaluator.compute().truth
    assert (truth.boxes.xywh[:, 0] == 20 * truth.boxes.image).all()
    assert len(truth.images) == 2000


def test_a_result_is_not_repaired_twice():
    truth, corners = coco([("a", "cat", BOX)]), results([("a", "cat", (10, 20, 40, 60), 0.9)])
    result = evalkit.evaluate(truth, corners, assume="xyxy")
    compared = evalkit.compare(truth, result, corners, assume="xyxy", resamples=20)
    assert (compared.baseline, compared.candidate) == (1, 1)
    assert evalkit.analyze(result, assume="xyxy", class_offset=1, resamples=0).result is result


@pytest.mark.parametrize(
    "change",
    [
        {"category_id": 2},
        {"bbox": [20, 10, 30, 40]},
        {"iscrowd": 1},
        {"difficult": 1},
        {"image_id": 2},
    ],
)
def test_results_on_other_labels_do_not_go_together(change):
    truth = coco([("a", "cat", BOX), ("b", "dog", BOX), ("b", "cat", (1, 2, 3, 4))])
    other, found = copy.deepcopy(truth), results([("a", "cat", BOX, 0.9)])
    other["annotations"][0] |= change
    first, second = (evalkit.evaluate(side, found) for side in (truth, other))
    assert "different ground truths" in refusal(evalkit.compare, first, second)
    assert "different ground truths" in refusal(evalkit.analyze, other, first)


def test_a_repeat_with_two_classes_swapped_is_other_labels():
    evaluator, nothing = evalkit.Evaluator(), {"boxes": [], "labels": [], "scores": []}
    for labels in ([1, 2], [2, 1]):
        target = {"boxes": [[0, 0, 5, 5], [9, 9, 20, 20]], "labels": labels, "image_id": 1}
        evaluator.update([nothing], [target])
    assert "different labels" in refusal(evaluator.compute)


def test_images_that_differ_only_in_their_extension_stay_two():
    truth = coco([("a", "cat", BOX), ("b", "cat", BOX)])
    truth["images"][1]["file_name"] = "a.png"
    found = results([("a", "cat", BOX, 0.9)])
    assert (
        evalkit.evaluate(truth, found).map
        == evalkit.Evaluator().add(truth, found).compute().map
        == 0.5
    )


def test_the_devkits_pixel_is_added_once_either_way():
    # From 1, the boxes are 10 x 10 and 10 x 4.9: an IoU of 0.49. One more pixel gives 0.536.
    put(
        {
            "t/a.xml": voc(("cat", (1, 1, 10, 10))),
            "d/a.xml": voc(("cat", (1, 1, 10, 4.9), "<score>1</score>")),
        }
    )
    added = evalkit.Evaluator("voc12").add("t", "d", voc_origin=1).compute()
    assert added.map == evalkit.evaluate("t", "d", "voc12", voc_origin=1).map == 0


@pytest.mark.parametrize(
    ("key", "meant"), [("is_crowd", "iscrowd"), ("crowd", "iscrowd"), ("img_id", "image_id")]
)
def test_a_misspelt_target_key_is_refused(key, meant):
    target = {"boxes": [BOX], "labels": [1]}
    assert meant in refusal(
        evalkit.Evaluator().update, [target | {"scores": [1]}], [target | {key: [1]}]
    )


def fed(side, images, **options):
    evaluator = evalkit.Evaluator(**options)
    for image in images:
        target = {"boxes": [[0, 0, 9, 9]], "labels": [1], "image_id": image}
        evaluator.update([target | {"boxes": [[0, 0, side, 9]], "scores": [1]}], [target])
    return evaluator


def test_named_and_unnamed_evaluators_do_not_merge():
    assert "names=" in refusal(fed(9, [1], names={1: "cat"}).merge, fed(9, [2]))


def test_two_runs_are_not_blended_but_a_samplers_repeats_count_once():
    assert "reset()" in refusal(fed(9, range(10)).merge(fed(2, range(10))).compute)
    assert len(fed(9, range(10)).merge(fed(8, range(2))).compute().truth.images) == 10


def test_an_image_is_one_whether_or_not_its_shard_states_a_split():
    truth = coco([("a", "cat", (1, 2, 30, 40))], ("a",))
    found = [truth["annotations"][0] | {"score": 1}]
    in_val = truth | {"images": [truth["images"][0] | {"split": "val"}]}
    result = evalkit.Evaluator().add(truth, found).add(in_val, found).compute()
    assert len(result.truth.images) == 1
