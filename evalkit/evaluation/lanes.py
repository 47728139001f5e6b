"""Greedy matching for every area range and IoU threshold at once.

Each combination of the two is a *lane*, and lanes are the bits of an integer.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import Floats, Ints, Mask, run_starts, stable_order
from evalkit.geometry.sweep import Overlaps

Bits: TypeAlias = NDArray[np.uint64]

LANES_PER_WORD = 64


class Lanes:
    """In which lanes each object has been taken."""

    def __init__(self, thresholds: Floats, counted: Mask, absorbing: Mask) -> None:
        self._thresholds, self._absorbing = thresholds, absorbing
        lanes = np.arange(len(counted) * len(thresholds))
        # For each word: the lanes that an IoU passes, by how many thresholds it reaches; and for
        # each object, the lanes in which it is counted.
        passing, counting = [], []
        for first in range(0, len(lanes), LANES_PER_WORD):
            area, level = np.divmod(lanes[first : first + LANES_PER_WORD], len(thresholds))
            bit = np.uint64(1) << np.arange(len(area), dtype=np.uint64)
            passing.append([bit[level < n].sum() for n in range(len(thresholds) + 1)])
            counting.append(sum(counted[a] * bit[area == a].sum() for a in range(len(counted))))
        self._passing, self._counting = np.array(passing, np.uint64), np.array(counting, np.uint64)
        self._taken = np.zeros_like(self._counting)

    def is_free(self, objects: Ints) -> Mask:
        free: Mask = (self._taken[:, objects] != self._passing[:, -1:]).any(axis=0)
        return free

    def play(self, pairs: Overlaps) -> tuple[Overlaps, Bits]:
        """Let each detection choose in every lane. Pairs come by detection, best object first."""
        # A detection prefers any counted object to an ignored one, and which is which depends on
        # the lane. So one with a choice goes through its objects twice, counted ones first.
        starts = run_starts(pairs.detection)
        has_choice = ~starts | np.append(~starts[1:], False)[: len(starts)]
        rows = np.concatenate([np.arange(len(starts)), np.flatnonzero(has_choice)])
        order = stable_order(pairs.detection[rows])
        is_first, is_second = (order < len(starts)) & has_choice[rows[order]], order >= len(starts)
        pairs = pairs.take(rows[order])

        passed = self._thresholds.searchsorted(pairs.iou, "right")
        passes = self._passing.take(passed, axis=1) & ~self._taken.take(pairs.truth, axis=1)
        passes[:, is_first] &= self._counting.take(pairs.truth[is_first], axis=1)
        passes[:, is_second] &= ~self._counting.take(pairs.truth[is_second], axis=1)
        hopeful = np.flatnonzero(passes.any(axis=0))
        pairs, passes = pairs.take(hopeful), passes.take(hopeful, axis=1)
        words = zip(passes, self._taken, strict=True)
        return pairs, np.array([_take_in_turn(pairs, *word, self._absorbing) for word in words])


def _take_in_turn(pairs: Overlaps, passes: Bits, taken: Bits, absorbing: Mask) -> Bits:
    """Greedy matching: in order, each pair wins the lanes in which both its boxes are still free.

    A pair depends only on the pair before it with the same detection and the one before it with
    the same object. Each round plays all pairs that no longer wait for either, so the number of
    rounds is the length of the longest chain of rivals, not of the data.
    """
    truth, detection, nobody = pairs.truth, pairs.detection, len(passes)
    after_detection, after_object = np.full((2, nobody), nobody)
    follows = np.flatnonzero(~run_starts(detection))
    after_detection[follows - 1] = follows
    waiting = np.zeros(nobody + 1, np.int64)
    waiting[follows] = 1
    by_object = stable_order(truth)
    follows = np.flatnonzero(~run_starts(truth[by_object]) & ~absorbing[truth[by_object]])
    after_object[by_object[follows - 1]] = by_object[follows]
    waiting[by_object[follows]] += 1
    waiting[nobody] = -1

    won = np.zeros_like(passes)
    matched = np.zeros(detection.max(initial=0) + 1, np.uint64)
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        its_object, its_detection = truth[ready], detection[ready]
        won[ready] = wins = passes[ready] & ~(taken[its_object] | matched[its_detection])
        taken[its_object] |= wins * ~absorbing[its_object]
        matched[its_detection] |= wins
        freed = []
        for after in (after_detection[ready], after_object[ready]):
            waiting[after] -= 1
            freed.append(after[waiting[after] == 0])
        ready = np.concatenate(freed)
    return won
