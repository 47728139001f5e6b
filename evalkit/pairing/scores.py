"""Every detection needs a score to be ranked by."""

from dataclasses import replace

import numpy as np

from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.notices import Notice
from evalkit.options import Inputs

DEFAULT_SCORE = Notice(
    "default-score",
    "Detections without a score, given the default",
    "AP then depends on their order",
)


def with_default_score(found: Dataset, inputs: Inputs) -> Dataset:
    if inputs.default_score is None:
        return found
    unscored = np.isnan(found.boxes.score)
    score = np.where(unscored, inputs.default_score, found.boxes.score)
    scored = replace(found, boxes=replace(found.boxes, score=score))
    return scored.with_notices(found.notice(DEFAULT_SCORE, unscored))


def with_scores(found: Dataset, truth: Dataset, inputs: Inputs) -> Dataset:
    found = with_default_score(found, inputs)
    unscored = np.isnan(found.boxes.score)
    if not unscored.any():
        return found
    if not unscored.all():
        fix = "Remove it or give it one"
    elif truth.boxes.scored:
        fix = "The ground truth has scores, so the two may be swapped: it comes first"
    else:
        fix = "Export them with their confidence (in Ultralytics, save_conf=True)"
    raise InputError(
        f"{found.place(int(unscored.argmax()))}: the score is missing or NaN, so this detection "
        f"cannot be ranked ({np.count_nonzero(unscored):,} in all). {fix}. To give them all one "
        "confidence, pass --default-score 1"
        + "".join(f"\n  {notice}" for notice in found.notices if notice.loss)
    )
