import json

import numpy as np
import pytest
from support import DEMO, coco, put, refusal

import evalkit

BOX, OTHER = (10, 20, 30, 40), (100, 20, 30, 40)
TRUTH = [("a", "cat", BOX), ("b", "dog", BOX)]
YOLO_BOX = "0.125 0.4 0.15 0.4"


def demo_rows():
    return json.loads((DEMO / "baseline.json").read_text())


@pytest.mark.parametrize(
    ("spoil", "assume"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], ["xyxy"]),
        (lambda x, y, w, h: [x + w / 2, y + h / 2, w, h], ["cxcywh"]),
        (lambda x, y, w, h: [x / 480, y / 300, w / 480, h / 300], ["fractions"]),
        (
            lambda x, y, w, h: [(x + w / 2) / 480, (y + h / 2) / 300, w / 480, h / 300],
            ["fractions", "cxcywh"],
        ),
    ],
)
def test_wrong_box_layouts_are_named_and_can_be_repaired(spoil, assume):
    truth, spoilt = DEMO / "coco.json", [r | {"bbox": spoil(*r["bbox"])} for r in demo_rows()]
    options = " ".join(f"--assume {name}" for name in assume)
    assert refusal(evalkit.evaluate, truth, spoilt).endswith(f"\n  {options}")
    assert evalkit.evaluate(truth, spoilt, assume=assume).map == pytest.approx(
        evalkit.evaluate(truth, demo_rows()).map
    )
    assert evalkit.evaluate(truth, spoilt, assume="as-written").map < 0.05


def test_boxes_from_resized_images():
    truth = coco([("a", "cat", BOX), ("b", "dog", OTHER)])
    found = coco(
        [
            ("a", "cat", (20, 80, 60, 160), {"score": 1}),
            ("b", "dog", (200, 80, 60, 160), {"score": 1}),
        ],
        size=(400, 400),
    )
    assert "--assume resized" in refusal(evalkit.evaluate, truth, found)
    assert evalkit.evaluate(truth, found, assume="resized").map == 1


def test_score_in_the_second_column():
    put({"d/a.txt": f"0 0.9 {YOLO_BOX}", "d/b.txt": f"1 0.8 {YOLO_BOX}"})
    assert "--assume score-second" in refusal(evalkit.evaluate, coco(TRUTH), "d")
    assert evalkit.evaluate(coco(TRUTH), "d", assume="score-second").map == 1


def test_shifted_and_reordered_classes():
    truth = DEMO / "coco.json"
    shifted = [
        r | {"category_id": r["category_id"] + 1} for r in demo_rows() if r["category_id"] < 7
    ]
    assert "--class-offset -1" in refusal(evalkit.evaluate, truth, shifted)
    names = sorted(evalkit.read(truth).classes.names)
    assert "another order" in refusal(evalkit.evaluate, truth, DEMO / "candidate", names=names)


@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_is_merely_bad_gets_its_score(seed):
    rng = np.random.default_rng(seed)
    bad = [
        r
        | {
            "bbox": (r["bbox"] + rng.normal(0, 12, 4)).tolist(),
            "category_id": int(rng.integers(1, 7)),
        }
        for r in demo_rows()
    ]
    assert 0 < evalkit.evaluate(DEMO / "coco.json", bad).map < 0.1


def test_corners_are_caught_even_when_half_still_match():
    stems, sizes = tuple("abcdefgh"), [(2, 2, 60, 60), (90, 50, 20, 20)] * 4
    corners = [(x, y, x + w, y + h) for x, y, w, h in sizes]
    right, wrong = (
        coco([(s, "cat", box, {"score": 1}) for s, box in zip(stems, boxes, strict=True)], stems)
        for boxes in (sizes, corners)
    )
    assert "--assume xyxy" in refusal(evalkit.evaluate, right, wrong)
    assert "two corners" in refusal(evalkit.evaluate, wrong, right)


def test_two_swapped_classes_are_caught_but_one_lazy_answer_is_scored():
    truth, swap = DEMO / "coco.json", {1: 4, 4: 1}
    swapped = [
        r | {"category_id": swap.get(r["category_id"], r["category_id"])} for r in demo_rows()
    ]
    assert "another order" in refusal(evalkit.evaluate, truth, swapped)
    assert evalkit.evaluate(truth, [r | {"category_id": 2} for r in demo_rows()]).map < 0.05
