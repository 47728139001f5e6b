import inspect
import typing

import pytest
from support import DEMO, cli, coco, listing, put, refusal, results

import evalkit
from evalkit.cli.commands import evalkit_command

BOX = (10, 20, 30, 40)
PETS = coco([("a", "cat", BOX), ("b", "dog", BOX)])
FOUND = results([("a", "cat", BOX, 0.9)])
CALLS = {
    "read": lambda **o: evalkit.read(PETS, **o),
    "write": lambda **o: evalkit.write(evalkit.read(PETS), "out", "voc", **o),
    "convert": lambda **o: evalkit.convert(PETS, "out", "voc", **o),
    "check": lambda **o: evalkit.check(PETS, **o),
    "evaluate": lambda **o: evalkit.evaluate(PETS, FOUND, **o),
    "analyze": lambda **o: evalkit.analyze(PETS, FOUND, **o),
    "compare": lambda **o: evalkit.compare(PETS, FOUND, FOUND, **o),
    "crosscheck": lambda **o: evalkit.crosscheck(PETS, FOUND, **o),
    "report": lambda **o: evalkit.report(PETS, FOUND, **o),
    "dataset_page": lambda **o: evalkit.dataset_page(evalkit.check(PETS), "p.html", **o),
    "Evaluator": lambda **o: evalkit.Evaluator(**o),
    "add": lambda **o: evalkit.Evaluator().add(PETS, FOUND, **o),
    "with_rules": lambda **o: evalkit.PROTOCOLS["voc"].with_rules(**o),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_function_refuses_an_unknown_option(name):
    assert "no option 'colour'" in refusal(CALLS[name], colour=1)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("convert", {"round": True}, "whole_pixels?"),
        ("read", {"splt": "val"}, "split?"),
        ("evaluate", {"max_dets": 10}, "caps?"),
        ("Evaluator", {"box_format": "xywh"}, "layout"),
        ("add", {"iou": 0.75}, "Evaluator(...)"),
        ("read", {"gt_format": "nonsense"}, "no option"),
        ("evaluate", {"unknown_images": None}, "one of error, skip, background"),
        ("convert", {"overwrite": "no"}, "True or False"),
        ("evaluate", {"iou": "0.5"}, "fractions above 0"),
        ("evaluate", {"class_offset": 0.5}, "whole number"),
        ("analyze", {"precision": 90}, "from 0 to 1"),
        ("convert", {"rename": ["cat"]}, "automobile=car"),
    ],
)
def test_a_wrong_option_is_told_what_is_right(name, options, words):
    assert words in refusal(CALLS[name], **options)


def test_a_string_is_one_name():
    source = coco([("a", "carpet", BOX), ("a", "dog", BOX)], classes=("car", "carpet", "dog"))
    evalkit.convert(source, "o", "yolo", names=["car", "carpet", "dog"], drop="carpet")
    assert evalkit.read("o").classes.names == ("car", "dog")
    assert list(evalkit.evaluate(PETS, FOUND, classes="cat").ap) == ["cat"]


@pytest.mark.parametrize(
    "data", [{"predictions": FOUND}, {"hello": 1}, {}, {"boxes": [], "scores": [], "labels": []}, 7]
)
def test_what_is_no_dataset_is_refused(data):
    assert "is no dataset" in refusal(evalkit.evaluate, PETS, data)


def test_reading_options_act_wherever_they_are_taken():
    corners = results([("a", "cat", (10, 20, 40, 60), 0.9)])
    put({"c.json": corners})
    assert cli("convert", "c.json", "o.json", "--to", "coco", "--assume", "xyxy").exit_code == 0
    repaired = evalkit.read(corners, assume="xyxy")
    assert listing(repaired) == listing(evalkit.read("o.json")) == [("1", "1", 10, 20, 40, 60)]
    assert evalkit.evaluate(PETS, repaired, assume="xyxy").ap["cat"] == 1
    assert evalkit.read(PETS, default_score=1).boxes.score.tolist() == [1, 1]
    assert evalkit.read(FOUND, assume="fractions").unit == "fractions"


@pytest.mark.parametrize("name", sorted(evalkit_command.commands.keys() - {"formats"}))
def test_the_command_has_the_typed_keywords_of_its_function(name):
    (group,) = typing.get_args(
        inspect.signature(getattr(evalkit, name)).parameters["options"].annotation
    )
    with_help = {key for key, hint in group.__annotations__.items() if hint.__metadata__[0].help}
    assert with_help <= {option.name for option in evalkit_command.commands[name].params}


def test_calls_that_do_not_fit_name_the_arguments():
    truth = DEMO / "coco.json"
    assert "destination, to" in refusal(evalkit.convert, truth, "out", format="yolo")
    assert "layout" in refusal(evalkit.from_arrays, [], [], [], box_format="xywh")
    assert "evalkit.read" in refusal(evalkit.in_pixels, truth)
    assert "evalkit.check" in refusal(evalkit.dataset_page, truth, "page.html")
    result = evalkit.evaluate(truth, DEMO / "baseline.json", classes=iter(["car"]))
    assert list(result.ap) == ["car"]
    assert "evaluators" in refusal(evalkit.Evaluator().merge, result)
