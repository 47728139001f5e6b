import base64
import io
import os
import re
import shutil
from pathlib import Path

import pytest
from browsing import words
from matplotlib.figure import Figure
from PIL import Image
from support import DEMO, EXAMPLE, cli, coco, put, refusal, results

import evalkit
from evalkit.reporting import models

BOX = (10, 20, 30, 40)


def page(*inputs, **options):
    evalkit.report(*inputs, output="r.html", **{"resamples": 20} | options)
    return Path("r.html").read_text("utf-8")


def photos(text):
    return [
        base64.b64decode(data) for data in re.findall(r'"data:image/jpeg;base64,([^"]+)"', text)
    ]


def sample(found, false, objects=100):
    images = tuple(f"i{n}" for n in range(objects))
    rows = [(stem, "cat", BOX, 0.5) for stem in images[:found]] + [
        ("i0", "cat", (150, 0, 9, 9), 0.5)
    ] * false
    return coco([(stem, "cat", BOX) for stem in images], images), results(rows, images=images)


@pytest.mark.parametrize(
    ("counts", "sentence"),
    [
        ((87, 87), "finds 87 of every 100 objects. About half of its alerts match no label."),
        ((90, 10), "finds 90 of every 100 objects. About 1 in 10 of its alerts matches no label."),
        ((100, 0), "finds every object. Every one of its alerts matches a label."),
        ((299, 1, 300), "finds more than 99 of every 100 objects. Fewer than 1 in 100"),
        ((0, 5), "finds none of the objects. None of its alerts matches a label."),
        ((0, 0), "reported nothing"),
    ],
)
def test_the_verdict_in_words(counts, sentence):
    text = words(page(*sample(*counts), crosscheck="off"))
    assert sentence in text
    assert "the target" not in text


def test_ground_truth_without_objects():
    text = page(coco([]), results([("a", "cat", BOX, 0.5)]))
    assert ("cannot be scored" in text, "Confirmed" in text) == (True, False)


def test_loose_boxes_are_named_as_what_costs_under_coco():
    # IoU 0.54 passes one of the ten thresholds.
    text = words(
        page(
            coco([("a", "cat", (0, 0, 50, 50))]),
            results([("a", "cat", (0, 0, 27, 50), 1)]),
            protocol="coco",
        )
    )
    assert "loose boxes cost 90.0 percentage points" in text
    assert "makes no mistake" not in text


def test_other_peoples_names_stay_off_the_page():
    stems = ("/home/alice/a", "C:/Users/alice/night/b")
    put({f"home/{user}/found.json": [] for user in ("alice", "bob")})
    truth = coco([(stem, "cat", BOX) for stem in stems], stems)
    text = page(truth, ["home/alice/found.json", "home/bob/found.json"], groups="folders")
    assert ("alice" in text, "night" in text) == (False, True)


def test_pass_or_fail_against_a_target():
    assert "Meets the target" in page(*sample(90, 10), target_recall=0.9, target_precision=0.9)
    missed = words(page(*sample(90, 10), target_recall=0.91))
    assert re.search("Misses the target.*No threshold reaches that", missed)
    assert "fraction" in refusal(page, *sample(90, 10), target_map=85)
    assert (
        cli(
            "report", EXAMPLE / "truth.json", EXAMPLE / "detections.json", "--target-map", 0.6
        ).exit_code
        == 1
    )


def test_the_page_claims_only_the_check_that_ran(monkeypatch):
    monkeypatch.setitem(models.CROSSCHECK_SAMPLE, "auto", 30)
    said = {mode: words(page(*sample(90, 0), crosscheck=mode)) for mode in ("auto", "full", "off")}
    assert re.search(
        r"on a seeded sample of \d\d of the 100 images \(30 detections\)", said["auto"]
    )
    assert "all the images and 90 detections" in said["full"]
    assert "Not cross-checked" in said["off"]
    assert "Confirmed" not in said["off"]


def test_several_models():
    truth, old = sample(50, 0)
    text = words(
        page(
            truth,
            {
                "old": old,
                "new": sample(80, 0)[1],
                "near": sample(51, 0)[1],
                "poor": sample(20, 0)[1],
            },
        )
    )
    assert "Ship “new”." in text
    assert re.search(
        r"new 80\.0%.*Better \+30\.0.*near .*Cannot tell.*old .*poor .*Worse −30\.0", text
    )


def test_the_same_input_gives_the_same_page_wherever_it_lies(tmp_path):
    shutil.copytree(DEMO, "private-place")
    first, second = (
        page(root / "coco.json", [root / "baseline.json", root / "candidate"])
        for root in (DEMO, tmp_path / "private-place")
    )
    assert first == second
    assert not re.search(r"https?:|private-place", first)
    assert len(photos(first)) > 12


def test_no_folders_or_metadata_reach_the_page(tmp_path):
    exif = Image.Exif()
    exif[0x013B], exif[0x0112] = "secret artist", 6
    put({"t.json": coco([("/home/secret/a", "cat", BOX)], ("/home/secret/a",))})
    Image.new("RGB", (100, 200)).save("a.jpg", exif=exif, comment="secret comment")
    text = page(tmp_path / "t.json", [])
    (photo,) = photos(text)
    assert Image.open(io.BytesIO(photo)).size == (200, 100)
    assert b"secret" not in photo + text.encode()
    assert tmp_path.name not in text
    assert photos(page("t.json", [], photos=False)) == []


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_only_the_datasets_own_pictures_are_embedded(tmp_path):
    stems = ("../private/p", f"{tmp_path}/private/q", "link")
    put(
        {
            "private/p.jpg": (9, 9),
            "private/q.jpg": (9, 9),
            "set/t.json": coco([(s, "cat", BOX) for s in stems], stems),
        }
    )
    Path("set/link.jpg").symlink_to(tmp_path / "private/p.jpg")
    text = page("set/t.json", [])
    assert (photos(text), text.count('class="blank"')) == ([], 3)


def test_title_logo_and_templates():
    put(
        {
            "logo.png": (40, 10),
            "own/trust.html": "<p>Ours: {{ analysis.map|percent }}</p>",
            "own/custom.css": "h1{top:1px}",
        }
    )
    text = page(*sample(50, 0), title="Q3 <review>", logo="logo.png", templates="own")
    for piece in (
        "<title>Q3 &lt;review&gt;</title>",
        'class="logo" src="data:image/png',
        "Ours: 50.0%",
        "h1{top:1px}",
    ):
        assert piece in text
    put({"own/trust.html": "\n{% if %}"})
    assert "trust.html:2" in refusal(page, *sample(50, 0), templates="own")
    assert Path("r.html").read_text("utf-8") == text


def test_an_svg_logo_loses_its_editors_notes():
    put(
        {
            "l.svg": (
                '<svg xmlns="http://www.w3.org/2000/svg" xmlns:e="urn:e" '
                'e:path="/home/secret"><metadata>secret</metadata><rect/></svg>'
            )
        }
    )
    logo = base64.b64decode(
        re.search(r"svg\+xml;base64,([^\"]+)", page(*sample(1, 0), logo="l.svg"))[1]
    )
    assert (b"<rect" in logo, b"secret" in logo) == (True, False)


def test_a_report_never_replaces_its_input():
    put({"t.json": coco([])})
    assert "not replaced" in refusal(evalkit.report, "t.json", [], "t.json")


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plots_draw_on_any_axes_and_save(suffix, start):
    names = ("$\\nonsense$", "_hidden")
    truth = coco([("a", name, BOX) for name in names], classes=names)
    result = evalkit.evaluate(truth, results([("a", names[0], BOX, 0.9)], classes=names))
    ax = Figure().subplots()
    assert evalkit.plots.precision_recall(result, names, ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(names)
    assert ax.lines[1].get_xydata().tolist() == [[0, 1], [1, 1]]
    evalkit.plots.confusion_matrix(evalkit.analyze(result, resamples=0)).figure.savefig(
        f"m.{suffix}"
    )
    assert Path(f"m.{suffix}").read_bytes().startswith(start)


def test_a_figure_short_of_its_target_reads_as_short():
    # 449 of 499 is 89.98%.
    text = words(page(*sample(449, 0, 499), target_recall=0.9, target_map=0.8999, crosscheck="off"))
    assert "Objects found: 89.98%, against 90% required" in text
    assert "Overall score: 89.98%, against 89.99% required" in text
    assert "finds just under 90 of every 100" in text
    assert "90.0%" not in text.partition("How far to trust it")[0]


def test_each_target_is_judged_and_the_best_within_reach_is_stated():
    truth, found = sample(80, 30)
    found = [row | {"score": 0.9} for row in found[:60]] + found[60:]
    made = evalkit.report(truth, found, target_precision=0.9, target_recall=0.95, resamples=0)
    assert [(t.measure, t.met, t.reachable, t.best) for t in made.targets] == [
        ("precision", True, True, 1),
        ("recall", False, False, 0.8),
    ]
    assert "the best is 80.0%" in words(Path("report.html").read_text("utf-8"))


def test_detections_that_are_all_off_target_point_to_the_export():
    text = words(page(*sample(0, 60), crosscheck="off"))
    assert ("Check the export" in text, "Choose a threshold" in text) == (True, False)


def test_many_rare_classes_get_no_chart_of_curves():
    names = tuple(f"c{n}" for n in range(30))
    rows = [("a", name, (n * 6, 0, 5, 5)) for n, name in enumerate(names)]
    found = results([(*row, 0.5) for row in rows[:20]], classes=names)
    assert "weakest" not in page(coco(rows, classes=names), found, crosscheck="off")


@pytest.mark.parametrize(
    "names",
    [
        [f"yolov8n_street_2024_06_01_epoch{n:03}" for n in (50, 75, 100)],
        [f"Personal protective equipment - {n} (worn correctly, per site rules)" for n in "abc"],
        ["Ж" * 60 + "1" + "Щ" * 60, "Ж" * 60 + "2" + "Щ" * 60, "W" * 99, "W" * 100],
    ],
)
def test_long_names_can_be_told_apart_in_a_legend(names):
    result = evalkit.evaluate(*sample(5, 0))
    legend = evalkit.plots.models(dict.fromkeys(names, result)).get_legend()
    labels = [text.get_text() for text in legend.get_texts()]
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= 50


def test_models_are_named_by_the_folders_that_differ():
    truth, found = sample(5, 0)
    paths = [f"{size}/runs/detect/val/predictions.json" for size in ("nano", "small")]
    put(dict.fromkeys(paths, found))
    made = evalkit.report(truth, paths, resamples=0, crosscheck="off")
    assert [model.name for model in made.models] == ["nano/predictions", "small/predictions"]


def test_logos_get_a_ground_that_they_show_on():
    for name, ink in (("dark.png", (0, 0, 0, 255)), ("pale.png", (255, 255, 255, 255))):
        lettering = Image.new("RGBA", (40, 10))
        lettering.paste(ink, (5, 2, 30, 8))
        lettering.save(name)
    svg = '<!DOCTYPE svg [<!ENTITY ink "#fff">]>'
    svg += '<svg xmlns="http://www.w3.org/2000/svg"><rect fill="&ink;"/></svg>'
    put({"l.svg": svg})
    pages = [page(*sample(1, 0), logo=name) for name in ("dark.png", "pale.png", "l.svg")]
    assert ['class="logo pale"' in text for text in pages] == [False, True, True]
    assert b'fill="#fff"' in base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', pages[2])[1])


def test_a_fault_in_ones_own_template_has_its_file_and_line():
    put({"own/trust.html": "<p>\n\n{{ nonsense }}</p>"})
    assert "trust.html:3: " in refusal(page, *sample(5, 0), templates="own")


def test_objects_beyond_the_cap_were_not_unseen():
    rows = [("a", "cat", (40 * n, 0, 30, 30)) for n in range(4)]
    found = results([(*row, 0.9) for row in rows])
    text = words(page(coco(rows), found, protocol="coco", caps=(1,)))
    assert ("0 never seen" in text, "3 seen beyond the cap" in text) == (True, True)
    assert "Raise the cap" in text


def test_an_unreadable_picture_is_named_and_stops_nothing():
    put({"t/labels/a.txt": "0 .5 .5 .2 .2", "t/images/a.jpg": "junk", "d/a.txt": ""})
    assert "cannot be read, or are only links to another folder: a" in words(page("t", "d"))


def test_the_page_gives_the_options_that_its_marks_need():
    text = words(page(*sample(5, 1), rename={"cat": "house cat"}))
    assert "--to coco --rename 'cat=house cat' --fixes" in text
