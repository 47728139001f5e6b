"""Putting the report together: each model's sections, then the pictures that there is room for."""

import hashlib
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from evalkit._support.progress import announce
from evalkit.adapters.loaded import Loaded
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.study import Study
from evalkit.evaluation.shapes import NOUNS
from evalkit.options.inputs import Inputs
from evalkit.pairing.class_table import ONLY_DETECTED
from evalkit.reporting import page_data
from evalkit.reporting.advice import next_steps
from evalkit.reporting.cases import CASE_KINDS, Cases
from evalkit.reporting.crops import Crops
from evalkit.reporting.explorer import Explorer
from evalkit.reporting.models import Model
from evalkit.reporting.rendering import Look, Renderer
from evalkit.reporting.score_table import score_table
from evalkit.reporting.targets import Targets
from evalkit.schema.dataset import Dataset
from evalkit.schema.shapes import shapes_in

if TYPE_CHECKING:
    from evalkit.reporting.pages import Report

BUDGET = 10_000_000  # bytes, so that the file can be mailed
ROOM_FOR_SCORES = 4_000_000
ROOM_FOR_GALLERY = 150_000  # of each model


def report_page(
    report: "Report",
    models: Sequence[Model],
    study: Study,
    targets: Targets,
    look: Look,
    inputs: Inputs,
) -> str:
    from evalkit.reporting.figures import Charts

    announce("Drawing the report")
    whole = report.analysis.among.whole
    views = [_view(model, study) for model in models]
    scores = [score_table(model.analysis, ROOM_FOR_SCORES // len(models)) for model in models]
    by_name = {model.name: model for model in models}
    candidate = by_name[report.decision.candidate] if report.decision else None
    data: dict[str, Any] = {
        "names": whole.truth.classes.names,
        "labelled": [
            n
            for n, id_ in enumerate(whole.truth.classes.ids)
            if not str(id_).startswith(ONLY_DETECTED)
        ],
        "kinds": CASE_KINDS,
        "shape": whole.shape,
        "unit": whole.truth.unit,
        "floors": targets.floors,
        "labels": _digest(whole.truth),
        "candidate": models.index(candidate) if candidate else None,
    }
    shared = {
        "report": report,
        "views": views,
        "results": {model.name: model.analysis.result for model in models},
        "by_name": by_name,
        "moves": {
            m.name: page_data.moves(m.against_baseline) for m in models if m.against_baseline
        },
        "label_of": {n: row for row, n in enumerate(whole.ap) if n in report.analysis.result.ap},
        "groups": list(study.members),
        "shape_noun": NOUNS[whole.shape],
        "fixing_options": _fixing_options(whole.truth, inputs),
        "photos_wanted": bool(inputs.photos),
        "versions": {name: version(name) for name in ("numpy", "matplotlib", "pycocotools")},
        "chart": Charts(),
    }
    renderer = Renderer(look, targets.floors)
    bare = renderer.render("report.html", **shared, explorer=None, galleries=None, data=data)
    room = BUDGET - len(bare.encode()) - len(str(scores)) - ROOM_FOR_GALLERY * len(models)

    explorer = Explorer.of([Cases.of(model.analysis) for model in models], inputs.photos, room)
    crops = Crops(explorer)
    data |= {
        "images": crops.images(study.members),
        "outlines": crops.outlines(),
        "models": [
            {
                "name": model.name,
                "scores": scores[number],
                "confusions": _confusions(model.analysis),
                "cases": crops.table(number),
            }
            for number, model in enumerate(models)
        ],
    }
    galleries = list(map(crops.gallery, range(len(models))))
    return renderer.render(
        "report.html", **shared, explorer=explorer, galleries=galleries, data=data
    )


def _view(model: Model, study: Study) -> dict[str, Any]:
    analysis = model.analysis
    classes = page_data.class_rows(analysis, study)
    return {
        "model": model,
        "classes": classes,
        "charted": page_data.charted_classes(classes),
        "errors": page_data.ranked_errors(analysis),
        "steps": list(next_steps(analysis, classes)),
        "matrix": analysis.confusion.grid(),
        "is_well_measured": page_data.is_well_measured(analysis),
        "coco": page_data.coco_figures(analysis.result),
    }


def _confusions(analysis: Analysis) -> list[tuple[int, int, int]]:
    """Commonest first: the class labelled, the class detected, and how often."""
    row_of = analysis.among.whole.class_row
    mixed = sorted((c for c in analysis.confusion.cells if c.is_mix), key=lambda c: -c.count)
    return [(row_of(str(c.labelled)), row_of(str(c.detected)), c.count) for c in mixed]


def _fixing_options(truth: Loaded, inputs: Inputs) -> str:
    """Those with which `convert` reads the labels as the report did, and loses nothing."""
    is_plain = truth.format in ("voc", "yolo") and not shapes_in(truth.boxes)
    words = ["--to", truth.format if is_plain else "coco"]
    words += ["--voc-origin", "1"] if inputs.voc_origin else []
    words += ["--names", "NAMES"] if inputs.names is not None and truth.format == "yolo" else []
    for old, new in (inputs.rename or {}).items():
        words += ["--rename", f"{old}={new}"]
    return shlex.join(words)


def _digest(truth: Dataset) -> str:
    """The browser keeps marks under it, so they outlive a new report on the same labels."""
    boxes, names = truth.boxes, ascii((truth.images.names, truth.classes.names)).encode()
    return hashlib.sha256(names + boxes.label.tobytes() + boxes.xywh.tobytes()).hexdigest()[:16]
