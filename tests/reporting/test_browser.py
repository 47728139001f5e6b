"""The page as a whole, in a browser."""

import re

import pytest
from browsing import INPUTS, class_names, opened
from support import cli_json, coco, put, results

import evalkit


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
            f"#error-table [data-kind={kind}] .number": error["count"]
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
        assert page.locator(".crops.fixed li:visible").count() == (0 if javascript else 24)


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
        page.emulate_media(media="print")
        assert page.get_by_text("Filtered by “ON”: 2 of 7 shown").is_visible()
        assert page.locator(".crops li:visible").count() == 24


def test_dark_theme_and_labelled_charts(browser, demo):
    with opened(browser, demo, color_scheme="dark") as page:
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert ink == "rgb(230, 234, 240)"
        assert (
            page.locator("#threshold svg text")
            .evaluate_all("all => all.map(t => getComputedStyle(t).fill)")
            .count(ink)
            >= 4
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
        page.locator("#class-table a").first.click()
        page.locator("#class-view .crops button").first.click()
        assert page.locator("#viewer [data-part=name]").inner_text() in HOSTILE
        page.keyboard.press("Escape")
        page.keyboard.press("Escape")
        page.locator("[data-shows]").select_option("1")
        assert page.locator("script, iframe, img").count() == 1
        for chart in page.locator("svg.chart").all():
            frame = chart.bounding_box()
            ends = chart.locator("text").evaluate_all(
                "all => all.map(t => t.getBoundingClientRect().right)"
            )
            assert max(ends) <= frame["x"] + frame["width"]


def test_focus_never_hides_under_the_navigation(browser, demo):
    with opened(browser, demo, viewport={"width": 1200, "height": 500}) as page:
        page.locator("#photos select").first.focus()
        for _ in range(30):
            page.keyboard.press("Shift+Tab")
            bar = page.locator("nav").bounding_box()
            assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def luminance(colour):
    """WCAG's, of color(srgb r g b) or rgb(r, g, b)."""
    scale = 255 if colour.startswith("rgb") else 1
    values = [float(n) / scale for n in re.findall(r"[\d.]+", colour)]
    linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in values]
    return sum(w * v for w, v in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("accent", ["#7a1fa2", "#000"])
def test_any_accent_gives_readable_links_in_the_dark(browser, accent):
    put(
        {
            "own/custom.css": f":root {{ --accent: {accent}; }} "
            + "@media print{#photos{display:none}}"
        }
    )
    evalkit.report(*INPUTS, "r.html", templates="own", resamples=0, crosscheck="off", photos=False)
    with opened(browser, "r.html", color_scheme="dark") as page:
        link = page.locator("nav a").first.evaluate("a => getComputedStyle(a).color")
        ground = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        assert (luminance(link) + 0.05) / (luminance(ground) + 0.05) > 4.5
