import json
from pathlib import Path

import pytest
from support import coco, codes, listing, put, refusal, results

import evalkit

HEAD = "action,image,class,new_class,xmin,ymin,xmax,ymax\n"
TRUTH = coco(
    [("a", "cat", (10, 20, 30, 40), {"id": 7, "note": "kept"}), ("b", "dog", (1, 2, 3, 4))]
)
MARKS = (
    HEAD + "change,a.jpg,cat,dog,10,20,40,60\nremove,b.jpg,dog,,1,2,4,6\nadd,b,cat,,5.5,6,70,80\n"
)
FIXED = [("a", "dog", 10, 20, 40, 60), ("b", "cat", 5.5, 6, 70, 80)]


@pytest.mark.parametrize("format", ["coco", "voc", "csv", "cvat", "labelme"])
def test_marks_are_applied_and_counted(format):
    put({"t.json": TRUTH, "f.csv": MARKS})
    done = evalkit.convert("t.json", "out", format, fixes="f.csv", verify=True)
    assert listing(evalkit.read("out")) == FIXED
    assert [codes(done)[f"fixes-{what}"] for what in ("added", "removed", "changed")] == [1, 1, 1]


def test_a_changed_label_keeps_its_id_and_fields():
    put({"t.json": TRUTH, "f.csv": MARKS})
    evalkit.convert("t.json", "out.json", "coco", fixes="f.csv", strict=True)
    changed, added = json.loads(Path("out.json").read_text())["annotations"]
    assert (changed["id"], changed["note"], changed["category_id"]) == (7, "kept", 2)
    assert added["id"] != 7


@pytest.mark.parametrize(
    "text",
    [
        MARKS.replace(",", ";").replace("5.5", "5,5"),
        "My marks\r\n\r\n"
        + MARKS.upper()[: len(HEAD)]
        + MARKS[len(HEAD) :].replace("\n", "\r\n,,\r\n"),
        MARKS.replace(",", ", ").replace("add", "Add").replace("dog", "DOG").encode("utf-16"),
        MARKS + MARKS[len(HEAD) :],
    ],
)
def test_marks_as_a_spreadsheet_saves_them(text):
    put({"f.csv": text})
    evalkit.convert(TRUTH, "out.json", "coco", fixes="f.csv")
    assert listing(evalkit.read("out.json")) == FIXED


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("move,a.jpg,cat,,10,20,40,60", "not add, remove or change"),
        ("remove,c.jpg,cat,,10,20,40,60", "there is no image 'c.jpg'"),
        ("remove,a.jpg,dog,,10,20,40,60", "no 'dog' is labelled at these corners"),
        ("remove,a.jpg,cat,,13,20,40,60", "no 'cat' is labelled at these corners"),
        ("remove,a.jpg,cat,,10,20,40,60", "line 2 marks the same label otherwise"),
        ("change,b.jpg,dog,cow,1,2,4,6", "there is no class 'cow'"),
        ("add,a.jpg,cat,,10,20,40,60", "labelled there already"),
        ("add,a.jpg,cat,,300,20,340,60", "outside its image"),
        ("add,a.jpg,cat,,30,20,30,60", "no width"),
        ("add,a.jpg,cat,,x,20,30,60", "xmin"),
    ],
)
def test_a_mark_that_does_not_fit_is_refused_and_nothing_is_written(row, fault):
    put({"f.csv": MARKS + row})
    message = refusal(evalkit.convert, TRUTH, "out.json", "coco", fixes="f.csv")
    assert ("f.csv:5: " in message, fault in message, Path("out.json").exists()) == (
        True,
        True,
        False,
    )


def test_other_files_and_detections_are_refused():
    put({"f.csv": MARKS, "other.csv": "a,b\n1,2"})
    assert "needs the columns" in refusal(evalkit.convert, TRUTH, "o", "voc", fixes="other.csv")
    found = results([("a", "cat", (1, 2, 3, 4), 0.5)])
    assert "holds detections" in refusal(evalkit.convert, found, "o", "voc", fixes="f.csv")


def test_the_split_tells_namesakes_apart():
    put(
        {
            f"set/{split}.json": coco([("a", "cat", (1, 2, 30, 40))], ("a",))
            for split in ("train", "val")
        }
    )
    put({"f.csv": "action,image,split,class,xmin,ymin,xmax,ymax\nremove,a.jpg,val,cat,1,2,31,42"})
    evalkit.convert("set", "out", "coco", fixes="f.csv", split="all")
    assert [len(evalkit.read("out", split=split).boxes) for split in ("train", "val")] == [1, 0]


def test_two_marks_of_one_object_add_it_once():
    put({"f.csv": MARKS + "add,b,cat,,7,7,71,81\nadd,b,dog,,7,7,71,81"})
    done = evalkit.convert(TRUTH, "out.json", "coco", fixes="f.csv")
    assert (codes(done)["fixes-added"], codes(done)["fixes-repeated"], done.boxes) == (2, 1, 3)
