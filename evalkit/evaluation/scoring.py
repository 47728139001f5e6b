"""Scoring a paired truth and detections under a protocol."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from evalkit._support.arrays import (
    Ints,
    Mask,
    blocks_of,
    keep_temporaries_mapped,
    renumbering,
    stable_order,
)
from evalkit._support.progress import announce
from evalkit._support.threads import in_threads
from evalkit.errors import InputError, first_few
from evalkit.evaluation.curves import Steps
from evalkit.evaluation.matching import Matches, counted_objects, match, shards
from evalkit.evaluation.notices import scoring_notices
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.evaluation.tally import Ranking, Scores, Tally
from evalkit.evaluation.unverified import has_unverified_parts, unverified
from evalkit.geometry.layouts import areas
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.dataset import Dataset
from evalkit.schema.notices import one_per_kind

# An IoU of exactly 0.5 in pixels must not come out as 0.49999999999 in fractions.
FRACTION_SLACK = 1e-9
BOXES_WORTH_THREADS = 100_000


def score(pair: Pair, protocol: Protocol, matches: Matches | None = None) -> Result:
    """Match and tally. `matches` may be given where `match_pair` has already found them."""
    announce("Scoring")
    keep_temporaries_mapped()
    given, protocol = pair, as_applied(pair, protocol)
    pair, unjudged = _judged(pair.with_images(pair.truth.images.within_dataset()))
    pair, rules = prepare(pair, protocol)
    truth, found = pair.truth.boxes, pair.detections.boxes
    classes, worth_it = len(pair.truth.classes), len(found) > BOXES_WORTH_THREADS
    by_image = stable_order(found.image)
    jobs: list[Callable[[], Any]] = [
        partial(Ranking.of, found, classes, by_image),
        partial(_within_areas, found, rules),
        partial(counted_objects, truth, rules),
        *([] if matches else _matching_jobs(pair, rules, by_image)),
    ]
    ranking, liable, counted, *parts = in_threads(call, jobs, worth_it=worth_it)
    joined = matches or Matches.joined(parts)
    ranked = joined.take(stable_order(ranking.position.take(joined.detection)))
    liable[:, ranked.capped] = False
    excused = None
    if rules.unverified == "ignored" and has_unverified_parts(pair.truth.images):
        excused = unverified(pair)
        liable &= ~excused

    def scores(area: int) -> Scores:
        objects = np.bincount(truth.label[counted[area]], minlength=classes)
        tally = Tally(ranking, ranked, rules, area, counted[area], liable[area])
        return tally.scores(Steps.of(objects, rules.interpolation), () if area else rules.caps[:-1])

    by_area = tuple(in_threads(scores, range(len(counted)), worth_it=worth_it))
    result = Result(
        pair.truth,
        pair.detections,
        given,
        protocol,
        (),
        ranked,
        ranking,
        counted[0],
        by_area,
        excused,
        unjudged,
    )
    return replace(result, notices=one_per_kind([*pair.notices, *scoring_notices(result)]))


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


def _within_areas(found: Boxes, protocol: Protocol) -> Mask:
    """(areas, detections)"""
    within = np.ones((len(protocol.all_areas), len(found)), bool)
    for part in blocks_of(len(found) if protocol.areas else 0):
        size = areas(found.xywh[part])
        within[1:, part] = [(size >= area.low) & (size <= area.high) for area in protocol.areas]
    return within


def match_pair(pair: Pair, protocol: Protocol) -> Matches:
    """Only the matching, which needs no other image and so can be done shard by shard."""
    pair, rules = prepare(pair, as_applied(pair, protocol))
    jobs = _matching_jobs(pair, rules, stable_order(pair.detections.boxes.image))
    return Matches.joined(in_threads(call, jobs))


def as_applied(pair: Pair, protocol: Protocol) -> Protocol:
    """The devkit's extra pixel is added once, by the reader or else by the protocol."""
    is_added = pair.truth.reading.inclusive or pair.detections.reading.inclusive
    return replace(protocol, inclusive_pixels=False) if is_added else protocol


def in_unit_for(pair: Pair, protocol: Protocol) -> Pair:
    if protocol.inclusive_pixels:
        return pair.in_pixels(f"the {protocol.name} protocol")
    return pair.in_pixels_if_possible() if protocol.areas else pair


def prepare(pair: Pair, protocol: Protocol) -> tuple[Pair, Protocol]:
    """The boxes as the protocol sees them, and its rules as they apply to these boxes."""
    pair = in_unit_for(pair, protocol)
    if pair.truth.unit == "fractions":
        protocol = replace(protocol, areas=())
    if protocol.image_cap:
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
    classes = Classes.listed(names[row] for row in kept)
    if protocol.class_agnostic:
        label, classes = np.minimum(label, 0), Classes.listed(["object"])
    return pair.with_classes(classes, label)


def slack_for(dataset: Dataset) -> float:
    return FRACTION_SLACK if dataset.unit == "fractions" else 0.0


def _matching_jobs(pair: Pair, protocol: Protocol, by_image: Ints) -> list[Callable[[], Matches]]:
    truth, found = pair.truth.boxes, pair.detections.boxes
    pieces = shards(truth, found, len(pair.truth.images), by_image)
    return [partial(match, truth, found, rows, protocol, slack_for(pair.truth)) for rows in pieces]
