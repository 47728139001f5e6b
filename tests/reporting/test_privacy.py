"""No absolute path or user name reaches a result or an output, and cost follows the input."""

import json
from pathlib import Path

import pytest
from support import cli, coco, put, results, tree

import evalkit

BOX = (10, 20, 30, 40)


@pytest.fixture(params=["/home/account", "C:\\Users\\account\\set", "/Users/account/x"])
def _foreign(request):
    truth = coco([("a", "cat", BOX), ("b", "dog", BOX)])
    for image in truth["images"]:
        image["file_name"] = f"{request.param}/{image['file_name']}"
    put({"t.json": truth, "d.json": results([("a", "dog", BOX, 0.9)])})


@pytest.mark.usefixtures("_foreign")
@pytest.mark.parametrize(
    "words",
    [
        "analyze t.json d.json --json",
        "analyze t.json d.json --csv --table mistakes",
        "report t.json d.json --json",
        "check t.json --json --images .",
    ],
)
def test_results_show_paths_within_the_dataset(words):
    printed = cli(*words.split()).stdout
    assert "b.jpg" in printed
    assert "account" not in printed


@pytest.mark.usefixtures("_foreign")
@pytest.mark.parametrize("format", [format.name for format in evalkit.formats()])
def test_written_datasets_name_nobody(format):
    evalkit.convert("t.json", "o/out", format, verify=True)
    assert "account" not in str(tree("o"))


def test_a_path_that_leads_to_its_picture_is_kept_but_makes_no_folder():
    put({"home/account/a.jpg": (200, 100)})
    truth = coco([("a", "cat", BOX)], ("a",))
    truth["images"][0]["file_name"] = path = Path("home/account/a.jpg").resolve().as_posix()
    evalkit.convert(truth, "out.json", "coco")
    assert json.loads(Path("out.json").read_text())["images"][0]["file_name"] == path
    evalkit.convert(truth, "out", "yolo")
    assert sorted(tree("out")) == ["data.yaml", "labels/train/a.txt"]


def test_a_check_names_files_as_they_were_given():
    put({"t.json": coco([]), "images/a.jpg": "junk", "images/b.jpg": (200, 100)})
    (problem,) = evalkit.check("t.json").problems
    assert problem.places[0].startswith(str(Path("images/a.jpg")))


def test_a_high_class_index_makes_one_class():
    put({"t/a.txt": "99999 .5 .5 .2 .2", "d/a.txt": "99999 .5 .5 .2 .2 .9"})
    assert evalkit.report("t", "d").analysis.result.ap == {"99999": 1}
    assert [share.name for share in evalkit.check("t").classes] == ["99999"]
