"""Options that several commands share, declared once."""

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any, TypeVar

import click

from evalkit.options import ASSUMPTIONS, CHOICES

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(readable=False)
SEED = click.IntRange(min=0)


class Section(click.Option):
    """An option that the help lists under a heading of its own."""

    heading = ""


class InputOption(Section):
    heading = "Input options"


class RuleOption(Section):
    heading = "Scoring options"


class Finite(click.types.FloatParamType):
    name = "X"

    def __init__(self, low: float = -float("inf"), high: float = float("inf")) -> None:
        self.low, self.high = low, high

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number: float = super().convert(value, param, ctx)
        if not isfinite(number) or not self.low <= number <= self.high:
            wanted = (
                "a fraction from 0 to 1, such as 0.5" if self.high == 1 else "an ordinary number"
            )
            self.fail(f"{value} is not {wanted}", param, ctx)
        return number


FRACTION, NUMBER = Finite(0, 1), Finite()


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parsed(parse: Callable[[Any], Any], example: str) -> Callable[..., Any]:
    """A callback that reports a ValueError as bad usage, with an example of the right form."""

    def callback(_context: click.Context, _option: click.Parameter, text: Any) -> Any:
        try:
            return parse(text) if text else None
        except (ValueError, KeyError, ArithmeticError):
            raise click.BadParameter(f"write it like {example}") from None

    return callback


def assignments(texts: Iterable[str]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name for name, _, _ in pairs):
        raise ValueError
    return {name: value for name, _, value in pairs}


def _thresholds(text: str) -> list[float]:
    if ":" not in text:
        return [float(part) for part in text.split(",")]
    low, *step, high = map(float, text.split(":"))
    (stride,) = step or [0.05]
    count = int((high - low) / stride + 1e-9) + 1
    if not 0 < count <= 1000:
        raise ValueError
    return [round(low + stride * n, 10) for n in range(count)]


def _areas(texts: Iterable[str]) -> dict[str, tuple[float, float]]:
    ends = {name: value.split(":") for name, value in assignments(texts).items()}
    return {name: (float(low or 0), float(high or "inf")) for name, (low, high) in ends.items()}


def _rules(texts: Iterable[str]) -> dict[str, Any]:
    from evalkit.evaluation.protocols import RULE_CHOICES

    words = {"true": True, "false": False, "none": None}
    rules = {name.replace("-", "_"): value for name, value in assignments(texts).items()}
    if unknown := set(rules) - {*RULE_CHOICES, "image_cap"}:
        raise click.BadParameter(
            f"there is no rule {min(unknown)}; use {', '.join(RULE_CHOICES)} or image_cap"
        )
    return {name: int(v) if v.isdecimal() else words.get(v.lower(), v) for name, v in rules.items()}


def _format_names(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from evalkit.formats.registry import registered

    return [format.name for format in registered() if format.name.startswith(start)]


def _protocol_names(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from evalkit.evaluation.protocols import PROTOCOLS

    return [name for name in PROTOCOLS if name.startswith(start)]


def format_option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, metavar="FORMAT", shell_complete=_format_names, **settings)


def _input(name: str, help: str, **settings: Any) -> Callable[[F], F]:
    if choices := CHOICES.get(name[2:].replace("-", "_")):
        settings["type"] = click.Choice(choices)
    return click.option(name, cls=InputOption, help=help, **settings)


def _rule(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, cls=RuleOption, **settings)


input_options = together(
    _input(
        "--images",
        "The folder of pictures, if it is not beside the labels.",
        type=PATH,
        metavar="DIR",
    ),
    _input(
        "--names",
        "Class names in order, for the side that has only numbers.",
        type=PATH,
        metavar="FILE",
    ),
    _input("--split", "Use this split only, or 'all'.", metavar="NAME"),
    _input("--encoding", "Of text that is neither UTF-8 nor marked, such as gbk.", metavar="NAME"),
    _input(
        "--class-offset",
        "Add this to the class numbers (of the detections).",
        type=int,
        metavar="N",
    ),
    _input("--unknown-images", "What to do with boxes on images that the ground truth lacks."),
    _input("--unknown-classes", "What to do with boxes of unknown classes."),
    _input("--missing-images", "What to do with labelled images that have no picture."),
    _input("--default-score", "The score of detections that have none.", type=NUMBER),
    _input("--join", "Join images by id or by name, where both are possible."),
    _input(
        "--assume",
        "How to read detections that were exported wrongly.",
        type=click.Choice(ASSUMPTIONS),
        multiple=True,
    ),
    _input("--voc-origin", "1 takes VOC corners as 1-based and inclusive."),
    _input("--kpt-shape", "Of YOLO pose rows without a data.yaml.", type=(int, int), metavar="K D"),
)

scoring_options = together(
    _rule(
        "--protocol",
        metavar="NAME",
        shell_complete=_protocol_names,
        help="voc (the default), voc07, voc12, coco, ultralytics or ultralytics-old.",
    ),
    _rule(
        "--iou",
        metavar="X",
        callback=parsed(_thresholds, "0.5, 0.5,0.75 or 0.5:0.95"),
        help="IoU thresholds: 0.5, 0.5,0.75 or 0.5:0.95.",
    ),
    _rule(
        "--max-dets",
        "caps",
        metavar="N,...",
        callback=parsed(
            lambda text: [] if text == "none" else list(map(int, text.split(","))),
            "1,10,300 or none",
        ),
        help="Caps per image and class; AP uses the largest.",
    ),
    _rule(
        "--area",
        "areas",
        metavar="NAME=LOW:HIGH",
        multiple=True,
        callback=parsed(_areas, "tiny=0:256"),
        help="An area range to score on its own.",
    ),
    _rule(
        "--class",
        "classes",
        metavar="NAME",
        multiple=True,
        help="Score only this class. Repeat for more.",
    ),
    _rule("--class-agnostic", is_flag=True, default=None, help="Score all classes as one."),
    _rule(
        "--rule",
        "rules",
        metavar="NAME=VALUE",
        multiple=True,
        callback=parsed(_rules, "difficult=counted"),
        help="Change one rule, as in interpolation=11-point.",
    ),
    format_option(
        "--gt-format", cls=InputOption, help="The ground truth's format, if not recognised."
    ),
    format_option(
        "--dets-format", cls=InputOption, help="The detections' format, if not recognised."
    ),
    input_options,
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
output_options = together(
    json_option,
    click.option("--csv", "as_csv", is_flag=True, help="Print a table as CSV."),
    click.option("--markdown", "as_markdown", is_flag=True, help="Print a table as Markdown."),
    click.option("--table", metavar="NAME", help="Which table to print; by default, the classes."),
)
resampling_options = together(
    click.option(
        "--confidence", type=NUMBER, help="Count at this threshold; by default, the best-F1 one."
    ),
    click.option(
        "--resamples",
        type=SEED,
        metavar="N",
        help="For the intervals; by default 1,000, or 200 on large data.",
    ),
    click.option("--seed", type=SEED, metavar="N", help="Of the resampling; by default 0."),
)
groups_option = click.option(
    "--groups", metavar="CSV|folders", type=PATH, help="Also score groups of images."
)
page_options = together(
    click.option("--title", help="The page's title."),
    click.option("--logo", type=PATH, help="A picture for the page's head."),
    click.option(
        "--templates", type=PATH, metavar="DIR", help="Templates that replace the built-in ones."
    ),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that each default stands once, in the function."""
    rules = options.pop("rules", None) or {}
    return {name: value for name, value in options.items() if value not in (None, ())} | rules
