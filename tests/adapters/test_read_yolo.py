import pytest
from PIL import Image
from support import codes, listing, put, refusal

import evalkit

ROW = "1 0.125 0.4 0.15 0.4\n"
EXPECTED = [("a", "dog", 10, 20, 40, 60)]
PICTURE = (200, 100)


def simple(rows, yaml="names: [cat, dog]"):
    put(
        {
            "set/data.yaml": f"val: images\n{yaml}",
            "set/labels/a.txt": rows,
            "set/images/a.png": PICTURE,
        }
    )
    return evalkit.read("set")


@pytest.mark.parametrize(
    "rows",
    [
        "1.0\t.125\t4e-1  +0.15 0.4E0 ",
        "\r\n1 0,125 0,4 0,15 0,4\r\n\r\n",
        "1, 0.125, 0.4, 0.15, 0.4\r",
        "1;0,125;0,4;0,15;0,4",
        "# class x y w h\n1\u00a00.125 0.4 0.15 0.4  # a dog",
        ROW.encode("utf-16"),
        "1 0.05 0.2 0.2 0.2 0.1 0.6",
        "1 0.05 0.2 0.2 0.2 0.2 0.6 0.05 0.6",
        "1 0.125 0.4 0.15 0.4 0.1 0.3 2 0 0 0",
    ],
)
def test_spellings_of_one_box(rows):
    dataset = simple(rows)
    assert listing(dataset) == EXPECTED
    assert not dataset.boxes.scored


@pytest.mark.parametrize(
    ("rows", "yaml"),
    [
        (ROW[:-1] + " 0.75", ""),
        (ROW[:-1] + " 0.75 12", ""),
        ("1 0.05 0.2 0.2 0.2 0.1 0.6 0.75", ""),
        ("1 0.05 0.2 0.2 0.2 0.1 0.6 0.75 12", ""),
        (ROW[:-1] + " 0.1 0.3 0.1 0.4 0.75", "kpt_shape: [2, 2]"),
    ],
)
def test_scores_of_boxes_tracks_polygons_and_poses(rows, yaml):
    dataset = simple(rows, f"names: [cat, dog]\n{yaml}")
    assert (listing(dataset), dataset.boxes.score.tolist()) == (EXPECTED, [0.75])


def test_pose_predictions_take_the_labels_keypoint_shape():
    simple(ROW[:-1] + " 0.1 0.3 0.1 0.4", "names: [cat, dog]\nkpt_shape: [2, 2]")
    put({"found/a.txt": ROW[:-1] + " 0.9 0.9 0.8 0.8 0.75"})
    assert evalkit.evaluate("set", "found").map == 1


def test_a_sixth_column_of_track_ids_is_no_score():
    dataset = simple(ROW[:-1] + " 0\n" + ROW[:-1] + " 7")
    assert (dataset.boxes.scored, codes(dataset)) == (False, {"track-ids": 2})


@pytest.mark.parametrize(
    "names",
    [
        "names:\n  1: on\n  0: 007",
        "names:\n- 007\n- on",
        "names: {'0': '007', '1': \"on\"}",
        "nc: 2\nnames: [007, on]",
    ],
)
def test_names_stay_text(names):
    assert simple(ROW, names).classes.names == ("007", "on")


LABELLED = {
    "s/images/val/a.jpg": PICTURE,
    "s/labels/val/a.txt": ROW,
    "s/images/train/b.jpg": PICTURE,
}
NAMES = "\nnames: [cat, dog]"


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"s/data.yaml": "train: images/train\nval: images/val" + NAMES}, "s"),
        ({"s/data.yaml": "path: /content/gone\nval: [images/val]\ntest:" + NAMES}, "s/data.yaml"),
        ({"s/data.yaml": "val: C:\\Users\\x\\s\\images\\val" + NAMES}, "s"),
        (
            {"cfg/pets.yml": "path: ../s\ntrain: images/train\nval: images/val" + NAMES},
            "cfg/pets.yml",
        ),
        ({"s/data.yaml": "val: val.txt" + NAMES, "s/val.txt": "./images/val/a.jpg\r\n"}, "s"),
        ({"s/data.yaml": "nc: 2" + NAMES}, "s/data.yaml"),
        (
            {
                "s/classes.txt": "cat\ndog\n\n",
                "s/README.txt": "2 classes",
                "s/notes.json": {"categories": []},
            },
            "s",
        ),
        (
            {
                "s/x.data": "classes= 2\nvalid = data/v.txt\nnames = data/x.names",
                "s/x.names": "cat\ndog",
                "s/v.txt": "/old/images/val/a.jpg",
            },
            "s/x.data",
        ),
    ],
)
def test_layouts(files, source):
    put(LABELLED | files)
    dataset = evalkit.read(source, split="val")
    assert (listing(dataset), len(dataset.images)) == (EXPECTED, 1)


@pytest.mark.parametrize("source", ["s/labels/val", "s/images/val", "s/labels/val/a.txt"])
def test_a_part_of_a_dataset_finds_its_names_and_pictures(source):
    put(LABELLED | {"s/data.yaml": "train: images/train\nval: images/val" + NAMES})
    dataset = evalkit.read(source)
    assert (listing(dataset), len(dataset.images)) == (EXPECTED, 1)


def test_dotted_names_and_upper_case_extensions():
    put({"s/a.b.JPG": PICTURE, "s/a.b.TXT": ROW, "s/a.c.jpg": PICTURE, "s/classes.txt": "cat\ndog"})
    dataset = evalkit.read("s")
    assert (dataset.images.names, listing(dataset)[0][0]) == (("a.b.JPG", "a.c.jpg"), "a.b")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_sizes_are_those_of_the_upright_picture(orientation, suffix):
    put({"s/a.txt": ROW, "s/classes.txt": "cat\ndog"})
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", PICTURE if orientation < 5 else PICTURE[::-1]).save(f"s/a.{suffix}", exif=exif)
    assert listing(evalkit.read("s")) == EXPECTED


def test_images_option_adds_background_only_from_folders_in_use():
    put(
        {
            "l/a.txt": ROW,
            "p/val/a.jpg": PICTURE,
            "p/val/empty.jpg": PICTURE,
            "p/train/other.jpg": PICTURE,
        }
    )
    assert evalkit.read("l", images="p").images.stems == ("a", "val/empty")


def test_a_label_without_its_picture_is_kept_unless_asked():
    put({"set/labels/gone.txt": ROW})
    assert codes(simple(ROW)) == {"labels-without-picture": 1}
    assert "--missing-images skip" in refusal(evalkit.convert, "set", "out.json", "coco")
    assert listing(evalkit.read("set", missing_images="skip")) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1 0.5 0.5 0.1", "5 numbers"),
        ("1 25 40 30 40", "pixels"),
        ("1.5 0.5 0.5 0.1 0.1", "whole number"),
        ("-1 0.5 0.5 0.1 0.1", "whole number"),
        ("1 0.5 nan 0.1 0.1", "'nan' is not a number"),
        ("dog 0.5 0.5 0.1 0.1", "'dog' is not a number"),
        ("2 0.5 0.5 0.1 0.1", "class 2 has no name"),
    ],
)
def test_faults_name_their_line(rows, words):
    message = refusal(simple, f"{ROW}\n{rows}\n")
    assert "a.txt:3:" in message
    assert words in message


def test_indices_that_count_from_one():
    put({"s/a.txt": "2" + ROW[1:], "s/a.jpg": PICTURE})
    assert listing(evalkit.read("s", names=["cat", "dog"], class_offset=-1)) == EXPECTED


@pytest.mark.parametrize(
    "yaml", ["nc: 3\nnames: [a, b]", "names: {1: a, 2: b}", "names: [a, [b]]", "names: [a"]
)
def test_faulty_settings(yaml):
    assert "data.yaml" in refusal(simple, ROW, yaml)


def test_prose_among_the_labels_is_passed_over_but_a_damaged_label_is_not():
    put({"set/labels/todo 2.txt": "Redo the 3 blurred ones"})
    assert codes(simple(ROW)) == {"other-files": 1}
    assert "a.txt:1" in refusal(simple, "Redo the 3 blurred ones")


def test_a_folder_named_like_a_split_hides_none_of_its_siblings():
    put(
        {f"s/{name}/{name}1.txt": ROW for name in ("bus", "car", "train")}
        | {"s/bus/bus1.jpg": PICTURE, "s/bus/empty.jpg": PICTURE}
    )
    assert sorted(evalkit.read("s").images.stems) == ["bus/bus1", "bus/empty", "car/car1", "train1"]


def test_lists_give_splits_and_a_split_must_be_whole():
    put(LABELLED | {"s/train.txt": "images/train/b.jpg", "s/val.txt": "images/val/a.jpg"})
    assert evalkit.read("s", split="train").images.stems == ("b",)
    put({"s/data.yaml": "val: [images/val, images/gone]" + NAMES})
    assert "images/gone" in refusal(evalkit.read, "s")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.txt", "0: cat\n1: dog"),
        ("n.json", ["cat", "dog"]),
        ("n.json", {"categories": [{"id": 1, "name": "dog"}, {"id": 0, "name": "cat"}]}),
    ],
)
def test_names_files(name, content):
    put({"s/a.txt": ROW, name: content, "map.pbtxt": "item {\n id: 1\n}"})
    assert evalkit.read("s", names=name).classes.names == ("cat", "dog")
    assert "label map" in refusal(evalkit.read, "s", names="map.pbtxt")


def test_unnamed_indices_can_be_shifted():
    put({"s/a.txt": ROW})
    evalkit.convert("s", "out", "yolo", class_offset=-1, verify=True)
    assert evalkit.read("out").boxes.label.tolist() == [0]


def test_poses_without_their_shape_point_to_the_option():
    put({"s/a.txt": ROW, "d/a.txt": ROW[:-1] + " 0.1 0.3 0.9" * 3 + " 0.75"})
    assert "--kpt-shape" in refusal(evalkit.evaluate, "s", "d")
    assert evalkit.evaluate("s", "d", kpt_shape=(3, 3)).map == 1


def test_labels_that_the_settings_do_not_lead_to_are_counted():
    put(LABELLED | {"s/labels/test/c.txt": ROW, "s/data.yaml": "val: images/val" + NAMES})
    assert codes(evalkit.read("s")) == {"unlisted-labels": 1}
