import json

import numpy as np
import pytest
from pycocotools import mask as masks
from pycocotools.coco import COCO
from support import coco, codes, listing, put, refusal

import evalkit
from evalkit.adapters.coco import records as coco_records
from evalkit.adapters.coco import sharing as coco_sharing
from evalkit.adapters.coco.tables import Document, dataset_of
from evalkit.storage.files import HeldFile
from evalkit.storage.pictures import Home

PLAIN = [("a", "cat", (10, 20, 30, 40)), ("b", "dog", (1.5, 2, 3, 4))]
EXPECTED = [("a", "cat", 10, 20, 40, 60), ("b", "dog", 1.5, 2, 4.5, 6)]


def read(document, **options):
    put({"x.json": document})
    return evalkit.read("x.json", **options)


@pytest.mark.parametrize(
    "respell",
    [lambda i: i - 1, lambda i: i * 10**30, float, str, lambda i: f"id-{i}", lambda i: -i],
)
def test_ids_of_any_kind(respell):
    document = coco(PLAIN)
    for entry in document["images"] + document["categories"]:
        entry["id"] = respell(entry["id"])
    for entry in document["annotations"]:
        entry.update(
            id=7, image_id=respell(entry["image_id"]), category_id=respell(entry["category_id"])
        )
    assert listing(read(document)) == EXPECTED


def test_quoted_numbers_nulls_nan_and_windows_paths():
    document = coco(PLAIN)
    document["images"][0].update(file_name="C:\\Data\\a.JPG", width="200", height=None)
    document["annotations"][0].update(
        image_id="1", category_id=1.0, bbox=["10", "20", 30, "40.0"], iscrowd="0"
    )
    document["annotations"][1].update(area=float("nan"), iscrowd=None, note="NaN")
    dataset = read(document)
    assert listing(dataset) == [("C:/Data/a", *EXPECTED[0][1:]), EXPECTED[1]]
    assert dataset.boxes.object_area.tolist() == [1200, 12]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_encodings(encoding):
    text = json.dumps(
        coco([("a", "苍鹭", (1, 1, 2, 2))], classes=("苍鹭",)), ensure_ascii=False, indent=1
    )
    data = text.replace("\n", "\r\n").encode(encoding)
    if encoding == "gbk":
        assert "--encoding" in refusal(read, data)
    assert read(data, encoding="gbk" if encoding != "utf-8" else None).classes.names == ("苍鹭",)


@pytest.mark.parametrize("seed", range(10))
def test_box_of_a_packed_mask_equals_pycocotools(seed):
    pixels = np.random.default_rng(seed).random((37, 41)) < [0.004, 0.3][seed % 2]
    pixels[5, 7] = True
    packed = masks.encode(np.asfortranarray(pixels, np.uint8))
    document = coco([("a", "cat", (), {"segmentation": packed})])
    assert evalkit.read(document).boxes.xywh.tolist() == [masks.toBbox(packed).tolist()]


def test_box_of_polygons_where_the_bbox_is_empty_or_zero():
    polygons = {"segmentation": [[10, 20, 15, 60, 12, 30], [40, 25, 30, 30, 35, 40]]}
    dataset = read(coco([("a", "cat", (), polygons), ("a", "cat", (0, 0, 0, 0), polygons)]))
    assert listing(dataset) == [EXPECTED[0]] * 2


def test_folder_of_splits_with_repeating_ids():
    put(
        {
            "set/train/_annotations.coco.json": coco(PLAIN),
            "set/valid/_annotations.coco.json": coco(
                [("c", "dog", (0, 0, 5, 5))], ("c",), ("dog",)
            ),
            "set/valid/c.jpg": (200, 100),
            "set/README.txt": "exported",
        }
    )
    assert len(evalkit.read("set").boxes) == 3
    assert listing(evalkit.read("set", split="val")) == [("c", "dog", 0, 0, 5, 5)]
    assert "train, valid" in refusal(evalkit.read, "set", split="test")


def test_cocos_own_folder_reads_only_the_instances():
    put(
        {
            f"annotations/{kind}_val2017.json": coco(PLAIN)
            for kind in ("instances", "person_keypoints")
        }
    )
    assert listing(evalkit.read("annotations", split="val2017")) == EXPECTED


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d["images"][1].update(id=1), ["a.jpg", "b.jpg"]),
        (
            lambda d: d["annotations"][1].update(image_id=77),
            ["annotation[1]", "77", "--unknown-images skip"],
        ),
        (lambda d: d["annotations"][1].update(category_id=9), ["9", "--unknown-classes skip"]),
        (lambda d: d["annotations"][1].update(bbox=[1, 2, 3]), ["annotation[1]", "3 numbers"]),
        (
            lambda d: d["annotations"][1].update(bbox=[1, 2, 3, float("inf")]),
            ["annotation[1]", "bbox"],
        ),
        (lambda d: d["annotations"][0].pop("image_id"), ["annotation[0]", "image_id"]),
    ],
)
def test_faults_name_their_place(change, words):
    document = coco(PLAIN)
    change(document)
    message = refusal(read, document)
    assert all(word in message for word in ["x.json", *words]), message


def test_annotations_on_unlisted_images_can_be_skipped():
    document = coco(PLAIN)
    del document["images"][1]
    dataset = read(document, unknown_images="skip")
    assert (listing(dataset), codes(dataset)) == (EXPECTED[:1], {"unknown-images": 1})


def test_syntax_error_gives_the_line():
    assert "x.json:3:" in refusal(read, '{"images": [],\n"annotations": [\n{"a" 1}]}')


def test_pycocotools_object():
    document = coco(PLAIN)
    put(
        {
            "x.json": document
            | {"annotations": [a | {"id": n} for n, a in enumerate(document["annotations"])]}
        }
    )
    assert listing(evalkit.read(COCO("x.json"))) == EXPECTED


@pytest.mark.parametrize("decoy", [{}, {"note": '"},{"' * 9}, {"parts": [{"a": 1}, {"a": 2}]}])
@pytest.mark.parametrize("wrapped", [False, True])
def test_large_files_in_runs_and_helpers(decoy, wrapped, monkeypatch):
    monkeypatch.setenv("EVALKIT_WORKERS", "3")
    monkeypatch.setattr(coco_sharing, "PARTS_WORTH_A_HELPER", 1)
    rows = [
        {"image_id": n * 7919 % 5003, "category_id": n % 5, "bbox": [n, 1, 2, 3], "score": n / 1e5}
        | (decoy if n % 3 else {})
        for n in range(40_000)
    ]
    dataset = read({"annotations": rows} if wrapped else rows)
    assert dataset.boxes.xywh[:, 0].tolist() == list(range(40_000))
    assert [dataset.images.ids[row] for row in dataset.boxes.image] == [
        row["image_id"] for row in rows
    ]
    rows[39_000]["score"] = "high"
    assert "annotation[39000].score" in refusal(read, rows)


def test_parts_from_several_decoders_are_numbered_apart(monkeypatch):
    def decode(pid, ids):
        monkeypatch.setattr(coco_records.os, "getpid", lambda: pid)
        text = json.dumps(
            [{"image_id": i, "category_id": i, "bbox": [0, 0, 1, 1], "score": 1} for i in ids]
        )
        decoders[pid].file = HeldFile("x", text.encode())
        return decoders[pid](slice(1, len(text) - 1))

    decoders = {1: coco_records.Decoder(None), 2: coco_records.Decoder(None)}
    last, middle, first = decode(2, [9, 5]), decode(2, [7, 9]), decode(1, [5, 6])
    dataset = dataset_of(Document(None), [first, middle, last], Home("x"), "", None)
    assert [dataset.images.ids[row] for row in dataset.boxes.image] == [5, 6, 7, 9, 9, 5]
