"""Each command's result, as a person reads it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evalkit._support.tables import cell_text
from evalkit.cli.terminal import heading, line, prose, table

if TYPE_CHECKING:
    from evalkit import Analysis, Check, Comparison, Crosscheck, Result
    from evalkit.analysis.slices import Slice
    from evalkit.conversion.writing import Conversion
    from evalkit.evaluation.curves import OperatingPoint
    from evalkit.reporting.pages import Report

LISTED = 5
ERROR_NAMES = {
    "cls": "wrong class",
    "loc": "badly placed box",
    "both": "wrong class and place",
    "dupe": "duplicate",
    "bkg": "box on background",
    "miss": "missed",
}


def _signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+.4f}"


def _short(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _span(low: float | None, high: float | None, sign: str = "") -> str:
    return "-" if low is None or high is None else f"{low:{sign}.3f} to {high:{sign}.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun[-1] in "sx" else "s")


def rules_of(result: "Result") -> str:
    protocol = result.protocol
    overlap = f"{'OKS' if result.shape == 'keypoints' else 'IoU'} {protocol.iou_label}"
    parts = f"{protocol.name} protocol", overlap, protocol.interpolation, result.scored_on
    return ", ".join(filter(None, parts))


def at_confidence(at: "OperatingPoint") -> str:
    return (
        f"At confidence {at.confidence}, precision is {_short(at.precision)}, recall "
        f"{_short(at.recall)} and F1 {_short(at.f1)} ({at.found:,} found, {at.missed:,} missed, "
        f"{at.false_alarms:,} false)."
    )


def objects_changed(compared: "Comparison") -> str:
    before, after = compared.confidences
    at = f"confidence {before}" if before == after else f"confidences {before} and {after}"
    return (
        f"Objects fixed: {compared.fixed.count:,}. Newly broken: {compared.broken.count:,} "
        f"(at {at})."
    )


def _headline(result: "Result", more: str = "") -> None:
    prose(f"mAP {cell_text(result.map)}{more}  ({rules_of(result)})", bold=True)


def evaluation(result: "Result") -> None:
    table(
        ["class", "AP", "objects", "found", "missed", "false", "precision", "recall"],
        (
            (
                c.name,
                c.ap,
                c.objects,
                c.true_positives,
                c.missed,
                c.false_positives,
                _short(c.precision),
                _short(c.recall),
            )
            for c in result.classes
        ),
    )
    line()
    images = counted(len(result.truth.images), "image")
    detections = counted(len(result.detections.boxes), "detection")
    at = "any score" if result.confidence is None else f"confidence {result.confidence}"
    prose(
        f"{images}, {detections}. Counts are at IoU {result.protocol.main_iou:g}, at {at}.",
        dim=True,
    )
    if result.overall:
        prose(at_confidence(result.overall))
    for prefix in ("AP", "AR") if result.has_summary else ():
        line(
            "  ".join(f"{k} {_short(v)}" for k, v in result.summary.items() if k.startswith(prefix))
        )
    _headline(result)


def crosscheck(check: "Crosscheck") -> None:
    table(
        ["class", "your AP", "evalkit AP50", "pycocotools", "difference"],
        (
            (
                c.name,
                c.ap,
                c.evalkit_ap50,
                c.pycocotools_ap50,
                f"{c.difference:.0e}" if c.difference else "0",
            )
            for c in check.classes
        ),
    )
    heading("From your mAP to pycocotools', one rule at a time")
    table(
        ["rule", "mAP", "change", "class most moved"],
        (
            (
                s.rule,
                s.map,
                _signed(s.change) if s.change else "",
                f"{s.most_moved} {_signed(s.moved_by)}" if s.most_moved else "",
            )
            for s in check.steps
        ),
        left=(0, 3),
    )
    line()
    prose(
        f"evalkit {'agrees' if check.agrees else 'DISAGREES'} with pycocotools "
        f"{check.pycocotools_version}: "
        f"AP50 {cell_text(check.evalkit_ap50)} and {cell_text(check.pycocotools_ap50)}.",
        bold=True,
        fg="green" if check.agrees else "red",
    )


def analysis(found: "Analysis") -> None:
    interval = found.intervals.map if found.intervals else None
    _headline(found.result, f", 95% interval {_span(*interval)}" if interval else "")
    heading(f"What to fix: mAP gained at IoU {found.iou:g} if one kind of error were gone")
    ranked = sorted(found.errors.items(), key=lambda item: -(item[1].gain or 0))
    table(
        ["error", f"count at {found.confidence}", "gain"],
        ((f"{ERROR_NAMES[k]} ({k})", e.count, _signed(e.gain)) for k, e in ranked),
    )
    misses = found.misses
    prose(
        f"Of the missed objects, {misses.faint:,} were seen under the threshold, "
        f"{misses.misread:,} only as another class or badly placed, and "
        f"{misses.unseen:,} not at all."
        + (
            f" A right detection of {misses.capped:,} more is beyond the cap."
            if misses.capped
            else ""
        )
    )
    _thresholds(found)

    heading(f"Classes at confidence {found.confidence}")
    spans = (
        {
            c.name: _span(c.low, c.high) + ("*" if c.too_few else " ")
            for c in found.intervals.classes
        }
        if found.intervals
        else {}
    )
    table(
        ["class", "AP", "95% interval ", "found", "missed", "false", "F1", "best at"],
        (
            (
                c.name,
                _short(c.ap),
                spans.get(c.name),
                at.found,
                at.missed,
                at.false_alarms,
                _short(at.f1),
                best and f"{best.confidence}",
            )
            for c in found.classes
            for at, best in [(c.thresholds.chosen, c.thresholds.best_f1)]
        ),
    )
    if any(span.endswith("*") for span in spans.values()):
        line("* too few examples to judge", dim=True)
    _slices("Object size", found.sizes)
    _slices("Groups", found.groups)
    if found.confusion.top:
        heading("Top confusions")
        table(
            ["labelled", "detected as", "count"],
            ((c.labelled, c.detected, c.count) for c in found.confusion.top[:LISTED]),
            (0, 1),
        )
    if found.worst_images:
        heading("Worst images")
        table(
            ["image", "found", "missed", "false"],
            ((i.image, i.found, i.missed, i.false_alarms) for i in found.worst_images[:LISTED]),
        )
    if suspects := found.suspected_label_errors[:LISTED]:
        heading("Labels worth a second look")
        table(
            ["image", "labelled", "detected as", "score"],
            ((s.image, s.labelled or "nothing", s.detected, _short(s.score)) for s in suspects),
            (0, 1, 2),
        )
    if found.calibration:
        line()
        prose(
            f"Calibration error (ECE) {found.calibration.ece:.3f}, over scores from "
            f"{found.calibration.lowest_score:.3g}."
        )


def _thresholds(found: "Analysis") -> None:
    settings = found.thresholds
    points = {
        "cautious": settings.cautious,
        "best F1": settings.best_f1,
        "thorough": settings.thorough,
    }
    points = {name: point for name, point in points.items() if point}
    if settings.chosen != settings.best_f1:
        points["chosen"] = settings.chosen
    if found.required_precision is not None:
        points[f"precision {found.required_precision:g}"] = settings.for_precision
    if found.required_recall is not None:
        points[f"recall {found.required_recall:g}"] = settings.for_recall
    heading("Confidence thresholds")
    table(
        ["setting", "from", "found", "missed", "false", "precision", "recall", "F1"],
        (
            (
                name,
                f"{p.confidence}",
                p.found,
                p.missed,
                p.false_alarms,
                *map(_short, (p.precision, p.recall, p.f1)),
            )
            for name, p in points.items()
            if p
        ),
    )
    for name in (name for name, point in points.items() if point is None):
        line(f"No threshold reaches {name}.")


def _slices(title: str, slices: Sequence["Slice"]) -> None:
    if slices:
        heading(title)
        table(
            ["slice", "mAP", "objects", "found", "false", "precision", "recall"],
            (
                (
                    s.name,
                    s.map,
                    s.objects,
                    s.found,
                    s.false_alarms,
                    _short(s.precision),
                    _short(s.recall),
                )
                for s in slices
            ),
        )


def comparison(compared: "Comparison") -> None:
    changes = sorted(
        (c for c in compared.classes if c.delta is not None), key=lambda c: c.delta or 0
    )
    table(
        ["class", "before", "after", "change", "interval", "verdict"],
        (
            (
                c.name,
                _short(c.baseline),
                _short(c.candidate),
                _signed(c.delta),
                _span(c.low, c.high, "+"),
                "too few" if c.too_few and c.verdict == "undecided" else c.verdict,
            )
            for c in changes
        ),
    )
    if compared.groups:
        line()
        table(
            ["group", "images", "before", "after", "change", "interval", "verdict"],
            (
                (
                    g.name,
                    g.images,
                    _short(g.baseline),
                    _short(g.candidate),
                    _signed(g.delta),
                    _span(g.low, g.high, "+"),
                    g.verdict,
                )
                for g in compared.groups
            ),
        )
    line()
    prose(f"{objects_changed(compared)} List them with --table objects.")
    prose(
        compared.sentence,
        bold=True,
        fg={"better": "green", "worse": "red"}.get(compared.verdict),
    )


def conversion(done: "Conversion") -> None:
    counts = {"image": done.images, "class": done.classes, "box": done.boxes}
    parts = [counted(count, noun) for noun, count in counts.items()]
    parts += [counted(done.pictures, "picture")] if done.pictures else []
    line(f"Wrote {done.destination} as {done.format}: {', '.join(parts)}.")
    if done.splits:
        line(
            "Splits: " + ", ".join(f"{name} {count:,}" for name, count in done.splits.items()) + "."
        )
    if done.verified:
        line("Read back and verified.")


def check(checked: "Check") -> None:
    line(
        f"{checked.format}: {counted(checked.images, 'image')}, "
        f"{counted(len(checked.classes), 'class')}, {counted(checked.boxes, 'box')}",
        bold=True,
    )
    line(
        f"Images without boxes: {checked.images_without_boxes:,}. Pictures checked: "
        f"{checked.pictures_checked:,}."
    )
    for title, figures in (
        ("Boxes per image", checked.boxes_per_image),
        ("Box sizes", checked.box_sizes),
        ("Image sizes", checked.image_sizes),
    ):
        if figures:
            prose(
                f"{title}: "
                + ", ".join(f"{name}: {round(value, 1):,.10g}" for name, value in figures.items())
            )
    for title, shares in (("class", checked.classes), ("split", checked.splits)):
        if shares:
            line()
            table(
                [title, "images", "boxes", "difficult", "crowd"],
                ((s.name, s.images, s.boxes, s.difficult, s.crowd) for s in shares),
            )
    for problem in checked.problems:
        line()
        prose(
            f"{problem.severity}: {problem.message} ({problem.count:,}). {problem.advice}.",
            fg="red" if problem.severity == "error" else "yellow",
        )
        shown = problem.places if problem.most is None else problem.places[: 4 * LISTED]
        for place in shown:
            line(f"  {place}")
        if problem.count > len(shown):
            line(f"  and {problem.count - len(shown):,} more; see --csv --table problems", dim=True)
    if not checked.problems:
        heading("No problems found.")


DECISIONS = {
    "ship": "Ship {new}.",
    "keep": "Keep {old}.",
    "undecided": "These images cannot tell {new} from {old}.",
    "none": "No model meets the target.",
}


def report(made: "Report") -> None:
    _headline(made.analysis.result, f" for {made.model}" if made.models else "")
    if decision := made.decision:
        prose(DECISIONS[decision.action].format(old=decision.incumbent, new=decision.candidate))
    line(f"Wrote {made.output}")


def formats(listed: Sequence[dict[str, Any]]) -> None:
    rows = (
        (
            f["name"],
            "read, write" if f["writes"] else "read",
            f["summary"] + (" (plugin)" if f["plugin"] else ""),
        )
        for f in listed
    )
    table(["format", "can", "what it is"], rows, left=(0, 1, 2))
