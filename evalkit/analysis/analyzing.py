"""`analyze`: from one result to what to do about it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Unpack

from evalkit._support.progress import announce
from evalkit._support.tables import LazyTables, Table, Tabular
from evalkit.adapters.reading import inputs_of
from evalkit.analysis.calibration import Bin, Calibration, calibration
from evalkit.analysis.confusion import Cell, Confusion, confusion
from evalkit.analysis.error_kinds import Causes, ErrorKind, Misses, error_kinds, find_causes
from evalkit.analysis.examples import Example
from evalkit.analysis.hard_images import ImageScore, suspected_labels, worst_images
from evalkit.analysis.intervals import ClassInterval, Intervals, intervals
from evalkit.analysis.slices import Sizes, Slice, group_slices, size_slices
from evalkit.analysis.study import Study
from evalkit.analysis.surroundings import Surroundings
from evalkit.analysis.thresholds import Sweep, Verdicts
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.options.functions import AnalyzeOptions
from evalkit.schema.notices import Notice

LISTED = 20


@dataclass(frozen=True)
class Thresholds:
    """A point is None where no threshold gives it."""

    chosen: OperatingPoint  # the confidence that was asked for, or else the best-F1 one
    best_f1: OperatingPoint | None
    cautious: OperatingPoint | None  # best F0.5
    thorough: OperatingPoint | None  # best F2
    for_precision: OperatingPoint | None
    for_recall: OperatingPoint | None

    @classmethod
    def of(
        cls, sweep: Sweep, confidence: float, precision: float | None, recall: float | None
    ) -> "Thresholds":
        return cls(
            sweep.at(confidence),
            sweep.best(),
            sweep.best(beta=0.5),
            sweep.best(beta=2),
            None if precision is None else sweep.for_precision(precision),
            None if recall is None else sweep.for_recall(recall),
        )


@dataclass(frozen=True)
class ClassAnalysis:
    name: str
    ap: float | None
    thresholds: Thresholds


@dataclass(frozen=True)
class Analysis(Tabular):
    """AP, gains and calibration cover all detections. The counts are at `confidence`."""

    protocol: str
    map: float | None
    iou: float
    confidence: float
    required_precision: float | None
    required_recall: float | None
    errors: Mapping[str, ErrorKind]
    misses: Misses
    thresholds: Thresholds
    classes: tuple[ClassAnalysis, ...]
    confusion: Confusion
    calibration: Calibration | None
    worst_images: tuple[ImageScore, ...]
    suspected_label_errors: tuple[Example, ...]
    sizes: tuple[Slice, ...]
    groups: tuple[Slice, ...]
    intervals: Intervals | None
    notices: tuple[Notice, ...]
    result: Result = field(repr=False)
    sweep: Sweep = field(repr=False)
    verdicts: Verdicts = field(repr=False)
    among: Surroundings = field(repr=False)
    causes: Causes = field(repr=False)  # of `among.whole`
    size_of: Sizes = field(repr=False, compare=False)

    def at(self, confidence: float, name: str | None = None) -> OperatingPoint:
        """The counts at any confidence, overall or for one class."""
        return (self.sweep if name is None else Sweep.of(self.result, name)).at(confidence)

    def tables(self) -> Mapping[str, Table]:
        result, verdicts = self.result, self.verdicts
        makers: dict[str, Callable[[], Table]] = {
            "classes": self._class_table,
            "errors": lambda: Table(
                ("kind", "count", "gain", "at_any_score"),
                tuple((k, e.count, e.gain, e.at_any_score) for k, e in self.errors.items()),
            ),
            "thresholds": self._threshold_table,
            "confusion": lambda: Table.of(Cell, self.confusion.cells),
            "calibration": lambda: Table.of(Bin, self.calibration.bins if self.calibration else ()),
            "sizes": lambda: Table.of(Slice, self.sizes),
            "groups": lambda: Table.of(Slice, self.groups),
            "intervals": lambda: Table.of(
                ClassInterval, self.intervals.classes if self.intervals else ()
            ),
            "images": lambda: Table.of(ImageScore, worst_images(result, verdicts, None)),
            "suspects": lambda: Table.of(Example, suspected_labels(self.among, self.causes, None)),
            "mistakes": lambda: Table.of(Example, self._mistakes()),
        }
        return LazyTables(makers)

    def _class_table(self) -> Table:
        def threshold(point: OperatingPoint | None) -> float | None:
            return point.confidence if point else None

        asked = {
            "best_f1": 1,
            "for_precision": self.required_precision,
            "for_recall": self.required_recall,
        }
        kinds = [kind for kind, value in asked.items() if value is not None]
        counts = Table.of(OperatingPoint, (each.thresholds.chosen for each in self.classes))
        rows = (
            (each.name, each.ap, *row[1:], *(threshold(getattr(each.thresholds, k)) for k in kinds))
            for each, row in zip(self.classes, counts.rows, strict=True)
        )
        return Table(
            ("name", "ap", *counts.columns[1:], *(f"confidence_{k}" for k in kinds)), tuple(rows)
        )

    def _threshold_table(self) -> Table:
        points = {
            each.name: point
            for each in fields(Thresholds)
            if (point := getattr(self.thresholds, each.name))
        }
        counts = Table.of(OperatingPoint, points.values())
        rows = ((name, *row) for name, row in zip(points, counts.rows, strict=True))
        return Table(("setting", *counts.columns), tuple(rows))

    def _mistakes(self) -> Iterator[Example]:
        for kind, errors in self.errors.items():
            for row in errors.rows.tolist():
                rows = (-1, row) if kind == "miss" else (row, self.causes.target[row])
                yield self.among.example(kind, *rows)

    def _repr_html_(self) -> str:
        tables = self.tables()
        return "".join(tables[name]._repr_html_() for name in ("errors", "thresholds", "classes"))


def analyze(
    truth: Scorable,
    detections: Scorable | None = None,
    protocol: str | Protocol | None = None,
    **options: Unpack[AnalyzeOptions],
) -> Analysis:
    """Explain a model's score. A result may stand for the two inputs.

    Counts are at `confidence`, by default the best-F1 threshold. `precision` and `recall` ask for
    the thresholds that reach them. `resamples=0` leaves out the intervals.
    """
    inputs = inputs_of(AnalyzeOptions, options)
    (result,) = evaluate_all(truth, [detections], protocol, inputs)
    asked = inputs.confidence, inputs.precision, inputs.recall
    return analysis(result, Study.of(result, inputs), Sweep.of(result), *asked)


def analysis(
    result: Result,
    study: Study,
    sweep: Sweep,
    confidence: float | None,
    precision: float | None,
    recall: float | None,
) -> Analysis:
    announce("Analysing")
    confidence = sweep.working_confidence() if confidence is None else confidence
    verdicts = Verdicts.of(result, confidence)
    among = Surroundings.of(result, verdicts)
    causes, sizes = find_causes(among.whole), size_slices(result, verdicts)
    classes = tuple(
        ClassAnalysis(
            name, ap, Thresholds.of(Sweep.of(result, name), confidence, precision, recall)
        )
        for name, ap in result.ap.items()
    )
    return Analysis(
        result.protocol.name,
        result.map,
        result.protocol.main_iou,
        confidence,
        precision,
        recall,
        error_kinds(among, causes),
        Misses.of(among, causes),
        Thresholds.of(sweep, confidence, precision, recall),
        classes,
        confusion(among),
        calibration(result),
        worst_images(result, verdicts, LISTED),
        suspected_labels(among, causes, LISTED),
        sizes.slices,
        group_slices(result, verdicts, study.members),
        intervals(result, study.resampled(result), study.resampling) if study.resampling else None,
        (*result.notices, *sweep.notices(), *study.notices),
        result,
        sweep,
        verdicts,
        among,
        causes,
        sizes,
    )
