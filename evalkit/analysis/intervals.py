"""How far a score would move with other test images: from resamples to intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self, TypeAlias

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, distinct, ratio
from evalkit.analysis.resampling import Resampling
from evalkit.evaluation.result import Result

Interval: TypeAlias = tuple[float, float]

LEVEL = 0.95
FEWEST_OBJECTS, FEWEST_IMAGES = 10, 5
# Interpolated AP flatters a sample. If that shrinks with the root of its size, then, as a resample
# holds 1 - 1/e of the images, it is this many times what resampling adds. It is at least once that.
MOST_BIAS_PER_ADDED = 1 / ((1 - 1 / math.e) ** -0.5 - 1)
SMALL_CLASS = 30  # objects


@dataclass(frozen=True)
class ClassInterval:
    name: str
    ap: float | None
    low: float | None
    high: float | None
    objects: int
    images: int
    too_few: bool


@dataclass(frozen=True)
class Intervals:
    resamples: int
    seed: int
    map: Interval | None
    classes: tuple[ClassInterval, ...]


@dataclass(frozen=True, eq=False)
class Spread:
    """How per-class figures and their mean vary over the resamples."""

    class_error: Floats
    mean_error: float
    mean_bias: float

    @classmethod
    def of(cls, resampled: Floats, estimate: Floats, support: "Support", alone: Floats) -> Self:
        """`alone` is each class's least variance, for those too rare for resampling to tell."""
        # A class that vanishes from a resample stays in the mean at its usual value. Leaving it
        # out would move the mean by how good the class is, which says nothing about the model.
        present = ~np.isnan(resampled)
        usual = ratio(np.nansum(resampled, axis=0), present.sum(axis=0))
        moves = np.nan_to_num(resampled - usual)
        class_error = np.sqrt(np.nan_to_num(ratio((moves**2).sum(axis=0), present.sum(axis=0) - 1)))
        scored = ~np.isnan(estimate)
        if not scored.any():
            return cls(class_error, 0.0, 0.0)
        bias = float(np.nan_to_num(usual - estimate)[scored].mean())
        # Three objects that are all found never vary in a resample, though the next three would.
        # So a small class is taken to vary at least as much per object as the classes do together.
        count, variance = support.distinct_objects[scored], class_error[scored] ** 2
        typical = (variance * count**2).sum() / count.sum() / count * (count < SMALL_CLASS)
        least = np.maximum(typical, alone[scored])
        unseen = np.maximum(least - variance, 0).sum() / len(count) ** 2
        return cls(
            class_error, float(np.sqrt(moves[:, scored].mean(axis=1).var(ddof=1) + unseen)), bias
        )


@dataclass(frozen=True, eq=False)
class Support:
    """How much evidence there is."""

    objects: Ints  # by class
    images: Ints  # by class: those that hold it
    runs: Ints  # likewise
    units: int  # the runs that hold any object, counted as if they were all of one length

    @classmethod
    def of(cls, result: Result, runs: Ints | None = None) -> Self:
        boxes, classes = result.truth.boxes.where(result.counted), len(result.truth.classes)
        runs = np.arange(len(result.truth.images)) if runs is None else runs
        lengths = np.bincount(runs[distinct(boxes.image)])
        units = round(int(lengths.sum()) ** 2 / max(int(lengths @ lengths), 1))  # Kish's
        by_run = boxes.moved(images=runs).images_per_class(classes)
        return cls(result.objects, boxes.images_per_class(classes), by_run, units)

    @property
    def distinct_objects(self) -> Floats:
        """An object that stays through a run of frames is one."""
        return np.asarray(self.objects * self.runs / np.maximum(self.images, 1))

    @property
    def too_few(self) -> Mask:
        return (self.objects < FEWEST_OBJECTS) | (self.runs < FEWEST_IMAGES)


def errors_to_reach(images: int, comparisons: int = 1) -> float:
    """How many standard errors an interval spans each way, wider for few images.

    Student's t quantile, by its series around the normal one (Abramowitz and Stegun 26.7.5),
    times the factor by which a bootstrap understates a standard error.
    """
    z = NormalDist().inv_cdf(1 - (1 - LEVEL) / 2 / comparisons)
    freedom = max(images - 1, 1)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    t = z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return float(t * (1 + 1 / freedom) ** 0.5)


def intervals(result: Result, resampled: Floats, resampling: Resampling) -> Intervals:
    support = Support.of(result, resampling.runs)
    # No resample varies a class in one image. It varies as a proportion would, after one made-up
    # success and one failure.
    hedged = (result.class_ap + 1) / 3
    alone = hedged * (1 - hedged) / 3 * (support.runs == 1)
    spread = Spread.of(resampled, result.class_ap, support, alone)
    too_few, distinct_objects, classes = support.too_few.tolist(), support.distinct_objects, []
    for row, (name, ap) in enumerate(result.ap.items()):
        evidence = spread.class_error[row], distinct_objects[row], int(support.runs[row])
        low, high = (None, None) if ap is None else wilson(ap, *evidence)
        counts = int(support.objects[row]), int(support.images[row])
        classes.append(ClassInterval(name, ap, low, high, *counts, too_few[row]))
    overall = None
    if result.map is not None and support.units > 1:
        reach = errors_to_reach(support.units) * spread.mean_error
        if reach < 1e-9 or not 0 < result.map < 1:  # all right or all wrong in every resample
            overall = wilson(result.map, 0, distinct_objects.sum(), support.units)
        else:
            added, least = max(spread.mean_bias, 0), result.map / 2
            low, _ = _in_log_odds(max(result.map - MOST_BIAS_PER_ADDED * added, least), reach)
            _, high = _in_log_odds(max(result.map - added, least), reach)
            overall = min(low, result.map), max(high, result.map)
    return Intervals(len(resampled), resampling.seed, overall, tuple(classes))


def _in_log_odds(centre: float, reach: float) -> Interval:
    """Near 0 or 1 a score has more room on the side that faces the middle."""
    odds, factor = centre / (1 - centre), math.exp(min(reach / (centre * (1 - centre)), 50))
    return odds / (odds + factor), odds / (odds + 1 / factor)


def wilson(ap: float, error: float, objects: float, images: int) -> Interval:
    """Wilson's interval for a proportion that is as uncertain as this AP.

    Unlike the resamples' own range, it does not shrink to nothing when three objects are all found.
    """
    trials = min(ap * (1 - ap) / error**2, 2 * objects) if error > 1e-9 and 0 < ap < 1 else objects
    k = errors_to_reach(max(images, FEWEST_IMAGES)) ** 2 / trials
    centre, reach = (ap + k / 2) / (1 + k), (k * ap * (1 - ap) + k**2 / 4) ** 0.5 / (1 + k)
    return float(min(max(centre - reach, 0), ap)), float(max(min(centre + reach, 1), ap))
