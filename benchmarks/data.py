"""Seeded benchmark data. The seed also varies the JSON's spacing and the order of its rows."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shape_data
from PIL import Image
from shape_data import HEIGHT, WIDTH


@dataclass(frozen=True)
class Shape:
    images: int
    classes: int
    objects: int
    detections: int  # per image
    polygons: bool = False
    side: float = 70  # of a typical box
    extra: str = ""  # what shape_data adds to the records


SHAPES = {
    "small": Shape(200, 20, 1_400, 100),
    "voc": Shape(5_000, 20, 15_000, 40),
    "coco": Shape(5_000, 80, 36_000, 100, polygons=True),
    "dense": Shape(1_500, 1, 1_500 * 147, 300, side=28),
    "large": Shape(50_000, 365, 750_000, 100),
    "lvis": Shape(5_000, 1_203, 60_000, 300, extra="lvis"),
    "masks": Shape(5_000, 80, 36_000, 40, polygons=True, extra="masks"),
    "keypoints": Shape(5_000, 1, 11_000, 20, extra="keypoints"),
    "oriented": Shape(1_500, 1, 1_500 * 147, 300, side=28, extra="oriented"),
    "rows": Shape(10_000, 80, 72_000, 100),
    "crowded": Shape(1, 1, 20_000, 20_000, side=28),
    "classes": Shape(5_000, 5_000, 36_000, 100),
}
SHAPES |= {
    f"{name}_x10": replace(shape, images=10 * shape.images, objects=10 * shape.objects)
    for name, shape in SHAPES.items()
    if shape.extra
}


def random_boxes(rng, count, shape):
    spread = 0.25 if shape.classes == 1 else 0.8
    size = shape.side * np.exp(rng.normal(0, spread, (count, 1)) + rng.normal(0, 0.25, (count, 2)))
    size = size.clip(2, [WIDTH - 1, HEIGHT - 1])
    return np.hstack([rng.random((count, 2)) * ([WIDTH, HEIGHT] - size), size])


def random_classes(rng, count, shape):
    weights = 1 / np.arange(1, shape.classes + 1)
    return rng.choice(shape.classes, count, p=weights / weights.sum())


def make_truth(shape, seed):
    rng = np.random.default_rng([seed, 0])
    busy = rng.gamma(1000 if shape.classes == 1 else 1.5, size=shape.images)
    image = np.sort(rng.choice(shape.images, shape.objects, p=busy / busy.sum()))
    # Objects in one image tend to share a class.
    theme = random_classes(rng, shape.images, shape)[image]
    label = np.where(rng.random(len(image)) < 0.5, theme, random_classes(rng, len(image), shape))
    crowd = rng.random(len(image)) < 0.01 * shape.polygons
    return {
        "image": image,
        "label": label,
        "box": random_boxes(rng, len(image), shape).round(2),
        "crowd": crowd,
    }


def make_detections(shape, truth, seed, model):
    """Good boxes, loose ones around the objects, and clutter, up to each image's quota."""
    rng = np.random.default_rng([seed, model])
    objects = len(truth["image"])
    near = np.concatenate(
        [np.flatnonzero(rng.random(objects) < 0.85), rng.integers(objects, size=2 * objects)]
    )
    is_good = np.arange(len(near)) < len(near) - 2 * objects
    looseness = np.where(is_good, 0.07 / model**0.2, 0.25)[:, None]
    box = truth["box"][near]
    box = box + rng.normal(0, 1, box.shape) * looseness * np.tile(box[:, 2:], 2)
    confused = rng.random(len(near)) < np.where(is_good, 0.06, 0.3)
    label = np.where(confused, random_classes(rng, len(near), shape), truth["label"][near])
    clutter = shape.images * shape.detections

    image = np.concatenate(
        [truth["image"][near], np.repeat(np.arange(shape.images), shape.detections)]
    )
    label = np.concatenate([label, random_classes(rng, clutter, shape)])
    box = np.vstack([box, random_boxes(rng, clutter, shape)])
    box[:, 2:] = box[:, 2:].clip(1)
    logit = np.concatenate([np.where(is_good, 1.0, -1.5), np.full(clutter, -3.5)])
    score = 1 / (1 + np.exp(-logit - rng.normal(0, 1.1, len(logit))))
    order = np.lexsort((-score, image))
    order = order[
        np.arange(len(order)) - np.searchsorted(image[order], image[order]) < shape.detections
    ]
    return {
        "image": image[order],
        "label": label[order],
        "box": box[order].round(2),
        "score": score[order].round(5),
    }


def write_json(path, records, seed, head="[", tail="]"):
    separators = [(", ", ": "), (",", ":")][seed % 2]
    with path.open("w") as file:
        file.write(head)
        for at, record in enumerate(records):
            file.write(separators[0] * bool(at) + json.dumps(record, separators=separators))
        file.write(tail)


def rows_of(columns, order):
    for start in range(0, len(order), 100_000):
        block = order[start : start + 100_000]
        yield from zip(*(column[block].tolist() for column in columns.values()), strict=True)


def write_coco(folder, shape, truth, models, seed):
    rng = np.random.default_rng([seed, 9])
    ids = np.sort(rng.choice(20 * shape.images, shape.images, replace=False) + 1)

    def annotations():
        for number, (image, label, box, crowd) in enumerate(
            rows_of(truth, rng.permutation(shape.objects)), 1
        ):
            mask = [shape_data.ellipse_in(box)] if shape.polygons else []
            area = round(box[2] * box[3] * (0.78 if shape.polygons else 1), 2)
            facts = {
                "image_id": int(ids[image]),
                "bbox": box,
                "category_id": label + 1,
                "id": number,
            }
            record = {"segmentation": mask, "area": area, "iscrowd": int(crowd), **facts}
            yield shape_data.label(shape.extra, record)

    tables = {
        "info": {},
        "images": [
            {"id": id_, "file_name": f"{id_:012}.jpg", "width": WIDTH, "height": HEIGHT}
            for id_ in ids.tolist()
        ],
        "categories": [{"id": at + 1, "name": f"class_{at}"} for at in range(shape.classes)],
    }
    if shape.extra == "lvis":
        shape_data.federate(tables, truth, rng)
    write_json(
        folder / "truth.json",
        annotations(),
        seed,
        json.dumps(tables)[:-1] + ', "annotations": [',
        "]}",
    )
    for name, found in models.items():
        # Images in id order, in a data loader's order, or rows grouped by class.
        key = [found["image"], rng.permutation(shape.images)[found["image"]], found["label"]][
            seed % 3
        ]
        records = (
            {"image_id": int(ids[image]), "category_id": label + 1, "bbox": box, "score": score}
            for image, label, box, score in rows_of(found, np.argsort(key, kind="stable"))
        )
        shaped = (shape_data.detection(shape.extra, record, rng) for record in records)
        write_json(folder / f"{name}.json", shaped, seed)


def write_rows(folder, found):
    """The detections as CSV and as JSON Lines, with names for the images and classes."""
    titles = ("image", "class", "xmin", "ymin", "xmax", "ymax", "score")
    with (folder / "found.csv").open("w") as sheet, (folder / "found.jsonl").open("w") as lines:
        print(*titles, sep=",", file=sheet)
        for image, label, (x, y, w, h), score in rows_of(found, np.arange(len(found["image"]))):
            row = (
                f"{image:012}.jpg",
                f"class_{label}",
                x,
                y,
                round(x + w, 2),
                round(y + h, 2),
                score,
            )
            print(*row, sep=",", file=sheet)
            print(json.dumps(dict(zip(titles, row, strict=True))), file=lines)


def write_files(folder, shape, truth, found):
    """VOC XML for the truth, and YOLO files for the detections."""
    pages, lines = ([[] for _ in range(shape.images)] for _ in range(2))
    for image, label, (x, y, w, h), _ in rows_of(truth, np.arange(shape.objects)):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (x, y, x + w, y + h), strict=True)
        sides = "".join(f"\t\t\t<{tag}>{round(value)}</{tag}>\n" for tag, value in corners)
        pages[image].append(
            f"\t<object>\n\t\t<name>class_{label}</name>\n\t\t<pose>Unspecified</pose>\n\t\t<truncated>0"
            f"</truncated>\n\t\t<difficult>0</difficult>\n\t\t<bndbox>\n{sides}\t\t</bndbox>\n\t</object>\n"
        )
    for image, label, (x, y, w, h), score in rows_of(found, np.arange(len(found["image"]))):
        shares = ((x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT, score)
        lines[image].append(f"{label} " + " ".join(f"{share:g}" for share in shares) + "\n")
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth>3</depth></size>"
    for name in ("xml", "yolo", "blanks"):
        (folder / name).mkdir(exist_ok=True)
    blank = io.BytesIO()  # globox reads the sizes from pictures
    Image.new("L", (WIDTH, HEIGHT)).save(blank, "jpeg")
    for image in range(shape.images):
        head = (
            f"<annotation>\n\t<folder>JPEGImages</folder>\n\t<filename>{image:06}.jpg</filename>\n"
            f"\t{size}\n"
        )
        (folder / "xml" / f"{image:06}.xml").write_text(
            head + "".join(pages[image]) + "</annotation>\n"
        )
        (folder / "yolo" / f"{image:06}.txt").write_text("".join(lines[image]))
        (folder / "blanks" / f"{image:06}.jpg").write_bytes(blank.getvalue())
    (folder / "classes.names").write_text("".join(f"class_{at}\n" for at in range(shape.classes)))


def folder_for(root: Path, name: str, seed: int) -> Path:
    """The data of one shape, generated unless it is already there."""
    folder, shape = root / f"{name}-{seed}", SHAPES[name]
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        truth = make_truth(shape, seed)
        names = ["found", "other"] if name in ("small", "coco") else ["found"]
        models = {name: make_detections(shape, truth, seed, at) for at, name in enumerate(names, 1)}
        write_coco(folder, shape, truth, models, seed)
        if name in ("small", "voc"):
            write_files(folder, shape, truth, models["found"])
        if name == "rows":
            write_rows(folder, models["found"])
        (folder / "done").touch()
    return folder
