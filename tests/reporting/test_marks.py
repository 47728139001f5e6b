"""From a mark in the page to a fixed dataset."""

import pytest
from browsing import opened, saved
from support import ROOT, cli_json, coco, listing, put, results

import evalkit

NAMES = ('=cmd("x"), y', "собака")
TABLES = {"images": ("+a", "sub/b"), "classes": NAMES}
LABELS = [
    ("+a", NAMES[0], (10, 10, 30, 30)),
    ("+a", NAMES[0], (100, 10, 30, 30)),
    ("sub/b", NAMES[1], (10, 10, 30, 30)),
    ("sub/b", NAMES[1], (100, 50, 20, 20)),
]
FOUND = [
    ("+a", NAMES[0], (10, 10, 30, 30), 0.5),
    ("+a", NAMES[1], (100, 10, 30, 30), 0.9),
    ("sub/b", NAMES[1], (10, 10, 30, 30), 0.5),
    ("sub/b", NAMES[0], (150, 20, 40, 25), 0.8),
]


def mark(page, kind, button):
    page.locator(".filters [name=kind]").select_option(kind)
    page.locator("#photos .crops button").first.click()
    page.get_by_role("button", name=button).click()
    page.keyboard.press("Escape")


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_marks_survive_a_reload_and_fix_the_labels(browser, format):
    put(
        {
            "images/+a.jpg": (200, 100),
            "images/sub/b.jpg": (200, 100),
            "t.json": coco(LABELS, **TABLES),
        }
    )
    evalkit.convert("t.json", "labelled", format, pictures="copy")
    evalkit.convert(results(FOUND, **TABLES), "found", "yolo", ids_from="t.json")
    evalkit.report("labelled", "found", confidence=0.4, resamples=0, crosscheck="off")
    with opened(browser, "report.html") as page:
        mark(page, "found", "Remove this label")
        page.get_by_role("button", name="Undo").click()
        mark(page, "bkg", "Add this")
        mark(page, "cls", "Change the label")
        page.reload()
        page.wait_for_selector("body[data-ready]")
        assert page.locator("#photos .marked").count() == 3  # the changed label is a miss too
        mark(page, "unseen", "Remove this label")
        marks = saved(page, "Save the marks")
    assert "\"'=cmd(" in marks.read_text("utf-8")

    done = cli_json("convert", "labelled", "fixed.json", "--to", "coco", "--fixes", marks)
    counts = {n["code"]: n["count"] for n in done["notices"] if n["code"].startswith("fixes")}
    assert counts == {"fixes-added": 1, "fixes-removed": 1, "fixes-changed": 1}
    assert [row[1:] for row in listing(evalkit.read("fixed.json"))] == [
        row[1:] for row in listing(evalkit.read(coco([each[:3] for each in FOUND], **TABLES)))
    ]


@pytest.mark.parametrize(
    ("labels", "model", "options"),
    [
        ("masks/labels.json", "masks/model.json", {"shape": "mask"}),
        ("oriented/labels", "oriented/model", {"shape": "oriented"}),
        ("keypoints/labels.json", "keypoints/model.json", {"shape": "keypoints", "sigmas": 0.08}),
    ],
)
def test_an_added_label_has_the_shape_that_was_scored(browser, labels, model, options):
    labels, model = ROOT / "fixtures/shapes" / labels, ROOT / "fixtures/shapes" / model
    before = evalkit.report(labels, model, resamples=0, crosscheck="off", **options).analysis
    with opened(browser, "report.html") as page:
        mark(page, "false", "Add this")
        marks = saved(page, "Save the marks")
    evalkit.convert(labels, "fixed.json", "coco", fixes=marks)
    strict = evalkit.evaluate("fixed.json", model, iou=0.93, **options)
    assert strict.outcomes().detection_row[-1] >= 0
    assert len(strict.truth.boxes) == len(before.result.truth.boxes) + 1
