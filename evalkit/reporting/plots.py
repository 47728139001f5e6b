"""The report's charts, as functions that draw on any matplotlib Axes.

Each takes `ax=None`, and returns the Axes, so `plot(...).figure.savefig("chart.pdf")` saves it.
"""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from evalkit._support.keywords import one_or_many
from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.crosschecking import Crosscheck
from evalkit.analysis.thresholds import Sweep
from evalkit.evaluation.result import Result
from evalkit.reporting.labels import told_apart, width_of
from evalkit.reporting.sketches import outline, stops_of

INK, MUTED, GRID = "#1c2430", "#5b6675", "#e2e6eb"
# Okabe and Ito's colours, which stay apart for colour-blind readers; the dashes do in print.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b7280")
DASHES: tuple[Any, ...] = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)))
HALF_LEGEND, WHOLE_LEGEND = 22, 50  # letters
MARKER = "marker"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a $ in a name is only a $


def precision_recall(
    result: Result, classes: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Interpolated curves of the given classes over their raw ones; by default of the weakest."""
    if classes is None:
        scored = sorted((ap, name) for name, ap in result.ap.items() if ap is not None)
        classes = [name for _, name in scored[: len(SERIES)]]
    return _curves({name: Sweep(result.curve(name)) for name in one_or_many(classes)}, ax)


def models(results: Mapping[str, Result], ax: Axes | None = None) -> Axes:
    """One curve per model, over all classes together."""
    return _curves({name: Sweep.of(result) for name, result in results.items()}, ax)


def _curves(sweeps: Mapping[str, Sweep], ax: Axes | None) -> Axes:
    ax = _shares(ax, "Recall: objects found", "Precision: alerts that are right")
    lines = []
    for at, sweep in enumerate(sweeps.values()):
        recall, raw, interpolated = outline(sweep.curve, 150)
        ax.plot(recall, raw, color=SERIES[at % len(SERIES)], linewidth=0.6, alpha=0.4)
        lines += ax.plot(recall, interpolated, drawstyle="steps-pre", **_style(at))
    _legend(ax, lines, list(sweeps))
    return ax


def thresholds(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Precision, recall and F1 against the threshold, on an axis that spreads crowded scores."""
    ax = _shares(ax, "Confidence threshold (spaced as the scores are)", "", x_is_share=False)
    sweep = analysis.sweep
    stops = stops_of(sweep)
    score, curve = sweep.curve.score[stops], sweep.curve
    series = {"recall": "Objects found", "precision": "Alerts that are right", "f1": "Balance (F1)"}
    lines = [
        ax.plot(score, getattr(curve, name)[stops], marker="o" * (len(stops) < 3), **_style(at))[0]
        for at, name in enumerate(series)
    ]
    if len(stops) > 1:
        place = np.linspace(0, 1, len(stops))
        scale = partial(np.interp, xp=score, fp=place), partial(np.interp, xp=place, fp=score)
        ax.set_xscale("function", functions=scale)
        ticks = np.unique(np.linspace(0, len(stops) - 1, 5).round().astype(int))
        ax.set_xticks(score[ticks], _fewest_digits(score[ticks].tolist()))
        ax.set_xlim(score[0], score[-1])
    lines.append(ax.axvline(analysis.confidence, color=MUTED, linewidth=0.8, gid=MARKER))
    _legend(ax, lines, [*series.values(), "Threshold in use"])
    return ax


def _fewest_digits(values: list[float]) -> list[str]:
    """That tell them apart, and round none to 1 that is not."""
    for digits in range(2, 9):
        texts = [f"{value:.{digits}g}" for value in values]
        if len(set(texts)) == len(texts) and "1" not in texts[:-1]:
            break
    return texts


def calibration(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """How often detections are right, against their score."""
    ax = _shares(ax, "Score", "Share that are right", x_is_share=False)
    bins = [b for b in analysis.calibration.bins if b.detections] if analysis.calibration else []
    points = np.array([(b.mean_score, b.precision) for b in bins], float).reshape(-1, 2)
    lines = ax.plot(*points.T, marker="o", markersize=4, clip_on=False, **_style(0))
    lines += ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle=DASHES[1])
    _legend(ax, lines, ["This model", "Perfectly calibrated"])
    return ax


def walk(check: Crosscheck, ax: Axes | None = None) -> Axes:
    """The mAP after each rule on the way from the user's protocol to pycocotools'."""
    ax = _styled(ax)
    steps = [step for step in check.steps if step.map is not None]
    values, rows = np.array([step.map for step in steps], float), np.arange(len(steps))
    ax.plot(values, rows, marker="o", markersize=4.5, **_style(0))
    ax.set_yticks(rows, [textwrap.fill(step.rule, 26) for step in steps], **PLAIN)
    for row, value in zip(rows.tolist(), values.tolist(), strict=True):
        ax.text(
            1,
            row,
            f"{value:.2%}",
            transform=ax.get_yaxis_transform(),
            ha="right",
            va="center",
            color=INK,
            size=8.5,
        )
    if len(steps):
        margin = max(float(np.ptp(values)), 0.002)
        ax.set(
            xlim=(values.min() - margin / 5, values.max() + margin * 0.55),
            ylim=(len(steps) - 0.5, -0.7),
        )
    ax.set_xlabel("mAP (the axis does not start at zero)", color=MUTED)
    ax.locator_params(axis="x", nbins=3)
    ax.grid(False, axis="y")
    ax.xaxis.set_major_formatter(PercentFormatter(1, 1))
    return ax


def confusion_matrix(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Labels by detections. Of many classes, those most often confused are shown."""
    ax = _styled(ax)
    names, counts, shares = analysis.confusion.grid()
    colours = np.zeros((len(names), len(names), 4))
    for row, column in np.argwhere(counts).tolist():
        count = counts[row, column]
        colours[row, column] = to_rgba(
            SERIES[row != column], 0.03 + 0.57 * shares[row, column] ** 0.5
        )
        text = f"{count / 1000:.0f}k" if count > 9999 else str(count)
        ax.text(column, row, text, ha="center", va="center", size=7.5, color=INK)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, colours, edgecolors=GRID, linewidth=0.4)
    labels = told_apart(["(nothing)" if name is None else name for name in names], 22)
    ax.set_xticks(
        edges[:-1] + 0.5, labels, rotation=45, ha="right", rotation_mode="anchor", **PLAIN
    )
    ax.set_yticks(edges[:-1] + 0.5, labels, **PLAIN)
    ax.set_ylim(edges[-1], edges[0])
    ax.set_xlabel("Detected as", color=MUTED)
    ax.set_ylabel("Labelled as", color=MUTED)
    ax.grid(False)
    return ax


def _style(at: int) -> dict[str, Any]:
    return {
        "color": SERIES[at % len(SERIES)],
        "linestyle": DASHES[at % len(DASHES)],
        "linewidth": 1.6,
    }


def _styled(ax: Axes | None) -> Axes:
    ax = ax or Figure((5.5, 5), layout="constrained").subplots()
    ax.spines[:].set_visible(False)
    ax.grid(color=GRID, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(length=0, pad=5, labelcolor=MUTED, labelsize=8.5)
    return ax


def _shares(ax: Axes | None, x: str, y: str, *, x_is_share: bool = True) -> Axes:
    ax = _styled(ax)
    ax.set(xlim=(0, 1), ylim=(0, 1.02), yticks=np.linspace(0, 1, 5))
    ax.set_xlabel(x, color=MUTED)
    ax.set_ylabel(y, color=MUTED)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if x_is_share:
        ax.set_xticks(np.linspace(0, 1, 5))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def legend_columns(labels: Sequence[str]) -> int:
    return 2 if max(map(width_of, labels), default=0) <= HALF_LEGEND else 1


def _legend(ax: Axes, lines: Sequence[Any], labels: Sequence[str]) -> None:
    """Below the plot, where no curve can run through it."""
    if not lines:
        return
    # Set afterwards, since matplotlib hides a label that starts with an underscore.
    legend = ax.legend(
        lines,
        [" "] * len(lines),
        loc="upper left",
        bbox_to_anchor=(-0.04, -0.19),
        ncols=legend_columns(labels),
        frameon=False,
        fontsize=8.5,
        handlelength=2.4,
        columnspacing=2.5,
        labelspacing=0.35,
    )
    for text, label in zip(legend.get_texts(), told_apart(labels, WHOLE_LEGEND), strict=True):
        text.set(text=label, color=INK, **PLAIN)
