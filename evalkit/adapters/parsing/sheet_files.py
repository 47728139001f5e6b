"""Formats that are CSV files with a row per box."""

from collections.abc import Callable, Mapping, Sequence

from evalkit._support.progress import announce
from evalkit.adapters.parsing.sheets import Sheet, find_header
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.storage.files import DATASET_FILE_LIMIT

CORNERS = ("xmin", "ymin", "xmax", "ymax")
REQUIRED: Sequence[str] = ("image", "class", *CORNERS)


def has_columns(columns: Mapping[str, str], file: Sample) -> bool:
    return find_header(file.head, columns, REQUIRED) is not None


def read_sheets(
    source: Source, columns: Mapping[str, str], add: Callable[[Sheet, int, dict[str, str]], None]
) -> None:
    """`add` gets each row's sheet, line and cells. The cell "split" is always there."""
    for path in source.paths("csv", "tsv", "txt", like=lambda file: has_columns(columns, file)):
        announce(f"Reading {path}")
        with source.reading(path):
            sheet = Sheet(path, source.text(path, DATASET_FILE_LIMIT), columns, REQUIRED)
            split = source.split_named_by(path)
            for line, cells in sheet:
                cells["split"] = cells.get("split") or split
                try:
                    add(sheet, line, cells)
                except ValueError as error:
                    source.fail(f"{path}:{line}: {error}")
