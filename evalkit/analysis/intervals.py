"""How far a score would move with other test images: a seeded bootstrap over images."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self, TypeAlias

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, distinct, ratio
from evalkit._support.progress import track
from evalkit._support.threads import in_threads
from evalkit.errors import InputError
from evalkit.evaluation.result import Result
from evalkit.evaluation.reweighting import Reweighting

Interval: TypeAlias = tuple[float, float]

LEVEL = 0.95
FEWEST_OBJECTS, FEWEST_IMAGES = 10, 5
# Interpolated AP flatters a small sample, and a resample, with 63% of its images, a little more.
# In simulation that extra is about a third of the whole, from 30 images to 500 and 3 classes to 80.
FLATTERY_PER_BIAS = 3
SMALL_CLASS = 30  # objects
FEWEST_RESAMPLES = 20
RESAMPLES_PER_STEP = 20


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


def resample_count(asked: int | None, result: Result) -> int:
    """By default 1,000, and down to 200 where each costs more."""
    if asked is not None and asked < FEWEST_RESAMPLES:
        raise InputError(
            f"{asked} resamples are too few for an interval; use {FEWEST_RESAMPLES} or more"
        )
    return asked or (1000 if len(result.detections.boxes) <= 20_000 else 200)


def draw(images: int, seed: int, number: int) -> Ints:
    """How often each image comes up in one resample."""
    return np.bincount(
        np.random.default_rng([seed, number]).integers(images, size=images), minlength=images
    )


def resampled_ap(result: Result, resamples: int, seed: int) -> Floats:
    """(resamples, classes): NaN where a class has no object in the resample."""
    reweighting, images = Reweighting(result), len(result.truth.images)

    def one(number: int) -> Floats:
        ap: Floats = reweighting.ap(draw(images, seed, number)).mean(axis=0)
        return ap

    rows, heavy = [], len(result.detections.boxes) > 50_000
    for start in track(range(0, resamples, RESAMPLES_PER_STEP), "Resampling"):
        rows += in_threads(
            one, range(start, min(start + RESAMPLES_PER_STEP, resamples)), worth_it=heavy
        )
    return np.array(rows)


@dataclass(frozen=True, eq=False)
class Spread:
    """How per-class figures and their mean vary over the resamples."""

    class_error: Floats
    mean_error: float
    mean_bias: float

    @classmethod
    def of(cls, resampled: Floats, estimate: Floats, support: "Support", alone: Floats) -> Self:
        """`alone` is the least variance of a class in too few images for resampling to tell."""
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
        count, variance = support.objects[scored], class_error[scored] ** 2
        typical = (variance * count**2).sum() / count.sum() / count * (count < SMALL_CLASS)
        least = np.maximum(typical, (alone * (support.images < FEWEST_IMAGES))[scored])
        unseen = np.maximum(least - variance, 0).sum() / len(count) ** 2
        return cls(
            class_error, float(np.sqrt(moves[:, scored].mean(axis=1).var(ddof=1) + unseen)), bias
        )


@dataclass(frozen=True, eq=False)
class Support:
    """How much evidence there is."""

    objects: Ints  # by class
    images: Ints  # by class: those that hold it
    labelled_images: int

    @classmethod
    def of(cls, result: Result) -> Self:
        boxes = result.truth.boxes.where(result.counted)
        images = boxes.images_per_class(len(result.truth.classes))
        return cls(result.objects, images, len(distinct(boxes.image)))

    @property
    def too_few(self) -> Mask:
        return (self.objects < FEWEST_OBJECTS) | (self.images < FEWEST_IMAGES)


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


def intervals(result: Result, resampled: Floats, seed: int) -> Intervals:
    support = Support.of(result)
    # The variance of a proportion, after one made-up success and one failure.
    hedged = (result.class_ap * support.images + 1) / (support.images + 2)
    spread = Spread.of(
        resampled, result.class_ap, support, hedged * (1 - hedged) / (support.images + 2)
    )
    too_few, classes = support.too_few.tolist(), []
    for row, (name, ap) in enumerate(result.ap.items()):
        objects, images = int(support.objects[row]), int(support.images[row])
        low, high = (
            (None, None) if ap is None else _wilson(ap, spread.class_error[row], objects, images)
        )
        classes.append(ClassInterval(name, ap, low, high, objects, images, too_few[row]))
    overall = None
    if result.map is not None and support.labelled_images > 1:
        reach = errors_to_reach(support.labelled_images) * spread.mean_error
        flattery = FLATTERY_PER_BIAS * max(spread.mean_bias, 0)
        overall = max(result.map - reach - flattery, 0.0), min(result.map + reach, 1.0)
        if reach < 1e-9:  # all right or all wrong, which no resample changes
            overall = _wilson(result.map, 0, int(support.objects.sum()), support.labelled_images)
    return Intervals(len(resampled), seed, overall, tuple(classes))


def _wilson(ap: float, error: float, objects: int, images: int) -> Interval:
    """Wilson's interval for a proportion that is as uncertain as this AP.

    Unlike the resamples' own range, it does not shrink to nothing when three objects are all found.
    """
    trials = min(ap * (1 - ap) / error**2, 2 * objects) if error > 1e-9 and 0 < ap < 1 else objects
    k = errors_to_reach(max(images, FEWEST_IMAGES)) ** 2 / trials
    centre, reach = (ap + k / 2) / (1 + k), (k * ap * (1 - ap) + k**2 / 4) ** 0.5 / (1 + k)
    return float(min(max(centre - reach, 0), ap)), float(max(min(centre + reach, 1), ap))
