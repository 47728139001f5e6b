"""The options that replace a protocol's own rules."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_args

from evalkit._support.keywords import (
    FLAG,
    FRACTION,
    NAMES,
    Kind,
    Option,
    assignments,
    number,
    one_of,
    one_or_many,
    whole_number,
)

IouTie: TypeAlias = Literal["first", "counted", "last"]
Counting: TypeAlias = Literal["ignored", "counted"]
Difficult: TypeAlias = Literal["ignored", "once", "counted"]
Empty: TypeAlias = Literal["ignored", "dropped", "counted"]
Crowd: TypeAlias = Literal["ignored", "region", "group", "dropped", "counted"]
Shape: TypeAlias = Literal["box", "mask", "oriented", "keypoints"]
Interpolation: TypeAlias = Literal[
    "all-point", "11-point", "101-point", "trapezoid", "trapezoid-old"
]

MOST_THRESHOLDS = 1000
KEEP = ...  # the default of a rule for which None is no value


def _thresholds(value: Any) -> tuple[float, ...]:
    thresholds = sorted(set(map(FRACTION.accept, one_or_many(value))))
    if not thresholds or thresholds[0] == 0:
        raise ValueError
    return tuple(thresholds)


def _parse_thresholds(text: str) -> list[float]:
    if ":" not in text:
        return [float(part) for part in text.split(",")]
    low, *step, high = map(float, text.split(":"))
    (stride,) = step or [0.05]
    count = int((high - low) / stride + 1e-9) + 1
    if count > MOST_THRESHOLDS:
        raise ValueError
    return [round(low + stride * n, 10) for n in range(count)]


def _areas(value: Any) -> tuple[tuple[str, float, float], ...]:
    listed = [(name, *ends) for name, ends in value.items()] if hasattr(value, "items") else value
    ranges = tuple((name, low, high) for name, low, high in listed)
    if not all(0 <= low <= high for _, low, high in ranges):
        raise ValueError
    return ranges


def _parse_areas(texts: Iterable[str]) -> dict[str, tuple[float, float]]:
    ends = {name: value.split(":") for name, value in assignments(texts).items()}
    return {name: (float(low or 0), float(high or "inf")) for name, (low, high) in ends.items()}


THRESHOLDS = Kind(
    "fractions above 0 and up to 1, such as 0.5, 0.5,0.75 or 0.5:0.95",
    _thresholds,
    _parse_thresholds,
    "X",
)
SHAPE = one_of(*get_args(Shape))
POSITIVE = number("a number above 0", 1e-9, 1e9)
SIGMAS = Kind(
    "numbers above 0, one for each keypoint or one for all, such as 0.05",
    lambda value: tuple(map(POSITIVE.accept, one_or_many(value))),
    lambda text: list(map(float, text.replace(",", " ").split())),
    "X[,X...]",
)
CAP = whole_number("a whole number from 1", 1)
CAPS = Kind(
    "whole numbers from 1, such as 1,10,300",
    lambda value: tuple(sorted(set(map(CAP.accept, one_or_many(value))))),
    lambda text: [] if text == "none" else list(map(int, text.split(","))),
    "N,...",
)
AREAS = Kind(
    "named ranges from low to high, in square pixels, such as tiny=0:256",
    _areas,
    _parse_areas,
    "NAME=LOW:HIGH",
    repeated=True,
)


class RuleOptions(TypedDict, total=False):
    """The protocol has their defaults. Those without help are reached through --rule."""

    shape: Annotated[
        Shape | None, Option(SHAPE, "What overlap is measured on; by default, usually the box.")
    ]
    sigmas: Annotated[
        float | Sequence[float] | None,
        Option(SIGMAS, "How far each keypoint may stray, or all alike; by default COCO's."),
    ]
    iou: Annotated[
        float | Sequence[float],
        Option(THRESHOLDS, "IoU thresholds: 0.5, 0.5,0.75 or 0.5:0.95.", KEEP),
    ]
    inclusive_pixels: Annotated[bool, Option(FLAG, default=KEEP)]
    next_best: Annotated[bool, Option(FLAG, default=KEEP)]
    iou_tie: Annotated[IouTie, Option(one_of(*get_args(IouTie)), default=KEEP)]
    exceeds: Annotated[bool, Option(FLAG, default=KEEP)]
    difficult: Annotated[Difficult, Option(one_of(*get_args(Difficult)), default=KEEP)]
    crowd: Annotated[Crowd, Option(one_of(*get_args(Crowd)), default=KEEP)]
    empty: Annotated[Empty, Option(one_of(*get_args(Empty)), default=KEEP)]
    empty_detections: Annotated[Counting, Option(one_of(*get_args(Counting)), default=KEEP)]
    unverified: Annotated[Counting, Option(one_of(*get_args(Counting)), default=KEEP)]
    areas: Annotated[
        Mapping[str, tuple[float, float]] | Sequence[tuple[str, float, float]],
        Option(AREAS, "An area range to score on its own.", KEEP, "--area"),
    ]
    caps: Annotated[
        int | Sequence[int],
        Option(CAPS, "Caps per image and class, or none; AP uses the largest.", KEEP, "--max-dets"),
    ]
    image_cap: Annotated[int | None, Option(CAP)]
    cap_grows: Annotated[bool, Option(FLAG, default=KEEP)]
    frequencies: Annotated[bool, Option(FLAG, default=KEEP)]
    keypoint_area: Annotated[float, Option(POSITIVE, default=KEEP)]
    interpolation: Annotated[Interpolation, Option(one_of(*get_args(Interpolation)), default=KEEP)]
    classes: Annotated[
        str | Sequence[str] | None,
        Option(NAMES, "Score only this class. Repeat for more.", flags="--class"),
    ]
    class_agnostic: Annotated[bool, Option(FLAG, "Score all classes as one.", KEEP)]
