"""Every counted detection's score and outcome, from which the page counts at any threshold."""

from typing import Any

import numpy as np

from evalkit._support.arrays import rank_by_score
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.error_kinds import BKG
from evalkit.analysis.thresholds import Sweep
from evalkit.reporting.cases import HIT
from evalkit.reporting.packing import packed, packed_steps
from evalkit.reporting.sketches import stops_of

LEAST_BYTES_EACH = 2


def score_table(analysis: Analysis, room: int) -> dict[str, Any]:
    """Where they do not all fit in `room` bytes, the lowest scores are left out."""
    result, among, sizes = analysis.result, analysis.among, analysis.size_of
    found, truth, outcomes = result.detections.boxes, result.truth.boxes, result.outcomes()
    rows = np.flatnonzero(outcomes.true | outcomes.false)
    rows = rows[rank_by_score(np.zeros(len(rows), np.int8), found.score[rows])]
    score, is_true = found.score[rows], outcomes.true[rows]
    cause = analysis.causes.kind[among.detections][rows]
    kind = np.where(is_true, HIT, np.where(cause < 0, BKG, cause))
    size = sizes.of_detection[rows]
    size[is_true] = sizes.of_object[outcomes.truth_row[rows[is_true]]]
    labels = np.flatnonzero(among.classes)
    label = labels[found.label[rows]]

    count = min(len(rows), room // LEAST_BYTES_EACH)
    while True:
        if count < len(rows):  # equal scores stay together
            count = int((-score).searchsorted(-score[count]))
        columns = {
            "score": packed_steps(score[:count]),
            "label": packed(label[:count], np.min_scalar_type(len(among.classes))),
            "kind": packed(kind[:count], np.uint8),
            "size": packed(size[:count], np.uint8),
        }
        needed = sum(len(column["data"]) for column in columns.values())
        if needed <= room or not count:
            break
        count = int(count * room / needed * 0.9)
    cut = float(score[count]) if count < len(rows) else None

    ranges = len(sizes.slices) + 1
    cells = (truth.label.astype(np.int64) * ranges + sizes.of_object)[outcomes.counted]
    by_size = np.bincount(cells, minlength=len(labels) * ranges).reshape(-1, ranges).tolist()
    stops = (analysis.sweep.threshold(step) for step in stops_of(analysis.sweep).tolist())
    return columns | {
        "confidence": analysis.confidence,
        "cut": cut,
        "stops": list(stops),
        "beyond": None if cut is None else _beyond(analysis.sweep, cut),
        "classes": [
            {
                "label": number,
                "objects": objects,
                "best": best.confidence if (best := each.thresholds.best_f1) else None,
                "beyond": None if cut is None else _beyond(Sweep.of(result, each.name), cut),
            }
            for number, objects, each in zip(
                labels.tolist(), by_size, analysis.classes, strict=True
            )
        ],
    }


def _beyond(sweep: Sweep, cut: float) -> dict[str, float] | None:
    """Enough of what was left out for the page to know when an answer lies there."""
    curve = sweep.curve
    is_out = curve.score <= cut
    if not is_out.any():
        return None
    finds_more = is_out & (np.diff(curve.true_positives, prepend=0) > 0)
    return {
        "score": float(curve.score[is_out][0]),
        "precision": float(curve.precision[finds_more].max(initial=-1)),
        "found": int(curve.true_positives[-1]),
    }
