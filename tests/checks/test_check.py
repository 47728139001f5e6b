from pathlib import Path

import pytest
from PIL import Image
from support import DEMO, cli, coco, put, refusal, voc

import evalkit
from evalkit.storage import files as text


def problems(source, **options):
    return {problem.code: problem.places for problem in evalkit.check(source, **options).problems}


def test_statistics():
    checked = evalkit.check(
        coco([("a", "cat", (0, 0, 10, 10)), ("a", "cat", (0, 0, 100, 99), {"iscrowd": 1})])
    )
    assert (checked.ok, checked.images, checked.images_without_boxes) == (True, 2, 1)
    assert checked.box_sizes == {"small": 1, "medium": 0, "large": 1}
    assert checked.boxes_per_image == {"min": 0, "median": 1, "mean": 1, "max": 2}
    assert checked.to_columns() == {
        "name": ["cat", "dog"],
        "images": [1, 0],
        "boxes": [2, 0],
        "difficult": [0, 0],
        "crowd": [1, 0],
    }


def test_the_demo_is_clean():
    done = cli("check", DEMO / "data.yaml")
    assert (done.exit_code, "No problems found" in done.stdout) == (0, True)


def test_every_problem_has_its_place():
    boxes = [
        (1, 1, 9, 9),
        (1, 1, 9, 9),
        (5, 5, 5, 9),
        (190, 5, 220, 9),
        (300, 5, 320, 9),
        (50, 50, 40, 40),
    ]
    whole = (DEMO / "images/street_001.jpg").read_bytes()
    put(
        {
            "s/a.xml": voc(*[("person", box) for box in boxes], ("Persons", (20, 20, 30, 30))),
            "s/a.jpg": (200, 100),
            "s/b.xml": voc(size=(100, 200)),
            "s/b.png": (200, 100),
            "s/c.xml": voc(),
            "s/d.xml": voc(size=(480, 300)),
            "s/d.jpg": whole[: len(whole) // 2],
            "s/e.xml": "<annotation>",
            "s/f.xml": voc(("cat", ("x", 1, 2, 3))),
        }
    )
    found = {code: " ".join(places).replace("\\", "/") for code, places in problems("s").items()}
    lines = {
        "duplicate-boxes": 3,
        "degenerate-boxes": 4,
        "boxes-overhang": 5,
        "boxes-outside": 6,
        "swapped-corners": 7,
    }
    assert {code: found.pop(code) for code in lines} == {
        code: f"s/a.xml:{line}" for code, line in lines.items()
    }
    words = {
        "unreadable-labels": ["e.xml", "f.xml:2"],
        "size-mismatch": ["b.xml", "100 x 200"],
        "missing-images": ["c.xml"],
        "unreadable-images": ["d.jpg"],
        "similar-class-names": ["'Persons' and 'person'"],
    }
    assert found.keys() == words.keys()
    assert all(word in found[code] for code in words for word in words[code])
    assert cli("check", "s").exit_code == 1


def test_all_faulty_yolo_files_are_listed():
    rows = {
        "a": "0 1 2",
        "b": "0 x 0 0 0",
        "c": "5 0.5 0.5 0.1 0.1",
        "d": "0 50 50 9 9",
        "e": "0 0.5 0.5 0.1 0.1",
    }
    put({f"s/{stem}.txt": row for stem, row in rows.items()} | {"s/classes.txt": "cat"})
    assert sorted(
        Path(place.partition(":")[0]).stem for place in problems("s")["unreadable-labels"]
    ) == list("abcd")


def test_a_leak_is_the_same_picture_and_not_the_same_name():
    put({"s/data.yaml": "train: images/train\nval: images/val\nnames: [cat]"})
    put({"s/images/train/a.png": (8, 8), "s/images/val/a.png": (8, 8)})
    assert list(problems("s")) == ["repeated-images"]
    same = Path("s/images/train/a.png").read_bytes()
    put({"s/images/val/copy.png": same})
    assert problems("s")["split-twins"] == (
        "s/images/train/a.png in train = s/images/val/copy.png in val",
    )
    put({"s/images/val/a.png": same})
    assert "split-leak" in problems("s")


def test_trainval_is_no_leak():
    put(
        {
            "v/Annotations/a.xml": voc(),
            "v/ImageSets/Main/train.txt": "a",
            "v/ImageSets/Main/trainval.txt": "a",
        }
    )
    assert problems("v") == {}
    put({"v/ImageSets/Main/test.txt": "a"})
    assert list(problems("v")) == ["split-leak"]


@pytest.mark.parametrize("entity", ['"ha"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_not_resolved(entity):
    put(
        {
            "secret.txt": "hidden",
            "a.xml": voc(
                ("&x;", (1, 2, 3, 4)), head=f"<!DOCTYPE annotation [<!ENTITY x {entity}>]>"
            ),
        }
    )
    assert "entities" in refusal(evalkit.read, "a.xml")


def test_nothing_in_a_yaml_is_run():
    put(
        {
            "s/a.txt": "0 0.5 0.5 1 1",
            "s/data.yaml": "names: [cat]\ndownload: !!python/object/apply:os.mkdir [ran]",
        }
    )
    assert evalkit.read("s").classes.names == ("cat",)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", '{"images": [], "annotations": [], "info": ' + "[" * 100_000),
        ("x.xml", "<annotation>" + "<a>" * 100_000),
        ("x.yaml", "names: " + "[" * 100_000),
        (
            "x.yaml",
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
            + "names: *a60",
        ),
    ],
    ids=["json", "xml", "yaml", "aliases"],
)
def test_deep_nesting_is_refused(name, content):
    put({name: content})
    assert name in refusal(evalkit.read, name)


def test_a_file_over_the_limit_is_refused():
    put({"x.yaml": "names: [cat]\n" + "#" * text.SETTINGS_FILE_LIMIT})
    assert "over the limit" in refusal(evalkit.read, "x.yaml")


def two_splits():
    put({"s/data.yaml": "train: images/train\nval: images/val\nnames: [cat]"})
    photos = sorted((DEMO / "images").iterdir())
    for split, chosen in (("train", photos[:30]), ("val", photos[30:60])):
        put({f"s/images/{split}/{path.name}": path.read_bytes() for path in chosen})
    return photos


def test_resized_and_recompressed_copies_are_leaks():
    photos = two_splits()
    assert problems("s") == {}
    Image.open(photos[0]).resize((416, 416)).save("s/images/val/x.rf.1.jpg", quality=50)
    Image.open(photos[1]).save("s/images/val/y.png")
    assert problems("s")["split-leak"] == (
        f"s/images/train/{photos[0].name} in train = s/images/val/x.rf.1.jpg in val",
        f"s/images/train/{photos[1].name} in train = s/images/val/y.png in val",
    )


def test_one_scene_with_a_small_change_is_no_copy():
    scene = Image.open(two_splits()[0]).resize((1920, 1200))
    scene.save("s/images/train/empty.jpg")
    scene.paste("black", (900, 100, 920, 130))
    scene.save("s/images/val/bird.jpg")
    assert problems("s") == {}


def test_without_pictures_equal_names_are_a_leak_only_with_equal_boxes():
    put({"s/labels/train/1.txt": "0 .5 .5 .2 .2", "s/labels/val/1.txt": "0 .3 .5 .2 .2"})
    assert (evalkit.check("s").ok, list(problems("s"))) == (True, ["split-names"])
    put({"s/labels/val/1.txt": "0 .5 .5 .2 .2"})
    assert "split-leak" in problems("s")
