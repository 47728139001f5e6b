"""`evaluate`: from paths, datasets or earlier results to a result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, TypeAlias, Unpack, cast

import numpy as np

from evalkit._support.keywords import among
from evalkit._support.threads import in_threads
from evalkit.adapters.reading import Data, changed, inputs_of
from evalkit.diagnosis.path import Undiagnosed, read_pairs, undiagnosed_pairs
from evalkit.errors import InputError
from evalkit.evaluation.protocols import Protocol, protocol_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import BOXES_WORTH_THREADS, score
from evalkit.evaluation.shapes import default_shape
from evalkit.options.functions import EvaluateOptions
from evalkit.options.inputs import Inputs
from evalkit.options.rules import RuleOptions
from evalkit.pairing.sameness import on_images_of, require_same_labels
from evalkit.schema.notices import one_per_kind

Scorable: TypeAlias = Data | Result


def evaluate(
    truth: Data,
    detections: Data,
    protocol: str | Protocol = "voc",
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Score detections against the ground truth. Each is a path, a dataset or COCO data.

    `options` are input options (`names=`, `split=`, ...) and rules that replace the protocol's
    own (`iou=`, `caps=`, `classes=`, ...).
    """
    inputs = inputs_of(EvaluateOptions, options)
    (result,) = evaluate_all(truth, [detections], protocol, inputs)
    return result if inputs.confidence is None else replace(result, confidence=inputs.confidence)


def evaluate_all(
    truth: Scorable,
    models: Sequence[Scorable | None],
    protocol: str | Protocol | None,
    inputs: Inputs,
) -> list[Result]:
    """Score several models on the very same images and classes.

    A result stands for its detections and its protocol; in the truth's place, for its truth too.
    The options that say how to read a file are for the other models.
    """
    given = [model for model in models if model is not None]
    if isinstance(truth, Result):
        given, truth = [truth, *given], truth.truth
    if not given:
        raise InputError("give the detections as well as the ground truth")
    results = [model for model in given if isinstance(model, Result)]
    rules = _rules_for(results, protocol, inputs)
    if rules.name == "openimages" and "unknown_images" not in inputs.given:
        inputs = changed(inputs, unknown_images="skip")  # as its own evaluator does
    if not results:
        waiting = undiagnosed_pairs(truth, cast(list[Data], given), inputs)
        rules = rules.for_shape(rules.shape or default_shape([each.pair for each in waiting]))
        return [_scored_if_sound(each, rules) for each in waiting]

    shared = results[0].pair.truth
    is_their_own = any(truth is result.truth for result in results)
    sides = [on_images_of(shared, m.pair) if isinstance(m, Result) else m for m in given]
    chooses = (
        inputs.images,
        inputs.split,
        inputs.only_images,
        inputs.rename,
        inputs.drop,
        inputs.rename_detected,
    )
    changes_scope = (
        any(chooses) or inputs.missing_images == "skip" or inputs.unknown_classes == "count"
    )
    if is_their_own and len(results) == len(given) and not changes_scope and _alike(results):
        return [r if r.protocol == rules else score(r.pair, rules) for r in results]
    pairs = read_pairs(shared if is_their_own else truth, sides, inputs)
    if not is_their_own and not changes_scope:
        require_same_labels(pairs[0].truth, shared)
    return [score(pair, rules) for pair in pairs]


def _scored_if_sound(waiting: Undiagnosed, rules: Protocol) -> Result:
    """A refusal comes first. It does not wait for shapes, which take long."""
    jobs: list[Callable[[], Any]] = [waiting.diagnose, partial(score, waiting.pair, rules)]
    at_once = rules.shape == "box" and len(waiting.pair.detections.boxes) > BOXES_WORTH_THREADS
    notices, result = in_threads(call, jobs, worth_it=at_once)
    return replace(
        cast(Result, result),
        pair=result.pair.with_notices(notices),
        detections=result.detections.with_notices(notices),
        notices=one_per_kind([*result.notices, *notices]),
    )


def _rules_for(results: list[Result], protocol: str | Protocol | None, inputs: Inputs) -> Protocol:
    if protocol is None and len({result.protocol for result in results}) > 1:
        raise InputError("the results have different rules; choose one set with protocol=")
    theirs = results[0].protocol if results else "voc"
    rules = protocol_of(protocol or theirs)
    if results and rules.shape is None:
        rules = replace(rules, shape=results[0].shape, sigmas=results[0].protocol.sigmas)
    return rules.with_rules(**among(RuleOptions, inputs.given))


def _alike(results: list[Result]) -> bool:
    """Whether their rows of images, classes and objects mean the same, as they stand."""
    first, *others = (result.pair.truth for result in results)
    return all(
        (first.images.names, first.classes.names) == (other.images.names, other.classes.names)
        and np.array_equal(first.boxes.xywh, other.boxes.xywh)
        and np.array_equal(first.boxes.image, other.boxes.image)
        for other in others
    )
