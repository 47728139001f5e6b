"""The page counts by itself at other thresholds. These hold it equal to `analyze`."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from browsing import INPUTS, counts_in, counts_of, number_in, opened, saved
from support import coco, results

import evalkit
from evalkit.reporting import assembling, rendering

QUICK = {"resamples": 0, "crosscheck": "off", "photos": False}


def crowded_near_one(count=1500):
    """A model whose scores all lie within a thousandth of 1, some of them tied."""
    rng, images = np.random.default_rng(0), tuple(f"i{n}" for n in range(count))
    classes = [("cat", "dog")[n % 2] for n in range(count)]
    doubt = rng.random(count).round(3)
    is_right = rng.random(count) > doubt
    truth = coco([(i, c, (0, 0, 9, 9)) for i, c in zip(images, classes, strict=True)], images)
    rows = [
        (image, name, (0 if right else 50, 0, 9, 9), 1 - each / 1000)
        for image, name, right, each in zip(images, classes, is_right, doubt, strict=True)
    ]
    return truth, results(rows, images=images)


def test_the_slider_steps_through_the_scores_that_exist(browser):
    truth, found = crowded_near_one()
    scores = sorted({row["score"] for row in found})
    evalkit.report(truth, found, **QUICK)
    with opened(browser, "report.html") as page:
        assert page.locator("#slider").get_attribute("max") == str(len(scores) - 1)
        for stop in (0, 1, 400, len(scores) - 2):
            page.locator("#slider").fill(str(stop))
            page.locator("#slider").press("ArrowRight")
            kept = [row for row in found if row["score"] >= scores[stop + 1]]
            hits = sum(row["bbox"][0] == 0 for row in kept)
            assert counts_in(page.locator("#threshold")) == [hits, 1500 - hits, len(kept) - hits]
            assert scores[stop] < float(page.inner_text("#at-confidence")) <= scores[stop + 1]


@pytest.mark.parametrize("inputs", [INPUTS, crowded_near_one()], ids=["demo", "crowded"])
def test_typed_targets_give_what_analyze_gives(browser, inputs):
    result = evalkit.report(*inputs, **QUICK).analysis.result
    with opened(browser, "report.html") as page:
        tuner = page.locator("#threshold .tuner")
        for typed, share in (("90", 0.9), ("0,55", 0.55), ("99.5 %", 0.995), ("1", 1)):
            found = evalkit.analyze(result, precision=share, recall=share, resamples=0)
            scopes = {"all classes": found.thresholds}
            scopes |= {each.name: each.thresholds for each in found.classes[:4]}
            for scope, points in scopes.items():
                tuner.locator("select").select_option(label=scope)
                for measure in ("precision", "recall"):
                    tuner.locator(f"[data-wants={measure}]").fill(typed)
                    if point := getattr(points, f"for_{measure}"):
                        assert float(page.inner_text("#at-confidence")) == point.confidence
                        assert counts_in(tuner) == counts_of(point)
                    else:
                        assert "No threshold reaches that" in tuner.inner_text()


def test_the_class_table_follows_and_the_thresholds_can_be_saved(browser, demo):
    found = evalkit.analyze(*INPUTS, precision=0.9, resamples=0)
    with opened(browser, demo) as page:
        row_of = {c.name: page.locator(f"#class-{n}") for n, c in enumerate(found.classes)}
        page.locator("#threshold [data-part=threshold]").fill("0.333")
        assert {name: counts_in(row) for name, row in row_of.items()} == {
            name: counts_of(found.at(0.333, name)) for name in row_of
        }
        page.locator("#threshold [data-wants=precision]").fill("90")
        page.get_by_role("button", name="Give each class its own").click()
        overall = found.thresholds.for_precision
        own = {c.name: (c.thresholds.for_precision or overall).confidence for c in found.classes}
        assert {name: counts_in(row) for name, row in row_of.items()} == {
            name: counts_of(found.at(own[name], name)) for name in row_of
        }
        assert json.loads(saved(page, "Save the thresholds").read_text()) == {
            "model": "baseline",
            "overall": overall.confidence,
            "classes": own,
        }


def test_a_class_view_has_that_classes_share_of_each_table(browser, demo):
    found = evalkit.analyze(*INPUTS, resamples=0)
    mistakes = found.tables()["mistakes"].to_columns()
    classes = (d or o for d, o in zip(mistakes["detected"], mistakes["labelled"], strict=True))
    by_kind = Counter(zip(classes, mistakes["kind"], strict=True))
    with opened(browser, demo) as page:
        view = page.locator("#class-view")
        for each in found.classes:
            page.locator("#class-table").get_by_role("link", name=each.name, exact=True).click()
            at = each.thresholds.chosen
            assert counts_in(view.locator(".tuner")) == counts_of(at)
            assert {
                (each.name, row.get_attribute("data-kind")): number_in(row)
                for row in view.locator("[data-kind]:visible").all()
            } == {key: count for key, count in by_kind.items() if key[0] == each.name}
            mixed = [c for c in found.confusion.cells if c.is_mix]
            assert sorted(map(number_in, view.locator(".confusions li").all())) == sorted(
                c.count for c in mixed if each.name in (c.labelled, c.detected)
            )
            alone = evalkit.analyze(
                *INPUTS, classes=each.name, confidence=at.confidence, resamples=0
            )
            assert [row.inner_text().split()[1:] for row in view.locator("[data-size]").all()] == [
                [str(size.objects), rendering.rate(size.recall)] for size in alone.sizes
            ]
            assert view.locator(".crops li").count() == min(at.missed + at.false_alarms, 12)
            page.keyboard.press("Escape")
        page.locator(".matrix td a").first.click()
        assert view.locator("[data-part=title]").inner_text() == found.classes[0].name


def test_scores_that_do_not_fit_are_said_to_be_left_out(browser, monkeypatch):
    monkeypatch.setattr(assembling, "ROOM_FOR_SCORES", 2500)
    result = evalkit.report(*crowded_near_one(), **QUICK).analysis.result
    with opened(browser, "report.html") as page:
        tuner, answered = page.locator("#threshold .tuner"), []
        for measure, share in [(m, s / 20) for m in ("precision", "recall") for s in range(1, 20)]:
            tuner.locator(f"[data-wants={measure}]").fill(str(share))
            asked = evalkit.analyze(result, resamples=0, **{measure: share}).thresholds
            point, text = getattr(asked, f"for_{measure}"), tuner.inner_text()
            answered.append("leaves out" not in text)
            if answered[-1] and point:
                assert float(page.inner_text("#at-confidence")) == point.confidence
            elif answered[-1]:
                assert "No threshold reaches that" in text
        assert set(answered) == {True, False}


def test_the_script_writes_numbers_as_the_templates_do(browser):
    shares = [a / b for b in (8, 16, 400, 499, 2001) for a in range(0, b + 1, b // 400 + 1)]
    shares += [0.8998, 0.99999, 1e-5, 0.90499]
    source = (Path(__file__).parents[2] / "templates/scripts/words.js").read_text("utf-8")
    page = browser.new_page()
    page.set_content("<body data-words='{}'>")
    texts = page.evaluate(
        f"shares => {{ {source.replace('export ', '')};"
        "return shares.map(share => [rateText(share, [0.905]), scoreText(share)]) }",
        shares,
    )
    assert texts == [[rendering.rate(s, [0.905]), rendering.score_text(s)] for s in shares]
    assert [text for text, _ in texts[-4:]] == ["89.98%", ">99.9%", "<0.1%", "90.499%"]
