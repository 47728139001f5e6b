"""The AP of any selection or resample of the images, with no new matching or sorting."""

import numpy as np

from evalkit._support.arrays import Floats, Ints, place_in_run, run_starts, totals_before
from evalkit.evaluation.curves import Steps
from evalkit.evaluation.result import Result
from evalkit.evaluation.tally import Events, Tally


class Reweighting:
    def __init__(self, result: Result) -> None:
        found, ranking = result.detections.boxes, result.ranking
        liable = np.ones(len(found), bool) if result.excused is None else ~result.excused
        liable[result.matches.capped] = False
        self._tally = tally = Tally(
            ranking, result.matches, result.protocol, 0, result.counted, liable
        )
        self._interpolation = result.protocol.interpolation
        self._objects = result.truth.boxes.where(result.counted)

        label, score, image = (
            c.take(ranking.order) for c in (found.label, found.score, found.image)
        )
        self._image = np.where(tally.liable, image, -1).astype(np.int64)
        self._match_image = self._image.take(tally.position)
        runs = np.append(np.flatnonzero(run_starts(label, score, image)), len(found))
        self._blocks = [
            (events, self._match_image.take(events.hit_match), self._ties(events, runs))
            for events in tally.events()
        ]

    def ap(self, copies: Ints) -> Floats:
        """(thresholds, classes) for a dataset that holds each image `copies` times."""
        tally, objects = self._tally, self._objects
        padded = np.append(copies, 0)  # for the -1 of a detection that is not liable
        liable_before = totals_before(padded.take(self._image))
        at_match = liable_before.take(tally.position)
        at_class = liable_before[tally.ranking.class_start]
        counts = np.bincount(objects.label, copies.take(objects.image), len(at_class) - 1)
        steps = Steps.of(counts.astype(np.int64), self._interpolation)
        weight = copies.take(self._match_image)

        parts = []
        for events, hit_image, (tied, ahead, in_run) in self._blocks:
            before, total = events.false_positives(at_match, at_class, weight)
            times = copies.take(hit_image)
            start, before = totals_before(times), np.repeat(before, times)
            # Copies of an image rank one after another. So where its scores tie, a copy's true
            # positive waits for the tied false ones of the copies before it, and not for all.
            owner = np.repeat(np.arange(len(tied)), times[tied])
            copy, hit = place_in_run(owner), tied[owner]
            rows = start[hit] + copy
            shifted = before[rows] + copy * in_run[owner] - (times[hit] - 1) * ahead[owner]
            curve = events.hit_start.searchsorted(hit, "right")
            before[rows] = shifted[np.lexsort((shifted, curve))]
            hits = np.diff(start.take(events.hit_start)).reshape(events.shape)
            parts.append(steps.average_precision(hits, before, total))
        return np.concatenate(parts)

    def _ties(self, events: Events, runs: Ints) -> tuple[Ints, Ints, Ints]:
        """The true positives that share image, class and score with false ones; how many of those
        rank ahead of each; and how many there are."""
        tally = self._tally
        curve = np.repeat(np.arange(len(events.start) - 1), np.diff(events.start)) * runs[-1]
        key = curve + tally.position.take(events.match)
        position = tally.position.take(events.hit_match)
        run = runs.searchsorted(position, "right") - 1
        hit = np.flatnonzero(runs[run + 1] - runs[run] > 1)
        liable_before = totals_before(tally.liable)

        def false_before(place: Ints) -> Ints:
            count: Ints = liable_before[place] - key.searchsorted(curve[events.hit[hit]] + place)
            return count

        at_start = false_before(runs[run[hit]])
        ahead = false_before(position[hit]) - at_start
        in_run = false_before(runs[run[hit] + 1]) - at_start
        return hit[in_run > 0], ahead[in_run > 0], in_run[in_run > 0]
