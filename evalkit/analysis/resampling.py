"""A seeded bootstrap whose units are photos, or whole runs of a video's frames."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, Ints
from evalkit._support.progress import track
from evalkit._support.threads import in_threads
from evalkit.analysis.groups import UNGROUPED, members_of
from evalkit.errors import InputError
from evalkit.evaluation.result import Result
from evalkit.evaluation.reweighting import Reweighting
from evalkit.options.inputs import Inputs
from evalkit.pairing.runs import find_runs
from evalkit.schema.notices import Notice

FEWEST_RESAMPLES = 20
RESAMPLES_PER_STEP = 20
FEW_RUNS = 20

IN_RUNS = Notice(
    "video-runs",
    "Runs of frames, each resampled as one piece of evidence",
    "If the images are separate photos, pass --sequences none",
)


@dataclass(frozen=True, eq=False)
class Resampling:
    runs: Ints  # (images,) numbered from 0; a photo is a run of its own
    count: int
    seed: int
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, result: Result, inputs: Inputs) -> Self:
        """By default 1,000 resamples, and down to 200 where each costs more."""
        asked, images = inputs.resamples, result.truth.images
        if asked is not None and asked < FEWEST_RESAMPLES:
            raise InputError(
                f"{asked} resamples are too few for an interval; use {FEWEST_RESAMPLES} or more"
            )
        count = asked or (1000 if len(result.detections.boxes) <= 20_000 else 200)
        runs = np.arange(len(images))
        notices: tuple[Notice, ...] = ()
        if inputs.sequences is None:
            runs = find_runs(result.pair.truth)
        elif inputs.sequences != "none":
            members, notices = members_of(images, inputs.sequences, inputs.encoding)
            for number, (name, rows) in enumerate(members.items(), len(images)):
                runs[rows] = runs[rows] if name == UNGROUPED else number
        runs = np.unique(runs, return_inverse=True)[1]
        return cls(runs, count, inputs.seed, notices + _runs_noticed(runs))

    def among(self, rows: Ints, count: int) -> Self:
        """For some of the images on their own."""
        return type(self)(np.unique(self.runs[rows], return_inverse=True)[1], count, self.seed)

    def draw(self, number: int) -> Ints:
        """How often each image comes up in one resample."""
        count = int(self.runs.max()) + 1
        chosen = np.random.default_rng([self.seed, number]).integers(count, size=count)
        return np.bincount(chosen, minlength=count).take(self.runs)

    def ap(self, result: Result) -> Floats:
        """(resamples, classes): NaN where a class has no object in the resample."""
        reweighting = Reweighting(result)

        def one(number: int) -> Floats:
            ap: Floats = reweighting.ap(self.draw(number)).mean(axis=0)
            return ap

        rows, heavy = [], len(result.detections.boxes) > 50_000
        for start in track(range(0, self.count, RESAMPLES_PER_STEP), "Resampling"):
            numbers = range(start, min(start + RESAMPLES_PER_STEP, self.count))
            rows += in_threads(one, numbers, worth_it=heavy)
        return np.array(rows)


def _runs_noticed(runs: Ints) -> tuple[Notice, ...]:
    sizes = np.bincount(runs)
    frames, kind = sizes[sizes > 1], IN_RUNS
    if len(sizes) < FEW_RUNS:
        kind = replace(kind, advice=f"With so few, the intervals are wide. {kind.advice}")
    return kind.counted(len(frames), [f"{frames.sum():,} of {len(runs):,} images"])
