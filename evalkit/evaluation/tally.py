"""From matches to the counts behind each curve, for any weighting of the images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evalkit.arrays import (
    Floats,
    Ints,
    Mask,
    place_in_run,
    rank_by_score,
    run_starts,
    stable_order,
    totals_before,
)
from evalkit.dataset import Boxes
from evalkit.evaluation.curves import average_precision
from evalkit.evaluation.matching import Matches
from evalkit.evaluation.protocols import Protocol


@dataclass(frozen=True, eq=False)
class Ranking:
    """All detections by class and falling score. Ties go by image, then by file order."""

    order: Ints  # rows of the detections
    position: Ints  # each row's place in that order
    class_start: Ints  # (classes + 1,)

    @classmethod
    def of(cls, detections: Boxes, classes: int) -> Self:
        by_image = stable_order(detections.image)
        label, score = detections.label.take(by_image), detections.score.take(by_image)
        order = by_image.take(rank_by_score(label, score))
        position = np.empty(len(order), np.int32)
        position[order] = np.arange(len(order), dtype=np.int32)
        return cls(order, position, totals_before(np.bincount(label, minlength=classes)))


class Tally:
    """One area range's curves: one for each IoU threshold and class, in that order.

    A detection is *liable* if it is a false positive unless it matches. The false positives
    before any place in the ranking are then the liable detections less the matched ones among
    them: one long running sum that all thresholds share, and a short one.
    """

    def __init__(
        self,
        truth: Boxes,
        detections: Boxes,
        ranking: Ranking,
        matches: Matches,
        protocol: Protocol,
        area: int,
        counted: Mask,
        liable: Mask,
    ) -> None:
        """`matches` come in the ranking's order; `counted` and `liable` go by row."""
        self.truth, self.detections, self.ranking = truth, detections, ranking
        self.interpolation, self.counted = protocol.interpolation, counted
        self.shape = levels, classes = len(protocol.iou), len(ranking.class_start) - 1
        self.liable = liable.take(ranking.order)
        self.objects = np.bincount(truth.label[counted], minlength=classes)

        is_hit, is_liable = counted[matches.truth], liable[matches.detection]
        telling = np.flatnonzero(is_hit | is_liable)
        matches = matches.take(telling)
        lanes = [np.flatnonzero(matches.in_lane(area * levels + level)) for level in range(levels)]
        label = detections.label[matches.detection]
        # Events are the matches of every threshold, one threshold after the other.
        events = np.concatenate(lanes)
        self.event_start = totals_before(np.array([len(lane) for lane in lanes]))
        self.event_position = ranking.position[matches.detection].take(events)
        self.event_liable = is_liable[telling].take(events)
        curve = np.concatenate([label.take(lane) + n * classes for n, lane in enumerate(lanes)])
        self.curve_start = curve.searchsorted(np.arange(levels * classes + 1))
        self.hit_events = np.flatnonzero(is_hit[telling].take(events))
        self.hit_curve = curve.take(self.hit_events)
        self.hit_position = self.event_position.take(self.hit_events)
        self.hit_place = matches.place.take(events.take(self.hit_events))
        self.hit_start = self.hit_events.searchsorted(self.curve_start)

    def hits(self, cap: int | None = None) -> Ints:
        """(thresholds, classes): true positives, among each image's best `cap` of the class."""
        if cap is None:
            return np.diff(self.hit_start).reshape(self.shape)
        return np.diff(totals_before(self.hit_place < cap)[self.hit_start]).reshape(self.shape)

    def ap(self) -> Floats:
        """(thresholds, classes)"""
        before, total = self._false_positives(self.liable, self.event_liable)
        return self._ap(np.diff(self.hit_start), before, total, self.objects)

    def reweighted_ap(self, copies: Ints) -> Floats:
        """The AP of a dataset that holds each image `copies` times, with no new matching."""
        image, event_image, hit_image, object_image, object_label = self._images
        padded = np.append(copies, 0)
        before, total = self._false_positives(padded.take(image), padded.take(event_image))
        times = copies.take(hit_image)
        hit_start = totals_before(times)
        before = np.repeat(before, times)

        # Copies of an image rank one after another, so where its scores tie, each copy's true
        # positive waits only for the tied false positives of the copies before it.
        tied, ahead, in_run = self._ties
        if len(tied):
            owner = np.repeat(np.arange(len(tied)), times[tied])
            copy, hit = place_in_run(owner), tied[owner]
            before[hit_start[hit] + copy] += copy * in_run[owner] - (times[hit] - 1) * ahead[owner]
            curve = np.repeat(self.hit_curve, times).astype(np.int64) << 32
            before = np.sort(curve + before) - curve

        objects = np.bincount(object_label, copies.take(object_image), self.shape[1])
        return self._ap(np.diff(hit_start[self.hit_start]), before, total, objects.astype(int))

    def _ap(self, hits: Ints, before: Ints, total: Ints, objects: Ints) -> Floats:
        objects = np.tile(objects, self.shape[0])
        ap = average_precision(hits, before, total, objects, self.interpolation)
        return ap.reshape(self.shape)

    def _false_positives(self, liable: Ints | Mask, matched: Ints | Mask) -> tuple[Ints, Ints]:
        """Their number before each true positive, and on each whole curve."""
        liable_before, matched_before = totals_before(liable), totals_before(matched)
        at_class = liable_before[self.ranking.class_start]
        at_curve = matched_before[self.curve_start]
        before = liable_before.take(self.hit_position) - matched_before.take(self.hit_events)
        origin = np.tile(at_class[:-1], self.shape[0]) - at_curve[:-1]
        before -= np.repeat(origin, np.diff(self.hit_start))
        return before, np.tile(np.diff(at_class), self.shape[0]) - np.diff(at_curve)

    @cached_property
    def _images(self) -> tuple[Ints, ...]:
        """The image behind each thing that is counted. One that is not liable gets -1."""
        image = self.detections.image.take(self.ranking.order).astype(np.int64)
        liable_image = np.where(self.liable, image, -1)
        return (
            liable_image,
            liable_image.take(self.event_position),
            image.take(self.hit_position),
            self.truth.image[self.counted].astype(np.int64),
            self.truth.label[self.counted].astype(np.int64),
        )

    @cached_property
    def _ties(self) -> tuple[Ints, Ints, Ints]:
        """True positives that share image, class and score with false ones; how many of those
        rank ahead of each; and how many there are."""
        ranked = self.detections.take(self.ranking.order)
        starts = run_starts(ranked.label, ranked.score, ranked.image)
        edges = np.append(np.flatnonzero(starts), len(starts))
        run = starts.cumsum()[self.hit_position] - 1
        liable_before, matched_before = totals_before(self.liable), totals_before(self.event_liable)
        levels = np.arange(self.shape[0]) * (len(starts) + 1)
        level = np.repeat(levels, np.diff(self.event_start))
        event_key, hit_level = level + self.event_position, level[self.hit_events]

        def false_before(position: Ints) -> Ints:
            event = event_key.searchsorted(hit_level + position)
            count: Ints = liable_before[position] - matched_before[event]
            return count

        at_start = false_before(edges[run])
        ahead = false_before(self.hit_position) - at_start
        in_run = false_before(edges[run + 1]) - at_start
        tied = np.flatnonzero(in_run)
        return tied, ahead[tied], in_run[tied]
