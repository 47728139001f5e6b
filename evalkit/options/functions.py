"""The options of each public function."""

import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, TypedDict, get_args

from evalkit._support.keywords import (
    COUNT,
    FLAG,
    FRACTION,
    NUMBER,
    PATH,
    TEXT,
    Kind,
    Option,
    instance_of,
    one_of,
)
from evalkit.options.inputs import (
    CLASS_NAMES,
    DATA,
    FORMAT,
    IMAGE_LIST,
    ClassOptions,
    InputOptions,
    Layout,
    Names,
    OriginOption,
    PathLike,
)
from evalkit.options.rules import SHAPE, RuleOptions, Shape

GROUPS = PATH._replace(
    wanted="a CSV file, a field of the images, 'folders', or groups by image",
    accept=instance_of(str, os.PathLike, Mapping),
    metavar="CSV|FIELD|folders",
)


def _photos(value: Any) -> Any:
    return value if isinstance(value, bool) or value == "all" else COUNT.accept(value)


PHOTOS = Kind(
    "a whole number, or 'all'",
    _photos,
    lambda text: {"all": "all", "fit": True}.get(text.lower()) or int(text),
    "N|all",
    alone="fit",
)


class ScoreOptions(RuleOptions, InputOptions, total=False):
    pass


class EvaluateOptions(ScoreOptions, total=False):
    confidence: Annotated[
        float | None, Option(NUMBER, "Count at this threshold, with precision, recall and F1.")
    ]


class EvaluatorOptions(RuleOptions, ClassOptions, total=False):
    only_images: Annotated[PathLike | Collection[str | int] | None, Option(IMAGE_LIST)]
    assume: Annotated[Literal["as-written"] | None, Option(one_of("as-written"))]
    names: Annotated[Names | None, Option(CLASS_NAMES)]
    layout: Annotated[Layout, Option(one_of(*get_args(Layout)), default="xyxy")]


class CrosscheckOptions(ScoreOptions, total=False):
    sample: Annotated[int | None, Option(COUNT)]
    seed: Annotated[int, Option(COUNT, default=0)]


class CompareOptions(ScoreOptions, total=False):
    confidence: Annotated[
        float | None, Option(NUMBER, "Count at this threshold; by default, the best-F1 one.")
    ]
    resamples: Annotated[
        int | None, Option(COUNT, "For the intervals; by default 1,000, or 200 on large data.")
    ]
    seed: Annotated[int, Option(COUNT, "Of the resampling; by default 0.", 0)]
    sequences: Annotated[
        PathLike | Mapping[str, str] | None,
        Option(
            GROUPS,
            "Which images are frames of one video; by default found from the labels.",
            metavar="CSV|FIELD|folders|none",
        ),
    ]
    groups: Annotated[
        PathLike | Mapping[str, str] | None, Option(GROUPS, "Also score groups of images.")
    ]


class AnalyzeOptions(CompareOptions, total=False):
    precision: Annotated[
        float | None, Option(FRACTION, "Find the threshold that reaches this precision.")
    ]
    recall: Annotated[
        float | None, Option(FRACTION, "Find the threshold that reaches this recall.")
    ]


class PageOptions(TypedDict, total=False):
    title: Annotated[str | None, Option(TEXT, "The page's title.")]
    logo: Annotated[PathLike | None, Option(PATH, "A picture for the page's head.")]
    templates: Annotated[
        PathLike | None, Option(PATH, "Templates that replace the built-in ones.", metavar="DIR")
    ]


class DatasetPageOptions(PageOptions, total=False):
    photos: Annotated[
        bool,
        Option(
            FLAG, "Whether the page embeds pictures; by default, yes.", True, "--photos/--no-photos"
        ),
    ]


class ReportOptions(PageOptions, CompareOptions, total=False):
    crosscheck: Annotated[
        Literal["auto", "full", "off"],
        Option(
            one_of("auto", "full", "off"),
            "How much to check against pycocotools; auto samples large data.",
            "auto",
        ),
    ]
    target_map: Annotated[
        float | None,
        Option(FRACTION, "The mAP to pass; exit 1 below it.", flags="--target-map --fail-under"),
    ]
    target_precision: Annotated[
        float | None, Option(FRACTION, "The share of alerts that must be right.")
    ]
    target_recall: Annotated[
        float | None, Option(FRACTION, "The share of objects that must be found.")
    ]
    photos: Annotated[
        bool | int | Literal["all"],
        Option(
            PHOTOS, "How many mistakes get a picture; by default as many as fit in 10 MB.", True
        ),
    ]


class WriteOptions(OriginOption, total=False):
    overwrite: Annotated[bool, Option(FLAG, "Replace the labels at DST. Other files stay.", False)]
    pictures: Annotated[
        Literal["copy", "link"] | None,
        Option(one_of("copy", "link"), "Put the pictures in DST too."),
    ]
    shape: Annotated[
        Shape | None, Option(SHAPE, "Write only this shape. Without it, YOLO rows are boxes.")
    ]
    min_score: Annotated[float | None, Option(NUMBER, "Leave out detections that score less.")]
    drop_scores: Annotated[bool, Option(FLAG, "Write detections as labels.", False)]
    url_prefix: Annotated[
        str | None, Option(TEXT, "Where Label Studio finds the pictures.", metavar="URL")
    ]
    strict: Annotated[bool, Option(FLAG, "Refuse to lose anything.", False)]
    verify: Annotated[bool, Option(FLAG, "Read the output back and compare it.", False)]


class ConvertOptions(WriteOptions, InputOptions, total=False):
    source_format: Annotated[
        str | None, Option(FORMAT, "The source's format, if not recognised.", flags="--from")
    ]
    val_fraction: Annotated[
        float | None, Option(FRACTION, "Make a train/val split with this share in val.")
    ]
    seed: Annotated[int, Option(COUNT, "Of that split; by default 0.", 0)]
    whole_pixels: Annotated[bool, Option(FLAG, "Round corners to whole pixels.", False, "--round")]
    fixes: Annotated[
        PathLike | None, Option(PATH, "Apply the marks saved from a report.", metavar="FILE")
    ]
    ids_from: Annotated[
        Any,
        Option(DATA, "Write detections with this ground truth's images and classes.", metavar="GT"),
    ]
