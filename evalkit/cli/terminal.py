"""Lines and tables for a terminal. Users' text is never read as markup or as escape codes.

rich's own tables take seconds for a thousand classes, so it only measures the cells here.
"""

import os
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import click
from rich.cells import cell_len, chop_cells

from evalkit._support.tables import cell_text, printable

NARROWEST_TEXT, GAP = 10, "  "


def styled(text: str, **style: Any) -> str:
    return click.style(text, **style) if style and not os.environ.get("NO_COLOR") else text


def line(text: str = "", **style: Any) -> None:
    click.echo(styled(printable(text), **style))


def prose(text: str, **style: Any) -> None:
    for part in textwrap.wrap(text, shutil.get_terminal_size().columns):
        line(part, **style)


def heading(text: str) -> None:
    line()
    prose(text, bold=True)


def table(
    titles: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)
) -> None:
    """Numbers always show whole. Where space is short, the text columns (`left`) wrap."""
    cells = [list(titles), *([cell_text(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns - len(GAP) * (len(widths) - 1)
    while (
        sum(widths) > room and widths[widest := max(left, key=widths.__getitem__)] > NARROWEST_TEXT
    ):
        widths[widest] -= 1

    def drawn(row: list[str]) -> str:
        lines = []
        for parts in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
            pads = (
                " " * (width - cell_len(part)) for part, width in zip(parts, widths, strict=True)
            )
            padded = (
                p + pad if at in left else pad + p
                for at, (p, pad) in enumerate(zip(parts, pads, strict=True))
            )
            lines.append(GAP.join(padded).rstrip())
        return "\n".join(lines)

    rule = styled(GAP.join("-" * width for width in widths), dim=True)
    click.echo("\n".join([styled(drawn(cells[0]), bold=True), rule, *map(drawn, cells[1:])]))


def _wrapped(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [piece for part in textwrap.wrap(text, width) for piece in chop_cells(part, width)]
