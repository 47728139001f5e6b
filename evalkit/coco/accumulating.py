"""pycocotools' three arrays, from evalkit's matches."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from evalkit._support.arrays import (
    Floats,
    Ints,
    expand,
    place_in_run,
    ratio,
    sort_with_rows,
    totals_before,
)
from evalkit._support.memory import keep_temporaries_mapped
from evalkit._support.threads import in_threads
from evalkit.coco.columns import Peculiar
from evalkit.errors import InputError
from evalkit.evaluation.protocols import COCO as COCO_RULES
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.scoring import is_large, matched
from evalkit.evaluation.shapes import measure_of
from evalkit.evaluation.tally import Ranking, Tally
from evalkit.options.rules import Shape
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes

SHAPES_BY_KIND = {"bbox": "box", "segm": "mask", "keypoints": "keypoints"}


def rules_of(params: Any) -> Protocol:
    """Raises Peculiar for parameters that no protocol has."""
    try:
        sigmas = params.kpt_oks_sigmas if params.iouType == "keypoints" else None
        return COCO_RULES.with_rules(
            shape=cast(Shape, SHAPES_BY_KIND[params.iouType]),
            sigmas=None if sigmas is None else np.array(sigmas, float).tolist(),
            iou=np.array(params.iouThrs, float).tolist(),
            areas=[(str(at), *map(float, ends)) for at, ends in enumerate(params.areaRng)],  # type: ignore[misc]
            caps=params.maxDets,
        )
    except (InputError, KeyError, TypeError, ValueError):
        raise Peculiar from None


def accumulated(pair: Pair, params: Any) -> dict[str, Floats]:
    """They go by threshold, recall level, class, area and cap; "recall" lacks the second."""
    rules, levels = rules_of(params), np.array(params.recThrs, float)
    if not rules.areas or not len(levels) or (np.diff(levels) < 0).any():
        raise Peculiar
    measure = measure_of(pair, rules)
    truth, found, classes = measure.truth, measure.found, len(pair.truth.classes)
    sizes = np.append(measure.object_area, measure.detection_area())
    # Where the first range holds everything, it is the one that every protocol has anyway.
    first = rules.areas[0]
    is_all = bool(
        first.low <= sizes.min(initial=np.inf) and sizes.max(initial=-np.inf) <= first.high
    )
    rules = replace(rules, areas=rules.areas[is_all:])
    keep_temporaries_mapped()
    ranking, matches, standing, liable, _ = matched(pair, rules, measure)
    place = _places(found, ranking)
    order = np.searchsorted(rules.iou, np.array(params.iouThrs, float))
    shape = len(order), len(levels), classes, len(params.areaRng), len(params.maxDets)
    arrays = {
        "precision": np.empty(shape),
        "recall": np.empty(shape[:1] + shape[2:]),
        "scores": np.empty(shape),
    }
    ranked_score = found.score.take(ranking.order)
    has_any = np.diff(ranking.class_start) > 0
    best_score = np.append(ranked_score, 0)[ranking.class_start[:-1]] * has_any

    def fill(cell: tuple[int, int]) -> None:
        area, cap = cell[0] + 1 - is_all, params.maxDets[cell[1]]
        counted = standing.counted[area]
        objects = np.bincount(truth.label[counted], minlength=classes)
        within = matches.take(np.flatnonzero(matches.place < cap))
        tally = Tally(ranking, within, rules, area, counted, liable[area] & (place < cap))
        precision, scores, hits = _sampled(tally, _needed(objects, levels), ranked_score)
        scores[:, :, levels <= 0] = best_score[:, None]
        for name, values in (("precision", precision), ("scores", scores)):
            values[:, objects == 0] = -1
            arrays[name][..., *cell] = values[order].transpose(0, 2, 1)
        arrays["recall"][..., *cell] = np.nan_to_num(ratio(hits, objects), nan=-1)[order]

    in_threads(fill, list(np.ndindex(shape[3:])), worth_it=is_large(measure))
    return arrays


def _places(found: Boxes, ranking: Ranking) -> Ints:
    """Each detection's rank in its image and class. The ranking has them by class already."""
    group = found.label.astype(np.int64) * (int(found.image.max(initial=0)) + 1) + found.image
    groups, rows = sort_with_rows(group.take(ranking.order))
    place = np.empty(len(found), np.int64)
    place[ranking.order.take(rows)] = place_in_run(groups)
    return place


def _needed(objects: Ints, levels: Floats) -> Ints:
    """(classes, levels): the true positives, from 1, at which recall reaches each level."""
    count = np.maximum(objects, 1)[:, None]
    # The product is within one of the answer; the division decides, as in pycocotools.
    needed = np.maximum(np.floor(levels * count), 1)
    needed += needed / count < levels
    needed += needed / count < levels
    return cast(Ints, needed.astype(np.int64))


def _sampled(tally: Tally, needed: Ints, ranked_score: Floats) -> tuple[Floats, Floats, Ints]:
    """(thresholds, classes, levels) of the best precision from there on, and of the score there."""
    liable_before = totals_before(tally.liable)
    at_match, at_class = (
        liable_before.take(tally.position),
        liable_before[tally.ranking.class_start],
    )
    parts = []
    for events in tally.events():
        false, _ = events.false_positives(at_match, at_class, tally.is_liable)
        start, hits = events.hit_start, events.hits
        true = np.arange(1.0, start[-1] + 1) - np.repeat(start[:-1], hits.ravel())
        is_reached = needed <= hits[:, :, None]
        first = start[:-1].reshape(hits.shape)[:, :, None]
        at = (first + needed - 1)[is_reached]
        ratios = true / (true + false + np.spacing(1))
        # What comes before a curve's first level must not count for the curve before it.
        skipped = np.minimum(needed[:, 0] - 1, hits).ravel()
        ratios[expand(start[:-1], skipped)[1]] = 0
        precision, scores = np.zeros((2, *is_reached.shape))
        precision[is_reached] = np.maximum.reduceat(ratios, at)
        scores[is_reached] = ranked_score.take(tally.position.take(events.hit_match.take(at)))
        parts.append((np.maximum.accumulate(precision[..., ::-1], axis=2)[..., ::-1], scores, hits))
    precision, scores, hits = map(np.concatenate, zip(*parts, strict=True))
    return precision, scores, hits
