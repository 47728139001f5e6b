"""The images that go worst, and the labels that the model disputes."""

from dataclasses import dataclass

import numpy as np

from evalkit._support.arrays import Ints
from evalkit.analysis.error_kinds import BKG, CLS, Causes
from evalkit.analysis.examples import Example
from evalkit.analysis.surroundings import Surroundings
from evalkit.analysis.thresholds import Verdicts
from evalkit.evaluation.result import Result


@dataclass(frozen=True)
class ImageScore:
    image: str
    found: int
    missed: int
    false_alarms: int


def worst_images(result: Result, verdicts: Verdicts, most: int | None) -> tuple[ImageScore, ...]:
    """Images with mistakes, most first."""
    names = result.truth.images.names
    counts = verdicts.counts_by(result.truth.boxes.image, result.detections.boxes.image, len(names))
    mistakes = counts[1] + counts[2]
    rows = np.argsort(-mistakes, kind="stable")[: np.count_nonzero(mistakes)][:most]
    return tuple(map(ImageScore, (names[row] for row in rows), *(c[rows].tolist() for c in counts)))


def suspect_rows(among: Surroundings, causes: Causes) -> Ints:
    """False alarms as confident as a typical correct detection, on nothing or on another class."""
    score, outcomes = among.whole.detections.boxes.score, among.whole.outcomes()
    hit = among.verdicts.hit & among.detections
    if not hit.any():
        return np.zeros(0, int)
    confident = among.verdicts.false_alarm & (score >= np.median(score[hit]))
    confident &= among.concerning(causes.target)
    rows = np.flatnonzero(confident & ((causes.kind == BKG) | (causes.kind == CLS)))
    # A label that the model also finds, and more surely, is not in doubt.
    finder = np.append(outcomes.detection_row, -1)[causes.target[rows]]
    rows = rows[(finder < 0) | (score[finder] < score[rows])]
    surest_first: Ints = rows[np.argsort(-score[rows], kind="stable")]
    return surest_first


def suspected_labels(among: Surroundings, causes: Causes, most: int | None) -> tuple[Example, ...]:
    return tuple(
        among.example(
            "unlabelled" if causes.kind[row] == BKG else "other class", row, causes.target[row]
        )
        for row in suspect_rows(among, causes)[:most]
    )
