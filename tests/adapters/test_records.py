"""One reader for the rows that models and tools write."""

import json
from types import SimpleNamespace

import numpy as np
import pandas
import polars
import pytest
from support import coco, put, refusal, results

import evalkit

BOXES = [("a", "cat", (10, 20, 30, 40)), ("b", "dog", (100, 10, 50, 30))]
TRUTH = coco(BOXES, ("a", "b", "c"))
CORNERS = {"a": (10, 20, 40, 60), "b": (100, 10, 150, 40)}
ROWS = [
    {"filename": f"{stem}.jpg", "class": name, "score": 0.9}
    | dict(zip(("xmin", "ymin", "xmax", "ymax"), CORNERS[stem], strict=True))
    for stem, name, _ in BOXES
]


def lines(*records):
    return "\n".join(map(json.dumps, records))


def box(stem, *keys):
    return dict(zip(keys, CORNERS[stem], strict=True))


PIPELINE = {
    f"{stem}.jpg": [{"score": 0.9, "label": name, "box": box(stem, "xmin", "ymin", "xmax", "ymax")}]
    for stem, name, _ in BOXES
} | {"c.jpg": []}
FILES = {
    "flat rows": {"d.json": ROWS},
    "lines": {"d.jsonl": lines(*ROWS)},
    "lines called .json": {"d.json": lines(*ROWS)},
    "COCO's rows as lines": {"d.jsonl": lines(*results([(*each, 0.9) for each in BOXES]))},
    "pipeline": {"d.json": PIPELINE},
    "post-processing": {
        "d.json": {
            f"{s}.jpg": {"scores": [0.9], "labels": [n], "boxes": [CORNERS[s]]}
            for n, s in enumerate("ab", 1)
        }
    },
    "Ultralytics, with an empty image": {
        f"d/{s}.json": [
            {"name": n, "class": 7, "confidence": 0.9, "box": box(s, "x1", "y1", "x2", "y2")}
        ]
        for s, n, _ in BOXES
    }
    | {"d/c.json": []},
    "Ultralytics' frame": {
        f"d/{s}.csv": f'name,class,confidence,box\n{n},7,0.9,"{box(s, "x1", "y1", "x2", "y2")}"'
        for s, n, _ in BOXES
    },
    "YOLOv5's centres": {
        "d/a.csv": ",xcenter,ycenter,width,height,confidence,class,name\n0,25,40,30,40,.9,0,cat",
        "d/b.csv": ",xcenter,ycenter,width,height,confidence,class,name\n0,125,25,50,30,.9,1,dog",
    },
    "Roboflow": {
        f"d/{s}.jpg.json": {
            "image": {"width": 200, "height": 100},
            "predictions": [
                {
                    "x": x + w / 2,
                    "y": y + h / 2,
                    "width": w,
                    "height": h,
                    "confidence": 0.9,
                    "class": n,
                }
            ],
        }
        for s, n, (x, y, w, h) in BOXES
    },
    "Darknet": {
        "d.json": [
            {
                "frame_id": 9,
                "filename": f"data/{s}.jpg",
                "objects": [
                    {
                        "class_id": 5,
                        "name": n,
                        "confidence": 0.9,
                        "relative_coordinates": {
                            "center_x": (x + w / 2) / 200,
                            "center_y": (y + h / 2) / 100,
                            "width": w / 200,
                            "height": h / 100,
                        },
                    }
                ],
            }
            for s, n, (x, y, w, h) in BOXES
        ]
    },
    "Kaggle": {
        "d.csv": "image_id,PredictionString\na,cat 0.9 10 20 40 60\nb,dog 1 100 10 150 40\nc,"
    },
    "a list in a cell": {
        "d.csv": 'image,label,score,bbox\na,cat,1,"[10, 20, 30, 40]"\nb,dog,1,[100. 10. 50. 30.]'
    },
    "corner and size": {
        "d.csv": "image;label;score;x;y;w;h\na;cat;0,9;10;20;30;40\nb;dog;0,9;100;10;50;30"
    },
    "centre and size": {
        "d.csv": "image,label,score,x,y,w,h\na,cat,1,25,40,30,40\nb,dog,1,125,25,50,30"
    },
}


@pytest.mark.parametrize("producer", FILES)
def test_every_producer_scores_one(producer):
    put(FILES[producer])
    source = next(iter(FILES[producer])).partition("/")[0]
    assert evalkit.evaluate(TRUTH, source, iou=0.99).ap == {"cat": 1, "dog": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "t.csv",
            "images/a.jpg,10,20,40,60,cat\nimages/c.jpg,,,,,\nimages/b.jpg,100,10,150,40,dog",
        ),
        (
            "metadata.jsonl",
            lines(
                *(
                    {"file_name": f"{s}.jpg", "objects": {"bbox": [b], "category": [n]}}
                    for s, n, b in BOXES
                ),
                {"file_name": "c.jpg", "objects": {"bbox": [], "category": []}},
            ),
        ),
    ],
)
def test_labels_keep_their_empty_images(name, content):
    put({name: content})
    assert len(evalkit.read(name).images) == 3
    assert evalkit.evaluate(name, ROWS, iou=0.99).map == 1


def test_a_real_ambiguity_is_named_and_can_be_settled():
    put({"t.csv": "image,label,x,y,w,h\na.jpg,cat,50,50,30,40"})
    message = refusal(evalkit.read, "t.csv")
    assert "a corner and a size or a centre and a size" in message
    assert evalkit.read("t.csv", assume="cxcywh").boxes.xywh.tolist() == [[35, 30, 30, 40]]
    assert "--assume cxcywh" in refusal(evalkit.evaluate, TRUTH, "t.csv", default_score=1)
    put({"d.json": [PIPELINE["a.jpg"], PIPELINE["b.jpg"]]})
    assert "which image" in refusal(evalkit.evaluate, TRUTH, "d.json")


def test_boxes_of_no_class_are_of_the_labels_only_one():
    put({"d.csv": "image_id,PredictionString\na,0.9 10 20 30 40"})
    assert evalkit.evaluate(coco(BOXES[:1], classes=("cat",)), "d.csv").map == 1


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_fault_deep_in_a_large_file_has_its_line(suffix):
    rows = [ROWS[0]] * 9000 + [ROWS[0] | {"ymax": "tall"}]
    table = [ROWS[0], *(row.values() for row in rows)]
    text = (
        lines({}, *rows)[3:]
        if suffix == "jsonl"
        else "\n".join(",".join(map(str, r)) for r in table)
    )
    put({f"d.{suffix}": text})
    assert f"d.{suffix}:{9001 + (suffix == 'csv')}: ymax is 'tall'" in refusal(
        evalkit.read, f"d.{suffix}"
    )


def test_shapes_in_records():
    ring = {"x": [10, 40, 10], "y": [20, 20, 60]}
    row = {"name": "cat", "confidence": 1, "box": box("a", "x1", "y1", "x2", "y2")}
    put({"a.json": [row | {"segments": ring, "keypoints": ring | {"visible": [0.5] * 3}}]})
    own = {
        "segmentation": [[10, 20, 40, 20, 10, 60]],
        "keypoints": [10, 20, 2, 40, 20, 2, 10, 60, 1],
    }
    truth = coco([(*BOXES[0], own)])
    for shape in ("mask", "keypoints"):
        assert evalkit.evaluate(truth, "a.json", shape=shape, sigmas=0.05, iou=0.99).map == 1


def supervision_like(stem, name):
    return SimpleNamespace(
        xyxy=np.array([CORNERS[stem]]),
        confidence=np.array([0.9]),
        class_id=np.array([7]),
        data={"class_name": np.array([name])},
    )


def ultralytics_like(stem, name):
    boxes = SimpleNamespace(
        xyxy=np.array([CORNERS[stem]]), conf=np.array([0.9]), cls=np.array([7.0])
    )
    return SimpleNamespace(
        boxes=boxes, names={7: name}, path=f"/data/{stem}.jpg", orig_shape=(100, 200)
    )


def as_array_of_six(stem, name):
    return np.array([[*CORNERS[stem], 0.9, 1 + (name == "dog")]])


def as_frame(library):
    return lambda stem, _name: library.DataFrame([ROWS["ab".index(stem)]])


MAKERS = [
    supervision_like,
    ultralytics_like,
    as_array_of_six,
    as_frame(pandas),
    as_frame(polars),
    lambda stem, _name: PIPELINE[f"{stem}.jpg"],
    lambda stem, name: {
        "boxes": np.array([CORNERS[stem]]),
        "scores": [1],
        "labels": [9],
        "text_labels": [name],
    },
]
TARGETS = {f"{s}.jpg": {"boxes": [CORNERS[s]], "labels": [n]} for n, s in enumerate("ab", 1)}


@pytest.mark.parametrize("make", MAKERS)
def test_frameworks_objects_go_wherever_data_goes(make):
    found = {f"{stem}.jpg": make(stem, name) for stem, name, _ in BOXES}
    assert evalkit.evaluate(TRUTH, found, iou=0.99).ap == {"cat": 1, "dog": 1}
    assert evalkit.report(TRUTH, found, crosscheck="off", resamples=0).analysis.map == 1
    for sides in ((found, TARGETS), (found.values(), TARGETS.values())):
        evaluator = evalkit.Evaluator(names={1: "cat", 2: "dog"}, iou=0.99)
        evaluator.update(*sides)
        assert evaluator.compute().ap == {"cat": 1, "dog": 1}


@pytest.mark.parametrize("library", [pandas, polars])
def test_whole_data_frames(library):
    frame = library.DataFrame(ROWS)
    assert evalkit.evaluate(TRUTH, frame).map == 1
    assert (
        evalkit.evaluate(library.DataFrame(evalkit.read(TRUTH).to_columns("xyxy")), frame).map == 1
    )
    evaluator = evalkit.Evaluator()
    evaluator.update(frame, frame)
    assert evaluator.compute().ap == {"cat": 1, "dog": 1}


def test_names_that_the_evaluator_cannot_place():
    evaluator = evalkit.Evaluator()
    assert "names=" in refusal(evaluator.update, [PIPELINE["a.jpg"]], [TARGETS["a.jpg"]])
    assert "post_process" in refusal(evaluator.update, {"logits": 1, "pred_boxes": 1}, [])
    named = evalkit.Evaluator(names={1: "cat"})
    named.update([PIPELINE["a.jpg"] + PIPELINE["b.jpg"]], [TARGETS["a.jpg"]])
    assert (named.compute().map, named.compute().unjudged) == (1, {"dog": 1})
