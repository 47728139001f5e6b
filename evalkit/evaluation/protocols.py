"""A protocol is a value: the named rules by which detections are scored."""

from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from evalkit._support.keywords import accepted
from evalkit.errors import InputError
from evalkit.options.rules import RuleOptions


class AreaRange(NamedTuple):
    """Areas in square pixels. Both ends belong to the range."""

    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Protocol:
    """The defaults are the `voc` protocol. docs/protocols.md explains each rule."""

    name: str = "voc"
    iou: tuple[float, ...] = (0.5,)
    inclusive_pixels: bool = False  # a box's side is max - min + 1
    next_best: bool = False  # a detection whose best object is taken may have another
    iou_tie: str = "counted"  # which of two equally good objects it takes
    difficult: str = "ignored"
    crowd: str = "ignored"
    empty: str = "ignored"  # a label with no width or no height
    unverified: str = "ignored"  # an unmatched detection where the labels make no claim
    areas: tuple[AreaRange, ...] = ()  # scored on their own, besides all sizes together
    caps: tuple[int, ...] = ()  # per image and class; AP uses the largest
    image_cap: int | None = None  # per image
    interpolation: str = "all-point"
    classes: tuple[str, ...] | None = None
    class_agnostic: bool = False
    shape: str | None = None  # what overlap is measured on; None leaves that to the data
    sigmas: tuple[float, ...] | None = None  # of the keypoints
    keypoint_area: float = 1.0  # the share of its box that an object of unknown area fills
    exceeds: bool = False  # an overlap must pass the threshold, and not only reach it
    empty_detections: str = "counted"
    cap_grows: bool = True  # `image_cap` is raised to the most objects in any image
    frequencies: bool = False  # AP is also given for rare, common and frequent classes

    def __post_init__(self) -> None:
        rules = accepted(RuleOptions, self.rules())
        rules["areas"] = tuple(AreaRange(*area) for area in rules["areas"])
        for rule, value in rules.items():
            object.__setattr__(self, rule, value)

    @property
    def all_areas(self) -> tuple[AreaRange, ...]:
        return (AreaRange("all", -inf, inf), *self.areas)

    @property
    def main_iou(self) -> float:
        """The threshold at which objects are counted as found: 0.5, or else the lowest."""
        return 0.5 if 0.5 in self.iou else self.iou[0]

    def level_of(self, iou: float | None) -> int | None:
        """The position of a threshold among this protocol's; by default of the main one."""
        wanted = self.main_iou if iou is None else iou
        return next((at for at, iou in enumerate(self.iou) if abs(iou - wanted) < 1e-9), None)

    @property
    def iou_label(self) -> str:
        steps = np.diff(self.iou)
        if len(steps) > 1 and np.allclose(steps, steps[0]):
            return f"{self.iou[0]:.2f}:{self.iou[-1]:.2f}"
        return ", ".join(f"{threshold:g}" for threshold in self.iou)

    @property
    def is_modified(self) -> bool:
        """Whether its rules differ from those that its name stands for."""
        named = PROTOCOLS.get(self.name, self).for_shape(self.shape or "box")
        return replace(self, classes=named.classes, shape=named.shape, sigmas=None) != named

    def for_shape(self, shape: str) -> Self:
        """Only a box has a pixel to add. For poses, COCO has its own ranges and cap."""
        rules = replace(
            self, shape=shape, inclusive_pixels=self.inclusive_pixels and shape == "box"
        )
        if shape == "keypoints" and self.areas == COCO.areas:
            rules = replace(rules, areas=COCO.areas[1:])
        if shape == "keypoints" and self.caps == COCO.caps:
            rules = replace(rules, caps=(20,))
        return rules

    def with_rules(self, **rules: Unpack[RuleOptions]) -> Self:
        return replace(self, **accepted(RuleOptions, rules)) if rules else self

    def rules(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RULES}


RULES = tuple(each.name for each in fields(Protocol) if each.name != "name")

VOC = Protocol()
VOC12 = replace(VOC, name="voc12", inclusive_pixels=True, iou_tie="first")
VOC07 = replace(VOC12, name="voc07", interpolation="11-point")
COCO = Protocol(
    "coco",
    iou=tuple(np.linspace(0.5, 0.95, 10)),
    next_best=True,
    iou_tie="last",
    difficult="counted",
    crowd="region",
    empty="counted",
    unverified="counted",
    areas=(
        AreaRange("small", 0, 32**2),
        AreaRange("medium", 32**2, 96**2),
        AreaRange("large", 96**2, 1e10),
    ),
    caps=(1, 10, 100),
    interpolation="101-point",
)
ULTRALYTICS = Protocol(
    "ultralytics",
    iou=tuple(step / 100 for step in range(50, 100, 5)),
    next_best=True,
    iou_tie="first",
    difficult="counted",
    crowd="dropped",
    empty="counted",
    unverified="counted",
    image_cap=300,
    interpolation="trapezoid",
    keypoint_area=0.53,
)
ULTRALYTICS_OLD = replace(
    ULTRALYTICS, name="ultralytics-old", next_best=False, interpolation="trapezoid-old"
)

LVIS = replace(
    COCO,
    name="lvis",
    difficult="once",
    crowd="counted",
    empty="dropped",
    empty_detections="ignored",
    unverified="ignored",
    caps=(),
    image_cap=300,
    cap_grows=False,
    frequencies=True,
)
OPEN_IMAGES = Protocol(
    "openimages",
    iou_tie="first",
    difficult="counted",
    crowd="group",
    empty="counted",
    empty_detections="ignored",
)
DOTA = Protocol("dota", iou_tie="first", empty="counted", interpolation="11-point", exceeds=True)
PROTOCOLS = {
    each.name: each
    for each in (VOC, VOC07, VOC12, COCO, ULTRALYTICS, ULTRALYTICS_OLD, LVIS, OPEN_IMAGES, DOTA)
}


def protocol_of(protocol: str | Protocol) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise InputError(f"unknown protocol {protocol!r:.80}; use one of {', '.join(PROTOCOLS)}")
    return PROTOCOLS[protocol]
