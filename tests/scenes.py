"""Seeded scenes that are full of ties and edge cases, as COCO data."""

import random

import numpy as np

# Sides whose areas fall on and around COCO's edges, 32 x 32 and 96 x 96.
SIDES = (8, 16, 24, 32, 32, 48, 64, 96, 96, 128)
SIZE = (256, 256)


def scene(seed, *, flags=True, flood=True, images=None):
    """Boxes lie on a coarse grid and scores take few values, so both IoUs and scores often tie."""
    rng = random.Random(seed)
    ids = sorted(rng.sample(range(1000), images or rng.randint(1, 7)))
    classes = list(range(1, rng.randint(2, 5)))

    def box():
        return [
            rng.randrange(0, 64, 8),
            rng.randrange(0, 64, 8),
            rng.choice(SIDES),
            rng.choice(SIDES),
        ]

    def near(x, y, w, h):
        dx, dy, dw = (rng.choice((0, 0, 0, 4, 8)) for _ in range(3))
        return [x + dx, y + dy, w + dw, h]

    objects, detections = [], []
    for image in ids:
        own = []
        for _ in range(rng.choice((0, 1, 3, 6, 12)) or int(image == ids[0])):
            twin = rng.choice(own) if own and rng.random() < 0.4 else None
            bbox = near(*twin["bbox"]) if twin else box()
            own.append(
                {
                    "id": len(objects) + len(own) + 1,
                    "image_id": image,
                    "category_id": twin["category_id"] if twin else rng.choice(classes),
                    "bbox": bbox,
                    "area": rng.choice([bbox[2] * bbox[3]] * 4 + [1024, 9216] * flags),
                    "iscrowd": int(flags and rng.random() < 0.12),
                    "difficult": int(flags and rng.random() < 0.15),
                }
            )
        objects += own
        count = 260 if flood and rng.random() < 0.12 else rng.choice((0, 2, 8, 20))
        for _ in range(count):
            aim = rng.choice(own) if own and rng.random() < 0.7 else None
            right = aim and rng.random() < 0.8
            detections.append(
                {
                    "image_id": image,
                    "category_id": aim["category_id"] if right else rng.choice([*classes, 9]),
                    "bbox": near(*aim["bbox"]) if aim else box(),
                    "score": rng.randint(1, 9) / 10 if rng.random() < 0.7 else rng.random(),
                }
            )
    rng.shuffle(objects)
    rng.shuffle(detections)
    truth = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"p{i:03}.jpg", "width": SIZE[0], "height": SIZE[1]} for i in ids
        ],
        "categories": [{"id": id_, "name": f"c{id_}"} for id_ in [*classes, 9]],
        "annotations": objects,
    }
    rng.shuffle(truth["images"])
    return truth, detections


def per_image(truth, detections):
    """(prediction, target) for each image, in order of id."""

    def columns(rows, image, **keys):
        own = [row for row in rows if row["image_id"] == image]
        corners = np.array([row["bbox"] for row in own], np.float32).reshape(-1, 4)
        corners[:, 2:] += corners[:, :2]
        return {"boxes": corners} | {
            key: np.array([row[field] for row in own])
            for key, field in {"labels": "category_id", **keys}.items()
        }

    return [
        (
            columns(detections, image, scores="score"),
            columns(
                truth["annotations"], image, iscrowd="iscrowd", area="area", difficult="difficult"
            )
            | {"image_id": np.array([image])},
        )
        for image in sorted(entry["id"] for entry in truth["images"])
    ]
