import pytest
from support import codes, listing, put, refusal

import evalkit

EXPECTED = [("a", "cat", 10, 20, 40, 60)]
TF = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def studio(*items, key="annotations", url="/data/upload/3/0a1b2c3d-a.jpg", **version):
    result = [
        {"from_name": "label", "original_width": 200, "original_height": 100, **item}
        for item in items
    ]
    return [{"data": {"image": url}, key: [{"result": result, **version}]}]


def rectangle(**value):
    value = {"x": 5, "y": 20, "width": 15, "height": 40, "rectanglelabels": ["cat"]} | value
    return {"type": "rectanglelabels", "value": value}


def cvat(shapes):
    return (
        f'<annotations><image name="a.jpg" width="200" height="100">{shapes}</image></annotations>'
    )


def labelme(kind, points):
    return {
        "shapes": [{"label": "cat", "shape_type": kind, "points": points}],
        "imagePath": "..\\x\\old.jpg",
    }


@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("cvat", "x.xml", cvat('<box label="cat" xtl="10" ytl="20" xbr="40" ybr="60"/>')),
        # A box of 40 x 30 about (25, 40), turned by a right angle, is 30 x 40.
        (
            "cvat",
            "x.xml",
            cvat('<box label="cat" xtl="5" ytl="25" xbr="45" ybr="55" rotation="90"/>'),
        ),
        ("cvat", "x.xml", cvat('<polygon label="cat" points="10,20;40,30;20,60"/>')),
        (
            "cvat",
            "x.xml",
            cvat('<ellipse label="cat" cx="25" cy="40" rx="20" ry="15" rotation="90"/>'),
        ),
        (
            "cvat",
            "x.xml",
            cvat('<mask label="cat" left="10" top="20" width="30" height="40" rle="0"/>'),
        ),
        ("labelme", "a.json", labelme("rectangle", [[40, 20], [10, 60]])),
        ("labelme", "a.json", labelme("polygon", [[10, 20], [40, 30], [20, 60]])),
        ("label-studio", "x.json", studio(rectangle())),
        (
            "label-studio",
            "x.json",
            studio(rectangle(), key="completions", url="/data/local-files/?d=a.jpg"),
        ),
        # 40 x 30 px with its corner at (40, 20), turned clockwise about that corner.
        ("label-studio", "x.json", studio(rectangle(x=20, width=20, height=30, rotation=90))),
        (
            "createml",
            "x.json",
            [
                {
                    "imagefilename": "a.jpg",
                    "annotation": [
                        {
                            "label": "cat",
                            "coordinates": {"x": 25, "y": 40, "width": 30, "height": 40},
                        }
                    ],
                }
            ],
        ),
        ("kitti", "a.txt", "cat 0.00 0 -1.57 10 20 40 60 1.6 1.6 3.2 0.5 1.7 13.2 -1.6\n"),
        ("openimages", "x.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.05,0.2,0.2,0.6\n"),
        ("csv", "x.csv", TF + "a.jpg,200,100,cat,10,20,40,60"),
        ("csv", "x.csv", TF + "a.jpg,200,100,cat,0.05,0.2,0.2,0.6"),
        (
            "csv",
            "x.csv",
            "sep=;\r\nMy boxes;;\r\n\r\n"
            + TF.replace(",", ";").upper()
            + "a.jpg;200;100;cat;10,0;20;40;60;\r\n;;;;\r\n",
        ),
        (
            "csv",
            "x.tsv",
            "Label\tx_min\tx_max\ty_min\ty_max\tFile name\ncat\t10\t40\t20\t60\ta.jpg".encode(
                "utf-16"
            ),
        ),
    ],
)
def test_one_box_in_each_format(format, name, content):
    put({f"set/{name}": content, "set/a.jpg": (200, 100)})
    for source in ("set", f"set/{name}"):
        dataset = evalkit.read(source)
        assert (dataset.format, listing(dataset)) == (format, EXPECTED)


def test_plain_text_asks_which_layout():
    put({"set/a.txt": "cat\t.88 10 20 40 60\ncat 0.5 10 20 40 60 difficult"})
    message = refusal(evalkit.read, "set")
    assert all(word in message for word in ("text-xyxy", "text-xywh", "--from"))
    assert listing(evalkit.read("set", "text-xyxy")) == EXPECTED * 2
    boxes = evalkit.read("set", "text-xywh").boxes
    assert (boxes.xywh[0].tolist(), boxes.score.tolist(), boxes.difficult.tolist()) == (
        [10, 20, 40, 60],
        [0.88, 0.5],
        [False, True],
    )


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("x.xml", cvat('<points label="cat" points="1,2"/>'), "shapes-left-out"),
        ("a.json", labelme("line", [[1, 2], [3, 4]]), "shapes-left-out"),
        ("x.json", studio({"type": "choices", "value": {"choices": ["day"]}}), "shapes-left-out"),
    ],
)
def test_other_shapes_are_counted(name, content, code):
    put({name: content})
    assert codes(evalkit.read(name)) == {code: 1}


def test_label_studio_holds_both_sides():
    (task,) = studio(rectangle())
    task["annotations"].append({"was_cancelled": True, "result": []})
    task["predictions"] = studio(rectangle(x=60) | {"score": 0.9}, rectangle(), score=0.4)[0][
        "annotations"
    ]
    put({"x.json": [task]})
    assert evalkit.evaluate("x.json", "x.json").map == 0.5


def test_open_images_codes_and_groups():
    put(
        {
            "boxes.csv": (
                "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\na,/m/1,1,0,1,0,1,1\n"
                "a,/m/1,1,0,1,0,1,-1"
            ),
            "class-descriptions-boxable.csv": '/m/1,"Cat, tame"\n/m/2,Dog\n',
        }
    )
    dataset = evalkit.read("boxes.csv")
    assert (dataset.classes.names, dataset.boxes.crowd.tolist()) == (("Cat, tame",), [True, False])
    assert not dataset.boxes.scored


@pytest.mark.parametrize(("other", "xmax"), [("20.5", 1040), ('"20,5"', 1.04)])
def test_a_comma_is_settled_by_the_other_cells(other, xmax):
    put({"x.csv": TF + f'a.jpg,2000,100,cat,0,{other},"1,040",60'})
    assert listing(evalkit.read("x.csv"))[0][4] == xmax


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            "x.csv",
            TF + 'a.jpg,2000,100,cat,0,20,"1,040",60',
            "x.csv:2: xmax is '1,040', which could be",
        ),
        ("x.csv", TF + "a.jpg,200,100,cat,10,5,20,40,60", "x.csv:2: 9 cells"),
        ("x.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("x.json", {"weather": "fine"}, "--from"),
        ("x.json", '// labels\n{"images": []}', "x.json:1:1: JSON is malformed"),
        ("x.csv", "filename,class,xmin\na.jpg,cat,1", "it needs the columns"),
        ("x.csv", TF + "Total\n", "x.csv:2"),
        ("a.json", labelme("blob", [[1, 2]]), "no LabelMe shape"),
        ("x.zip", b"PK\3\4", "cut short"),
    ],
)
def test_faults(name, content, words):
    put({name: content})
    assert words in refusal(evalkit.read, name)


def test_a_width_that_is_the_boxs_own_is_no_image_size():
    put({"x.csv": TF + "a.jpg,9,9,cat,0,0,9,9\na.jpg,30,40,cat,10,20,40,60"})
    assert not evalkit.read("x.csv").images.sized.any()


def test_two_uploads_of_one_name_stay_two_images():
    put({"x.json": studio(rectangle()) + studio(url="/data/upload/3/ffffffff-a.jpg")})
    assert evalkit.read("x.json").images.names == ("a.jpg", "a.jpg")
