"""A cause for every false positive and miss, and the mAP that each cause costs.

The six kinds are those of TIDE (Bolya et al., ECCV 2020).
"""

from dataclasses import dataclass, field, replace

import numpy as np

from evalkit._support.arrays import (
    Floats,
    Ints,
    Mask,
    mean_of_defined,
    rank_by_score,
    run_starts,
    stable_order,
    totals_before,
)
from evalkit._support.threads import in_threads
from evalkit.analysis.examples import Example
from evalkit.analysis.surroundings import Surroundings
from evalkit.evaluation.curves import Steps
from evalkit.evaluation.matching import shards
from evalkit.evaluation.measures import Side
from evalkit.evaluation.result import Result
from evalkit.evaluation.tally import Ranking
from evalkit.geometry.sweep import BestOverlaps

KINDS = ("cls", "loc", "both", "dupe", "bkg", "miss")
MISS_KINDS = ("unseen", "faint", "misread", "capped")
CLS, LOC, BOTH, DUPE, BKG = range(5)
BACKGROUND_IOU = 0.1
EXAMPLES = 5


@dataclass(frozen=True)
class ErrorKind:
    count: int  # false alarms at the confidence; for "miss", all the objects missed there
    at_any_score: int  # as TIDE counts
    gain: float | None  # in mAP at the main IoU threshold, if only this kind were fixed
    examples: tuple[Example, ...]
    rows: Ints = field(repr=False, compare=False)  # detections, best first; for "miss", objects


@dataclass(frozen=True, eq=False)
class Causes:
    kind: Ints  # (detections,) an index into KINDS, or -1 for one that is no false positive
    target: Ints  # (detections,) the object that a cls, loc or dupe error aims at, or -1
    promoted: Mask  # (detections,) fixing it makes it its object's true positive
    missed: Mask  # (objects,) not found, and no cls or loc error aims at it
    over_cap: Mask  # (objects,) not found, though a detection that a cap cut lies on it


def find_causes(result: Result) -> Causes:
    truth, found, protocol = result.truth.boxes, result.detections.boxes, result.protocol
    outcomes, false = result.outcomes(), result.outcomes().false
    foreground = protocol.main_iou
    background = min(BACKGROUND_IOU, foreground)
    kind, target = np.full(len(found), -1, np.int8), np.full(len(found), -1)

    def classify(rows: tuple[Ints, Ints]) -> None:
        objects, errors = rows[0][outcomes.counted[rows[0]]], rows[1][false[rows[1]]]
        same, other = BestOverlaps(len(errors)), BestOverlaps(len(errors))
        object_label, error_label = truth.label[objects], found.label[errors]
        sides = Side(objects, truth.image[objects]), Side(errors, found.image[errors])
        for pairs in result.measure.overlaps(*sides, background, None, protocol):
            agrees = object_label[pairs.truth] == error_label[pairs.detection]
            same.offer(pairs.take(np.flatnonzero(agrees)))
            other.offer(pairs.take(np.flatnonzero(~agrees)))
        # A false positive that overlaps an object of its class this well found it taken.
        tests = {
            LOC: (same.iou >= background) & (same.iou <= foreground),
            CLS: other.iou >= foreground,
            DUPE: same.iou >= foreground,
            BKG: other.iou <= background,
        }
        kind[errors] = chosen = np.select(list(tests.values()), list(tests), BOTH)
        aimed = np.select(
            [chosen == CLS, (chosen == LOC) | (chosen == DUPE)], [other.truth, same.truth], -1
        )
        target[errors] = np.append(objects, -1)[aimed]

    in_threads(classify, shards(truth, found, len(result.truth.images)))

    missed = outcomes.counted & (outcomes.detection_row < 0)
    over_cap = _under_capped(result, np.flatnonzero(missed))
    near = np.flatnonzero((kind == CLS) | (kind == LOC))
    near = near[missed[target[near]]]
    near = near[rank_by_score(target[near], found.score[near])]
    promoted = np.zeros(len(found), bool)
    promoted[near[run_starts(target[near])]] = True
    missed[target[near]] = False
    return Causes(kind, target, promoted, missed, over_cap)


def _under_capped(result: Result, objects: Ints) -> Mask:
    truth, capped, protocol = result.truth.boxes, result.matches.capped, result.protocol
    is_under, classes = np.zeros(len(truth), bool), len(result.ap)
    if not len(capped):
        return is_under
    ours = Side.by_class(truth, objects, classes)
    theirs = Side.by_class(result.detections.boxes, capped, classes)
    for pairs in result.measure.overlaps(ours, theirs, protocol.main_iou, None, protocol):
        is_under[objects[pairs.truth]] = True
    return is_under


def error_kinds(among: Surroundings, causes: Causes) -> dict[str, ErrorKind]:
    """`causes`, and the rows that come back, are of the whole."""
    result, verdicts = among.whole, among.verdicts
    truth, found, outcomes = result.truth.boxes, result.detections.boxes, result.outcomes()
    objects, true, false = result.objects, outcomes.true, outcomes.false
    base = mean_of_defined(ap_of(result, result.ranking, true, false, objects)[0, among.classes])
    concerning = among.concerning(causes.target)

    def measure(code: int) -> ErrorKind:
        ranking, of_kind, left = result.ranking, (causes.kind == code) & concerning, objects
        promoted = of_kind & causes.promoted
        if KINDS[code] == "miss":
            in_all = causes.missed & among.objects
            left = objects - np.bincount(truth.label[in_all], minlength=len(objects))
            rows = np.flatnonzero(verdicts.missed & among.objects)
            rows = rows[np.argsort(~in_all[rows], kind="stable")]  # those never seen come first
            examples = [among.example("miss", truth=row) for row in rows[:EXAMPLES]]
        else:
            in_all, rows = of_kind, np.flatnonzero(of_kind & verdicts.false_alarm)
            rows = rows[rank_by_score(np.zeros(len(rows), int), found.score[rows])]
            examples = [among.example(KINDS[code], r, causes.target[r]) for r in rows[:EXAMPLES]]
        if code == CLS:
            label = found.label.copy()
            label[promoted] = truth.label[causes.target[promoted]]
            ranking = Ranking.of(
                replace(found, label=label), len(objects), stable_order(found.image)
            )
        ap = ap_of(result, ranking, true | promoted, false & ~of_kind, left)
        fixed = mean_of_defined(ap[0, among.classes])
        gain = None if fixed is None or base is None else max(fixed - base, 0.0)
        return ErrorKind(len(rows), int(np.count_nonzero(in_all)), gain, tuple(examples), rows)

    return dict(zip(KINDS, in_threads(measure, range(len(KINDS))), strict=True))


@dataclass(frozen=True)
class Misses:
    """Why objects are missed at the confidence."""

    unseen: int  # nothing on or near it, at any score
    faint: int  # a right detection, under the threshold
    misread: int  # only one of another class, or a badly placed one
    capped: int  # a right one that the protocol's cap leaves out

    @classmethod
    def of(cls, among: Surroundings, causes: Causes) -> "Misses":
        kind = miss_kinds(among.whole, causes)[among.verdicts.missed & among.objects]
        return cls(*np.bincount(kind, minlength=len(MISS_KINDS)).tolist())


def miss_kinds(result: Result, causes: Causes) -> Ints:
    """For each object, what it is when it is missed: an index into MISS_KINDS."""
    is_found = result.outcomes().detection_row >= 0
    return np.select([is_found, causes.over_cap, causes.missed], [1, 3, 0], 2)


def ap_of(result: Result, ranking: Ranking, true: Mask, false: Mask, objects: Ints) -> Floats:
    """(1, classes), had the detections come out like this."""
    false_before = totals_before(false.take(ranking.order))
    at_class = false_before[ranking.class_start]
    position = np.flatnonzero(true.take(ranking.order))
    hits = np.diff(position.searchsorted(ranking.class_start))
    before = false_before[position] - np.repeat(at_class[:-1], hits)
    steps = Steps.of(objects, result.protocol.interpolation)
    return steps.average_precision(hits[None], before, np.diff(at_class)[None])
