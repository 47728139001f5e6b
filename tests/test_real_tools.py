"""The recipes against the real libraries, and our output in the tools that read it.

Run with `pytest -m heavy`, after installing the `tools` extra.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shape_scenes import mask_scene, pose_scene, turned
from support import DEMO, ROOT, coco, put

import evalkit

pytestmark = pytest.mark.heavy
RECIPES = dict(
    re.findall(
        r"(?ms)^## ([^\n]+)\n\n```python\n(.*?)^```", (ROOT / "docs/recipes.md").read_text("utf-8")
    )
)
FEW = [f"street_00{n}.jpg" for n in (1, 2, 3)]


@pytest.fixture(autouse=True)
def _offline_ultralytics(monkeypatch, tmp_path):
    monkeypatch.setenv("YOLO_OFFLINE", "1")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))


def untrained_yolo(kind=""):
    """Its biases are raised so that it reports something."""
    from ultralytics import YOLO

    model = YOLO(f"yolo11n{kind}.yaml")
    for branch in model.model.model[-1].cv3:
        branch[-1].bias.data[0] = 0
    model.model.names = {index: f"class {index}" for index in model.model.names} | {0: "car"}
    return model


@pytest.mark.parametrize("name", ["Hugging Face", "Ultralytics", "torchvision", "supervision"])
def test_recipe(name):
    import torch
    import torchvision

    evalkit.convert(DEMO / "coco.json", "labels.json", "coco", only_images=FEW)
    put({f"images/{picture}": (DEMO / "images" / picture).read_bytes() for picture in FEW})
    untrained_yolo().save("best.pt")
    detector = torchvision.models.detection.ssdlite320_mobilenet_v3_large
    torch.save(detector(weights_backbone=None, num_classes=8), "model.pt")
    done = subprocess.run([sys.executable, "-c", RECIPES[name]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Confirmed by pycocotools" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("kind", "shape"), [("", "box"), ("-seg", "mask"), ("-obb", "oriented"), ("-pose", "keypoints")]
)
def test_ultralytics_results_equal_its_own_files(kind, shape):
    (result,) = untrained_yolo(kind).predict(
        DEMO / "images" / FEW[0], conf=0.1, max_det=4, verbose=False
    )
    if shape == "mask":  # an untrained model's masks are empty
        import torch

        boxes, masks = torch.tensor([[10.0, 20, 90, 80, 0.9, 0]]), torch.zeros(1, 300, 480)
        masks[0, 20:80, 10:50] = masks[0, 60:80, 10:90] = 1
        result.update(boxes=boxes, masks=masks)
    stem = Path(FEW[0]).stem
    result.save_txt(f"txt/{stem}.txt", save_conf=True)
    put({f"json/{stem}.json": result.to_json(), f"csv/{stem}.csv": result.to_csv()})
    evalkit.convert([result], "truth.json", "coco", drop_scores=True)
    for source in ([result], {FEW[0]: result.to_df()}, "txt", "json", "csv"):
        scored = evalkit.evaluate(
            "truth.json",
            source,
            shape=shape,
            iou=0.9,
            kpt_shape=(17, 3) if shape == "keypoints" else None,
        )
        assert (scored.map, source) == (1, source)


@pytest.mark.parametrize("layout", ["XYXY", "XYWH", "CXCYWH", "XYWHR", "CXCYWHR", "XYXYXYXY"])
def test_torchvisions_boxes_in_every_format(layout):
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    is_turned = layout[-1] == "R" or len(layout) == 8
    plain = turned((50, 40, 80, 10), 0.4) if is_turned else [10, 20, 40, 60]
    boxes = tv_tensors.BoundingBoxes(
        torch.tensor([plain], dtype=torch.float32),
        format="XYXYXYXY" if is_turned else "XYXY",
        canvas_size=(100, 200),
    )
    found = {
        "boxes": convert_bounding_box_format(boxes, new_format=layout),
        "labels": torch.tensor([1]),
        "scores": torch.tensor([1.0]),
    }
    evaluator = evalkit.Evaluator(iou=0.999)
    evaluator.update([found], [{"boxes": boxes, "labels": torch.tensor([1])}])
    assert (evaluator.compute().map, evaluator.compute().shape == "oriented") == (1, is_turned)


def test_supervisions_sinks():
    import supervision as sv

    found = sv.Detections(
        np.array([[10.0, 20, 40, 60]]),
        None,
        np.array([0.9]),
        np.array([3]),
        data={"class_name": np.array(["cat"])},
    )
    for sink, name in ((sv.CSVSink, "d.csv"), (sv.JSONSink, "d.json")):
        with sink(name) as out:
            out.append(found, {"image": "a.jpg"})
        assert evalkit.evaluate(coco([("a", "cat", (10, 20, 30, 40))]), name).map == 1


def with_pictures(truth):
    put(
        {
            "t.json": truth
            | {"annotations": [each | {"iscrowd": 0} for each in truth["annotations"]]}
        }
    )
    put({image["file_name"]: (image["width"], image["height"]) for image in truth["images"]})
    return "t.json"


@pytest.mark.parametrize(
    ("shape", "task"),
    [("box", "detect"), ("mask", "segment"), ("oriented", "obb"), ("keypoints", "pose")],
)
def test_ultralytics_trains_on_our_yolo(shape, task):
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    source = with_pictures((pose_scene if shape == "keypoints" else mask_scene)(3)[0])
    done = evalkit.convert(source, "set", "yolo", shape=shape, pictures="copy")
    data = check_det_dataset(str(Path("set/data.yaml").absolute()))
    labels = YOLODataset(data["train"], data=data, task=task).labels
    assert len(labels) == done.images
    assert sum(len(each["cls"]) for each in labels) >= 0.8 * done.boxes  # it drops repeated rows


@pytest.mark.parametrize("make", [mask_scene, pose_scene])
def test_labelme_datumaro_and_label_studio_open_our_shapes(make):
    import datumaro
    from label_studio_sdk.label_interface import LabelInterface
    from labelme._label_file import read_label_file

    source = with_pictures(make(3)[0])
    boxes = evalkit.convert(source, "lm", "labelme", pictures="copy").boxes
    assert (
        sum(len(read_label_file(str(path)).shapes) for path in Path("lm").glob("*.json")) >= boxes
    )
    evalkit.convert(source, "cvat/annotations.xml", "cvat")
    loaded = datumaro.Dataset.import_from("cvat/annotations.xml", "cvat")
    assert any(
        each.attributes.get("difficult") is True for item in loaded for each in item.annotations
    )
    evalkit.convert(source, "ls.json", "label-studio", url_prefix="/data/local-files/?d=")
    interface = LabelInterface(Path("ls.label_config.xml").read_text())
    interface.validate()
    for task in json.loads(Path("ls.json").read_text()):
        assert all(map(interface.validate_region, task["annotations"][0]["result"]))


def test_torchvision_and_datumaro_open_our_trees():
    import datumaro
    from torchvision.datasets import Kitti, VOCDetection

    options = {"pictures": "copy", "rename": {"car": "vehicle:car"}}
    boxes = evalkit.convert(DEMO / "coco.json", "VOCdevkit/VOC2012", "voc", **options).boxes
    assert sum(len(target["annotation"]["object"]) for _, target in VOCDetection(".")) == boxes
    loaded = datumaro.Dataset.import_from("VOCdevkit/VOC2012", "voc_detection").get_subset("train")
    assert sum(len(item.annotations) for item in loaded) == boxes
    evalkit.convert(DEMO / "coco.json", "Kitti/raw", "kitti", pictures="copy")
    assert sum(len(target) for _, target in Kitti(".")) == boxes
    loaded = datumaro.Dataset.import_from("Kitti/raw", "kitti_detection")
    assert sum(len(item.annotations) for item in loaded) == boxes
