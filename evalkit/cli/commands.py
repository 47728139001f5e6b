"""The commands."""

from operator import methodcaller
from typing import Any

import click

import evalkit
from evalkit._support.keywords import FRACTION, Kind, Option, as_is, assignments, declared
from evalkit.cli.options import (
    SOURCE,
    given,
    json_option,
    option,
    options_of,
    output_options,
    scoring,
)
from evalkit.cli.running import Command, ahead, complain, fail_if, print_json, run
from evalkit.errors import first_few
from evalkit.options.functions import (
    AnalyzeOptions,
    CompareOptions,
    ConvertOptions,
    CrosscheckOptions,
    DatasetPageOptions,
    EvaluateOptions,
    ReportOptions,
)
from evalkit.options.inputs import FORMAT, ReadOptions

truth_argument = click.argument("gt", type=SOURCE)
detections_argument = click.argument("dets", type=SOURCE)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(evalkit.__version__, message="%(prog)s %(version)s")
def evalkit_command() -> None:
    """Read, convert, score and explain object-detection labels and predictions.

    GT is the ground truth and DETS a model's detections: files, folders or archives, in any format.

    \b
    Examples:
      evalkit report labels.json predictions.json -o report.html
      evalkit evaluate VOC2007 runs/predict/labels --names voc.names
      evalkit convert labels.json dataset --to yolo --pictures link

    Exit status: 0 fine; 1 a gate, check or cross-check failed; 2 bad input or usage.
    """


evalkit_command.command_class = Command


def _floors(texts: tuple[str, ...]) -> dict[str, float]:
    named = assignments(text if "=" in text else f"*={text}" for text in texts)
    return {name: FRACTION.accept(float(value)) for name, value in named.items()}


FLOORS = Kind("a fraction such as 0.3, or person=0.6", as_is, _floors, "[NAME=]X", repeated=True)


@evalkit_command.command()
@truth_argument
@detections_argument
@option("fail_under", Option(FRACTION, "Exit 1 if mAP is below this."))
@option(
    "class_floor", Option(FLOORS, "Exit 1 if any class's AP, or the named one's, is below this.")
)
@output_options
@scoring(EvaluateOptions)
def evaluate(
    gt: str, dets: str, fail_under: float | None, class_floor: Any, **options: Any
) -> None:
    """Score detections: mAP and a table of classes.

    \b
    Examples:
      evalkit evaluate labels.json predictions.json --protocol coco
      evalkit evaluate data.yaml runs/val/labels --fail-under 0.6
    """
    gates = methodcaller("shortfalls", fail_under, class_floor)
    run("evaluate", "evaluation", gt, ahead(dets, options), gates=gates, **options)


@evalkit_command.command()
@truth_argument
@click.argument("dets", type=SOURCE, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=SOURCE,
    default="report.html",
    show_default=True,
    help="The HTML file to write.",
)
@click.option("--no-photos", is_flag=True, help="Draw the boxes on blank frames.")
@scoring(ReportOptions)
@json_option
def report(gt: str, dets: tuple[str, ...], no_photos: bool, **options: Any) -> None:
    """Write one HTML file that explains the result.

    With several DETS, the first is the incumbent, and the page says which to ship.

    \b
    Examples:
      evalkit report labels.json predictions.json -o report.html
      evalkit report labels/ old.json new.json --target-recall 0.9
    """
    options |= {"photos": False} if no_photos else {}
    fail_if(run("report", "report", gt, [ahead(dets[0], options), *dets[1:]], **options).failures)


@evalkit_command.command()
@truth_argument
@detections_argument
@output_options
@scoring(CrosscheckOptions)
def crosscheck(gt: str, dets: str, **options: Any) -> None:
    """Verify against pycocotools, and show why its mAP differs.

    \b
    Example:
      evalkit crosscheck data.yaml predictions.json --protocol ultralytics
    """
    result = run("crosscheck", "crosscheck", gt, ahead(dets, options), **options)
    fail_if(
        [] if result.agrees else ["evalkit and pycocotools disagree; please report this as a bug"]
    )


@evalkit_command.command()
@truth_argument
@detections_argument
@scoring(AnalyzeOptions)
@output_options
def analyze(gt: str, dets: str, **options: Any) -> None:
    """Explain the score: errors, thresholds, slices, uncertainty.

    --resamples 0 leaves out the intervals.

    \b
    Examples:
      evalkit analyze labels.json predictions.json --precision 0.95
      evalkit analyze labels.json predictions.json --csv --table mistakes
    """
    run("analyze", "analysis", gt, ahead(dets, options), **options)


@evalkit_command.command()
@truth_argument
@click.argument("baseline", type=SOURCE)
@click.argument("candidate", type=SOURCE)
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if mAP falls by more than chance.")
@click.option("--fail-if-class-worse", is_flag=True, help="Exit 1 if any class's AP does.")
@scoring(CompareOptions)
@output_options
def compare(
    gt: str,
    baseline: str,
    candidate: str,
    fail_if_worse: bool,
    fail_if_class_worse: bool,
    **options: Any,
) -> None:
    """Tell whether one model really beats another.

    \b
    Example:
      evalkit compare labels.json released.json new.json --fail-if-worse
    """

    def gates(result: "evalkit.Comparison") -> list[str]:
        if fail_if_class_worse and (names := result.unjudged):
            complain(
                "note",
                f"The class gate cannot judge {len(names):,} of {len(result.classes):,} classes "
                f"({first_few(names)}). With so few examples, only a total loss fails it",
                "yellow",
            )
        return result.shortfalls(fail_if_worse, fail_if_class_worse)

    run("compare", "comparison", gt, ahead(baseline, options), candidate, gates=gates, **options)


@evalkit_command.command()
@click.argument("src", type=SOURCE, nargs=-1, required=True)
@click.argument("dst", type=SOURCE)
@option("to", Option(FORMAT, "The format to write."), required=True)
@options_of(ConvertOptions)
@json_option
def convert(src: tuple[str, ...], dst: str, **options: Any) -> None:
    """Convert labels or detections, or merge several sources.

    \b
    Examples:
      evalkit convert VOC2007 labels.json --to coco
      evalkit convert labels.json dataset --to yolo --pictures copy --val-fraction 0.2
      evalkit convert runs/predict/labels results.json --to coco --ids-from labels.json
    """
    run("convert", "conversion", list(src), dst, **options)


@evalkit_command.command()
@click.argument("src", type=SOURCE)
@option("format", declared(ConvertOptions)["source_format"])
@click.option("-o", "--output", type=SOURCE, help="Also write an HTML page about the dataset.")
@options_of(DatasetPageOptions)
@output_options
@options_of(ReadOptions)
def check(src: str, output: str | None, **options: Any) -> None:
    """Describe a dataset and list its problems.

    \b
    Example:
      evalkit check data.yaml -o dataset.html
    """
    page = given({name: options.pop(name) for name in declared(DatasetPageOptions)})
    result = run("check", "check", src, **options)
    if output:
        evalkit.dataset_page(result, output, **page)
    fail_if([] if result.ok else ["the dataset has errors"])


@evalkit_command.command()
@json_option
def formats(as_json: bool) -> None:
    """List the formats that can be read and written.

    \b
    Example:
      evalkit formats --json
    """
    from evalkit.adapters.registry import broken_plugins, is_built_in

    listed = [
        {
            "name": f.name,
            "writes": f.write is not None,
            "plugin": not is_built_in(f),
            "summary": f.summary,
        }
        for f in evalkit.formats()
    ]
    if as_json:
        print_json({"formats": listed, "broken_plugins": broken_plugins()})
    else:
        from evalkit.cli import views

        views.formats(listed)
    for name, error in broken_plugins().items():
        complain("note", f"the plugin {name} failed to load: {error}", "yellow")
