"""The images that go worst, and the labels that the model disputes."""

from dataclasses import dataclass

import numpy as np

from evalkit.analysis.error_kinds import BKG, CLS, Causes
from evalkit.analysis.examples import Example, example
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


def suspected_labels(
    result: Result, causes: Causes, verdicts: Verdicts, most: int | None
) -> tuple[Example, ...]:
    """False alarms as confident as a typical correct detection, on nothing or on another class."""
    score, outcomes = result.detections.boxes.score, result.outcomes()
    if not verdicts.hit.any():
        return ()
    confident = verdicts.false_alarm & (score >= np.median(score[verdicts.hit]))
    rows = np.flatnonzero(confident & ((causes.kind == BKG) | (causes.kind == CLS)))
    # A label that the model also finds, and more surely, is not in doubt.
    finder = np.append(outcomes.detection_row, -1)[causes.target[rows]]
    rows = rows[(finder < 0) | (score[finder] < score[rows])]
    rows = rows[np.argsort(-score[rows], kind="stable")][:most]
    return tuple(
        example(
            result,
            "unlabelled" if causes.kind[row] == BKG else "other class",
            row,
            causes.target[row],
        )
        for row in rows
    )
