"""`report`, and the page about a dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalkit.analysis import crosschecking
from evalkit.analysis.analyzing import Analysis, analysis
from evalkit.analysis.checking import Check
from evalkit.analysis.crosschecking import Crosscheck
from evalkit.analysis.slices import Groups
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.evaluation.entry import Scorable, evaluate_all
from evalkit.evaluation.protocols import Protocol
from evalkit.evaluation.result import Result
from evalkit.files import suffix_of
from evalkit.formats.reading import several
from evalkit.naming import is_foreign_path, without_users
from evalkit.notices import Notice, attributed
from evalkit.options import PathLike, require_usable
from evalkit.placing import write_file
from evalkit.progress import announce
from evalkit.reporting import page_data
from evalkit.reporting.gallery import galleries
from evalkit.reporting.page_data import Model, Target, Targets
from evalkit.reporting.rendering import Look, render
from evalkit.tables import Documented

CROSSCHECK_SAMPLE = {"auto": 50_000, "full": None, "off": None}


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
        return missed + ["evalkit and pycocotools disagree"] * disagrees


def report(
    truth: Scorable,
    detections: Scorable | Sequence[Scorable] | Mapping[str, Scorable] | None = None,
    output: PathLike = "report.html",
    protocol: str | Protocol | None = None,
    *,
    crosscheck: str = "auto",
    target_map: float | None = None,
    target_precision: float | None = None,
    target_recall: float | None = None,
    confidence: float | None = None,
    groups: Groups | None = None,
    resamples: int | None = None,
    seed: int = 0,
    photos: bool = True,
    title: str | None = None,
    logo: PathLike | None = None,
    templates: PathLike | None = None,
    **options: Any,
) -> Report:
    """Write the HTML report. A result may stand for the two inputs.

    `detections` may be a list of models, or a mapping of them by name. The first is then the
    baseline, and the page describes the best.
    """
    from evalkit.reporting.figures import chart

    if crosscheck not in CROSSCHECK_SAMPLE:
        raise InputError(f"crosscheck is {crosscheck!r}; use auto, full or off")
    _require_page(output)
    look = Look(title, logo, templates)
    targets = Targets(target_map, target_precision, target_recall)
    require_usable(
        seed,
        confidence,
        target_map=target_map,
        target_precision=target_precision,
        target_recall=target_recall,
    )
    results = _scored_models(truth, detections, protocol, options)
    name = max(results, key=lambda name: results[name].map or 0)
    result = results[name]

    confidence = targets.confidence(result) if confidence is None else confidence
    found = analysis(
        result,
        confidence,
        target_precision,
        target_recall,
        groups,
        resamples,
        seed,
        options.get("encoding"),
    )
    sample = CROSSCHECK_SAMPLE[crosscheck]
    made = Report(
        os.fspath(output),
        name,
        found,
        None if crosscheck == "off" else crosschecking.crosscheck(result, sample=sample, seed=seed),
        page_data.leaderboard(results, found, seed),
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
        galleries=galleries(found, photos=photos),
        photos_wanted=photos,
        versions=_versions(),
        chart=chart,
    )
    write_file(
        output,
        page,
        [file for r in results.values() for file in r.truth.files + r.detections.files],
    )
    return made


def dataset_page(
    check: Check,
    output: PathLike,
    *,
    title: str | None = None,
    logo: PathLike | None = None,
    templates: PathLike | None = None,
) -> None:
    """Write the result of `check` as an HTML page."""
    _require_page(output)
    folders = _folders_in(check.dataset)
    page = render(
        "dataset.html",
        Look(title, logo, templates),
        check=check,
        without_folders=lambda place: folders.sub("", place),
    )
    write_file(output, page, check.dataset.files)


def _scored_models(
    truth: Scorable, detections: Any, protocol: str | Protocol | None, options: dict[str, Any]
) -> dict[str, Result]:
    by_name = isinstance(detections, Mapping) and "annotations" not in detections
    scored = evaluate_all(
        truth, list(detections.values()) if by_name else several(detections), protocol, options
    )
    names = _model_names(scored)
    if by_name:  # a result in the truth's place comes before them
        names[len(names) - len(detections) :] = detections
    return dict(zip(names, scored, strict=True))


def _require_page(output: PathLike) -> None:
    """A page replaces an earlier page without asking, but never any other file."""
    if (
        os.path.isfile(output)
        and os.path.getsize(output)
        and suffix_of(os.fspath(output)) not in ("html", "htm")
    ):
        raise InputError(
            f"{output}: exists and is not a web page, so it is not replaced; use a name that "
            "ends in .html"
        )


def _model_names(results: Sequence[Result]) -> list[str]:
    """From the files' names, with as few of their folders as tells them apart."""
    private = {*Path.home().parts, os.environ.get("USER"), os.environ.get("USERNAME")}
    endings = []
    for result in results:
        path = Path(os.path.abspath(result.detections.origin))
        if not result.detections.files:
            endings.append(["detections"])
            continue
        parts = [
            *without_users(path.parent.parts[1:])[-2:],
            path.stem if path.is_file() else path.name,
        ]
        parts = [part for part in parts if part not in private] or ["detections"]
        endings.append(parts[:-1] if len(parts) > 1 and parts[-1] == "labels" else parts)
    for depth in (1, 2, 3):
        names = ["/".join(parts[-depth:]) for parts in endings]
        if len(set(names)) == len(names):
            return names
    return [f"{parts[-1]} {number}" for number, parts in enumerate(endings, 1)]


def _folders_in(dataset: Dataset) -> re.Pattern[str]:
    """Matches the start of any path in the dataset's messages that tells where it is kept."""
    root = dataset.origin if os.path.isdir(dataset.origin) else os.path.dirname(dataset.origin)
    images = dataset.images
    folders = {
        os.path.dirname(file)
        for file in dataset.files
        if not file.startswith(os.path.join(root, ""))
    }
    folders |= {folder.path for folders in set(images.folders) for folder in folders} | {root}
    folders |= {name.rpartition("/")[0] for name in images.names if is_foreign_path(name)}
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
