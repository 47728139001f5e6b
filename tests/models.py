"""Generated labels, with honest models of every quality and with the usual mistakes of export."""

import numpy as np

WIDTH, HEIGHT = 640, 480


def _boxes(rng, count, side):
    size = (side * np.exp(rng.normal(0, 0.5, (count, 2)))).clip(4, [WIDTH - 1, HEIGHT - 1])
    return np.hstack([rng.random((count, 2)) * ([WIDTH, HEIGHT] - size), size])


def labels(rng, images, classes, per_image=3, side=90):
    count = max(rng.poisson(images * per_image), 1)
    weights = 1 / np.arange(1, classes + 1) ** rng.choice([0, 1])
    columns = (
        np.sort(rng.integers(images, size=count)) + 1,
        rng.choice(classes, count, p=weights / weights.sum()) + 1,
        _boxes(rng, count, side).round(1),
    )
    return {
        "images": [
            {"id": id_, "file_name": f"{id_:05}.jpg", "width": WIDTH, "height": HEIGHT}
            for id_ in range(1, images + 1)
        ],
        "categories": [{"id": id_, "name": f"c{id_}"} for id_ in range(1, classes + 1)],
        "annotations": [
            {"image_id": image, "category_id": label, "bbox": box}
            for image, label, box in zip(*(column.tolist() for column in columns), strict=True)
        ],
    }


def model(rng, truth, recall=0.85, looseness=0.05, confusion=0.05, clutter=1.0, twins=False):
    """With `twins`, each class is taken for one other; else for any."""
    images, classes = len(truth["images"]), len(truth["categories"])
    twin = rng.permutation(classes) + 1
    rows = []
    for each in truth["annotations"]:
        if rng.random() < recall:
            box, label = np.array(each["bbox"]), each["category_id"]
            box = box + rng.normal(0, looseness, 4) * np.tile(box[2:], 2)
            if rng.random() < confusion:
                label = twin[label - 1] if twins else rng.integers(classes) + 1
            rows.append((each["image_id"], label, box, rng.beta(4, 2)))
    for box in _boxes(rng, rng.poisson(images * clutter), rng.choice([40, 90, 250])):
        rows.append((rng.integers(images) + 1, rng.integers(classes) + 1, box, rng.beta(2, 4)))
    return [
        {"image_id": int(i), "category_id": int(c), "bbox": np.abs(b).round(2).tolist(), "score": s}
        for i, c, b, s in rows
    ]


def weak_model(seed):
    """Labels, and a weak, a random or a confused model of them."""
    rng = np.random.default_rng(seed)
    images, classes = int(np.exp(rng.uniform(0, 4.7))), rng.choice([1, 2, 3, 5, 20])
    truth = labels(rng, images, classes, rng.choice([1, 3, 8]), rng.choice([30, 90, 300]))
    traits = [
        {"recall": rng.uniform(0.1, 0.9), "looseness": rng.uniform(0.1, 0.5), "confusion": 0.3},
        {"recall": 0},
        {"confusion": 1},
        {"confusion": rng.uniform(0.2, 0.5), "twins": True},
    ][seed % 4]
    return truth, model(rng, truth, clutter=rng.choice([0.5, 3, 10]), **traits)


def _rebox(change):
    return lambda truth, rows: (truth, [row | {"bbox": change(*row["bbox"])} for row in rows])


def _synonym(truth, rows):
    names = {each["id"]: each["name"] for each in truth["categories"]} | {3: "other name"}
    return truth, [row | {"category_name": names[row["category_id"]]} for row in rows]


def _swapped(truth, rows):
    last = len(truth["categories"])
    swap = {last: last - 1, last - 1: last}
    return truth, [r | {"category_id": swap.get(r["category_id"], r["category_id"])} for r in rows]


def _next_image(truth, rows):
    return truth, [row | {"image_id": row["image_id"] % len(truth["images"]) + 1} for row in rows]


MISTAKES = {
    "corners as sizes": _rebox(lambda x, y, w, h: [x, y, x + w, y + h]),
    "centres as corners": _rebox(lambda x, y, w, h: [x + w / 2, y + h / 2, w, h]),
    "a synonym": _synonym,
    "two classes swapped": _swapped,
    "image ids off by one": _next_image,
    "the run appended twice": lambda truth, rows: (truth, rows * 2),
    "labels among the detections": lambda truth, rows: (
        truth,
        rows + [each | {"score": 1} for each in truth["annotations"]],
    ),
}
