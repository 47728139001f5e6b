"""Curves thinned to what can be seen, for the plots and the class table's small drawings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, run_starts
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.curves import Curve

SKETCH_POINTS = 40
SKETCH_WIDTH, SKETCH_HEIGHT = 400, 240
MOST_STOPS = 2000


def outline(curve: Curve, points: int) -> tuple[Floats, Floats, Floats]:
    """Recall, precision and interpolated precision: the peaks, and the dips before them."""
    true = curve.true_positives
    if not len(true) or not curve.objects:
        return np.zeros(0), np.zeros(0), np.zeros(0)
    peaks = true.searchsorted(np.linspace(0, true[-1], points).round())
    rows = np.unique(np.concatenate([peaks, np.maximum(peaks - 1, 0), [len(true) - 1]]))
    rows = np.append(0, rows)
    recall = curve.recall[rows]
    recall[0] = 0
    return recall, curve.precision[rows], curve.interpolated[rows]


def stops_of(sweep: Sweep) -> Ints:
    """Steps of the sweep for a slider or a chart, from the lowest score up.

    Of many, they lie thickest where objects are found, however the scores crowd.
    """
    score, true = sweep.curve.score, sweep.curve.true_positives
    if len(score) <= MOST_STOPS:
        return np.arange(len(score))[::-1]
    by_found = np.unique(true.searchsorted(np.linspace(0, true[-1], MOST_STOPS // 2)))
    shares = np.linspace(0, 1, max(len(by_found) // 2, 100))
    by_score = (-score).searchsorted(-(score[0] * shares + score[-1] * (1 - shares)))
    by_rank = (shares * (len(score) - 1)).astype(int)
    return np.unique(np.concatenate([by_found, by_score, by_rank]).clip(0, len(score) - 1))[::-1]


@dataclass(frozen=True)
class Sketch:
    """A class's curves, as the points of SVG polylines."""

    raw: str
    interpolated: str
    area: str

    @classmethod
    def of(cls, curve: Curve) -> Self:
        recall, raw, interpolated = outline(curve, SKETCH_POINTS)
        steps = np.repeat(recall, 2)[:-1], np.repeat(interpolated, 2)[1:]
        end = recall.max(initial=0)
        return cls(
            _points(recall, raw),
            _points(*steps),
            _points(np.array([end, 0]), np.zeros(2)),
        )


def _points(x: Floats, y: Floats) -> str:
    across = (x * SKETCH_WIDTH).round().astype(int)
    down = ((1 - y) * SKETCH_HEIGHT).round().astype(int)
    moves = run_starts(across, down)
    return " ".join(map("{},{}".format, across[moves].tolist(), down[moves].tolist()))
