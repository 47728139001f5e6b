"""Each model of a report: analysed, checked, judged against the targets and the incumbent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evalkit.analysis.analyzing import Analysis, analysis
from evalkit.analysis.comparing import Comparison, comparison
from evalkit.analysis.crosschecking import Crosscheck, crosscheck
from evalkit.analysis.intervals import Interval
from evalkit.analysis.study import Study
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.curves import OperatingPoint
from evalkit.evaluation.result import Result
from evalkit.options.inputs import Inputs
from evalkit.reporting.targets import Target, Targets
from evalkit.schema.notices import Notice

CROSSCHECK_SAMPLE = {"auto": 50_000, "full": None}


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    map: float | None
    interval: Interval | None
    best: OperatingPoint  # at the one confidence that the page uses for this model
    against_baseline: Comparison | None
    targets: tuple[Target, ...]
    is_incumbent: bool
    analysis: Analysis = field(repr=False)
    crosscheck: Crosscheck | None = field(repr=False)

    @property
    def passes(self) -> bool:
        return all(target.met for target in self.targets)

    @property
    def notices(self) -> tuple[Notice, ...]:
        of_check = self.crosscheck.notices if self.crosscheck else ()
        return tuple(dict.fromkeys(self.analysis.notices + of_check))


def models_of(
    results: Mapping[str, Result], study: Study, targets: Targets, inputs: Inputs
) -> list[Model]:
    models: list[Model] = []
    for name, result in results.items():
        sweep = Sweep.of(result)
        confidence = targets.confidence(sweep) if inputs.confidence is None else inputs.confidence
        found = analysis(result, study, sweep, confidence, targets.precision, targets.recall)
        checked = against = None
        if inputs.crosscheck != "off":
            sample = CROSSCHECK_SAMPLE[inputs.crosscheck]
            checked = crosscheck(result, sample=sample, seed=inputs.seed)
        if models and study.resampling and result.map is not None:
            old = models[0].analysis
            against = comparison(study, old.result, result, old.verdicts, found.verdicts)
        models.append(
            Model(
                name,
                found.map,
                found.intervals.map if found.intervals else None,
                found.thresholds.chosen,
                against,
                targets.judge(found),
                not models,
                found,
                checked,
            )
        )
    return models
