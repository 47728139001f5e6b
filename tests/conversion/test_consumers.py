"""Output as the tools at the other end need it. tests/test_real_tools.py loads it with them."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from support import DEMO, coco, codes, listing, put, refusal, results, tree, voc

import evalkit

BOX = (10, 20, 30, 40)
PETS = coco([("a", "cat", BOX), ("b", "dog", BOX)])


def in_splits(*names):
    return PETS | {"images": [i | {"split": n} for i, n in zip(PETS["images"], names, strict=True)]}


def test_a_yolo_folder_with_pictures_can_be_trained_on():
    options = {"ids_from": DEMO / "coco.json", "pictures": "copy", "strict": True}
    assert "--drop-scores" in refusal(evalkit.convert, DEMO / "candidate", "out", "yolo", **options)
    done = evalkit.convert(
        DEMO / "candidate",
        "out",
        "yolo",
        min_score=0.5,
        drop_scores=True,
        **options | {"strict": False},
    )
    rows = [
        row.split() for text in tree("out/labels").values() for row in text.decode().splitlines()
    ]
    assert {len(row) for row in rows} == {5}
    assert done.boxes == np.count_nonzero(evalkit.read(DEMO / "candidate").boxes.score >= 0.5)
    listed = Path("out/darknet/train.txt").read_text().split()
    assert (len(listed), Path("out", listed[0]).is_file()) == (90, True)


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_images_of_no_split_are_trained_on(format):
    assert codes(evalkit.convert(in_splits("val", None), "out", format))["unsplit-in-train"] == 1
    assert evalkit.read("out", split="train").images.stems == ("b",)


def test_a_stand_in_for_val_is_stated():
    assert "test-stands-in" in codes(evalkit.convert(in_splits("train", "test"), "out", "yolo"))
    assert "--val-fraction" in Path("out/data.yaml").read_text()


@pytest.mark.parametrize("format", ["voc", "csv", "cvat"])
def test_an_unknown_size_is_not_stated(format):
    assert codes(evalkit.convert(coco([("a", "cat", BOX)], size=(0, 0)), "out/x", format))[
        "no-size"
    ]
    assert not re.search(rb'<size>|,0,0,|width="', b"".join(tree("out").values()))


def test_label_studio_gets_addresses_sizes_and_a_config():
    evalkit.convert(
        DEMO / "data.yaml", "t.json", "label-studio", url_prefix="s3://bucket", strict=True
    )
    task, *others = json.loads(Path("t.json").read_text())
    assert task["data"] == {"image": "s3://bucket/street_001.jpg"}
    assert task["annotations"][0]["result"][0]["original_width"] == 480
    names = re.findall(r'Label value="(.+)"', Path("t.label_config.xml").read_text())
    assert names == list(yaml.safe_load((DEMO / "data.yaml").read_text())["names"].values())
    task["data"]["camera"], others[0]["annotations"] = "north", []
    put({"t.json": [task, *others]})
    evalkit.convert("t.json", "again.json", "label-studio", strict=True, verify=True)
    first, second, *_ = json.loads(Path("again.json").read_text())
    assert (first["data"], second["annotations"]) == (task["data"], [])


def test_a_prediction_for_label_studio_lies_inside_its_image():
    found = coco([("a", "cat", (-20, 20, 300, 40), {"score": 0.5})])
    assert codes(evalkit.convert(found, "t.json", "label-studio"))["clipped"] == 1
    (prediction,) = json.loads(Path("t.json").read_text())[0]["predictions"]
    value = prediction["result"][0]["value"]
    assert (value["x"], value["width"], prediction["score"]) == (0, 100, 0.5)


def test_a_picture_inside_a_labelme_file_travels():
    put({"a.png": (200, 100)})
    data = Path("a.png").read_bytes()
    shape = {
        "label": "cat",
        "points": [[1, 2], [3, 4]],
        "shape_type": "rectangle",
        "group_id": 3,
        "description": "shy",
    }
    page = {
        "shapes": [shape],
        "flags": {"night": True},
        "imagePath": "a.png",
        "imageData": base64.b64encode(data).decode(),
    }
    put({"lm/a.json": page})
    evalkit.convert("lm", "out", "labelme", strict=True, verify=True)
    back = json.loads(Path("out/a.json").read_text())
    assert back | {"shapes": [shape]} == back | page
    assert back["shapes"][0] == shape | {"flags": {}}
    evalkit.convert("lm", "set", "yolo", pictures="copy")
    assert tree("set/images") == {"train/a.png": data}


def test_labels_follow_pictures_that_were_resized():
    put({"t.json": PETS, "a.jpg": (100, 50), "b.jpg": (200, 100)})
    assert codes(evalkit.convert("t.json", "out", "labelme", pictures="copy"))["boxes-scaled"] == 1
    assert listing(evalkit.read("out")) == [
        ("a", "cat", 5, 10, 20, 30),
        ("b", "dog", 10, 20, 40, 60),
    ]


def test_one_file_names_the_pictures_that_exist():
    put({"s/labels/train/1.txt": "0 .5 .5 .2 .2", "s/labels/val/1.txt": "0 .5 .5 .2 .2"})
    put({"s/images/train/1.png": (9, 9), "s/images/val/1.png": (9, 9)})
    evalkit.convert("s", "out.csv", "csv")
    assert evalkit.read("out.csv").images.names == ("train/1.png", "val/1.png")
    assert "Splits" in refusal(evalkit.convert, "s", "out.json", "coco", strict=True)
    evalkit.convert("s", "oi.csv", "openimages", split="val")
    evalkit.convert("oi.csv", "oi.json", "coco", images="s/images/val")
    assert evalkit.read("oi.json").images.names == ("1.png",)


def test_flags_reach_their_consumers():
    put({"v/a.xml": voc(("cat", (1, 2, 30, 40), "<difficult>1</difficult>"))})
    evalkit.convert("v", "out.xml", "cvat")
    assert "<attribute><name>difficult</name>" in Path("out.xml").read_text()
    evalkit.convert("v", "out.json", "coco")
    assert json.loads(Path("out.json").read_text())["annotations"][0]["attributes"] == {
        "difficult": True
    }


def test_a_class_order_that_cannot_be_kept_is_counted():
    assert "number is not kept" in refusal(
        evalkit.convert, DEMO / "data.yaml", "out.csv", "csv", strict=True
    )


def test_the_voc_tree_loads_everywhere():
    put(
        {
            "s/my cat.txt": "0 0.333333 0.5 0.222222 0.2",
            "s/my cat.jpg": (450, 100),
            "s/classes.txt": "pet:cat",
        }
    )
    evalkit.convert("s", "out", "voc", pictures="copy", verify=True)
    assert "<xmin>100</xmin>" in Path("out/Annotations/my_cat.xml").read_text()
    assert Path("out/ImageSets/Main/train.txt").read_text() == "my_cat\n"
    assert (Path("out/labelmap.txt").exists(), evalkit.read("out").classes.names) == (
        False,
        ("pet:cat",),
    )
    assert "decimals" in codes(
        evalkit.convert(coco([("a", "cat", (1.5, 2, 3, 4))]), "other", "voc")
    )


def test_an_exif_rotation_is_noticed_where_a_reader_ignores_it():
    put({"s/a.txt": "0 .5 .5 .2 .2"})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 48)).save("s/a.jpg", exif=exif)
    assert "exif-rotation" in codes(evalkit.convert("s", "out", "voc", pictures="copy"))


def test_kitti_keeps_its_folders_columns_and_regions():
    rows = "Car 0.5 2 -1.57 10 20 50 60 1.5 1.6 3.9 1 1.7 20 -1.5\n"
    rows += "DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10\n"
    put({"k/a.txt": rows})
    evalkit.convert("k", "out", "kitti", strict=True, verify=True)
    assert Path("out/training/label_2/a.txt").read_text().replace(".0 ", " ") == rows


def test_open_images_has_a_score_and_counts_guarded_names():
    found = coco([("-a", "cat", BOX, {"score": 0.5})], ("-a",))
    assert codes(evalkit.convert(found, "out.csv", "openimages"))["formula-guarded"] == 1
    assert Path("out.csv").read_text().split()[0].endswith(",Score")


def test_rounding_keeps_a_thin_box_and_dropping_goes_with_ids():
    evalkit.convert(coco([("a", "cat", (10.6, 5, 0.3, 9))]), "thin.json", "coco", whole_pixels=True)
    assert evalkit.read("thin.json").boxes.xywh.tolist() == [[10, 5, 1, 9]]
    found = results([("a", "cat", BOX, 1), ("b", "dog", BOX, 1)])
    assert evalkit.convert(found, "r.json", "coco", ids_from=PETS, drop="dog").boxes == 1
