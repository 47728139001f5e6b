"""LVIS, Open Images and DOTA, rule by rule. benchmarks/outside_checks.py runs their own code."""

import pytest
from support import coco, put, results

import evalkit

BOX, FAR = (10, 10, 30, 30), (120, 40, 30, 30)


def lvis(boxes, **tables):
    truth = coco(boxes, **tables)
    for image in truth["images"]:
        image |= {"neg_category_ids": [1], "not_exhaustive_category_ids": []}
    for category, frequency in zip(truth["categories"], "rf", strict=True):
        category["frequency"] = frequency
    return truth


def test_lvis_figures_go_by_frequency():
    truth = lvis([("a", "cat", BOX), ("a", "dog", FAR, {"iscrowd": 1})])
    summary = evalkit.evaluate(truth, results([("a", "cat", BOX, 1)]), "lvis").summary
    assert (
        " ".join(summary) == "AP AP50 AP75 APs APm APl APr APc APf AR@300 ARs@300 ARm@300 ARl@300"
    )
    assert [summary[key] for key in ("AP", "APr", "APc", "APf")] == [0.5, 1, None, 0]
    (notice,) = evalkit.evaluate(truth, results([("a", "cat", BOX, 1)])).notices
    assert "--protocol lvis" in notice.advice


@pytest.mark.parametrize(("others", "ap"), [(299, 1), (300, 0)])
def test_detections_that_lvis_drops_still_use_up_places(others, ap):
    found = results(
        [("a", "dog", (n, 0, 9, 9), 0.9) for n in range(others)] + [("a", "cat", BOX, 0.1)]
    )
    assert evalkit.evaluate(lvis([("a", "cat", BOX)]), found, "lvis", classes="cat").map == ap


def test_an_object_that_lvis_ignores_absorbs_one_detection():
    truth = lvis([("a", "cat", BOX), ("a", "cat", FAR, {"ignore": 1})])
    found = results([("a", "cat", FAR, 0.9), ("a", "cat", FAR, 0.8), ("a", "cat", BOX, 0.7)])
    assert evalkit.evaluate(truth, found, "lvis").map == 0.5


def open_images(truth, found, labels="", **options):
    put(
        {
            "t/boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n" + truth,
            "t/class-descriptions.csv": "/m/a,Animal\n/m/c,Cat\n/m/d,Dog",
            "d.csv": "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\n" + found,
            "labels.csv": "ImageID,Source,LabelName,Confidence\n" + labels,
            "tree.json": {
                "LabelName": "/m/root",
                "Subcategory": [
                    {
                        "LabelName": "/m/a",
                        "Subcategory": [{"LabelName": "/m/c"}, {"LabelName": "/m/d"}],
                    }
                ],
            },
        }
    )
    return evalkit.evaluate(
        "t/boxes.csv", "d.csv", "openimages", image_labels="labels.csv", **options
    )


def test_a_group_is_one_object_that_is_found_once():
    truth = "a,/m/c,0,.8,0,.8,1\na,/m/c,.1,.2,.1,.2,0\na,/m/c,.9,1,.9,1,0"
    # The second is a duplicate, and so tries the group; the third is in the group too.
    found = (
        "a,/m/c,.9,.1,.2,.1,.2\na,/m/c,.8,.1,.2,.1,.21\na,/m/c,.7,.4,.5,.4,.5\na,/m/c,.6,.9,1,.9,1"
    )
    result = open_images(truth, found)
    assert result.match_table()["outcome"].tolist() == ["true_positive"] * 2 + [
        "ignored",
        "true_positive",
    ]
    assert (result.map, result.objects.tolist()) == (1, [3])


@pytest.mark.parametrize(
    ("label", "cat", "animal"),
    [("b,v,/m/d,0", 1, 1), ("b,v,/m/a,0", 0.5, 0.5), ("b,v,/m/d,1", 1, 0.5)],
)
def test_labels_go_up_the_hierarchy_if_present_and_down_if_absent(label, cat, animal):
    found = "\n".join(
        f"{image},/m/{code},{score},0,.5,0,.5"
        for code in "ca"
        for image, score in (("b", 0.9), ("a", 0.5))
    )
    result = open_images("a,/m/c,0,.5,0,.5,0", found, label, hierarchy="tree.json")
    assert result.ap == {"Animal": animal, "Cat": cat, "Dog": None}


def test_labels_that_are_expanded_already_are_not_doubled():
    truth = "a,/m/c,0,.5,0,.5,0\na,/m/a,0,.5,0,.5,0"
    assert open_images(truth, "a,/m/a,1,0,.5,0,.5", hierarchy="tree.json").ap["Animal"] == 1


@pytest.mark.parametrize(("right", "ap"), [(4020, 0), (4020.1, 1)])
def test_dota_needs_more_than_half(right, ap):
    put(
        {
            "t/p1.txt": "imagesource:x\ngsd:0.1\n4000 7 4040 7 4040 9 4000 9 ship 0\n"
            "1 1 9 1 9 9 1 9 ship 2"
        }
    )
    put({"d/Task1_ship.txt": f"p1 0.5 4000 7 {right} 7 {right} 9 4000 9"})
    assert evalkit.evaluate("t", "d", "dota").map == ap
    assert evalkit.evaluate("t", "d").map == 1
