"""The report in headless Chromium. EVALKIT_BROWSER names the program if it is not on PATH."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import DEMO, cli, cli_json, coco, results

import evalkit

INPUTS = (DEMO / "coco.json", DEMO / "baseline.json")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("EVALKIT_BROWSER", ""), "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH or in EVALKIT_BROWSER")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "report.html"
    cli("report", *INPUTS, "-o", path, "--groups", DEMO / "groups.csv")
    return path


@contextmanager
def opened(browser, path, **settings):
    """Fails on any request, script error or dialog."""
    page, trouble, address = browser.new_page(**settings), [], Path(path).resolve().as_uri()
    page.on("request", lambda r: r.url.startswith(("data:", address)) or trouble.append(r.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    yield page
    page.close()
    assert trouble == []


def class_names(page):
    return page.locator("#class-table tbody tr:visible th .name").all_inner_texts()


@pytest.mark.parametrize("javascript", [True, False])
def test_figures_equal_the_json(browser, demo, javascript):
    analysis, figures = (
        cli_json("analyze", *INPUTS),
        cli_json("evaluate", *INPUTS, "--protocol", "coco")["summary"],
    )
    chosen, (low, high) = analysis["thresholds"]["chosen"], analysis["intervals"]["map"]
    expected = {
        "#found": chosen["found"],
        "#missed": chosen["missed"],
        "#false": chosen["false_alarms"],
        "#confidence": analysis["confidence"],
        "#map": f"{analysis['map']:.1%}",
        "#interval": f"{low:.1%} and {high:.1%}",
        **{f"[data-figure={key}]": f"{value:.1%}" for key, value in figures.items()},
        **{
            f"[data-kind={kind}] .number": error["count"]
            for kind, error in analysis["errors"].items()
        },
    }
    with opened(browser, demo, java_script_enabled=javascript) as page:
        assert {where: page.inner_text(where) for where in expected} == {
            k: str(v) for k, v in expected.items()
        }
        worst_first = sorted(analysis["classes"], key=lambda each: each["ap"])
        assert class_names(page) == [each["name"] for each in worst_first]
        assert page.locator("#class-table td.score > b").all_inner_texts() == [
            f"{each['ap']:.1%}" for each in worst_first
        ]
        assert page.locator("#slider").is_visible() == javascript


def test_sort_and_search_by_keyboard(browser, demo):
    classes = cli_json("evaluate", *INPUTS)["classes"]
    by_objects = [each["name"] for each in sorted(classes, key=lambda each: each["objects"])]
    with opened(browser, demo) as page:
        for column, expected in (
            ("Objects", by_objects),
            ("Objects", by_objects[::-1]),
            ("Class", sorted(by_objects)),
        ):
            page.locator("#class-table thead button", has_text=column).press("Enter")
            assert class_names(page) == expected
        page.get_by_label("Find a class").press_sequentially("ON")
        assert class_names(page) == ["cone", "person"]


def test_the_slider_gives_exact_counts(browser, demo):
    rows = json.loads(INPUTS[1].read_text())
    with opened(browser, demo) as page:
        for confidence in (0.069, 0.569, 0.899):
            page.locator("#slider").fill(str(confidence))
            page.locator("#slider").press("ArrowRight")
            kept = [row for row in rows if row["score"] >= round(confidence + 0.001, 3)]
            classes = evalkit.evaluate(INPUTS[0], kept).classes
            expected = [
                sum(getattr(c, key) for c in classes)
                for key in ("true_positives", "missed", "false_positives")
            ]
            assert [
                int(page.inner_text(f"#at-{key}")) for key in ("found", "missed", "false")
            ] == expected


def test_photos_and_curves_enlarge(browser, demo):
    with opened(browser, demo) as page:
        small = page.locator(".photo img").first.bounding_box()["width"]
        page.locator(".photo").first.click()
        assert page.locator("dialog img").bounding_box()["width"] > 2 * small
        page.keyboard.press("Escape")
        assert not page.locator("dialog").is_visible()
        page.locator(".sketches").first.press("Enter")
        assert page.locator("dialog svg:visible").count() == 2


def test_dark_theme_and_labelled_charts(browser, demo):
    with opened(browser, demo, color_scheme="dark") as page:
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert ink == "rgb(230, 234, 240)"
        assert (
            page.locator(".matrix text")
            .evaluate_all("all => all.map(t => getComputedStyle(t).fill)")
            .count(ink)
            > 7
        )
        assert page.locator("svg:not([aria-label])").count() == 0


HOSTILE = (
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "</text></svg><iframe>",
    "' onfocus='alert(3)",
    "$\\frac{$ {{ 7*7 }} ]]>",
    "新能源纯电动小型家用乘用车" * 4,
    "W" * 120,
)


def test_hostile_and_long_names_stay_text_and_fit_a_phone(browser):
    tables = {"images": HOSTILE, "classes": HOSTILE}
    truth = coco([(name, name, (x, 0, 9, 9)) for name in HOSTILE for x in (0, 50)], **tables)
    right = [(name, name, (0, 0, 9, 9), 0.5) for name in HOSTILE]
    confused = [(name, HOSTILE[at - 1], (50, 0, 9, 9), 0.9) for at, name in enumerate(HOSTILE)]
    models = {name: results(right + confused, **tables) for name in (HOSTILE[1], HOSTILE[6])}
    groups = {f"{name}.jpg": name for name in HOSTILE}
    evalkit.report(
        truth, models, "r.html", title=HOSTILE[0], groups=groups, resamples=20, assume="as-written"
    )
    with opened(browser, "r.html", viewport={"width": 390, "height": 800}) as page:
        assert sorted(class_names(page)) == sorted(HOSTILE)
        assert (
            page.title(),
            page.locator("script").count(),
            page.locator("iframe, img").count(),
        ) == (HOSTILE[0], 1, 0)
        assert "新能源纯电动" in page.locator("#classes svg.chart").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.locator(".photo").first.click()
