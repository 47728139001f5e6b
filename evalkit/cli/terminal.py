"""Lines and tables for a terminal. Users' text is never read as markup or as escape codes."""

import shutil
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalkit.tables import cell_text, printable

NARROWEST_NAME = 10


def _console() -> Console:
    # A pipe gets whole lines, however long.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    return Console(width=width, markup=False, emoji=False, highlight=False)


def line(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def heading(text: str) -> None:
    line()
    line(text, "bold")


def table(
    titles: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)
) -> None:
    """Numbers always show whole. Where space is short, the text columns (`left`) wrap."""
    cells = [[cell_text(value) for value in row] for row in rows]
    console = _console()
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    needed = 0
    for at, title in enumerate(titles):
        width = max(map(cell_len, [*title.split("\n"), *(row[at] for row in cells)]))
        needed += (min(width, NARROWEST_NAME) if at in left else width) + 2
        if at in left:
            drawn.add_column(title, overflow="fold")
        else:
            drawn.add_column(title, justify="right", no_wrap=True, width=width)
    for row in cells:
        drawn.add_row(*map(Text, row))
    console.width = max(console.width, needed)
    console.print(drawn)
