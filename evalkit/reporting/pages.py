"""`report`: from the inputs to the figures behind the page."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from evalkit._support.tables import Documented
from evalkit.adapters.reading import inputs_of, several
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.crosschecking import Crosscheck
from evalkit.analysis.deciding import Decision, decide
from evalkit.analysis.study import Study
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.options.functions import ReportOptions
from evalkit.options.inputs import Inputs, PathLike
from evalkit.reporting.assembling import report_page
from evalkit.reporting.model_names import are_models, model_names
from evalkit.reporting.models import Model, models_of
from evalkit.reporting.rendering import Look, require_replaceable, write_page
from evalkit.reporting.targets import Target, Targets
from evalkit.schema.notices import Notice, attributed


@dataclass(frozen=True)
class Report(Documented):
    """The figures behind a page. `analysis`, `crosscheck` and `targets` are those of `model`."""

    output: str
    model: str
    analysis: Analysis
    crosscheck: Crosscheck | None
    models: Sequence[Model]  # where there are several, the highest mAP first
    decision: Decision | None
    targets: tuple[Target, ...]
    notices: tuple[Notice, ...]

    @property
    def failures(self) -> list[str]:
        """Of several models, the incumbent may miss the targets."""
        judged = {f"{m.name}: ": m.targets for m in self.models if not m.is_incumbent}
        missed = [
            f"{whose}{target.measure} is below the target of {target.wanted:g}"
            for whose, targets in (judged or {"": self.targets}).items()
            for target in targets
            if not target.met
        ]
        return missed + (["evalkit and pycocotools disagree"] if self.has_disagreement else [])

    @property
    def has_disagreement(self) -> bool:
        checks = [self.crosscheck, *(model.crosscheck for model in self.models)]
        return any(check and not check.agrees for check in checks)


def report(
    truth: Scorable,
    detections: Scorable | Sequence[Scorable] | Mapping[str, Scorable] | None = None,
    output: PathLike = "report.html",
    protocol: str | Protocol | None = None,
    **options: Unpack[ReportOptions],
) -> Report:
    """Write the HTML report. A result may stand for the two inputs.

    `detections` may be a list of models, or a mapping of them by name. The first is then the
    incumbent, and the page says which to ship.
    """
    inputs = inputs_of(ReportOptions, options)
    require_replaceable(output)
    look = Look(inputs.title, inputs.logo, inputs.templates)
    targets = Targets(inputs.target_map, inputs.target_precision, inputs.target_recall)
    results = _scored_models(truth, detections, protocol, inputs)
    study = Study.of(next(iter(results.values())), inputs)
    models = models_of(results, study, targets, inputs)
    ranked = sorted(models, key=lambda model: -(model.map or 0))
    best, decision = ranked[0], None
    if len(models) > 1 and best.map is not None:
        decision = decide(study, results, [model.name for model in models if not model.passes])
    made = Report(
        os.fspath(output),
        best.name,
        best.analysis,
        best.crosscheck,
        ranked if decision else [],
        decision,
        best.targets,
        attributed({model.name: model.notices for model in models}),
    )
    shown = models if decision else [best]
    write_page(output, report_page(made, shown, study, targets, look, inputs))
    return made


def _scored_models(
    truth: Scorable, detections: Any, protocol: str | Protocol | None, inputs: Inputs
) -> dict[str, Result]:
    by_name = isinstance(detections, Mapping) and are_models(detections)
    scored = evaluate_all(
        truth, list(detections.values()) if by_name else several(detections), protocol, inputs
    )
    names = model_names(scored)
    if by_name:  # a result in the truth's place comes before them
        names[len(names) - len(detections) :] = detections
    return dict(zip(names, scored, strict=True))
