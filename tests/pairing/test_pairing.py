import unicodedata

import pytest
from support import coco, codes, put, refusal, results, voc

import evalkit
from evalkit.adapters.known_names import COCO_IDS

BOX, OTHER = (10, 20, 30, 40), (100, 20, 30, 40)
TRUTH = [("a", "cat", BOX), ("b", "dog", BOX)]
YOLO_BOX = "0.125 0.4 0.15 0.4"


def row(image_id, category_id, **more):
    return {
        "image_id": image_id,
        "category_id": category_id,
        "bbox": list(BOX),
        "score": 0.9,
        **more,
    }


def test_ids_that_could_be_stems_are_refused_only_if_the_two_disagree():
    truth = coco([("2", "cat", BOX)], images=("2", "1"))
    assert "--join id" in refusal(evalkit.evaluate, truth, [row(1, 1)])
    assert [evalkit.evaluate(truth, [row(1, 1)], join=way).map for way in ("id", "name")] == [1, 0]
    assert evalkit.evaluate(truth, [row(2, 1, file_name="2.jpg")]).map == 1
    assert (
        evalkit.evaluate(coco([("001", "cat", BOX)], images=("001", "002")), [row(1, 1)]).map == 1
    )


@pytest.mark.parametrize("first", [0, 1])
def test_ultralytics_predictions_of_each_version(first):
    put(
        {
            "s/data.yaml": "names: [bird, cat, dog, fox]",
            "s/007.txt": f"1 {YOLO_BOX}",
            "s/b.1.txt": f"2 {YOLO_BOX}",
        }
    )
    put({"s/007.jpg": (200, 100), "s/b.1.jpg": (200, 100)})
    result = evalkit.evaluate("s", [row(7, 1 + first), row("b.1", 2 + first)])
    assert (result.map, result.notices[0].examples) == (1, (f"counting from {first}",))


def test_numbering_without_evidence_is_refused():
    put({"t/a.xml": voc(("dog", (150, 50, 190, 90)))})
    names = ["cat", "dog", "fox"]
    assert "--class-offset" in refusal(evalkit.evaluate, "t", [row("a", 1)], names=names)
    assert evalkit.evaluate("t", [row("a", 1)], names=names, class_offset=0).map == 0


def test_cocos_91_ids_against_80_names():
    names = [f"n{index}" for index in range(80)]
    put({"t/a.xml": voc(("n79", (10, 20, 40, 60)))})
    assert evalkit.evaluate("t", [row("a", COCO_IDS[79])], names=names).ap == {"n79": 1}


def test_names_serve_the_side_that_has_none():
    put({"t/a.txt": f"0 {YOLO_BOX}", "d/a.xml": voc(("dog", (10, 20, 40, 60), "<score>1</score>"))})
    assert "--names" in refusal(evalkit.evaluate, "t", "d")
    assert evalkit.evaluate("t", "d", names=["dog"]).ap == {"dog": 1}


def test_two_unnamed_sides_join_by_index():
    put({"t/a.txt": f"0 {YOLO_BOX}", "d/a.txt": f"0 {YOLO_BOX} 0.9\n2 {YOLO_BOX} 0.5"})
    result = evalkit.evaluate("t", "d", "coco")
    assert (result.ap, result.summary["APs"]) == (
        {"0": pytest.approx(1), "2": None},
        None,
    )
    assert "--images" in refusal(evalkit.evaluate, "t", "d", "voc07")


def test_spellings_join_only_where_one_reading_exists():
    found = coco([("a", "Traffic_Light", BOX, {"score": 1})], classes=("Traffic_Light", "dog"))
    assert (
        evalkit.evaluate(coco([("a", "traffic light", BOX)], classes=("traffic light",)), found).map
        == 1
    )
    twins = ("traffic light", "Traffic light", "dog")
    result = evalkit.evaluate(coco([("a", twins[0], BOX)], classes=twins), found)
    assert result.unjudged == {"Traffic_Light": 1}
    assert "no class name in common" in refusal(evalkit.evaluate, coco([], classes=("fox",)), found)


def test_stems_join_across_extensions_accents_and_flattened_folders():
    stems = ("café", "x.y", "day/1", "night/1")
    decomposed = unicodedata.normalize("NFD", "café")
    put(
        {
            f"d/{name}.txt": f"0 {YOLO_BOX} 0.9"
            for name in (decomposed, "x.y.jpg", "day_1", "night_1")
        }
    )
    assert evalkit.evaluate(coco([(stem, "cat", BOX) for stem in stems], stems), "d").map == 1


def test_colliding_stems_are_never_guessed():
    put(
        {
            "flat/1.txt": f"0 {YOLO_BOX} 0.9",
            "runs/x/a.txt": f"0 {YOLO_BOX} 0.9",
            "runs/y/a.txt": f"0 {YOLO_BOX} 0.9",
        }
    )
    assert "day/1, night/1" in refusal(evalkit.evaluate, coco([], ("day/1", "night/1")), "flat")
    assert "one run to a folder" in refusal(evalkit.evaluate, coco(TRUTH), "runs")


def test_unknown_images_and_classes():
    found = [row(1, 1, score=0.5), row(2, 2), row(9, 1)]
    assert "--unknown-images background" in refusal(evalkit.evaluate, coco(TRUTH), found)
    assert evalkit.evaluate(coco(TRUTH), found, unknown_images="skip").ap["cat"] == 1
    assert evalkit.evaluate(coco(TRUTH), found, unknown_images="background").ap["cat"] == 0.5
    found[2] = row(1, 8)
    assert "--unknown-classes skip" in refusal(evalkit.evaluate, coco(TRUTH), found)
    assert codes(evalkit.evaluate(coco(TRUTH), found, unknown_classes="skip")) == {
        "unknown-classes": 1
    }


def test_the_split_that_holds_the_detections_is_used():
    put({f"v/Annotations/{stem}.xml": voc(("cat", (10, 20, 40, 60))) for stem in "abc"})
    put(
        {
            f"v/ImageSets/Main/{name}.txt": text
            for name, text in {"train": "a", "val": "b\nc", "trainval": "a\nb\nc"}.items()
        }
    )
    result = evalkit.evaluate("v", [row("b", 0)], names=["cat"])
    assert (result.map, result.notices[0].examples) == (0.5, ("val",))
    assert evalkit.evaluate("v", [row("b", 0)], names=["cat"], split="all").map == pytest.approx(
        1 / 3
    )
    assert "--split" in refusal(evalkit.evaluate, "v", [], names=["cat"])


def test_equal_scores_rank_by_image_id_or_else_by_name():
    found = results([("a", "cat", OTHER, 0.5), ("b", "cat", BOX, 0.5)], images=("b", "a"))
    truth = coco([("b", "cat", BOX)], images=("b", "a"))
    assert evalkit.evaluate(truth, found).map == 1
    put({"t/a.xml": voc(), "t/b.xml": voc(("cat", (10, 20, 40, 60)))})
    assert evalkit.evaluate("t", truth | {"annotations": found}).map == 0.5


def test_detections_without_scores():
    assert "--default-score" in refusal(evalkit.evaluate, coco(TRUTH), coco(TRUTH))
    assert "swapped" in refusal(evalkit.evaluate, [row(1, 1)], coco(TRUTH))
    assert evalkit.evaluate(coco(TRUTH), coco(TRUTH), default_score=1).map == 1


def test_a_detector_that_wrote_nothing(tmp_path):
    (tmp_path / "empty").mkdir()
    assert evalkit.evaluate(coco(TRUTH), "empty").map == 0
    assert "no images" in refusal(evalkit.evaluate, "empty", [])


@pytest.mark.parametrize("folder", ["runs/detect/predict/labels", "labels/found"])
def test_predictions_inside_the_dataset_are_no_labels(folder):
    put({"s/labels/a.txt": f"0 {YOLO_BOX}", f"s/{folder}/a.txt": f"0 {YOLO_BOX} 0.9"})
    result = evalkit.evaluate("s", f"s/{folder}")
    assert (result.map, codes(result)) == (1, {"predictions-among-labels": 1})


def test_a_backup_beside_annotations_is_passed_over():
    put({f"v/{folder}/a.xml": voc(("cat", (1, 2, 3, 4))) for folder in ("Annotations", "old")})
    dataset = evalkit.read("v")
    assert (len(dataset.boxes), codes(dataset)) == (1, {"copies-of-annotations": 1})


def test_stems_that_match_better_than_ids_are_not_taken_for_ids():
    # The files are 2 to 7 and their ids 1 to 6. The detections name stems, and one that is absent.
    images = tuple(map(str, range(2, 8)))
    truth = coco([(stem, "cat", (int(stem) * 20, 0, 9, 9)) for stem in images], images)
    by_stem = [row(n, 1, bbox=[n * 20, 0, 9, 9]) for n in range(1, 7)]
    assert "--join" in refusal(evalkit.evaluate, truth, by_stem)
    assert (
        evalkit.evaluate(truth, [r | {"image_id": r["image_id"] - 1} for r in by_stem[1:]]).map
        > 0.8
    )


def test_numbers_in_a_spreadsheet_find_stems_and_category_ids():
    truth = coco([("007", "dog", BOX)], ("007",), ("cat", "dog", "fox"))
    truth["categories"][1]["id"] = truth["annotations"][0]["category_id"] = 3
    truth["categories"][2]["id"] = 4
    put({"d.csv": "image,class,xmin,ymin,xmax,ymax,score\n7,3,10,20,40,60,0.9"})
    assert evalkit.evaluate(truth, "d.csv").map == 1
