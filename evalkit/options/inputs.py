"""The options that say how to read sources and join them."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_args

from evalkit._support.keywords import (
    COUNT,
    INTEGER,
    NAMES,
    NUMBER,
    PATH,
    RENAMINGS,
    TEXT,
    Kind,
    Option,
    any_of,
    as_is,
    instance_of,
    one_of,
)

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = PathLike | Sequence[str] | Mapping[int, str]
Layout: TypeAlias = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
Assumption: TypeAlias = Literal[
    "as-written",
    "score-second",
    "score-last",
    "xyxy",
    "xywh",
    "cxcywh",
    "fractions",
    "resized",
    "turned",
    "repeated",
    "labels-included",
]
# The checked options of one call, as attributes.
Inputs: TypeAlias = SimpleNamespace


def _encoding(name: Any) -> Any:
    try:
        b"  ".decode(name, "ignore")
    except LookupError:
        raise ValueError from None
    return name


def _pose_shape(shape: Any) -> tuple[int, int]:
    points, numbers = map(COUNT.accept, shape)
    if points < 1 or numbers not in (2, 3):
        raise ValueError
    return points, numbers


ENCODING = Kind("an encoding such as cp1252, gbk or shift_jis", _encoding, metavar="NAME")
FORMAT = TEXT._replace(wanted="a format's name", metavar="FORMAT")
CLASS_NAMES = PATH._replace(
    wanted="a file of names or a list of them",
    accept=instance_of(os.PathLike, Iterable),
    metavar="FILE",
)
IMAGE_LIST = CLASS_NAMES._replace(
    wanted="a file of image names, a list of them, 'detected' or 'labelled'",
    metavar="FILE|detected|labelled",
)
POSE_SHAPE = Kind(
    "the number of keypoints and then 2 or 3, as in 17 3",
    _pose_shape,
    lambda words: tuple(map(int, words)),
    "K D",
    words=2,
)
DATA = PATH._replace(wanted="a path, a Dataset or COCO data", accept=as_is)


class OriginOption(TypedDict, total=False):
    voc_origin: Annotated[
        Literal[0, 1], Option(one_of(0, 1), "1 takes VOC corners as 1-based and inclusive.", 0)
    ]


class ClassOptions(TypedDict, total=False):
    rename: Annotated[
        Mapping[str, str] | None,
        Option(RENAMINGS, "Rename a class, on both sides. Classes given one name are merged."),
    ]
    drop: Annotated[Collection[str], Option(NAMES, "Leave out a class and its boxes.", ())]


class ReadOptions(OriginOption, ClassOptions, total=False):
    images: Annotated[
        PathLike | None,
        Option(PATH, "The folder of pictures, if it is not beside the labels.", metavar="DIR"),
    ]
    names: Annotated[
        Names | None,
        Option(
            CLASS_NAMES,
            "Class names in order, for the side with numbers: a file, coco80, coco91 or voc.",
        ),
    ]
    split: Annotated[str | None, Option(TEXT, "Use this split only, or 'all'.", metavar="NAME")]
    encoding: Annotated[
        str | None, Option(ENCODING, "Of text that is neither UTF-8 nor marked, such as gbk.")
    ]
    class_offset: Annotated[
        int | None, Option(INTEGER, "Add this to the class numbers (of the detections).")
    ]
    unknown_images: Annotated[
        Literal["error", "skip", "background"],
        Option(
            one_of("error", "skip", "background"),
            "What to do with images that the ground truth lacks.",
            "error",
        ),
    ]
    unknown_classes: Annotated[
        Literal["error", "skip", "count"],
        Option(
            one_of("error", "skip", "count"), "What to do with boxes of unknown classes.", "error"
        ),
    ]
    missing_images: Annotated[
        Literal["keep", "skip"],
        Option(
            one_of("keep", "skip"), "What to do with labelled images that have no picture.", "keep"
        ),
    ]
    only_images: Annotated[
        PathLike | Collection[str | int] | None,
        Option(IMAGE_LIST, "Use only the images that a file lists, or those detected or labelled."),
    ]
    default_score: Annotated[
        float | None, Option(NUMBER, "The score of detections that have none.")
    ]
    assume: Annotated[
        Assumption | Sequence[Assumption],
        Option(
            any_of(*get_args(Assumption)),
            "How to read boxes that were exported wrongly.",
            frozenset(),
        ),
    ]
    kpt_shape: Annotated[
        tuple[int, int] | None, Option(POSE_SHAPE, "Of YOLO pose rows without a data.yaml.")
    ]


class InputOptions(ReadOptions, total=False):
    """For a ground truth together with detections."""

    join: Annotated[
        Literal["id", "name"] | None,
        Option(one_of("id", "name"), "Join images by id or by name, where both are possible."),
    ]
    rename_detected: Annotated[
        Mapping[str, str] | None, Option(RENAMINGS, "Rename a class in the detections alone.")
    ]
    image_labels: Annotated[
        PathLike | None,
        Option(PATH, "Open Images' CSV of the classes checked in each image.", metavar="FILE"),
    ]
    hierarchy: Annotated[
        PathLike | None,
        Option(
            PATH, "Open Images' JSON of classes; a label counts for those above.", metavar="FILE"
        ),
    ]
    image_offset: Annotated[int, Option(INTEGER, "Move each detection this many images on.", 0)]
    gt_format: Annotated[
        str | None, Option(FORMAT, "The ground truth's format, if not recognised.")
    ]
    dets_format: Annotated[str | None, Option(FORMAT, "The detections' format, if not recognised.")]
