"""Curves thinned to what can be seen, for the plots and the class table's small drawings."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, run_starts
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.curves import Curve

SKETCH_POINTS = 40
SKETCH_WIDTH, SKETCH_HEIGHT = 200, 120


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


def confidence_grid(sweep: Sweep) -> Floats:
    """Round thresholds across the scores: for probabilities, 0 to 1 in thousandths."""
    low, high = sweep.curve.score.min(initial=0), sweep.curve.score.max(initial=1)
    if low == 0 < (top := sweep.curve.score.max(initial=0)) < 0.1:
        high = max(top, 1e-100)
    digits = 3 - ceil(log10(high / 2 - low / 2) + log10(2) - 1e-9)
    steps = range(floor(low * 10.0**digits), ceil(high * 10.0**digits) + 1)
    return np.array([float(f"{step}e{-digits}") for step in steps])


@dataclass(frozen=True)
class Sketch:
    """A class's curves, as the points of SVG polylines."""

    raw: str
    interpolated: str
    area: str
    f1: str

    @classmethod
    def of(cls, curve: Curve, grid: Floats) -> Self:
        recall, raw, interpolated = outline(curve, SKETCH_POINTS)
        steps = np.repeat(recall, 2)[:-1], np.repeat(interpolated, 2)[1:]
        end = recall.max(initial=0)
        found, false = Sweep.along(curve).counts(grid)
        f1 = 2 * found / np.maximum(found + false + curve.objects, 1)
        return cls(
            _points(recall, raw),
            _points(*steps),
            _points(np.array([end, 0]), np.zeros(2)),
            _points((grid - grid[0]) / (grid[-1] - grid[0]), f1),
        )


def _points(x: Floats, y: Floats) -> str:
    across = (x * SKETCH_WIDTH).round().astype(int)
    down = ((1 - y) * SKETCH_HEIGHT).round().astype(int)
    moves = run_starts(across, down)
    return " ".join(map("{},{}".format, across[moves].tolist(), down[moves].tolist()))
