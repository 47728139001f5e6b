"""What the first release wrote reads back whole."""

import json

import pytest
from support import ROOT

import evalkit

STORED = ROOT / "fixtures" / "version_1"


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_it_reads_back_whole(path):
    source = json.loads((STORED / f"{path.parent.name}.json").read_text("utf-8"))
    name = path.name.partition(".")[0]
    holds = next(format.holds for format in evalkit.formats() if format.name == name)
    stem = {image["id"]: image["file_name"][:-4] for image in source["images"]}
    size = {
        image["file_name"][:-4]: (image["width"], image["height"]) for image in source["images"]
    }
    label = {category["id"]: category["name"] for category in source["categories"]}
    expected = sorted(
        (
            stem[a["image_id"]],
            label[a["category_id"]],
            *a["bbox"],
            a.get("score", -1),
            a.get("difficult", 0) * ("difficult" in holds),
        )
        for a in source["annotations"]
    )

    stored = evalkit.read(path, name)
    boxes, rows = stored.boxes, []
    for at, image in enumerate(boxes.image):
        its = stored.images.stems[image]
        scale = size[its] * 2 if stored.unit == "fractions" else 1
        score = boxes.score[at] if boxes.scored else -1
        xywh = (boxes.xywh[at] * scale).round(6)
        rows.append((its, stored.classes.names[boxes.label[at]], *xywh, score, boxes.difficult[at]))
    assert sorted(rows) == expected
    if "splits" in holds:
        members = {
            k: sorted(stored.images.stems[row] for row in v)
            for k, v in stored.images.splits.items()
        }
        assert (members["train"], members["val"]) == (["a", "empty"], ["b"])
    if "unused classes" in holds and name != "label-studio":  # it had no labelling config
        assert stored.classes.names == tuple(label.values())
