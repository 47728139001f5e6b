import html
import re
from pathlib import Path

import pytest
from browsing import class_names, opened, words
from support import DEMO, cli, coco, put, voc


def places(code):
    text = Path("d.html").read_text("utf-8").partition(f'data-problem="{code}"')[2]
    lists = re.findall(r'<ul class="places">(.*?)</ul>', text.partition("data-problem")[0])
    return [html.unescape(place) for place in re.findall(r"<bdi[^>]*>(.*?)</bdi>", "".join(lists))]


@pytest.mark.parametrize("given", ["set/data.yaml", "set", "{}/set/data.yaml", "."])
def test_each_place_leads_to_one_file(tmp_path, monkeypatch, given):
    photo = (DEMO / "images/street_001.jpg").read_bytes()
    put(
        {
            "set/data.yaml": "train: images/train\nval: images/val\nnames: [cat]",
            "set/images/train/001.jpg": photo,
            "set/images/val/001.jpg": "junk",
            "set/images/val/002.jpg": photo,
            "set/labels/train/001.txt": "0 .5 .5 .1 .1\n0 .5 .5 0 .1",
        }
    )
    output = tmp_path / "d.html"
    with monkeypatch.context() as inside:
        inside.chdir("set" if given == "." else ".")
        assert cli("check", given.format(tmp_path), "-o", output).exit_code == 1
    assert places("unreadable-images")[0].startswith("images/val/001.jpg: ")
    assert places("degenerate-boxes") == ["labels/train/001.txt:2"]
    assert places("split-leak") == ["images/train/001.jpg in train = images/val/002.jpg in val"]
    text = output.read_text("utf-8")
    assert (text.count("<image "), tmp_path.name in text) == (2, False)
    assert text.partition("split-leak")[2].partition("data-problem")[0].count("<use ") == 2


def test_pictures_from_elsewhere_show_no_path_and_can_be_left_out(tmp_path):
    put({"a/b/t.json": coco([("a", "cat", (0, 0, 0, 9))]), "home/account/pictures/a.jpg": (20, 10)})
    words = "check", "a/b/t.json", "--images", tmp_path / "home/account/pictures", "-o", "d.html"
    for more, photos in (((), 1), (["--no-photos"], 0)):
        cli(*words, *more)
        text = Path("d.html").read_text("utf-8")
        assert (text.count("<image "), "account" in text, tmp_path.name in text) == (
            photos,
            False,
            False,
        )


def test_every_case_is_listed():
    put({"t.json": coco([("a", "cat", (n / 10, 0, 0, 9)) for n in range(1200)])})
    printed = cli("check", "t.json", "-o", "d.html", "--csv", "--table", "problems").stdout
    assert len(set(places("degenerate-boxes"))) == printed.count("degenerate-boxes") == 1200


def test_names_stay_text_and_no_list_has_an_empty_item(browser):
    put({"set/a.xml": voc(("&lt;b&gt;", (1, 1, 1, 9))), "none.json": coco([], ())})
    cli("check", "set", "-o", "d.html")
    with opened(browser, "d.html", viewport={"width": 390, "height": 800}) as page:
        assert class_names(page) == ["<b>"]
        assert page.locator("[data-part=image]").get_attribute("data-label") == "image"
    cli("check", "none.json", "-o", "d.html")
    assert places("no-images") == []


def test_faulty_files_are_named_without_their_folder(tmp_path):
    put(
        {
            "set/a.xml": voc(("<b>", (1, 1, 1, 9))).replace("<b>", "&lt;b&gt;"),
            "set/a.jpg": "no",
            "set/b.xml": "<annotation>",
        }
    )
    assert cli("check", tmp_path / "set", "-o", "d.html").exit_code == 1
    text = Path("d.html").read_text("utf-8")
    assert all(
        piece in words(text)
        for piece in ("3 errors", "a.xml:2", "b.xml:1", "a.jpg: cannot be read", "<b>")
    )
    assert tmp_path.name not in text
