"""COCO keeps every shape and field; the other formats count those that they lose."""

import json
from pathlib import Path

import pytest
from pycocotools.coco import COCO
from support import coco, put, refusal, results, voc

import evalkit
from evalkit.adapters.coco import deferred, records

BOX = (10, 20, 30, 40)
EXACT = {"strict": True, "verify": True}


def rich(prefix=""):
    images = [
        {
            "id": id_,
            "file_name": f"{prefix}{id_}.png",
            "width": 200,
            "height": 100,
            "license": 1,
            "camera": {"name": "nörth"},
            "neg_category_ids": absent,
            "not_exhaustive_category_ids": [9],
        }
        for id_, absent in ((7, [3]), (11, [3, 5]), (12, []))
    ]
    shapes = [
        {"segmentation": [[10.25, 20, 40, 20, 40, 60.1234567891]], "track_id": 0},
        {"segmentation": {"size": [100, 200], "counts": [5, 5, 19990]}, "iscrowd": 1},
        {"keypoints": [11, 21, 2, 0, 0, 0], "num_keypoints": 1, "attributes": {"occluded": False}},
        {"ignore": 0},
    ]
    return {
        "info": {"description": f"generated {prefix}"},
        "licenses": [{"id": 1, "name": f"licence {prefix}"}],
        "videos": [{"id": 1}],
        "images": images,
        "categories": [
            {"id": 3, "name": "cat", "supercategory": "pet", "keypoints": ["nose", "tail"]},
            {"id": 5, "name": "kitten", "supercategory": "pet", "frequency": "r"},
            {"id": 9, "name": "dog", "supercategory": "pet", "synonyms": ["hound"]},
        ],
        "annotations": [
            {
                "id": 900 - at,
                "image_id": images[at % 3]["id"],
                "category_id": (3, 5, 9)[at % 3],
                "bbox": [258.1499938964844 / 10, 20, 30, 40],
                "area": 702.1057499999998,
                "iscrowd": 0,
                "segmentation": [],
            }
            | shapes[at % 4]
            for at in range(12)
        ],
    }


def load(path="out.json"):
    return json.loads(Path(path).read_text("ascii"))


@pytest.mark.parametrize("run_bytes", [1, 1 << 17])
def test_coco_to_coco_gives_back_the_same_document(run_bytes, monkeypatch):
    monkeypatch.setattr(records, "RUN_BYTES", run_bytes)
    put({"x.json": rich()})
    evalkit.convert("x.json", "out.json", "coco", **EXACT)
    assert load() == rich()
    assert COCO("out.json").annToMask(load()["annotations"][1]).sum() == 5


def test_a_results_list_keeps_its_shapes_and_keys():
    rows = results([("a", "cat", BOX, 0.5)] * 2)
    rows[0] |= {"segmentation": {"size": [2, 2], "counts": "04"}, "track_id": 4}
    evalkit.convert(rows, "out.json", "coco", **EXACT)
    assert load() == rows


def test_renaming_and_dropping_carry_the_lists_of_class_ids_along():
    evalkit.convert(rich(), "out.json", "coco", rename={"kitten": "cat"}, drop="dog", **EXACT)
    expected = rich()
    expected["categories"] = expected["categories"][:1]
    kept = (each for each in expected["annotations"] if each["category_id"] != 9)
    expected["annotations"] = [each | {"category_id": 3} for each in kept]
    # The first image was never checked for kittens, so it is not known to be free of the new class.
    for image, absent in zip(expected["images"], ([], [3], []), strict=True):
        image |= {"neg_category_ids": absent, "not_exhaustive_category_ids": []}
    assert load() == expected


def test_a_split_shares_out_every_record():
    evalkit.convert(rich(), "out", "coco", val_fraction=0.3, **EXACT)
    parts = [load(path) for path in Path("out/annotations").iterdir()]
    for key in ("annotations", "images"):
        entries = [
            {k: v for k, v in e.items() if k != "split"} for part in parts for e in part[key]
        ]
        assert sorted(entries, key=lambda e: e["id"]) == sorted(rich()[key], key=lambda e: e["id"])
    assert [part["categories"] for part in parts] == [rich()["categories"]] * 2


def test_a_merge_keeps_ids_licences_and_class_lists_true():
    other = rich("other")
    other["categories"][0]["name"], other["categories"][2]["name"] = "dog", "cat"
    put({"a.json": rich(), "b.json": other})
    evalkit.convert(["a.json", "b.json"], "out.json", "coco", **EXACT)
    merged = load()
    licence = {each["id"]: each["name"] for each in merged["licenses"]}
    name = {each["id"]: each["name"] for each in merged["categories"]}
    facts = {
        image["file_name"]: (
            licence[image["license"]],
            [name[i] for i in image["neg_category_ids"]],
        )
        for image in merged["images"]
    }
    assert (facts["7.png"], facts["other7.png"]) == (
        ("licence ", ["cat"]),
        ("licence other", ["dog"]),
    )
    assert [each["id"] for each in merged["annotations"]] == [
        *range(900, 888, -1),
        *range(901, 913),
    ]
    assert [a["segmentation"] for a in merged["annotations"]] == [
        a["segmentation"] for a in rich()["annotations"]
    ] * 2
    assert merged["info"]["merged_with"] == [other["info"]]


def test_roboflows_parent_class_comes_back():
    source = coco([("a", "cat", BOX, {"id": 0})], classes=("pets", "cat"))
    for category, parent in zip(source["categories"], ("none", "pets"), strict=True):
        category["supercategory"] = parent
    evalkit.convert(source, "out.json", "coco", **EXACT)
    assert load()["categories"] == source["categories"]
    assert load()["annotations"][0]["id"] == 1  # pycocotools takes a match with id 0 for none


def test_scoring_boxes_parses_no_shape_or_field(monkeypatch):
    monkeypatch.setattr(deferred, "_explained", lambda *_: pytest.fail("parsed"))
    found = [each | {"score": 1, "segmentation": []} for each in rich()["annotations"]]
    assert len(evalkit.evaluate(rich(), found, "coco").detections.boxes) == len(found)


def test_verify_compares_fields(monkeypatch):
    monkeypatch.setattr("evalkit.adapters.coco.writer._with_fields", lambda record, *_: record)
    assert "--verify failed" in refusal(evalkit.convert, rich(), "out.json", "coco", verify=True)


SHAPE = {"label": "cat", "points": [[1, 2], [3, 4]], "shape_type": "rectangle"}
PAGE = {"imagePath": "a.jpg", "imageWidth": 9, "imageHeight": 9, "shapes": [SHAPE]}
CREATEML = {"label": "cat", "coordinates": {"x": 5, "y": 5, "width": 2, "height": 2}}
CVAT = (
    '<annotations><image name="a.jpg"><box label="cat" xtl="1" ytl="2" xbr="3" ybr="4" {}/>'
    "</image></annotations>"
)
TASK = {"data": {"image": "a.jpg"}, "annotations": [{"result": []}]}


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("x.json", coco([("a", "cat", BOX, {"track_id": 0})]), "track_id"),
        ("x.json", rich(), "camera"),
        ("x.json", rich(), "videos"),
        ("x.json", coco([("a", "cat", BOX, {"area": 600})]), "Stated areas"),
        ("a.json", PAGE | {"shapes": [SHAPE | {"group_id": 0}]}, "group_id"),
        ("a.json", PAGE | {"shapes": [SHAPE | {"description": "blurred"}]}, "description"),
        ("a.json", PAGE | {"shapes": [SHAPE | {"kind": "toy"}]}, "kind"),
        ("a.json", PAGE | {"flags": {"night": True}}, "flags"),
        ("a.json", PAGE | {"imageData": "AAAA"}, "Pictures inside"),
        ("a.txt", "0 .5 .5 .2 .2 .9 7", "track_id"),
        ("a.xml", voc(("cat", BOX, "<colour>red</colour>")), "colour"),
        ("a.xml", voc().replace("<size>", "<weather>rain</weather><size>"), "weather"),
        ("x.xml", CVAT.format('group_id="3"'), "group_id"),
        ("x.csv", "filename,class,xmin,ymin,xmax,ymax,depth\na.jpg,cat,1,2,3,4,9", "depth"),
        ("x.json", [{"image": "a.jpg", "annotations": [CREATEML | {"tag": "x"}]}], "tag"),
        ("x.json", [TASK | {"data": {"image": "a.jpg", "camera": "north"}}], "camera"),
        ("x.json", [TASK | {"predictions": [{"result": [{"type": "labels"}]}]}], "Predictions"),
    ],
)
def test_strict_names_each_field_that_would_be_lost(name, content, word):
    put({name: content, "a.jpg": (200, 100)})
    assert word in refusal(evalkit.convert, name, "out", "text-xyxy", strict=True)
    if word.islower():
        evalkit.convert(name, "out.json", "coco", **EXACT)
        assert f'"{word}"' in Path("out.json").read_text()


def test_blank_fields_are_no_loss():
    source = coco([("a", "cat", BOX, {"attributes": {"occluded": False}, "segmentation": []})])
    source["images"][0] |= {"license": 0, "flickr_url": "", "date_captured": 0}
    source["categories"][0]["supercategory"] = "none"
    assert evalkit.convert(source, "out", "yolo", strict=True).boxes == 1


def test_a_results_list_with_file_names_stays_one():
    rows = [
        {"image_id": 4, "category_id": 3, "bbox": [1, 2, 3, 4], "score": 0.5, "file_name": "a.jpg"}
    ]
    evalkit.convert(rows, "out.json", "coco", strict=True, verify=True)
    assert json.loads(Path("out.json").read_text()) == rows


def test_class_fields_that_a_merge_cannot_keep_are_counted():
    other = rich("b")
    other["categories"][0]["keypoints"] = ["ear", "paw"]
    put({"a.json": rich(), "b.json": other})
    message = refusal(evalkit.convert, ["a.json", "b.json"], "out.json", "coco", strict=True)
    assert "keypoints of cat" in message
