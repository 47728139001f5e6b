import errno
import json
import os
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from pycocotools.coco import COCO
from support import DEMO, cli, coco, codes, listing, put, refusal, tree, voc

import evalkit
from evalkit.adapters import registry
from evalkit.adapters.output import Output

BOX = (10, 20, 30, 40)
PETS = coco([("a", "cat", BOX), ("b", "dog", BOX)])
FLAGGED = coco(
    [
        ("a", "cat", BOX, {"difficult": 1, "segmentation": [[10, 20, 40, 20, 40, 60]]}),
        ("a", "cat", BOX, {"iscrowd": 1, "attributes": {"colour": "red"}}),
        ("b", "dog", (-10, 20, 30, 40)),
    ]
)


def load(path):
    return json.loads(Path(path).read_text("ascii"))


def test_coco_output_loads_in_pycocotools_and_keeps_its_ids():
    source = coco([("a", "猫", BOX)], classes=("unused", "猫"))
    source["categories"][0]["id"], source["images"][1]["id"] = 90, 2**70
    evalkit.convert(source, "out.json", "coco")
    assert [(c["id"], c["name"]) for c in load("out.json")["categories"]] == [
        (2, "猫"),
        (90, "unused"),
    ]
    loaded = COCO("out.json")
    assert sorted(loaded.imgs) == [1, 2**70]
    assert loaded.anns[1] == {
        "id": 1,
        "image_id": 1,
        "category_id": 2,
        "bbox": [*BOX],
        "area": 1200,
        "iscrowd": 0,
        "segmentation": [],
    }


def test_voc_output_is_a_devkit_tree():
    evalkit.convert(DEMO / "coco.json", "VOC2012", "voc", pictures="copy", val_fraction=0.2)
    lists = {
        name: Path(f"VOC2012/ImageSets/Main/{name}.txt").read_text().split()
        for name in ("train", "val", "trainval")
    }
    assert [len(stems) for stems in lists.values()] == [72, 18, 90]
    for stem in lists["val"]:
        assert (
            Path(f"VOC2012/JPEGImages/{stem}.jpg").read_bytes()
            == (DEMO / f"images/{stem}.jpg").read_bytes()
        )
        first = ElementTree.parse(f"VOC2012/Annotations/{stem}.xml").find("object")
        assert [first.findtext(tag) for tag in ("pose", "truncated", "difficult")] == [
            "Unspecified",
            "0",
            "0",
        ]
        assert first.findtext("bndbox/xmin").isdecimal()


def test_yolo_output_is_ready_to_train():
    evalkit.convert(
        DEMO / "voc", "out", "yolo", pictures="copy", val_fraction=0.2, names=DEMO / "data.yaml"
    )
    settings = yaml.safe_load(Path("out/data.yaml").read_text())
    assert settings == yaml.safe_load((DEMO / "data.yaml").read_text()) | {
        "train": "images/train",
        "val": "images/val",
        "nc": 7,
    }
    for split, count in (("train", 72), ("val", 18)):
        stems = [
            sorted(p.stem for p in Path("out", kind, split).iterdir())
            for kind in ("images", "labels")
        ]
        assert stems[0] == stems[1]
        assert len(stems[0]) == count


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_linked_pictures():
    evalkit.convert(DEMO / "coco.json", "out", "coco", pictures="link")
    link = Path("out/images/street_001.jpg")
    assert not link.readlink().is_absolute()
    assert link.resolve() == (DEMO / "images/street_001.jpg").resolve()
    assert evalkit.check("out").pictures_checked == 90


def test_the_validation_split_depends_on_the_seed_and_not_on_the_format():
    def held_out(source, seed):
        evalkit.convert(
            DEMO / source, "out.json", "coco", val_fraction=0.3, seed=seed, overwrite=True
        )
        return evalkit.read("out.json", split="val").images.stems

    assert held_out("voc", 1) == held_out("coco.json", 1) != held_out("voc", 2)


@pytest.mark.parametrize(
    ("format", "path"), [("coco", "out"), ("coco", "out.json"), ("voc", "out"), ("yolo", "out")]
)
def test_splits_are_kept(format, path):
    put({f"v/Annotations/{stem}.xml": voc(("cat", (1, 2, 3, 4))) for stem in "abc"})
    members = {"train": ("a",), "val": ("b",), "trainval": ("a", "b"), "test": ("c",)}
    put({f"v/ImageSets/Main/{name}.txt": "\n".join(stems) for name, stems in members.items()})
    evalkit.convert("v", path, format, verify=True)
    assert {name: evalkit.read(path, split=name).images.stems for name in members} == members


def test_rename_merge_drop_and_order():
    source = coco(
        [("a", name, BOX) for name in ("cat", "kitten", "dog")],
        classes=("cat", "kitten", "dog", "fox"),
    )
    done = evalkit.convert(
        source, "a.json", "coco", rename={"kitten": "cat", "fox": "wolf"}, drop=["dog"]
    )
    assert [(c["id"], c["name"]) for c in load("a.json")["categories"]] == [(1, "cat"), (4, "wolf")]
    assert (done.boxes, codes(done)) == (2, {"classes-dropped": 1})
    evalkit.convert(PETS, "b", "yolo", names=["fox", "dog", "cat"])
    assert Path("b/labels/train/a.txt").read_text() == "2 0.125 0.4 0.15 0.4\n"
    assert "dog" in refusal(evalkit.convert, PETS, "c", "yolo", names=["cat"])
    assert "bird" in refusal(evalkit.convert, PETS, "c", "yolo", drop=["bird"])


@pytest.mark.parametrize(
    ("format", "path"), [("coco", "out.json"), ("voc", "out"), ("csv", "out.csv")]
)
def test_merging_sources_whose_names_collide(format, path):
    put(
        {
            "x.json": PETS,
            "v/a.xml": voc(("fox", (1, 2, 3, 4))),
            "y/A.txt": "0 0.5 0.5 1 1",
            "y/A.jpg": (8, 8),
            "y/classes.txt": "dog",
        }
    )
    assert cli("convert", "x.json", "v", "y", path, "--to", format, "--verify").exit_code == 0
    rows = listing(evalkit.read(path))
    assert len({row[0].lower() for row in rows}) == 4
    assert sorted(row[1:] for row in rows) == [
        ("cat", 10, 20, 40, 60),
        ("dog", 0, 0, 8, 8),
        ("dog", 10, 20, 40, 60),
        ("fox", 1, 2, 3, 4),
    ]


def test_what_each_target_cannot_hold_is_counted():
    besides = {"masks": 1, "attributes": 1}
    lost = {
        to: {n.code: n.count for n in evalkit.convert(FLAGGED, to, to).notices if n.loss}
        for to in ("coco", "voc", "yolo")
    }
    assert lost["coco"] == {}
    assert lost["voc"] == {"masks": 1, "crowds-as-difficult": 1}
    assert lost["yolo"] == besides | {"crowds-left-out": 1, "difficult-lost": 1, "clipped": 1}
    assert evalkit.read("coco").boxes.difficult.tolist() == [True, False, False]
    assert evalkit.read("voc").boxes.difficult.tolist() == [True, True, False]
    assert Path("yolo/labels/train/b.txt").read_text() == "1 0.05 0.4 0.1 0.4\n"


def test_strict_refuses_any_loss():
    assert "Masks" in refusal(evalkit.convert, FLAGGED, "out", "voc", strict=True)
    assert not list(Path().iterdir())
    assert evalkit.convert(PETS, "out", "yolo", strict=True).boxes == 2


def test_verify_catches_a_writer_that_moves_a_box(monkeypatch):
    real = registry.format_named("voc")

    def careless(dataset, output):
        real.write(
            replace(dataset, boxes=replace(dataset.boxes, xywh=dataset.boxes.xywh + 0.01)), output
        )

    monkeypatch.setattr("evalkit.adapters.voc.reader.FORMATS", [replace(real, write=careless)])
    assert "--verify failed" in refusal(evalkit.convert, PETS, "out", "voc", verify=True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("format", ["voc", "yolo", "labelme", "kitti"])
def test_overwriting_clears_stale_labels_and_nothing_else(format):
    evalkit.convert(coco([("old", "cat", BOX)], ("old", "blank")), "out", format)
    own = {
        "out/notes.txt": b"keep",
        "out/labels/README.txt": b"keep",
        "out/Annotations/x.xml": b"<plan/>",
        "out/a.png": b"p",
    }
    put(own)
    assert "--overwrite" in refusal(evalkit.convert, PETS, "out", format)
    evalkit.convert(PETS, "out", format, overwrite=True)
    evalkit.convert(PETS, "fresh", format)
    assert tree("out") == tree("fresh") | {name[4:]: content for name, content in own.items()}


def test_the_source_and_other_files_are_never_replaced():
    put({"x.json": PETS, "thesis.docx": "words"})
    evalkit.convert("x.json", "v", "voc")
    before = tree()
    assert "source" in refusal(evalkit.convert, "x.json", "./x.json", "coco", overwrite=True)
    assert "source" in refusal(evalkit.convert, "v/Annotations", "v", "voc", overwrite=True)
    assert "source" in refusal(evalkit.write, evalkit.read("v"), "v", "voc", overwrite=True)
    assert "not replaced" in refusal(
        evalkit.convert, "x.json", "thesis.docx", "csv", overwrite=True
    )
    assert tree() == before


@pytest.mark.parametrize(
    "failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
)
@pytest.mark.parametrize(("owner", "name"), [(Output, "write"), (os, "replace")])
@pytest.mark.parametrize("calls", range(5))
def test_a_failure_at_any_step_changes_nothing(failure, owner, name, calls, monkeypatch):
    evalkit.convert(coco([("old", "cat", BOX)], ("old", "a")), "out", "yolo")
    before, real, left = (
        (tree(), sorted(Path().rglob("*"))),
        getattr(owner, name),
        iter(range(calls, -9, -1)),
    )

    def flaky(*arguments):
        real(*arguments)
        if next(left) == 0:
            raise failure

    monkeypatch.setattr(owner, name, flaky)
    with pytest.raises((KeyboardInterrupt, evalkit.InputError)):
        evalkit.convert(coco([], tuple("abcde")), "out", "yolo", overwrite=True, val_fraction=0.5)
    assert (tree(), sorted(Path().rglob("*"))) == before


@pytest.mark.parametrize("format", ["voc", "yolo", "labelme", "coco"])
def test_hostile_names_stay_inside_the_destination(format, tmp_path):
    stems = (
        "../../up",
        f"{tmp_path}/absolute",
        "C:\\x\\..\\..\\win",
        "..",
        ".hidden",
        "nul",
        "a\0b\nc",
        "x" * 400,
        "a/../../../b",
    )
    source = coco([(stem, "cat", BOX) for stem in stems], stems)
    source["images"][0]["split"] = "../../elsewhere"
    evalkit.convert(source, "a/b/out", format, verify=True)
    assert all(name.startswith("a/b/out/") for name in tree())
    assert len(evalkit.read("a/b/out").boxes) == len(stems)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_link_out_of_the_destination_is_not_followed():
    put({"elsewhere/train/keep.txt": "0 0.5 0.5 0.1 0.1", "out/x": ""})
    Path("out/labels").symlink_to("../elsewhere")
    assert "link" in refusal(evalkit.convert, PETS, "out", "yolo", overwrite=True)
    assert list(tree("elsewhere")) == ["train/keep.txt"]


def test_results_list_in_a_ground_truths_ids():
    truth = coco([("b", "dog", BOX)])
    truth["images"][1]["id"] = truth["annotations"][0]["image_id"] = 40
    put({"truth.json": truth, "found/b.txt": "1 0.125 0.4 0.15 0.4 0.75"})
    evalkit.convert("found", "out.json", "coco", ids_from="truth.json", verify=True)
    assert load("out.json") == [{"image_id": 40, "category_id": 2, "bbox": [*BOX], "score": 0.75}]
    evalkit.convert("out.json", "v", "voc", ids_from="truth.json")
    assert listing(evalkit.read("v")) == [("b", "dog", 10, 20, 40, 60)]


def test_yolo_never_trains_on_test_images_when_there_are_others():
    put({f"v/Annotations/{stem}.xml": voc() for stem in "ab"})
    put({"v/ImageSets/Main/trainval.txt": "a", "v/ImageSets/Main/test.txt": "b"})
    evalkit.convert("v", "out", "yolo")
    settings = yaml.safe_load(Path("out/data.yaml").read_text())
    assert (settings["train"], settings["val"]) == ("images/trainval", "images/test")


def test_a_picture_of_another_shape_is_announced():
    put({"v/a.xml": voc(), "v/a.jpg": (100, 200), "v/b.xml": voc(), "v/b.jpg": (400, 200)})
    assert codes(evalkit.convert("v", "out", "yolo", pictures="copy"))["size-mismatch"] == 1


@pytest.mark.parametrize(
    ("format", "old"),
    [
        ("voc", {"out/old.xml": voc()}),
        ("yolo", {"out/a.txt": "0 .5 .5 1 1", "out/train/labels/x.txt": ""}),
    ],
)
def test_overwriting_clears_labels_of_another_layout(format, old):
    put(old | {"out/requirements.txt": ""})
    assert codes(evalkit.convert(PETS, "out", format, overwrite=True))["stale-labels"] == len(old)
    assert [name for name in [*old, "out/requirements.txt"] if Path(name).exists()] == [
        "out/requirements.txt"
    ]
