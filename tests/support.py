"""Small helpers for writing input files and running the command."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import evalkit
from evalkit.cli.commands import evalkit_command

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "fixtures" / "demo"
EXAMPLE = ROOT / "fixtures" / "worked_example"


def put(files):
    """Write text, bytes or JSON; a (width, height) tuple becomes a picture."""
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("RGB", content, (len(name) * 7 % 256, sum(name.encode()) % 256, 90)).save(
                path
            )
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )


def tree(folder="."):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes()
        for p in Path(folder).rglob("*")
        if p.is_file()
    }


def cli(*words):
    return CliRunner().invoke(evalkit_command, list(map(str, words)), catch_exceptions=False)


def cli_json(*words):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(cli(*words, "--json").stdout, parse_constant=refuse)


def refusal(function, *arguments, **options):
    with pytest.raises(evalkit.InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def listing(dataset):
    """Sorted (stem, class, xmin, ymin, xmax, ymax) in pixels."""
    dataset = evalkit.in_pixels(dataset)
    boxes = dataset.boxes
    return sorted(
        (
            dataset.images.stems[image],
            dataset.classes.names[label],
            *(round(v, 3) for v in (x, y, x + w, y + h)),
        )
        for image, label, (x, y, w, h) in zip(
            boxes.image, boxes.label, boxes.xywh.tolist(), strict=True
        )
    )


def codes(result):
    return {notice.code: notice.count for notice in result.notices}


def coco(boxes, images=("a", "b"), classes=("cat", "dog"), size=(200, 100)):
    """Boxes are (stem, class, xywh) and optionally a dict of further fields. Ids count from 1."""
    return {
        "images": [
            {"id": id_, "file_name": f"{stem}.jpg", "width": size[0], "height": size[1]}
            for id_, stem in enumerate(images, 1)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(classes, 1)],
        "annotations": [
            {
                "image_id": images.index(stem) + 1,
                "category_id": classes.index(name) + 1,
                "bbox": list(box),
                **dict(*more),
            }
            for stem, name, box, *more in boxes
        ],
    }


def results(rows, **tables):
    """A results list from (stem, class, xywh, score)."""
    return coco([(*row[:3], {"score": row[3]}) for row in rows], **tables)["annotations"]


def voc(*objects, size=(200, 100), head=""):
    """Objects are (class, corners) and optionally more XML."""
    parts = [f"{head}<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>"]
    for name, corners, *more in objects:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        parts.append(f"<object><name>{name}</name>{''.join(more)}<bndbox>{box}</bndbox></object>")
    return "\n".join([*parts, "</annotation>"])
