"""`evaluate`: from paths or datasets to a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from evalkit.arrays import Floats, Ints
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.evaluation.protocols import RULES, Protocol, protocol_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score
from evalkit.formats.reading import Data
from evalkit.options import Inputs
from evalkit.pairing import Pair, read_pairs

Scorable: TypeAlias = Data | Result


def evaluate(
    truth: Data, detections: Data, protocol: str | Protocol = "voc", **options: Any
) -> Result:
    """Score detections against the ground truth. Each is a path, a dataset or COCO data.

    `options` are input options (`names=`, `split=`, ...) and rules that replace the protocol's
    own (`iou=`, `caps=`, `classes=`, ...).
    """
    return evaluate_all(truth, [detections], protocol, options)[0]


def evaluate_all(
    truth: Scorable,
    models: Sequence[Scorable | None],
    protocol: str | Protocol | None,
    options: dict[str, Any],
) -> list[Result]:
    """Score several models on the very same images and classes.

    A result stands for its detections and its protocol; in the truth's place, for its truth too.
    """
    given = [model for model in models if model is not None]
    if isinstance(truth, Result):
        if not given and protocol is None and not options:
            return [truth]
        given, truth = [truth, *given], truth.truth
    if not given:
        raise TypeError("give the detections as well as the ground truth")
    if unknown := set(options) - {*RULES, *vars(Inputs())}:
        raise TypeError(
            f"unknown option {min(unknown)!r}; use {', '.join([*RULES, *vars(Inputs())])}"
        )

    sides: list[Data] = []
    first = next((model for model in given if isinstance(model, Result)), None)
    for model in given:
        if not isinstance(model, Result):
            sides.append(model)
            continue
        assert first
        if protocol is None and model.protocol != first.protocol:
            raise InputError("the results have different rules; choose one set with protocol=")
        truth = first.pair.truth if truth is model.truth else truth
        sides.append(_on_images_of(first.pair.truth, model.pair))
    own = {name: value for name, value in options.items() if name in RULES}
    rules = protocol_of(protocol or (first.protocol if first else "voc"), **own)
    inputs = Inputs(**{name: value for name, value in options.items() if name not in RULES})
    return [score(pair, rules) for pair in read_pairs(truth, sides, inputs)]


def _on_images_of(truth: Dataset, pair: Pair) -> Dataset:
    """A result's detections, provided that it was scored against these same labels."""
    orders = [np.argsort(side.images.stems, kind="stable") for side in (truth, pair.truth)]

    def by_image(side: Dataset, order: Ints) -> Floats:
        weights = 1 + side.boxes.xywh.sum(axis=1) * (truth.unit == pair.truth.unit)
        return np.bincount(side.boxes.image, weights, len(order))[order].astype(float)

    if sorted(truth.images.stems) != sorted(pair.truth.images.stems) or not np.allclose(
        by_image(truth, orders[0]), by_image(pair.truth, orders[1]), rtol=1e-4
    ):
        raise InputError(
            "the results were scored on different ground truths; score every model on the same "
            "images, and in an Evaluator give each image its image_id"
        )
    rows = orders[0][np.argsort(orders[1])]
    return replace(
        pair.detections, images=truth.images, boxes=pair.detections.boxes.moved(images=rows)
    )
