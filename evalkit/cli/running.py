"""What every command shares: errors, progress, and the choice of output."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import evalkit
from evalkit._support import progress
from evalkit._support.signals import handled_by
from evalkit.cli.options import HEADINGS, given
from evalkit.errors import InputError

if TYPE_CHECKING:
    from evalkit.schema.notices import Notice
    from evalkit.storage.opening import Opened

SECONDS_BEFORE_PROGRESS = 0.7
GATE_FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            "Options": [],
            **{heading: [] for heading in HEADINGS},
        }
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=24)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # A plain kill or a closed terminal then cleans up, as Ctrl-C does.
            with handled_by(signal.default_int_handler):
                return super().invoke(ctx)
        except InputError as error:
            complain("error", str(error), "red")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # as in `evalkit ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except (OSError, MemoryError) as error:
            complain("error", str(error) or "out of memory", "red")
            ctx.exit(BAD_INPUT)


def complain(kind: str, text: str, colour: str) -> None:
    from evalkit._support.tables import printable
    from evalkit.cli.terminal import styled

    label = styled(f"{kind}:", fg=colour, bold=True)
    click.echo(f"{label} " + "\n  ".join(map(printable, text.split("\n  "))), err=True)


def show_notices(notices: Iterable["Notice"]) -> None:
    for notice in notices:
        complain("lost" if notice.loss else "note", str(notice), "yellow")


def fail_if(reasons: Iterable[str]) -> None:
    failed = list(reasons)
    for reason in failed:
        complain("failed", reason, "red")
    if failed:
        click.get_current_context().exit(GATE_FAILED)


@contextmanager
def progress_shown() -> Iterator[None]:
    """On a terminal, show what is going on once the work has taken a while."""
    if not sys.stderr.isatty():
        yield
        return
    state, finished = ("Working", 0, 0), threading.Event()

    def listen(*news: Any) -> None:
        nonlocal state
        state = news

    def draw() -> None:
        if finished.wait(SECONDS_BEFORE_PROGRESS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        from evalkit._support.tables import printable

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("", total=None)
            while not finished.wait(0.1):
                text, done, total = state
                bar.tasks[0].total = total or None
                bar.update(task, description=printable(text)[-50:], completed=done)

    painter = threading.Thread(target=draw, daemon=True)
    progress.listeners.append(listen)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()
        progress.listeners.remove(listen)


def ahead(detections: str, options: dict[str, Any]) -> "Opened":
    """Opened before numpy is imported, so that helpers work on a large file meanwhile."""
    from evalkit.adapters.coco.sharing import opened_ahead

    opened = opened_ahead(detections, options["encoding"], options["shape"])
    return click.get_current_context().with_resource(opened)


def run(
    function: str,
    view: str,
    *arguments: Any,
    gates: Callable[[Any], list[str]] = lambda _result: [],
    **options: Any,
) -> Any:
    """Call a function with the options that the user gave, and print its result as asked."""
    styles = [style for style in ("json", "csv", "markdown") if options.pop(f"as_{style}", False)]
    table = options.pop("table", None)
    if len(styles) > 1 or (table and styles == ["json"]):
        raise click.UsageError(
            "choose one of --json, --csv and --markdown; --table goes with the last two"
        )
    with progress_shown():
        result = getattr(evalkit, function)(*arguments, **given(options))

    failed = gates(result)
    if styles == ["json"]:
        print_json(result.to_dict())
    elif styles == ["markdown"] and not table and function in ("evaluate", "compare"):
        from evalkit.cli import markdown

        with progress_shown():
            text = getattr(markdown, view)(result, failed)
        click.echo(text.encode(errors="backslashreplace"), nl=False)
    elif styles or table:
        tables = result.tables()
        if table and table not in list(tables):
            raise InputError(f"there is no table {table!r}; use one of {', '.join(tables)}")
        chosen = tables[table or next(iter(tables))]
        click.echo(
            (chosen.to_csv() if styles == ["csv"] else chosen.to_markdown()).encode(
                errors="backslashreplace"
            ),
            nl=False,
        )
    else:
        from evalkit.cli import views

        getattr(views, view)(result)
    show_notices(result.notices)
    fail_if(failed)
    return result


def print_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2, allow_nan=False))
