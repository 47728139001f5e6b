"""Whether a score of 0.8 is right eight times in ten."""

from dataclasses import dataclass

import numpy as np

from evalkit._support.arrays import defined, ratio
from evalkit.evaluation.result import Result

BINS = 10


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    detections: int
    mean_score: float | None
    precision: float | None


@dataclass(frozen=True)
class Calibration:
    ece: float
    lowest_score: float  # low scores can dominate the error, so compare only at equal floors
    bins: tuple[Bin, ...]


def calibration(result: Result) -> Calibration | None:
    """None without detections, or where the scores are no probabilities."""
    outcomes = result.outcomes()
    counted = outcomes.true | outcomes.false
    score, true = result.detections.boxes.score[counted], outcomes.true[counted]
    if not len(score) or score.min() < 0 or score.max() > 1:
        return None
    edges = np.arange(BINS + 1) / BINS
    index = edges[1:].searchsorted(score)  # bins hold their upper edge
    count = np.bincount(index, minlength=BINS)
    total, right = np.bincount(index, score, BINS), np.bincount(index, true, BINS)
    means = (map(defined, ratio(sums, count)) for sums in (total, right))
    bins = map(Bin, edges[:-1].tolist(), edges[1:].tolist(), count.tolist(), *means)
    return Calibration(
        float(np.abs(total - right).sum() / len(score)), float(score.min()), tuple(bins)
    )
