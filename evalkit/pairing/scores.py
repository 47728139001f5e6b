"""Every detection needs a score to be ranked by."""

import numpy as np

from evalkit.adapters.loaded import Loaded
from evalkit.adapters.repairs import with_default_score
from evalkit.errors import InputError
from evalkit.options.inputs import Inputs
from evalkit.schema.dataset import Dataset


def with_scores(found: Loaded, truth: Dataset, inputs: Inputs) -> Loaded:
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
    if found.format == "yolo" and "mask" in found.boxes.extras:
        fix += ". If the rows are poses and not polygons, pass --kpt-shape K D"
    raise InputError(
        f"{found.place(int(unscored.argmax()))}: the score is missing or NaN, so this detection "
        f"cannot be ranked ({np.count_nonzero(unscored):,} in all). {fix}. To give them all one "
        "confidence, pass --default-score 1"
        + "".join(
            f"\n  {notice}" for notice in found.notices if notice.loss or notice.code == "track-ids"
        )
    )
