"""Scoring a paired truth and detections under a protocol."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import (
    Mask,
    blocks_of,
    place_in_run,
    rank_by_score,
    renumbering,
    stable_order,
)
from evalkit._support.memory import keep_temporaries_mapped
from evalkit._support.progress import announce
from evalkit._support.threads import in_threads
from evalkit.errors import InputError, first_few
from evalkit.evaluation.curves import Steps
from evalkit.evaluation.matching import Matches, Standing, match, shards
from evalkit.evaluation.measures import Measure
from evalkit.evaluation.notices import scoring_notices
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.evaluation.shapes import default_shape, measure_of, require_shape
from evalkit.evaluation.tally import Ranking, Scores, Tally
from evalkit.evaluation.unverified import excused_detections
from evalkit.pairing.pair import Pair
from evalkit.schema.classes import Classes
from evalkit.schema.notices import Notice, one_per_kind
from evalkit.schema.shapes import shapes_in

BOXES_WORTH_THREADS = 100_000

OVER_CAP = Notice("over-image-cap", "Detections beyond the protocol's cap for an image, left out")


def score(
    pair: Pair, protocol: Protocol, matches: Matches | None = None, measure: Measure | None = None
) -> Result:
    """Match and tally. `matches` may be given where `match_pair` has already found them."""
    announce("Scoring")
    keep_temporaries_mapped()
    given, protocol = pair, as_applied(pair, protocol)
    require_shape(pair, protocol.shape or "box")
    pair = _within_fixed_cap(pair.with_images(pair.truth.images.within_dataset()), protocol)
    pair, unjudged = _judged(pair)
    pair, rules = prepare(pair, protocol)
    if (
        measure is None
        or measure.unit != pair.truth.unit
        or len(measure.found) != len(pair.detections.boxes)
    ):
        measure = measure_of(pair, rules)
    ranking, ranked, standing, liable, excused = matched(pair, rules, measure, matches)
    truth, classes = measure.truth, len(pair.truth.classes)

    def scores(area: int) -> Scores:
        counted = standing.counted[area]
        objects = np.bincount(truth.label[counted], minlength=classes)
        tally = Tally(ranking, ranked, rules, area, counted, liable[area])
        return tally.scores(Steps.of(objects, rules.interpolation), () if area else rules.caps[:-1])

    by_area = tuple(in_threads(scores, range(len(liable)), worth_it=is_large(measure)))
    result = Result(
        pair.truth,
        pair.detections,
        given,
        protocol,
        (),
        measure,
        ranked,
        ranking,
        standing.counted[0],
        by_area,
        excused,
        unjudged,
    )
    return replace(result, notices=one_per_kind([*pair.notices, *scoring_notices(result)]))


class Matched(NamedTuple):
    ranking: Ranking
    matches: Matches  # in the ranking's order
    standing: Standing
    liable: Mask  # (areas, detections): false unless it matches
    excused: Mask | None


def is_large(measure: Measure) -> bool:
    return len(measure.found) * measure.cost > BOXES_WORTH_THREADS


def matched(
    pair: Pair, rules: Protocol, measure: Measure, matches: Matches | None = None
) -> Matched:
    truth, found, standing = measure.truth, measure.found, Standing.of(measure, rules)
    classes = len(pair.truth.classes)
    by_image = stable_order(found.image)
    left_out = _empty_detections(measure) if rules.empty_detections == "ignored" else None
    jobs: list[Callable[[], Any]] = [
        partial(Ranking.of, found, classes, by_image),
        partial(_within_areas, measure, rules),
        partial(excused_detections, pair, rules, measure, standing.absent),
    ]
    for rows in (
        [] if matches else shards(truth, found, len(pair.truth.images), by_image, measure.cost)
    ):
        jobs.append(partial(match, measure, standing, rows, rules, left_out))
    ranking, liable, excused, *parts = in_threads(call, jobs, worth_it=is_large(measure))
    joined = matches or Matches.joined(parts)
    ranked = joined.take(stable_order(ranking.position.take(joined.detection)))
    if left_out is not None:
        excused = left_out if excused is None else excused | left_out
    may_be_false = np.ones(len(found), bool) if excused is None else ~excused
    may_be_false[ranked.capped] = False
    liable &= may_be_false
    return Matched(ranking, ranked, standing, liable, excused)


def rescored(result: Result, protocol: Protocol) -> Result:
    """The same objects and detections under other rules, without parsing their shapes again."""
    rules = replace(protocol, classes=None, class_agnostic=False)
    is_alike = rules.shape == result.protocol.shape
    pair = Pair(result.truth, result.detections)
    return score(pair, rules, measure=result.measure if is_alike else None)


def _empty_detections(measure: Measure) -> Mask:
    is_empty = np.empty(len(measure.found), bool)

    def fill(part: slice) -> None:
        is_empty[part] = measure.detection_area(part) <= 0

    in_threads(fill, blocks_of(len(is_empty)))
    return is_empty


def _within_fixed_cap(pair: Pair, protocol: Protocol) -> Pair:
    """Such a cap comes before all else, so detections that are later left out use up places."""
    found, cap = pair.detections, protocol.image_cap
    if not cap or protocol.cap_grows or np.bincount(found.boxes.image).max(initial=0) <= cap:
        return pair
    order = rank_by_score(found.boxes.image, found.boxes.score)
    kept = np.empty(len(order), bool)
    kept[order] = place_in_run(found.boxes.image.take(order)) < cap
    notices = found.notice(OVER_CAP, ~kept)
    return Pair(pair.truth, replace(found, boxes=found.boxes.where(kept)).with_notices(notices))


def _judged(pair: Pair) -> tuple[Pair, dict[str, int]]:
    """Without the classes that the labels never mention; and their detections, most first."""
    classes, unlisted = pair.truth.classes, pair.truth.reading.unlisted
    if not unlisted:
        return pair, {}
    counts = np.bincount(pair.detections.boxes.label, minlength=len(classes)).tolist()
    left_out = Counter(
        {n: c for n, c in zip(classes.names, counts, strict=True) if c and n in unlisted}
    )
    kept = np.flatnonzero([name not in unlisted for name in classes.names])
    pair = pair.with_classes(classes.take(kept), renumbering(kept, len(classes)))
    return replace(pair, truth=pair.truth.noting(unlisted=frozenset())), dict(
        left_out.most_common()
    )


def _within_areas(measure: Measure, protocol: Protocol) -> Mask:
    """(areas, detections)"""
    found = measure.found
    within = np.ones((len(protocol.all_areas), len(found)), bool)
    for part in blocks_of(len(found) if protocol.areas else 0):
        size = measure.detection_area(part)
        within[1:, part] = [(size >= area.low) & (size <= area.high) for area in protocol.areas]
    return within


def match_pair(pair: Pair, protocol: Protocol) -> Matches | None:
    """Only the matching, for a shard. None where it depends on what other shards hold."""
    is_plain = protocol.empty_detections == "counted" and protocol.cap_grows
    may_be_other = protocol.shape is None and shapes_in(pair.detections.boxes)
    if protocol.classes is not None or not is_plain or may_be_other:
        return None
    pair, rules = prepare(pair, as_applied(pair, protocol))
    if rules.shape == "keypoints" or (rules.shape == "mask" and pair.truth.unit == "fractions"):
        return None
    measure = measure_of(pair, rules)
    job = partial(match, measure, Standing.of(measure, rules), protocol=rules)
    return Matches.joined(
        in_threads(job, shards(measure.truth, measure.found, len(pair.truth.images)))
    )


def as_applied(pair: Pair, protocol: Protocol) -> Protocol:
    """With its shape settled. The devkit's extra pixel is added once, by the reader or by it."""
    protocol = protocol.for_shape(protocol.shape or default_shape([pair]))
    is_added = pair.truth.reading.inclusive or pair.detections.reading.inclusive
    return replace(protocol, inclusive_pixels=False) if is_added else protocol


def in_unit_for(pair: Pair, protocol: Protocol) -> Pair:
    if protocol.inclusive_pixels:
        return pair.in_pixels(f"the {protocol.name} protocol")
    if protocol.shape == "keypoints":
        return pair.in_pixels("scoring keypoints")
    return pair.in_pixels_if_possible() if protocol.areas or protocol.shape == "mask" else pair


def prepare(pair: Pair, protocol: Protocol) -> tuple[Pair, Protocol]:
    """The boxes as the protocol sees them, and its rules as they apply to these boxes."""
    pair = in_unit_for(pair, protocol)
    if pair.truth.unit == "fractions":
        protocol = replace(protocol, areas=())
    if protocol.image_cap and protocol.cap_grows:
        most = int(np.bincount(pair.truth.boxes.image).max(initial=0))
        protocol = replace(protocol, image_cap=max(protocol.image_cap, most))
    return _in_scope(pair, protocol), protocol


def _in_scope(pair: Pair, protocol: Protocol) -> Pair:
    if protocol.classes is None and not protocol.class_agnostic:
        return pair
    names = pair.truth.classes.names
    wanted = set(names if protocol.classes is None else protocol.classes)
    if unknown := wanted - set(names):
        raise InputError(
            f"there is no class {first_few(sorted(unknown))}; the classes are {first_few(names)}"
        )
    kept = [row for row, name in enumerate(names) if name in wanted]
    label = renumbering(np.array(kept, int), len(names))
    classes = pair.truth.classes.take(np.array(kept, int))
    if protocol.class_agnostic:
        label, classes = np.minimum(label, 0), Classes.listed(["object"])
    return pair.with_classes(classes, label)
