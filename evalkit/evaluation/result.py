"""What an evaluation gives: the scores, and the matches and curves behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, defined, mean_of_defined, ratio
from evalkit._support.tables import Table, Tabular, plain
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError, first_few
from evalkit.evaluation.curves import Curve, OperatingPoint
from evalkit.evaluation.matching import Matches
from evalkit.evaluation.measures import Measure
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.shapes import NOUNS
from evalkit.evaluation.tally import Ranking, Scores
from evalkit.pairing.pair import Pair
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Columns
from evalkit.schema.notices import Notice
from evalkit.schema.shapes import shapes_in

AREA_SUFFIXES = {"small": "s", "medium": "m", "large": "l"}


def reaches(value: float | None, floor: float) -> bool:
    # The margin keeps a sum such as 0.7999999999999999 from failing a floor of 0.8.
    return value is not None and value >= floor - 1e-12


class Outcome(IntEnum):
    FALSE_POSITIVE = 0
    TRUE_POSITIVE = 1
    IGNORED = 2  # it matched an ignored object, a cap cut it, or the labels make no claim


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What became of every box at one IoU threshold."""

    outcome: Ints  # (detections,) an Outcome
    truth_row: Ints  # (detections,) the object that it matched, or -1
    iou: Floats  # (detections,) with that object, or NaN
    counted: Mask  # (objects,)
    detection_row: Ints  # (objects,) the true positive that found it, or -1

    @property
    def true(self) -> Mask:
        return np.equal(self.outcome, int(Outcome.TRUE_POSITIVE))

    @property
    def false(self) -> Mask:
        return np.equal(self.outcome, int(Outcome.FALSE_POSITIVE))


@dataclass(frozen=True)
class ClassScore:
    """The counts are at the main IoU threshold, and at the result's confidence if it has one."""

    name: str
    ap: float | None
    objects: int
    detections: int
    true_positives: int
    false_positives: int
    missed: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Result(Tabular):
    """The two datasets share their image and class tables here."""

    truth: Loaded
    detections: Loaded
    pair: Pair  # the same two before the protocol chose or merged classes
    protocol: Protocol
    notices: tuple[Notice, ...]
    measure: Measure
    matches: Matches
    ranking: Ranking
    counted: Mask  # the objects that count towards recall
    by_area: tuple[Scores, ...]  # all sizes, then each area range if the boxes are in pixels
    excused: Mask | None  # the detections that are ignored unless they match
    unjudged: Mapping[str, int]  # detections of the classes that the labels never mention
    confidence: float | None = None  # the counts are of the detections that reach it

    def __repr__(self) -> str:
        return f"<Result under {self.protocol.name}: mAP {self.map}, {len(self.ap):,} classes>"

    @property
    def shape(self) -> str:
        """What overlap was measured on."""
        return self.protocol.shape or "box"

    @property
    def other_shapes(self) -> list[str]:
        """What else both sides hold."""
        ours, theirs = shapes_in(self.truth.boxes), shapes_in(self.detections.boxes)
        shared = [name for name in ours if name in theirs]
        if {*ours[:1], *theirs[:1]} == {"mask", "oriented"}:
            shared.append("mask")  # a quadrilateral is a mask too
        return [name for name in shared if name != self.shape]

    @property
    def scored_on(self) -> str:
        """For a headline. It is empty where the files hold only boxes."""
        if self.shape == "box" and not shapes_in(self.truth.boxes) + shapes_in(
            self.detections.boxes
        ):
            return ""
        others = (f"; --shape {name} scores the {NOUNS[name]}" for name in self.other_shapes)
        return f"on {NOUNS[self.shape]}{''.join(others)}"

    @property
    def objects(self) -> Ints:
        """The counted objects of each class."""
        return self.by_area[0].objects

    @property
    def class_ap(self) -> Floats:
        ap: Floats = self.by_area[0].ap.mean(axis=0)
        return ap

    @property
    def map(self) -> float | None:
        return mean_of_defined(self.class_ap)

    @cached_property
    def ap(self) -> Mapping[str, float | None]:
        return dict(zip(self.truth.classes.names, map(defined, self.class_ap), strict=True))

    @cached_property
    def summary(self) -> Mapping[str, float | None]:
        """AP and average recall by threshold, size and cap. Under coco, its twelve figures."""

        def recall(area: int, cap: int = 0) -> float | None:
            scores = self.by_area[area]
            return mean_of_defined(ratio(scores.hits_by_cap.get(cap, scores.hits), scores.objects))

        figures = {"AP": self.map}
        for name, iou in (("AP50", 0.5), ("AP75", 0.75)):
            level = self.protocol.level_of(iou)
            figures[name] = None if level is None else mean_of_defined(self.by_area[0].ap[level])
        recalls = {f"AR{cap}": recall(0, cap) for cap in self.protocol.caps}
        at_cap = "" if self.protocol.cap_grows else f"@{self.protocol.image_cap}"
        if not recalls or (self.shape == "keypoints" and len(recalls) == 1):
            recalls = {f"AR{at_cap}": recall(0)}
        for name, iou in (("AR50", 0.5), ("AR75", 0.75)) if self.shape == "keypoints" else ():
            level, whole = self.protocol.level_of(iou), self.by_area[0]
            found = None if level is None else ratio(whole.hits[level], whole.objects)
            recalls[name] = None if found is None else mean_of_defined(found)
        for row, area in enumerate(self.protocol.areas, 1):
            suffix, known = AREA_SUFFIXES.get(area.name, f"_{area.name}"), row < len(self.by_area)
            figures[f"AP{suffix}"] = mean_of_defined(self.by_area[row].ap) if known else None
            recalls[f"AR{suffix}{at_cap}"] = recall(row) if known else None
        if self.protocol.frequencies:
            stated = values_in(self.truth.classes.extras, "fields", len(self.truth.classes))
            frequency = np.array([str((fields or {}).get("frequency")) for fields in stated], str)
            figures |= {f"AP{f}": mean_of_defined(self.class_ap[frequency == f]) for f in "rcf"}
        return figures | recalls

    @cached_property
    def classes(self) -> tuple[ClassScore, ...]:
        objects = self.objects
        found, outcomes = self.detections.boxes, self.outcomes()
        kept = slice(None) if self.confidence is None else found.score >= self.confidence
        cell = found.label[kept] * len(Outcome) + outcomes.outcome[kept]
        table = np.bincount(cell, minlength=len(objects) * len(Outcome)).reshape(-1, len(Outcome))
        true, false = table[:, Outcome.TRUE_POSITIVE], table[:, Outcome.FALSE_POSITIVE]
        counts = (objects, table.sum(axis=1), true, false, objects - true)
        f1 = np.where(objects > 0, ratio(2 * true, true + false + objects), np.nan)
        shares = (ratio(true, true + false), ratio(true, objects), f1)
        columns = [*(c.tolist() for c in counts), *(list(map(defined, s)) for s in shares)]
        return tuple(map(ClassScore, self.ap, self.ap.values(), *columns))

    @cached_property
    def overall(self) -> OperatingPoint | None:
        """All classes together, where the result has a confidence."""
        if self.confidence is None:
            return None
        true, false = (
            sum(getattr(c, name) for c in self.classes)
            for name in ("true_positives", "false_positives")
        )
        return OperatingPoint.of(self.confidence, true, false, int(self.objects.sum()))

    def outcomes(self, iou: float | None = None) -> Outcomes:
        """True and false positives at one of the protocol's thresholds, by default the main one."""
        level = self._level(iou)
        if level not in self._outcomes:
            won = self.matches.take(np.flatnonzero(self.matches.in_lane(level)))
            counted, count = self.counted, len(self.detections.boxes)
            hit = counted[won.truth]
            outcome = np.zeros(count, np.int8)
            if self.excused is not None:
                outcome[self.excused] = Outcome.IGNORED
            outcome[won.detection] = np.where(hit, Outcome.TRUE_POSITIVE, Outcome.IGNORED)
            outcome[won.capped] = Outcome.IGNORED
            truth_row, overlap = np.full(count, -1, np.int32), np.full(count, np.nan)
            truth_row[won.detection], overlap[won.detection] = won.truth, won.iou
            detection_row = np.full(len(counted), -1)
            detection_row[won.truth[hit]] = won.detection[hit]
            self._outcomes[level] = Outcomes(outcome, truth_row, overlap, counted, detection_row)
        return self._outcomes[level]

    @cached_property
    def _outcomes(self) -> dict[int, Outcomes]:
        return {}

    def _level(self, iou: float | None) -> int:
        level = self.protocol.level_of(iou)
        if level is None:
            raise InputError(
                f"IoU {iou} was not evaluated; this result has {self.protocol.iou_label}"
            )
        return level

    def class_row(self, name: str) -> int:
        if name not in self._class_rows:
            raise InputError(f"there is no class {name!r}; the classes are {first_few(self.ap)}")
        return self._class_rows[name]

    @cached_property
    def _class_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.truth.classes.names)}

    def curve(self, name: str, iou: float | None = None) -> Curve:
        """A class's precision-recall curve, with one point per counted detection."""
        row, start = self.class_row(name), self.ranking.class_start
        rows = self.ranking.order[start[row] : start[row + 1]]
        return self.curve_through(rows, int(self.objects[row]), iou)

    def curve_through(self, ranked: Ints, objects: int, iou: float | None = None) -> Curve:
        """The curve of any detections, given as rows from best to worst."""
        outcome = self.outcomes(iou).outcome.take(ranked)
        kept = outcome != int(Outcome.IGNORED)
        true = outcome[kept] == int(Outcome.TRUE_POSITIVE)
        score = self.detections.boxes.score.take(ranked[kept])
        return Curve(score, true.cumsum(), (~true).cumsum(), objects)

    def match_table(self, iou: float | None = None) -> Columns:
        """One row per detection, with its outcome and the row of the object that it matched."""
        outcomes = self.outcomes(iou)
        columns = self.detections.to_columns()
        del columns["crowd"], columns["difficult"]
        return columns | {
            "outcome": np.array([each.name.lower() for each in Outcome], object)[outcomes.outcome],
            "truth_row": outcomes.truth_row.copy(),
            "iou": outcomes.iou.copy(),
        }

    def shortfalls(
        self,
        fail_under: float | None = None,
        class_floors: float | Mapping[str, float] | None = None,
    ) -> list[str]:
        """The gates that this result fails, in words. The floor "*" is for all other classes."""
        floors = dict(class_floors) if isinstance(class_floors, Mapping) else {"*": class_floors}
        default = floors.pop("*", None)
        for name in floors:
            self.class_row(name)
        gates = [("mAP", self.map, fail_under)] + [
            (f"AP of {name}", ap, floors.get(name, None if ap is None else default))
            for name, ap in self.ap.items()
        ]
        return [
            f"{what} is {'undefined' if value is None else f'{value:.6g}'}; it must reach {floor:g}"
            for what, value, floor in gates
            if floor is not None and not reaches(value, floor)
        ]

    def tables(self) -> dict[str, Table]:
        return {"classes": Table.of(ClassScore, self.classes)}

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """Names and numbers for MLflow or Weights & Biases. Undefined figures are left out."""
        figures = {"mAP": self.map, **{k: v for k, v in self.summary.items() if k != "AP"}}
        if self.overall:
            figures |= {k: getattr(self.overall, k) for k in ("precision", "recall", "f1")}
        figures |= {n.code: n.count for n in self.notices if n.code == "repeats-differ"}
        for name, ap in self.ap.items():
            # MLflow refuses a key that holds other signs.
            key = "AP/" + "".join(c if c.isalnum() or c in "-_ " else "_" for c in name)
            while key in figures:
                key += "_"
            figures[key] = ap
        return {prefix + name: value for name, value in figures.items() if value is not None}

    @property
    def has_summary(self) -> bool:
        return len(self.protocol.iou) > 1 or bool(self.protocol.areas or self.protocol.caps)

    def to_dict(self) -> dict[str, Any]:
        """The document that `evaluate --json` prints."""
        document: dict[str, Any] = plain(
            {
                "protocol": self.protocol.name,
                "rules": self.protocol.rules(),
                "shape": self.shape,
                "map": self.map,
                **({"summary": self.summary} if self.has_summary else {}),
                **(vars(self.overall) if self.overall else {}),
                "images": len(self.truth.images),
                "objects": sum(score.objects for score in self.classes),
                "detections": len(self.detections.boxes),
                "classes": self.classes,
                **({"unjudged": self.unjudged} if self.unjudged else {}),
                "notices": self.notices,
            }
        )
        return document
