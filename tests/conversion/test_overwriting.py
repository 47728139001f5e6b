"""What --overwrite may touch, and where a destination may lie."""

import gzip
import shutil
from pathlib import Path

import pytest
import yaml
from support import DEMO, cli, coco, put, refusal, tree, voc

import evalkit

BOX = (10, 20, 30, 40)
PETS = coco([("a", "cat", BOX), ("b", "dog", BOX)])
FOLDERS = ["coco", "voc", "yolo", "labelme", "kitti", "text-xyxy"]


def split_pets(**members):
    stems = tuple("".join(members.values()))
    source = coco([(stem, "cat", (n, 2, 30, 40)) for n, stem in enumerate(stems)], stems)
    for image in source["images"]:
        image["split"] = next(name for name in members if image["file_name"][0] in members[name])
    return source


@pytest.mark.parametrize("format", FOLDERS)
def test_only_the_written_split_is_replaced(format):
    evalkit.convert(split_pets(train="ab", val="cd"), "out", format)
    evalkit.convert(split_pets(val="ce"), "out", format, overwrite=True, verify=True)
    stems = {
        name: evalkit.read("out", format, split=name).images.stems for name in ("train", "val")
    }
    assert stems == {"train": ("a", "b"), "val": ("c", "e")}
    assert len(evalkit.read("out", format).images) == 4


def test_the_lists_of_splits_and_classes_keep_what_stays():
    for format in ("yolo", "voc"):
        evalkit.convert(split_pets(train="a", val="b"), format, format)
        other = coco([("c", "fox", BOX), ("c", "cat", BOX)], ("c",), ("fox", "cat"))
        other["images"][0]["split"] = "val"
        evalkit.convert(other, format, format, overwrite=True)
        assert evalkit.read(format).classes.names == ("cat", "dog", "fox")
    assert [row[0] for row in Path("yolo/labels/val/c.txt").read_text().splitlines()] == ["2", "0"]
    settings = yaml.safe_load(Path("yolo/data.yaml").read_text())
    assert (settings["train"], settings["val"]) == ("images/train", "images/val")
    assert sorted(Path("voc/ImageSets/Main/trainval.txt").read_text().split()) == ["a", "c"]


@pytest.mark.parametrize("format", FOLDERS)
def test_labels_without_splits_do_not_land_on_a_split_dataset(format):
    evalkit.convert(split_pets(train="a", val="b"), "out", format)
    before = tree()
    assert "--val-fraction" in refusal(evalkit.convert, PETS, "out", format, overwrite=True)
    assert tree() == before


@pytest.mark.parametrize("format", ["voc", "yolo", "labelme", "kitti"])
def test_an_image_does_not_arrive_in_a_second_split(format):
    evalkit.convert(split_pets(train="a", val="b"), "out", format)
    assert "split" in refusal(evalkit.convert, split_pets(val="a"), "out", format, overwrite=True)


@pytest.mark.parametrize("format", FOLDERS)
def test_a_new_split_moves_the_pictures_with_their_labels(format):
    settings = {"pictures": "copy", "val_fraction": 0.2}
    evalkit.convert(DEMO / "coco.json", "out", format, **settings)
    evalkit.convert(DEMO / "coco.json", "out", format, seed=1, overwrite=True, **settings)
    evalkit.convert(DEMO / "coco.json", "fresh", format, seed=1, **settings)
    assert tree("out") == tree("fresh")


def test_no_picture_silently_becomes_background():
    evalkit.convert(DEMO / "coco.json", "out", "yolo", pictures="copy", val_fraction=0.2)
    before = tree()
    again = {"val_fraction": 0.2, "seed": 1, "overwrite": True}
    assert "--pictures copy" in refusal(evalkit.convert, DEMO / "coco.json", "out", "yolo", **again)
    assert tree() == before


@pytest.mark.parametrize("format", FOLDERS)
def test_files_that_only_look_like_labels_stay(format):
    others = {
        "anchors.txt": b"10 13 16 30 33 23",
        "losses.txt": b"3 0.52 0.61 0.33 0.47",
        "sweep.txt": b"lr 1 2 3 4",
        "ImageSets/Main/look_at_these.txt": b"x",
        "other/labelme/x.json": b'{"shapes": []}',
        "other/Annotations/x.xml": voc().encode(),
    }
    put({f"s/{name}": content for name, content in others.items()})
    evalkit.convert(PETS, "s", format, overwrite=True)
    assert tree("s").items() >= others.items()


@pytest.mark.parametrize(
    ("format", "path", "name", "content"),
    [
        ("yolo", "s", "s/data.yaml", "lr: 0.1"),
        ("yolo", "s", "s/labels/train/a.txt", "my notes"),
        ("coco", "package.json", "package.json", {"name": "site"}),
        ("csv", "costs.csv", "costs.csv", "item,price"),
        ("voc", "s", "s/Annotations", "a file"),
    ],
)
def test_anything_else_in_the_way_is_named(format, path, name, content):
    put({name: content})
    before = tree()
    assert name in refusal(evalkit.convert, PETS, path, format, overwrite=True)
    assert tree() == before


def test_links_become_copies_and_copies_stay():
    for mode in ("link", "copy", "link"):
        evalkit.convert(DEMO / "coco.json", "out", "yolo", pictures=mode, overwrite=True)
        if mode == "copy":
            copies = tree("out")
    assert not any(path.is_symlink() for path in Path("out").rglob("*"))
    assert tree("out") == copies


def test_a_destination_inside_its_source():
    put({"v/a.xml": voc(("cat", BOX)), "x/coco.json": PETS})
    assert "inside the source" in refusal(evalkit.convert, "v", "v/out", "voc")
    assert "inside the source" in refusal(evalkit.convert, "v", "v/all.json", "coco")
    # Later readings pass over a hidden folder, and never look beside a file.
    evalkit.convert("v", "v/.cache/out", "voc")
    evalkit.convert("x/coco.json", "x/out", "voc")
    assert (len(evalkit.read("v").images), len(evalkit.read("x/coco.json").images)) == (1, 2)


def test_only_our_own_pages_are_replaced():
    put({"index.html": "<html>my site</html>", "t.json": PETS})
    for words in (["report", "t.json", "t.json", "--default-score", "1"], ["check", "t.json"]):
        assert cli(*words, "-o", "index.html").exit_code == 2
        assert cli(*words, "-o", "page.html").exit_code == 0
    assert Path("index.html").read_text() == "<html>my site</html>"


@pytest.mark.parametrize("format", ["voc", "labelme", "kitti"])
def test_unlabelled_pictures_are_counted(format):
    evalkit.convert(DEMO / "coco.json", "u", format, pictures="copy")
    for path in list(Path("u").rglob("street_00[1-7].*")):
        if path.suffix != ".jpg":
            path.unlink()
    shutil.rmtree("u/ImageSets", ignore_errors=True)
    assert "without labels, left out: 7" in refusal(evalkit.convert, "u", "o", "yolo", strict=True)
    assert [(p.code, p.count) for p in evalkit.check("u").problems] == [("unlabelled-pictures", 7)]
    settings = {"pictures": "copy", "strict": True}
    assert (
        evalkit.convert("u", "all", "yolo", unknown_images="background", **settings).pictures == 90
    )
    assert evalkit.convert("u", "some", "yolo", unknown_images="skip", **settings).pictures == 83


def test_a_coco_file_of_no_split_gives_way_to_its_images_or_is_named():
    evalkit.convert(PETS, "out", "coco")
    assert "instances_default.json" in refusal(
        evalkit.convert, split_pets(val="a"), "out", "coco", overwrite=True
    )
    evalkit.convert(split_pets(train="a", val="b"), "out", "coco", overwrite=True)
    assert sorted(tree("out/annotations")) == ["instances_train.json", "instances_val.json"]


def test_a_new_coco_split_takes_the_class_ids_of_those_that_stay():
    evalkit.convert(split_pets(train="a", val="b"), "out", "coco")
    other = coco([("c", "fox", BOX), ("c", "cat", BOX)], ("c",), ("fox", "cat"))
    other["images"][0]["split"] = "val"
    evalkit.convert(other, "out", "coco", overwrite=True)
    classes = evalkit.read("out/annotations/instances_val.json").classes
    assert dict(zip(classes.names, classes.ids, strict=True)) == {"cat": 1, "fox": 3}


@pytest.mark.parametrize("format", FOLDERS)
def test_an_image_with_edited_boxes_is_still_the_same_image(format):
    evalkit.convert(split_pets(train="ab", val="c"), "out", format)
    assert "split" in refusal(evalkit.convert, split_pets(val="b"), "out", format, overwrite=True)


@pytest.mark.parametrize(
    ("labels", "pictures"), [("train/labels", "train/images"), ("labels", "images"), (".", ".")]
)
def test_pictures_of_another_layout_are_not_parted_from_their_labels(labels, pictures):
    put({f"out/{labels}/a.txt": "0 .5 .5 .2 .2", f"out/{pictures}/a.jpg": (200, 100)})
    before = tree()
    source = split_pets(train="a", val="b")
    assert "--pictures copy" in refusal(evalkit.convert, source, "out", "yolo", overwrite=True)
    assert tree() == before


def test_other_settings_and_splits_that_are_away_stay_in_the_yaml():
    evalkit.convert(split_pets(train="a", val="b"), "out", "yolo")
    settings = Path("out/data.yaml")
    settings.write_text(settings.read_text() + "test: /away/images/test\nchannels: 4\n")
    evalkit.convert(split_pets(val="c"), "out", "yolo", overwrite=True)
    stated = yaml.safe_load(settings.read_text())
    assert (stated["test"], stated["channels"]) == ("/away/images/test", 4)


def test_cvats_default_list_is_no_split():
    put({"out/Annotations/z.xml": voc(("cat", BOX)), "out/ImageSets/Main/default.txt": "z"})
    evalkit.convert(PETS, "out", "voc", overwrite=True)
    assert evalkit.read("out").images.stems == ("a", "b")


@pytest.mark.parametrize("name", ["out.json.gz", "out.zip", "-"])
def test_no_folder_is_made_under_an_archives_name(name):
    assert "not written" in refusal(evalkit.convert, PETS, name, "coco")
    assert tree() == {}


def test_a_whole_subfolder_without_labels_is_counted():
    put({"v/Annotations/a.xml": voc(("cat", BOX)), "v/JPEGImages/a.jpg": (200, 100)})
    put({"v/JPEGImages/night/b.jpg": (200, 100)})
    assert "without labels" in refusal(evalkit.convert, "v", "out", "yolo", strict=True)


@pytest.mark.parametrize("keeps_plain", [False, True])
def test_gzipped_labels_are_neither_removed_nor_blended_with_the_new_ones(keeps_plain):
    evalkit.convert(coco([("a", "cat", (1, 2, 3, 4))], ["a"]), "out", "voc")
    labels = Path("out/Annotations/a.xml")
    Path(f"{labels}.gz").write_bytes(gzip.compress(labels.read_bytes()))
    if not keeps_plain:
        labels.unlink()
    before, new = tree("out"), coco([("b", "cat", (1, 2, 3, 4))], ["b"])
    assert "a.xml.gz" in refusal(evalkit.convert, new, "out", "voc", overwrite=True)
    assert tree("out") == before
