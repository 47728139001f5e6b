"""The mistakes explorer, against `analyze` and `compare`."""

import io
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from browsing import INPUTS, number_in, opened
from PIL import Image
from support import DEMO, ROOT, cli, coco, put, results

import evalkit
from evalkit.reporting import assembling

QUICK = {"resamples": 0, "crosscheck": "off"}


def matching(page, **filters):
    page.get_by_role("button", name="Clear").click()
    for name, value in filters.items():
        control = page.locator(f".filters [name={name}]")
        if name in ("lowest", "highest"):
            control.fill(value)
        else:
            control.select_option(value)
    return number_in(page.locator("#matching"))


@pytest.mark.parametrize("confidence", [None, 0.8, 0.1])
def test_each_filter_finds_what_analyze_counts(browser, demo, confidence):
    found = evalkit.analyze(*INPUTS, groups=DEMO / "groups.csv", confidence=confidence, resamples=0)
    at = found.thresholds.chosen
    with opened(browser, demo) as page:
        if confidence:
            page.locator("#threshold [data-part=threshold]").fill(str(confidence))
        assert matching(page) == at.missed + at.false_alarms
        assert "has every mistake" in page.inner_text("#share")
        kinds = {kind: error.count for kind, error in found.errors.items()} | vars(found.misses)
        assert kinds.pop("capped") == 0
        kinds |= {"false": at.false_alarms, "found": at.found}
        assert {kind: matching(page, kind=kind) for kind in kinds} == kinds
        points = [each.thresholds.chosen for each in found.classes]
        for name, parts in (("label", points), ("size", found.sizes), ("group", found.groups)):
            assert [matching(page, **{name: str(n)}) for n in range(len(parts))] == [
                part.missed + part.false_alarms for part in parts
            ]
        between = found.at(0.85).false_alarms - found.at(0.950001).false_alarms
        assert matching(page, kind="false", lowest="0.85", highest="0,95") == between


def test_fixed_and_broken_are_those_of_compare(browser):
    models = [DEMO / "baseline.json", DEMO / "candidate"]
    evalkit.report(INPUTS[0], models, photos=False, resamples=20, crosscheck="off")
    compared = evalkit.compare(INPUTS[0], *models, resamples=20)
    expected = {"fixed": compared.fixed.count, "broken": compared.broken.count}
    with opened(browser, "report.html") as page:
        assert {change: int(page.inner_text(f"#{change}")) for change in expected} == expected
        for number, result in enumerate(compared.results):
            page.locator("[data-shows]").select_option(str(number))
            assert page.inner_text("#map") == f"{result.map:.1%}"
            assert {change: matching(page, change=change) for change in expected} == expected
        page.locator("#broken").click()
        assert number_in(page.locator("#matching")) == expected["broken"]


def test_advice_leads_to_its_mistakes(browser, demo):
    found = evalkit.analyze(*INPUTS, resamples=0)
    kind = max(found.errors, key=lambda kind: found.errors[kind].gain)
    with opened(browser, demo) as page:
        page.locator("[data-step=error] a").click()
        assert number_in(page.locator("#matching")) == found.errors[kind].count
        name = re.search("“(.*)”", page.inner_text("[data-step=class] a"))[1]
        page.locator("[data-step=class] a").click()
        assert set(page.locator("#class-view .crops .name").all_inner_texts()) == {name}


@pytest.mark.parametrize("width", [1200, 390])
def test_the_viewer_works_by_keyboard_and_no_tag_covers_another(browser, demo, width):
    def rectangles(selector):
        return page.locator(selector).evaluate_all(
            "all => all.map(e => e.getBoundingClientRect())"
            ".map(r => [r.left, r.top, r.right, r.bottom])"
        )

    with opened(browser, demo, viewport={"width": width, "height": 800}) as page:
        page.locator("#threshold [data-part=threshold]").fill("0.05")
        page.locator("#photos .crops button").first.focus()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        assert page.inner_text("#viewer [data-part=place]").startswith("2 of")
        tags = 0
        for _ in range(25):
            placed = rectangles(".tag") + rectangles(".focus")
            tags += len(placed) - 1
            for a, b in itertools.combinations(placed, 2):
                assert (
                    min(a[2], b[2]) - max(a[0], b[0]) < 0.1
                    or min(a[3], b[3]) - max(a[1], b[1]) < 0.1
                )
            page.keyboard.press("ArrowRight")
        assert tags > 50
        page.keyboard.press("z")
        (box,), (stage,) = rectangles(".focus"), rectangles(".stage")
        assert [box[0] + box[2], box[1] + box[3]] == pytest.approx(
            [stage[0] + stage[2], stage[1] + stage[3]], abs=2
        )
        page.keyboard.press("Escape")
        assert page.locator("#photos .crops li:nth-child(2) button:focus").count() == 1


def test_an_object_of_a_few_pixels_is_sharp_and_central_in_its_crop(browser):
    picture = Image.new("RGB", (4000, 3000))
    picture.paste((0, 255, 0), (3000, 1000, 3008, 1008))
    picture.save("a.png")
    put({"t.json": coco([("a", "cat", (2994, 994, 20, 20))], ("a",), size=picture.size)})
    evalkit.report("t.json", [], **QUICK)
    with opened(browser, "report.html") as page:
        crop = Image.open(io.BytesIO(page.locator("#photos .crops.scripted svg").screenshot()))
    red, green, _ = np.moveaxis(np.asarray(crop.convert("RGB"), int), 2, 0)
    rows, columns = np.nonzero((green > 200) & (red < 100))
    # The window is the box and 32 pixels more, so the object takes 8 of its 52.
    assert [rows.mean(), columns.mean()] == pytest.approx([crop.width / 2] * 2, abs=3)
    assert len(rows) == pytest.approx((crop.width * 8 / 52) ** 2, rel=0.35)


@pytest.mark.parametrize(
    ("folder", "labels", "model", "options", "corners"),
    [
        ("masks", "labels.json", "model.json", {"shape": "mask"}, range(12, 999)),
        ("oriented", "labels", "model", {}, [4]),
        (
            "keypoints",
            "labels.json",
            "model.json",
            {"shape": "keypoints", "sigmas": 0.08},
            range(8, 99),
        ),
    ],
)
def test_the_scored_shape_is_drawn(browser, folder, labels, model, options, corners):
    home = ROOT / "fixtures/shapes" / folder
    evalkit.report(home / labels, home / model, protocol="coco", resamples=20, **options)
    with opened(browser, "report.html") as page:
        assert page.inner_text("#shape").startswith(f"Scored on {folder}")
        for path in page.locator("#photos .crops path").evaluate_all(
            "all => all.map(p => p.getAttribute('d'))"
        ):
            assert "h" not in path
            assert len(re.findall(r"[\d.]+", path)) // 2 in corners


def noisy_photos(count, mistakes_each):
    rng, stems = np.random.default_rng(0), tuple(f"p{n}" for n in range(count))
    for stem in stems:
        Image.fromarray(rng.integers(256, size=(200, 400, 3), dtype=np.uint8)).save(f"{stem}.jpg")
    names = tuple(f"c{n}" for n in range(count))
    boxes = [
        (stem, names[at] if n == 0 else "c0", (n % 40 * 10, n // 40 * 10, 8, 8))
        for at, stem in enumerate(stems)
        for n in range(mistakes_each)
    ]
    put({"t.json": coco(boxes, stems, names, (400, 200))})


def test_the_file_keeps_to_its_budget_and_says_what_it_shows(browser, monkeypatch):
    noisy_photos(30, 4)
    monkeypatch.setattr(assembling, "BUDGET", 1_000_000)
    evalkit.report("t.json", [], **QUICK)
    text = Path("report.html").read_text("utf-8")
    photos = text.count('<image id="photo')
    assert 700_000 < len(text.encode()) < 1_000_000
    with opened(browser, "report.html") as page:
        assert f"has {4 * photos} of the 120 mistakes" in page.inner_text("#share")
    for asked, shown in (("7", 7), ("all", 120)):
        assert cli("report", "t.json", "t.json", "--photos", "many").exit_code == 2
        put({"none.json": []})
        cli("report", "t.json", "none.json", "--photos", asked, "--resamples", 0)
        with opened(browser, "report.html") as page:
            assert matching(page) == shown
            # Every class gets a picture before any gets two.
            assert len(set(page.locator("#photos .scripted .name").all_inner_texts())) == min(
                shown, 30
            )


def test_thousands_of_crops_come_a_page_at_a_time(browser):
    noisy_photos(10, 500)
    evalkit.report("t.json", results([]), **QUICK)
    with opened(browser, "report.html") as page:
        assert (matching(page), page.locator("#photos .crops.scripted li").count()) == (5000, 36)
        page.locator("#photos [data-part=more]").click()
        assert page.locator("#photos .crops.scripted li").count() == 72


def test_with_one_class_scored_the_totals_agree(browser):
    at = evalkit.report(*INPUTS, classes="van", photos=False, **QUICK).analysis.thresholds.chosen
    with opened(browser, "report.html") as page:
        assert matching(page) == at.missed + at.false_alarms
        assert "Taken for “car”" in page.inner_text("#photos .crops.scripted")


def test_any_section_can_be_left_out(browser):
    for name in ("dialogs", "photos", "threshold", "classes"):
        put({f"{name}/{name}.html": ""})
        evalkit.report(*INPUTS, templates=name, photos=False, **QUICK)
        with opened(browser, "report.html") as page:
            page.locator("[data-step=error] a").click()
            assert page.locator("#verdict").is_visible()
