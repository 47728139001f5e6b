"""From matches to each curve's true and false positives, and so to AP."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evalkit._support.arrays import (
    BLOCK,
    Floats,
    Ints,
    Mask,
    blocks_of,
    rank_by_score,
    totals_before,
)
from evalkit.evaluation.curves import Steps
from evalkit.evaluation.matching import Matches
from evalkit.evaluation.protocols import Protocol
from evalkit.schema.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Ranking:
    """All detections by class and falling score. Ties go by image, then by file order."""

    order: Ints  # rows of the detections
    position: Ints  # each row's place in that order
    class_start: Ints  # (classes + 1,)

    @classmethod
    def of(cls, detections: Boxes, classes: int, by_image: Ints) -> Self:
        order = rank_by_score(detections.label, detections.score, by_image)
        position, counts = np.empty(len(order), np.int32), np.zeros(classes, np.int64)
        for part in blocks_of(len(order)):
            position[order[part]] = np.arange(part.start, part.stop, dtype=np.int32)
            counts += np.bincount(detections.label[part], minlength=classes)
        return cls(order, position, totals_before(counts))


class Events(NamedTuple):
    """The matches of a few thresholds, curve after curve: a curve for each threshold and class."""

    match: Ints  # rows of the tally's matches
    start: Ints  # (curves + 1,) where each curve's events begin
    hit: Ints  # the events that are true positives
    hit_match: Ints
    hit_start: Ints  # (curves + 1,)
    shape: tuple[int, int]

    @property
    def hits(self) -> Ints:
        return np.diff(self.hit_start).reshape(self.shape)

    def false_positives(
        self, at_match: Ints, at_class: Ints, liable: Ints | Mask
    ) -> tuple[Ints, Ints]:
        """Their number before each true positive, and on each whole curve.

        The arguments count liable detections: before each match, before each class, and at each
        match itself. Those before any place, less the matched ones among them, are false.
        """
        matched = totals_before(liable.take(self.match))
        at_curve = matched.take(self.start)
        before = at_match.take(self.hit_match)
        before -= matched.take(self.hit)
        origin = at_class[:-1] - at_curve[:-1].reshape(self.shape)
        before -= np.repeat(origin.ravel(), np.diff(self.hit_start))
        return before, np.diff(at_class) - np.diff(at_curve).reshape(self.shape)


class Tally:
    """One area range's view of the matches, which come in the ranking's order.

    An object is *counted* if missing it costs recall. A detection is *liable* if it is a false
    positive unless it matches.
    """

    def __init__(
        self,
        ranking: Ranking,
        matches: Matches,
        protocol: Protocol,
        area: int,
        counted: Mask,
        liable: Mask,
    ) -> None:
        is_hit, is_liable = counted.take(matches.truth), liable.take(matches.detection)
        telling = np.flatnonzero(is_hit | is_liable)
        self.ranking, self.matches = ranking, matches.take(telling)
        self.is_hit, self.is_liable = is_hit.take(telling), is_liable.take(telling)
        self.position = ranking.position.take(self.matches.detection)
        self.liable = liable.take(ranking.order)
        self.lanes = range(area * len(protocol.iou), (area + 1) * len(protocol.iou))

    def events(self) -> Iterator[Events]:
        """As many thresholds at a time as fit in cache."""
        class_start = self.position.searchsorted(self.ranking.class_start[:-1].astype(np.int32))
        together = max(2 * BLOCK // (len(self.position) + 1), 1)
        for first in range(0, len(self.lanes), together):
            lanes = [
                np.flatnonzero(self.matches.in_lane(n))
                for n in self.lanes[first : first + together]
            ]
            offsets = totals_before(np.array([len(lane) for lane in lanes]))
            starts = [lane.searchsorted(class_start) + offsets[n] for n, lane in enumerate(lanes)]
            match, start = np.concatenate(lanes), np.concatenate([*starts, offsets[-1:]])
            hit = np.flatnonzero(self.is_hit.take(match))
            shape = len(lanes), len(class_start)
            yield Events(match, start, hit, match.take(hit), hit.searchsorted(start), shape)

    def scores(self, steps: Steps, caps: tuple[int, ...]) -> "Scores":
        liable_before = totals_before(self.liable)
        at_match = liable_before.take(self.position)
        at_class = liable_before[self.ranking.class_start]
        within = {cap: self.matches.place < cap for cap in caps}
        ap, hits, capped = [], [], {cap: list[Ints]() for cap in caps}
        for events in self.events():
            hits.append(events.hits)
            false = events.false_positives(at_match, at_class, self.is_liable)
            ap.append(steps.average_precision(events.hits, *false))
            for cap in caps:
                kept = np.flatnonzero(within[cap].take(events.hit_match))
                capped[cap].append(
                    np.diff(kept.searchsorted(events.hit_start)).reshape(events.shape)
                )
        by_cap = {cap: np.concatenate(parts) for cap, parts in capped.items()}
        return Scores(steps.objects, np.concatenate(ap), np.concatenate(hits), by_cap)


class Scores(NamedTuple):
    """One area range's figures. All but `objects` are (thresholds, classes)."""

    objects: Ints
    ap: Floats
    hits: Ints
    hits_by_cap: dict[int, Ints]  # among each image's best few of the class
