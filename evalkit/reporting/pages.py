"""`report`, and the page about a dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from evalkit._support.keywords import accepted
from evalkit._support.progress import announce
from evalkit._support.tables import Documented
from evalkit.adapters.folders import spelt_like
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.reading import inputs_of, several
from evalkit.adapters.records.frameworks import is_framework_object
from evalkit.analysis.analyzing import Analysis, analysis
from evalkit.analysis.crosschecking import Crosscheck, crosscheck
from evalkit.checks.checking import Check
from evalkit.errors import InputError
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.options.functions import PageOptions, ReportOptions
from evalkit.options.inputs import Inputs, PathLike
from evalkit.reporting import page_data
from evalkit.reporting.gallery import galleries
from evalkit.reporting.page_data import Model, Target, Targets
from evalkit.reporting.rendering import Look, render, require_replaceable, write_page
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import stem_of, without_home
from evalkit.schema.notices import Notice, attributed

CROSSCHECK_SAMPLE = {"auto": 50_000, "full": None}


@dataclass(frozen=True)
class Report(Documented):
    """The figures behind a page that was written."""

    output: str
    model: str
    analysis: Analysis
    crosscheck: Crosscheck | None
    models: Sequence[Model]
    targets: tuple[Target, ...]
    notices: tuple[Notice, ...]

    @property
    def failures(self) -> list[str]:
        missed = [
            f"{t.measure} is below the target of {t.wanted:g}" for t in self.targets if not t.met
        ]
        disagrees = self.crosscheck is not None and not self.crosscheck.agrees
        return missed + (["evalkit and pycocotools disagree"] if disagrees else [])


def report(
    truth: Scorable,
    detections: Scorable | Sequence[Scorable] | Mapping[str, Scorable] | None = None,
    output: PathLike = "report.html",
    protocol: str | Protocol | None = None,
    **options: Unpack[ReportOptions],
) -> Report:
    """Write the HTML report. A result may stand for the two inputs.

    `detections` may be a list of models, or a mapping of them by name. The first is then the
    baseline, and the page describes the best.
    """
    from evalkit.reporting.figures import chart

    inputs = inputs_of(ReportOptions, options)
    require_replaceable(output)
    look = Look(inputs.title, inputs.logo, inputs.templates)
    targets = Targets(inputs.target_map, inputs.target_precision, inputs.target_recall)
    results = _scored_models(truth, detections, protocol, inputs)
    name = max(results, key=lambda name: results[name].map or 0)
    result = results[name]

    confidence = targets.confidence(result) if inputs.confidence is None else inputs.confidence
    found = analysis(result, inputs, confidence, targets.precision, targets.recall)
    seed, checked = inputs.seed, None
    if inputs.crosscheck != "off":
        checked = crosscheck(result, sample=CROSSCHECK_SAMPLE[inputs.crosscheck], seed=seed)
    made = Report(
        os.fspath(output),
        name,
        found,
        checked,
        page_data.leaderboard(results, found, confidence),
        targets.judge(found),
        attributed({key: r.notices for key, r in results.items()} | {name: found.notices}),
    )
    announce("Drawing the report")
    page = render(
        "report.html",
        look,
        report=made,
        analysis=found,
        result=result,
        results=results,
        classes=page_data.class_rows(found),
        looseness=page_data.looseness(result),
        slider=page_data.slider(found),
        coco=page_data.coco_figures(result),
        galleries=galleries(found, photos=inputs.photos),
        photos_wanted=inputs.photos,
        versions=_versions(),
        chart=chart,
    )
    write_page(output, page)
    return made


def dataset_page(
    check: Check,
    output: PathLike,
    **options: Unpack[PageOptions],
) -> None:
    """Write the result of `check` as an HTML page."""
    if not isinstance(check, Check):
        raise InputError("dataset_page takes the result of evalkit.check")
    look = Look(**accepted(PageOptions, options))
    require_replaceable(output)
    folders = _folders_in(check.dataset)
    page = render(
        "dataset.html",
        look,
        check=check,
        without_folders=lambda place: folders.sub("", place),
    )
    write_page(output, page)


def _scored_models(
    truth: Scorable, detections: Any, protocol: str | Protocol | None, inputs: Inputs
) -> dict[str, Result]:
    by_name = isinstance(detections, Mapping) and _are_models(detections)
    scored = evaluate_all(
        truth, list(detections.values()) if by_name else several(detections), protocol, inputs
    )
    names = _model_names(scored)
    if by_name:  # a result in the truth's place comes before them
        names[len(names) - len(detections) :] = detections
    return dict(zip(names, scored, strict=True))


def _are_models(given: Mapping[Any, Any]) -> bool:
    """As opposed to one model's COCO dict, or its boxes by file name."""
    sources = (str, os.PathLike, Dataset, Result)
    if not given or {"annotations", "boxes"} & given.keys():
        return False
    if any(isinstance(value, sources) for value in given.values()):
        return True
    is_by_image = any(isinstance(name, int) or stem_of(str(name)) != str(name) for name in given)
    return not is_by_image and not any(map(is_framework_object, given.values()))


def _model_names(results: Sequence[Result]) -> list[str]:
    """From the files' names, with as few of their folders as tells them apart."""
    private = {*Path.home().parts, os.environ.get("USER"), os.environ.get("USERNAME")}
    endings = []
    for result in results:
        path = Path(os.path.abspath(result.detections.origin))
        if not result.detections.reading.files:
            endings.append(["detections"])
            continue
        parts = [
            *without_home(f"{path.parent.as_posix()}/").split("/")[-3:-1],
            Path(path.name.removesuffix(".gz")).stem if path.is_file() else path.name,
        ]
        parts = [part for part in parts if part and part not in private] or ["detections"]
        endings.append(parts[:-1] if len(parts) > 1 and parts[-1] == "labels" else parts)
    for depth in (1, 2, 3):
        names = ["/".join(parts[-depth:]) for parts in endings]
        if len(set(names)) == len(names):
            return names
    return [f"{parts[-1]} {number}" for number, parts in enumerate(endings, 1)]


def _folders_in(dataset: Loaded) -> re.Pattern[str]:
    """Matches the start of any path in the dataset's messages that tells where it is kept."""
    root = dataset.origin if os.path.isdir(dataset.origin) else os.path.dirname(dataset.origin)
    images = dataset.images
    folders = {
        spelt_like(dataset.origin, os.path.dirname(file))
        for file in dataset.reading.files
        if not os.path.normpath(file).startswith(os.path.join(os.path.abspath(root), ""))
    }
    folders |= {folder.path for home in set(images.homes) if home for folder in home.folders} | {
        root
    }
    folders |= {
        spell(folder)
        for folder in folders
        if folder
        for spell in (os.path.normpath, os.path.abspath)
    }
    longest_first = sorted(
        filter(None, (folder.rstrip("/\\") for folder in folders)), key=len, reverse=True
    )
    return re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, longest_first))})(?:[/\\]+|$|(?=:))")


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("numpy", "matplotlib", "pycocotools")}
