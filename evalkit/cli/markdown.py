"""Results as a comment for a pull request: the answer first, then what bears on it."""

from collections.abc import Sequence
from dataclasses import replace

from evalkit._support.tables import Table, as_markdown, cell_text
from evalkit.adapters.reading import inputs_of
from evalkit.analysis.comparing import Comparison
from evalkit.analysis.intervals import intervals
from evalkit.analysis.resampling import Resampling
from evalkit.cli import views
from evalkit.errors import first_few
from evalkit.evaluation.result import Result
from evalkit.options.functions import CompareOptions
from evalkit.schema.notices import Notice

# GitHub takes 65,536 characters in a comment.
MOST_ROWS = 200


def evaluation(result: Result, failed: Sequence[str]) -> str:
    resampling = Resampling.of(result, inputs_of(CompareOptions, {}))
    span = intervals(result, resampling.ap(result), resampling).map
    interval = f" (95% interval {span[0]:.4f} to {span[1]:.4f})" if span else ""
    parts = [f"**mAP {cell_text(result.map)}**{interval}", *_failures(failed), _scope(result)]
    if result.has_summary:
        parts.append(Table(tuple(result.summary), (tuple(result.summary.values()),)).to_markdown())
    if at := result.overall:
        parts.append(as_markdown(views.at_confidence(at)))
    parts += _notices([*result.notices, *resampling.notices])
    return _joined([*parts, _table(result.tables()["classes"])])


def comparison(compared: Comparison, failed: Sequence[str]) -> str:
    answer, _, figures = compared.sentence.partition(":")
    parts = [f"**{answer}:**{figures}", *_failures(failed), _scope(compared.results[0])]
    for verdict in ("worse", "better"):
        if names := [each.name for each in compared.classes if each.verdict == verdict]:
            parts.append(f"Clearly {verdict} on {as_markdown(first_few(names, 20))}.")
    if compared.unjudged:
        parts.append(f"Classes with too few examples to judge: {len(compared.unjudged):,}.")
    parts += [views.objects_changed(compared), *_notices(compared.notices)]
    tables = compared.tables()
    return _joined([*parts, *(_table(tables[n]) for n in ("groups", "classes") if tables[n].rows)])


def _scope(result: Result) -> str:
    images = views.counted(len(result.truth.images), "image")
    return f"{images}; {as_markdown(views.rules_of(result))}."


def _failures(failed: Sequence[str]) -> list[str]:
    listed = [f"- **Failed:** {as_markdown(reason)}" for reason in failed[:MOST_ROWS]]
    return ["\n".join(listed)] if listed else []


def _notices(notices: Sequence[Notice]) -> list[str]:
    return ["\n".join(f"- Note: {as_markdown(str(each))}" for each in notices)] if notices else []


def _table(table: Table) -> str:
    more = len(table.rows) - MOST_ROWS
    rest = f"\nAnd {more:,} more rows; `--table` prints them all." if more > 0 else ""
    return replace(table, rows=table.rows[:MOST_ROWS]).to_markdown() + rest


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(part.rstrip() for part in parts) + "\n"
