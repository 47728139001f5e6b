"""What pycocotools makes of a file whose annotation ids start at 0 or repeat.

It looks annotations up by id, so the last with an id stands in for all that share it. And it
records a match by the annotation's id, so a match with id 0 reads as none.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import mean_of_defined
from evalkit.analysis.changes import FLOAT_NOISE
from evalkit.analysis.error_kinds import ap_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import score
from evalkit.pairing.pair import Pair
from evalkit.schema.columns import values_in
from evalkit.schema.notices import Notice

MISLEADING_IDS = Notice(
    "annotation-ids",
    "Annotations whose ids mislead pycocotools, which gives {} on this file at IoU 0.5",
    "It {}. evalkit does not use the ids; number them from 1, each once, and the two agree",
)


class Misreading(NamedTuple):
    rule: str
    map: float | None
    notices: tuple[Notice, ...]


def misreading(ours: Result) -> Misreading | None:
    """`ours` is under COCO's rules at IoU 0.5."""
    truth = ours.truth
    if truth.format != "coco" or len({*truth.reading.files}) > 1 or "id" not in truth.boxes.extras:
        return None
    stated = values_in(truth.boxes.extras, "id", len(truth.boxes))
    ids = [id_ if isinstance(id_, int | float | str) else (row,) for row, id_ in enumerate(stated)]
    last_row = {id_: row for row, id_ in enumerate(ids)}
    repeats = len(ids) - len(last_row)
    if not repeats and 0 not in last_row:
        return None
    rows = np.array([last_row[id_] for id_ in ids])
    as_read = replace(truth, boxes=truth.boxes.take(rows))
    theirs = score(Pair(as_read, ours.detections), ours.protocol) if repeats else ours
    outcomes = theirs.outcomes()
    unread = outcomes.true & np.append(rows == last_row.get(0, -1), False)[outcomes.truth_row]
    true, false = outcomes.true & ~unread, outcomes.false | unread
    value = mean_of_defined(ap_of(theirs, theirs.ranking, true, false, theirs.objects))
    if value is None or abs(value - (ours.map or 0)) < FLOAT_NOISE:
        return None
    causes = ["takes the last annotation of a repeated id for all"] if repeats else []
    causes += ["reads a match with id 0 as no match"] if unread.any() else []
    notice = replace(
        MISLEADING_IDS,
        message=MISLEADING_IDS.message.format(f"{value:.2%}"),
        advice=MISLEADING_IDS.advice.format(", and ".join(causes)),
    )
    rule = "this file's " + ("repeated annotation ids" if repeats else "annotation id 0")
    return Misreading(rule, value, notice.counted(repeats + int(unread.any())))
