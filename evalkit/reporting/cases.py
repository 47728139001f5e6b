"""One model's objects and detections as a single table, with what became of each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, place_in_run, rank_by_score
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.error_kinds import BKG, KINDS, MISS_KINDS, miss_kinds
from evalkit.analysis.hard_images import suspect_rows
from evalkit.analysis.surroundings import spread_over
from evalkit.evaluation.result import Result
from evalkit.geometry.layouts import areas

# A false alarm's kind, then what an object is when it is missed, a true positive, and the rest.
CASE_KINDS = (*KINDS[: BKG + 1], *MISS_KINDS, "hit", "unscored")
FIRST_MISS, HIT, UNSCORED = BKG + 1, len(CASE_KINDS) - 2, len(CASE_KINDS) - 1


@dataclass(frozen=True, eq=False)
class Cases:
    """The objects come first, and have the same rows for every model."""

    result: Result
    scored_classes: Mask
    objects: int
    image: Ints
    label: Ints
    xywh: Floats
    score: Floats  # NaN for an object
    kind: Ints  # an index into CASE_KINDS
    size: Ints
    partner: Ints  # the object that a detection aims at; the detection that best tells of an object
    suspect: Mask
    kept: Mask  # an object, or a detection that reaches the confidence
    wrong: Mask  # a mistake at the confidence

    @classmethod
    def of(cls, analysis: Analysis) -> Self:
        among, causes, sizes = analysis.among, analysis.causes, analysis.size_of
        result, verdicts = among.whole, among.verdicts
        truth, found, outcomes = result.truth.boxes, result.detections.boxes, result.outcomes()
        counted = outcomes.counted & among.objects
        false = outcomes.false & among.concerning(causes.target)
        hit = outcomes.true & among.detections
        kind = np.concatenate(
            [
                np.where(counted, FIRST_MISS + miss_kinds(result, causes), UNSCORED),
                np.select([false, hit], [causes.kind, HIT], UNSCORED),
            ]
        )
        teller = outcomes.detection_row.copy()
        teller[causes.target[causes.promoted]] = np.flatnonzero(causes.promoted)
        aim = np.where(hit, outcomes.truth_row, causes.target)
        suspect = np.zeros(len(kind), bool)
        suspect[len(truth) + suspect_rows(among, causes)] = True
        size = (
            spread_over(among.objects, sizes.of_object, len(sizes.slices)),
            spread_over(among.detections, sizes.of_detection, len(sizes.slices)),
        )
        return cls(
            result,
            among.classes,
            len(truth),
            np.concatenate([truth.image, found.image]),
            np.concatenate([truth.label, found.label]),
            np.concatenate([truth.xywh, found.xywh]),
            np.concatenate([np.full(len(truth), np.nan), found.score]),
            kind.astype(np.uint8),
            np.concatenate(size),
            np.concatenate([np.where(counted & (teller >= 0), teller + len(truth), -1), aim]),
            suspect,
            np.concatenate([np.ones(len(truth), bool), found.score >= verdicts.confidence]),
            np.concatenate([verdicts.missed & counted, verdicts.false_alarm & false]),
        )

    def mistakes(self, first: "Cases") -> Ints:
        """Rows, such that any number from the front spans the classes and the kinds of error.

        Suspects count as a kind, and so do the misses that the `first` model does not share.
        """
        rows = np.flatnonzero(self.wrong)
        is_object = rows < self.objects
        kind = np.where(self.suspect[rows], HIT, self.kind[rows])
        kind[is_object] = np.where(first.wrong[rows[is_object]], kind[is_object], UNSCORED)
        weakest_first = np.argsort(np.argsort(self.result.class_ap, kind="stable"))
        turn, kinds = weakest_first[self.label[rows]], len(CASE_KINDS)
        stratum = turn * kinds + (kind + turn) % kinds
        severity = np.where(is_object, areas(self.xywh[rows]), self.score[rows])
        order = rank_by_score(stratum, severity)
        order = order[np.lexsort((stratum[order], place_in_run(stratum[order]), turn[order]))]
        return rows[order[np.lexsort((turn[order], place_in_run(turn[order])))]]

    def scenery(self, images: Mask, faint_per_image: int) -> Ints:
        """The rows to draw on these images, with the best false alarms under the confidence."""
        here = images[self.image]
        is_false = self.kind < FIRST_MISS
        drawn = here & ((self.kind == HIT) | (self.kept & is_false))
        drawn[: self.objects] = here[: self.objects]
        tellers = self.partner[: self.objects][here[: self.objects]]
        drawn[tellers[tellers >= 0]] = True
        faint = np.flatnonzero(here & is_false & ~drawn)
        faint = faint[rank_by_score(self.image[faint], self.score[faint])]
        drawn[faint[place_in_run(self.image[faint]) < faint_per_image]] = True
        return np.flatnonzero(drawn)
