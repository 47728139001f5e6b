import pytest
from support import codes, listing, put, refusal, voc

import evalkit

CAT = ("cat", (10, 20, 40, 60))
EXPECTED = [("a", "cat", 10, 20, 40, 60)]


@pytest.mark.parametrize(
    "content",
    [
        voc(CAT),
        voc((" cat\n", (" 10 ", "20.0", "4e1", "60,0"))),
        voc(("cat", (40, 60, 10, 20))),
        voc((*CAT, "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>")),
        voc(CAT, head='\n  <?xml version="1.0"?><!-- <annotations> -->'),
        voc(CAT).replace("<annotation>", '<annotation xmlns="urn:x"><filename>old.jpg</filename>'),
        voc(CAT).replace("xmin", "Xmin").replace("object", "Object"),
        voc(CAT).replace("\n", "\r\n").encode("utf-8-sig"),
        voc(CAT, head='<?xml version="1.0" encoding="utf-8"?>').encode("utf-16"),
        voc(CAT, head='<?xml version="1.0" encoding="utf-16"?>'),
        voc(CAT, size=("", "Unknown")),
    ],
)
def test_spellings_of_one_file(content):
    put({"set/a.XML": content, "set/._a.xml": b"\0\5", "set/a.xml~": "", "set/.idea/x.xml": "<x/>"})
    assert listing(evalkit.read("set")) == EXPECTED


def test_declared_and_undeclared_encodings():
    put(
        {
            "a/a.xml": voc(("猫", CAT[1]), head='<?xml version="1.0" encoding="GB2312"?>').encode(
                "gbk"
            )
        }
    )
    put({"b/a.xml": voc(("café", CAT[1])).encode("cp1252")})
    assert evalkit.read("a").classes.names == ("猫",)
    assert "a.xml" in refusal(evalkit.read, "b")
    assert "--encoding" in refusal(evalkit.read, "b")
    assert evalkit.read("b", encoding="cp1252").classes.names == ("café",)


def test_flags_and_scores():
    words = ["1", "True", " yes ", "0", "false", "Unspecified", ""]
    put(
        {
            "a.xml": voc(
                *[
                    (*CAT, f"<difficult>{word}</difficult><confidence>.5</confidence>")
                    for word in words
                ]
            )
        }
    )
    boxes = evalkit.read("a.xml").boxes
    assert boxes.difficult.tolist() == [True] * 3 + [False] * 4
    assert boxes.score.tolist() == [0.5] * 7


def test_image_sets():
    put({f"VOCdevkit/VOC2007/Annotations/{stem}.xml": voc(CAT) for stem in ("a", "b.1", "c")})
    lists = {
        "train": "b.1\r\n\r\n",
        "val": "a.jpg\nempty\n",
        "trainval": "a\nb.1\n",
        "cat_val": "a  1\nc -1\n",
    }
    put({f"VOCdevkit/VOC2007/ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    assert set(evalkit.read("VOCdevkit").images.splits) == {"train", "val", "trainval"}
    val = evalkit.read("VOCdevkit/VOC2007/Annotations", split="val")
    assert (val.images.stems, codes(val)) == (("a", "empty"), {"listed-without-xml": 1})


def test_result_files():
    put(
        {
            "r/comp4_1f-2e_det_val_sea_cat.txt": "a 0.5 10 20 40 60\n\n",
            "r/comp4_1f-2e_det_val_dog.txt": "",
        }
    )
    assert listing(evalkit.read("r")) == [("a", "sea_cat", 10, 20, 40, 60)]
    put({"r/comp3_det_test_dog.txt": "a 0.5 1 2 3\n"})
    assert "--split" in refusal(evalkit.read, "r")
    assert "comp3_det_test_dog.txt:1" in refusal(evalkit.read, "r", split="test")


def test_origin_one_equals_the_devkit_and_never_adds_a_second_pixel():
    # Inclusive widths of 10 and 5 give IoU 0.5. With 9 and 4 it is 0.44; with 11 and 6, 0.55.
    put(
        {
            "t/a.xml": voc(("cat", (1, 1, 10, 10))),
            "d/a.xml": voc(("cat", (1, 1, 5, 10), "<score>1</score>")),
        }
    )
    assert listing(evalkit.read("t", voc_origin=1)) == [("a", "cat", 0, 0, 10, 10)]
    assert [evalkit.evaluate("t", "d", voc_origin=origin).map for origin in (0, 1)] == [0, 1]
    assert [
        evalkit.evaluate("t", "d", "voc12", iou=iou, voc_origin=1).map for iou in (0.5, 0.52)
    ] == [1, 0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (voc(CAT)[:-20], "not well-formed"),
        (voc(("cat", (10, "abc", 40, 60))), "b.xml:2: ymin is 'abc'"),
        (voc(("", CAT[1])), "no <name>"),
        (voc((*CAT, "<difficult>maybe</difficult>")), "0 or 1"),
        (
            voc(CAT)
            .replace("<object>", "<objects><object>")
            .replace("</object>", "</object></objects>"),
            "<objects>",
        ),
        ("", "not well-formed"),
    ],
)
def test_faults_name_their_place(content, words):
    put({"set/a.xml": voc(CAT), "set/b.xml": content})
    message = refusal(evalkit.read, "set")
    assert "b.xml" in message
    assert words in message
