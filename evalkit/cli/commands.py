"""The commands."""

from typing import Any

import click

import evalkit
from evalkit.cli.options import (
    FRACTION,
    PATH,
    SEED,
    assignments,
    format_option,
    given,
    groups_option,
    input_options,
    json_option,
    output_options,
    page_options,
    parsed,
    resampling_options,
    scoring_options,
)
from evalkit.cli.running import Command, complain, fail_if, print_json, run

truth_argument = click.argument("gt", type=PATH)
detections_argument = click.argument("dets", type=PATH)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(evalkit.__version__, message="%(prog)s %(version)s")
def evalkit_command() -> None:
    """Read, convert, score and explain object-detection labels and predictions.

    GT is the ground truth and DETS a model's detections: files or folders, in any of the formats.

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
    return {name: FRACTION.convert(value, None, None) for name, value in named.items()}


@evalkit_command.command()
@truth_argument
@detections_argument
@click.option("--fail-under", type=FRACTION, help="Exit 1 if mAP is below this.")
@click.option(
    "--class-floor",
    metavar="[NAME=]X",
    multiple=True,
    callback=parsed(_floors, "0.3 or person=0.6"),
    help="Exit 1 if any class's AP, or the named one's, is below this.",
)
@output_options
@scoring_options
def evaluate(
    gt: str, dets: str, fail_under: float | None, class_floor: Any, **options: Any
) -> None:
    """Score detections: mAP and a table of classes.

    \b
    Examples:
      evalkit evaluate labels.json predictions.json --protocol coco
      evalkit evaluate data.yaml runs/val/labels --fail-under 0.6
    """
    result = run(evalkit.evaluate, "evaluation", gt, dets, **options)
    fail_if(result.shortfalls(fail_under, class_floor))


@evalkit_command.command()
@truth_argument
@click.argument("dets", type=PATH, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=PATH,
    default="report.html",
    show_default=True,
    help="The HTML file to write.",
)
@click.option(
    "--crosscheck",
    type=click.Choice(["auto", "full", "off"]),
    help="How much to check against pycocotools; auto samples large data.",
)
@click.option(
    "--target-map",
    "--fail-under",
    "target_map",
    type=FRACTION,
    help="The mAP to pass; exit 1 below it.",
)
@click.option("--target-precision", type=FRACTION, help="The share of alerts that must be right.")
@click.option("--target-recall", type=FRACTION, help="The share of objects that must be found.")
@click.option(
    "--photos/--no-photos", default=None, help="Whether to embed pictures; by default, yes."
)
@page_options
@groups_option
@resampling_options
@json_option
@scoring_options
def report(gt: str, dets: tuple[str, ...], **options: Any) -> None:
    """Write one HTML file that explains the result.

    With several DETS, the first is the baseline and the page describes the best.

    \b
    Examples:
      evalkit report labels.json predictions.json -o report.html
      evalkit report labels/ old.json new.json --target-recall 0.9
    """
    fail_if(run(evalkit.report, "report", gt, list(dets), **options).failures)


@evalkit_command.command()
@truth_argument
@detections_argument
@output_options
@scoring_options
def crosscheck(gt: str, dets: str, **options: Any) -> None:
    """Verify against pycocotools, and show why its mAP differs.

    \b
    Example:
      evalkit crosscheck data.yaml predictions.json --protocol ultralytics
    """
    result = run(evalkit.crosscheck, "crosscheck", gt, dets, **options)
    fail_if(
        [] if result.agrees else ["evalkit and pycocotools disagree; please report this as a bug"]
    )


@evalkit_command.command()
@truth_argument
@detections_argument
@click.option("--precision", type=FRACTION, help="Find the threshold that reaches this precision.")
@click.option("--recall", type=FRACTION, help="Find the threshold that reaches this recall.")
@groups_option
@resampling_options
@output_options
@scoring_options
def analyze(gt: str, dets: str, **options: Any) -> None:
    """Explain the score: errors, thresholds, slices, uncertainty.

    --resamples 0 leaves out the intervals.

    \b
    Examples:
      evalkit analyze labels.json predictions.json --precision 0.95
      evalkit analyze labels.json predictions.json --csv --table mistakes
    """
    run(evalkit.analyze, "analysis", gt, dets, **options)


@evalkit_command.command()
@truth_argument
@click.argument("baseline", type=PATH)
@click.argument("candidate", type=PATH)
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if mAP falls by more than chance.")
@click.option("--fail-if-class-worse", is_flag=True, help="Exit 1 if any class's AP does.")
@resampling_options
@output_options
@scoring_options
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
    result = run(evalkit.compare, "comparison", gt, baseline, candidate, **options)
    worse = ["mAP"] * (fail_if_worse and result.verdict == "worse")
    worse += [
        f"AP of {c.name}" for c in result.classes if fail_if_class_worse and c.verdict == "worse"
    ]
    fail_if(f"{what} fell by more than chance" for what in worse)


@evalkit_command.command()
@click.argument("src", type=PATH, nargs=-1, required=True)
@click.argument("dst", type=PATH)
@format_option("--to", required=True, help="The format to write.")
@format_option("--from", "source_format", help="The source's format, if not recognised.")
@click.option("--overwrite", is_flag=True, help="Replace the labels at DST. Other files stay.")
@click.option(
    "--pictures", type=click.Choice(["copy", "link"]), help="Put the pictures in DST too."
)
@click.option(
    "--rename",
    metavar="OLD=NEW",
    multiple=True,
    callback=parsed(assignments, "automobile=car"),
    help="Rename a class. Classes given one name are merged.",
)
@click.option("--drop", metavar="NAME", multiple=True, help="Leave out a class and its boxes.")
@click.option(
    "--val-fraction", type=FRACTION, help="Make a train/val split with this share in val."
)
@click.option("--seed", type=SEED, metavar="N", help="Of that split; by default 0.")
@click.option("--round", "whole_pixels", is_flag=True, help="Round corners to whole pixels.")
@click.option(
    "--ids-from",
    type=PATH,
    metavar="GT",
    help="Write detections with this ground truth's images and classes.",
)
@click.option("--strict", is_flag=True, help="Refuse to lose anything.")
@click.option("--verify", is_flag=True, help="Read the output back and compare it.")
@json_option
@input_options
def convert(src: tuple[str, ...], dst: str, **options: Any) -> None:
    """Convert labels or detections, or merge several sources.

    \b
    Examples:
      evalkit convert VOC2007 labels.json --to coco
      evalkit convert labels.json dataset --to yolo --pictures copy --val-fraction 0.2
      evalkit convert runs/predict/labels results.json --to coco --ids-from labels.json
    """
    run(evalkit.convert, "conversion", list(src), dst, **options)


@evalkit_command.command()
@click.argument("src", type=PATH)
@format_option("--from", "format", help="The source's format, if not recognised.")
@click.option("-o", "--output", type=PATH, help="Also write an HTML page about the dataset.")
@page_options
@output_options
@input_options
def check(src: str, output: str | None, **options: Any) -> None:
    """Describe a dataset and list its problems.

    \b
    Example:
      evalkit check data.yaml -o dataset.html
    """
    page = given({name: options.pop(name) for name in ("title", "logo", "templates")})
    result = run(evalkit.check, "check", src, **options)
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
    from evalkit.formats.registry import broken_plugins, is_built_in, registered

    listed = [
        {
            "name": f.name,
            "writes": f.write is not None,
            "plugin": not is_built_in(f),
            "summary": f.summary,
        }
        for f in registered()
    ]
    if as_json:
        print_json({"formats": listed, "broken_plugins": broken_plugins()})
    else:
        from evalkit.cli import views

        views.formats(listed)
    for name, error in broken_plugins().items():
        complain("note", f"the plugin {name} failed to load: {error}", "yellow")
