"""`evaluate`: from paths or datasets to a result."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from evalkit.evaluation.protocols import RULES, Protocol, protocol_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score
from evalkit.formats.reading import Data
from evalkit.options import Inputs
from evalkit.pairing import read_pairs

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

    A result stands for its detections; in the truth's place, for its truth and protocol too.
    """
    given = [model for model in models if model is not None]
    if isinstance(truth, Result):
        if not given and protocol is None and not options:
            return [truth]
        given, protocol, truth = [truth, *given], protocol or truth.protocol, truth.pair.truth
    if not given:
        raise TypeError("give the detections as well as the ground truth")
    rules = protocol_of(protocol or "voc", **{k: v for k, v in options.items() if k in RULES})
    inputs = Inputs(**{k: v for k, v in options.items() if k not in RULES})
    sides = [model.pair.detections if isinstance(model, Result) else model for model in given]
    return [score(pair, rules) for pair in read_pairs(truth, sides, inputs)]
