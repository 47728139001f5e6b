import itertools
import json
import random
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scenes import scene
from support import DEMO, coco, listing, put, tree

import evalkit

FORMATS = [format.name for format in evalkit.formats()]
MAIN = ["coco", "voc", "yolo"]
AWKWARD = [
    "猫",
    "a&b<c>",
    "no",
    "1e3",
    "=SUM(A1)",
    "it's",
    'x"y',
    "a,b;c",
    "#tag",
    "k:v",
    "background",
]


def awkward_data(seed, scored):
    rng = random.Random(seed)
    stems = ("plain", "with space", "dots.in.name", "Ünï", "007", "classes", "sub/inner", "empty")
    width, height = rng.choice([(640, 480), (31, 57), (40_000, 30_000)])
    boxes = []
    for stem in stems[:-1] * 3:
        (x0, x1), (y0, y1) = (
            sorted(rng.uniform(0, side) for _ in "ab") for side in (width, height)
        )
        boxes.append(
            (
                stem,
                rng.choice(AWKWARD),
                (x0, y0, x1 - x0, y1 - y0),
                {"score": rng.random()} if scored else {},
            )
        )
    return evalkit.read(coco(boxes, stems, AWKWARD, (width, height))), (width, height)


def written(dataset, format, name="out", **options):
    suffix = {"cvat": ".xml", "csv": ".csv", "openimages": ".csv"}.get(format, ".json")
    is_folder = {f.name: f.writes for f in evalkit.formats()}[format] == "folder"
    path = name if is_folder else name + suffix
    evalkit.write(dataset, path, format, **options)
    return path


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_every_box_comes_back(format, scored, seed):
    original, size = awkward_data(seed, scored)
    back = evalkit.read(
        written(original, format, verify=True), format if format.startswith("text") else None
    )
    assert back.format == format

    def rows(dataset):
        columns, scale = (
            dataset.to_columns("xyxy"),
            size * 2 if dataset.unit == "fractions" else (1,) * 4,
        )
        numbers = np.column_stack(
            [columns[key] for key in ("xmin", "ymin", "xmax", "ymax", "score")]
        ) * (*scale, 1)
        stems = [dataset.images.stems[row].rpartition("/")[2] for row in dataset.boxes.image]
        return list(
            zip(
                *sorted(
                    zip(zip(stems, columns["class"], strict=True), numbers.tolist(), strict=True)
                ),
                strict=True,
            )
        )

    (names, numbers), (names_back, numbers_back) = rows(original), rows(back)
    assert names_back == names
    assert_allclose(numbers_back, numbers, rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_same_ap_in_all_nine_pairings(seed):
    truth, detections = scene(seed, flags=False)
    expected = reference.voc_ap(truth, detections, "voc")
    labels, found = evalkit.read(truth), evalkit.read(truth | {"annotations": detections})
    paths = {f: (written(labels, f, f"t-{f}"), written(found, f, f"d-{f}")) for f in MAIN}
    for first, second in itertools.product(MAIN, repeat=2):
        result = evalkit.evaluate(paths[first][0], paths[second][1], assume="as-written")
        assert_allclose(result.class_ap, expected, rtol=0, atol=1e-12, err_msg=f"{first}, {second}")


def test_the_demo_is_the_same_in_three_formats():
    from_coco, from_voc, from_yolo = (
        listing(evalkit.read(DEMO / name)) for name in ("coco.json", "voc", "data.yaml")
    )
    assert from_coco == from_voc
    assert [row[:2] for row in from_yolo] == [row[:2] for row in from_coco]
    assert sorted((*row[:2], *map(round, row[2:])) for row in from_yolo) == from_coco


def test_voc_to_yolo_to_coco_scores_the_same_in_pycocotools():
    evalkit.convert(DEMO / "voc", "yolo", "yolo", pictures="copy")
    evalkit.convert("yolo", "truth.json", "coco")
    evalkit.convert(
        DEMO / "baseline.json",
        "found.json",
        "coco",
        ids_from="truth.json",
        names=DEMO / "data.yaml",
    )
    converted, original = (
        reference.pycocotools(*(json.loads(Path(path).read_text()) for path in paths)).stats
        for paths in (("truth.json", "found.json"), (DEMO / "coco.json", DEMO / "baseline.json"))
    )
    assert_allclose(converted, original, rtol=0, atol=1e-12)


JUNK = [
    b"",
    b"-1",
    b"1e999",
    b"NaN",
    b"null",
    b'"',
    b"[",
    b"{}",
    b"[]",
    b"<",
    b"&",
    b"\0",
    b"\xff",
    b"\n",
    b",",
    b"9" * 40,
    b"../",
    b" ",
    b"true",
    b"1e308",
    b"\\ud800",
]


def mutated(data, rng):
    tokens = list(re.finditer(rb'"[^"]*"|[\w.]+|\S', data))
    if not tokens:
        return rng.choice(JUNK)
    start, end = rng.choice(tokens).span()
    return rng.choice(
        [
            data[:start] + rng.choice(JUNK) + data[end:],
            data[:start] + rng.choice(JUNK) + data[end:],
            data[:start] + rng.choice(tokens)[0] + data[end:],
            data[:start] + rng.choice(JUNK) + data[start:],
            data[:start] + data[end + rng.randrange(40) :],
            data[:start],
        ]
    )


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_gives_a_result_or_an_input_error(format):
    rng = random.Random(format)
    boxes = [
        ("a", "cat", (10, 20, 30, 40), {"score": 0.5}),
        ("b", "dog", (5, 5, 50, 50), {"score": 0.7, "iscrowd": 1}),
    ]
    truth = evalkit.read(coco(boxes))
    path = written(truth, format)
    files, outcomes = tree(), set()
    for attempt in range(150):
        name = rng.choice(sorted(files))
        put(files | {name: mutated(files[name], rng)})
        named = format if attempt % 2 or format.startswith("text") else None
        copy, to = f"../{Path.cwd().name}-{attempt}", FORMATS[attempt % len(FORMATS)]
        for action in (
            partial(evalkit.evaluate, truth, path, "coco", dets_format=named),
            partial(evalkit.check, path, named),
            partial(evalkit.convert, path, copy, to, source_format=named),
        ):
            try:
                action().to_dict()
                outcomes.add("result")
            except evalkit.InputError:
                outcomes.add("refusal")
    assert outcomes == {"result", "refusal"}
