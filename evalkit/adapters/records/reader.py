"""Records in files: CSV, JSON and JSON Lines, one for all images or one for each."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

from evalkit._support.processes import SharedWork
from evalkit._support.progress import track
from evalkit.adapters.details import is_simple
from evalkit.adapters.format import Feature, Format
from evalkit.adapters.parsing.json_files import read_json
from evalkit.adapters.parsing.long_text import LongText, Part
from evalkit.adapters.parsing.sheets import Header, find_header, plain_title
from evalkit.adapters.parsing.values import NUMBER
from evalkit.adapters.records.blocks import CORNERS, Block, block_of, csv_block, json_lines_block
from evalkit.adapters.records.building import Records
from evalkit.adapters.records.nesting import table_of
from evalkit.adapters.records.roles import has_box, is_role
from evalkit.adapters.records.writer import write_csv, write_json_lines
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import LabelFile, Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import TRACK
from evalkit.schema.naming import stem_of
from evalkit.storage.store import suffix_of

PARTS_WORTH_A_HELPER = 16
SHEETS, LINES = ("csv", "tsv", "txt"), ("jsonl", "ndjson")
# RetinaNet's, which has no header.
_BARE_ROW = re.compile(
    rf"[^,]+\.\w{{3,4}}\"?(?:(?:,\s*{NUMBER}){{4}},\s*[^,\s][^,]*(?P<score>,\s*{NUMBER})?|,,,,,)\s*"
)
_BARE_TITLES = ("filename", *CORNERS, "class")


def _is_header(titles: list[str]) -> bool:
    return has_box(titles) and max(map(len, titles)) < 60 and not is_open_images_header(titles)


def is_open_images_header(titles: Collection[str]) -> bool:
    return {"imageid", "labelname", *CORNERS} <= {*titles}


def header_of(text: str, fits: Callable[[list[str]], bool] = _is_header) -> Header | None:
    if text.lstrip()[:1] in ("{", "["):
        return None
    header = find_header(text, fits)
    rows = [_BARE_ROW.fullmatch(row[:1000]) for row in text[:4000].splitlines()[:5] if row.strip()]
    if header or fits is not _is_header or not rows or not all(rows):
        return header
    return Header(0, ",", (*_BARE_TITLES, *["score"] * any(row and row["score"] for row in rows)))


def is_csv(file: Sample) -> bool:
    return header_of(file.head) is not None


def is_json_records(file: Sample) -> bool:
    keys = {plain_title(key) for key in re.findall(r'"([\w -]{1,30})"\s*:', file.head[:20_000])}
    return file.has(r"\A\s*[\[{]") and (has_box(keys) or file.has(r'"predictions"\s*:\s*\[\s*\]'))


def _files(
    source: Source, suffixes: Sequence[str], like: Callable[[Sample], bool]
) -> list[LabelFile]:
    def is_read(name: str) -> bool:
        sample = source.sample(source.path_of(name))
        return like(sample) or (
            suffix_of(name) != "txt" and sample.head.strip() in ("", '""', "[]")
        )

    names = source.names(*suffixes)
    files = source.label_files(list(filter(is_read, names)) if source.is_folder else names)
    # The file for a.jpg may be a.jpg.json.
    return [file._replace(stem=stem_of(file.stem)) for file in files]


def _add_parts(
    records: Records,
    file: LabelFile,
    parse: Callable[[LongText, Part], Block | str],
    text: LongText,
    parts: Iterable[Part],
) -> None:
    listed = list(parts) or [Part(1, 0, 0)]
    helpers = len(listed) // PARTS_WORTH_A_HELPER
    with SharedWork(partial(parse, text), listed, helpers, text.file.descriptors) as work:
        for block in work.each(f"Reading {file.path}"):
            records.add(block, file)


def read_sheets(source: Source, fits: Callable[[list[str]], bool] = _is_header) -> Records:
    records = Records(source)
    files = _files(source, SHEETS, lambda file: header_of(file.head, fits) is not None)
    for file in track(files, "Reading CSV files"):
        with source.reading(file.path):
            text = source.long_text(file.path)
            header = header_of(text.head, fits)
            if header is None and (len(files) == 1 or text.head.strip(' \r\n"')):
                raise ValueError(
                    "no header row; it needs the columns filename, class, xmin, ymin, xmax and ymax"
                )
            if header is not None:
                _add_parts(
                    records, file, partial(csv_block, header), text, text.parts(header.lines)
                )
    return records


def read_csv(source: Source) -> Dataset:
    return read_sheets(source).dataset()


def read_json_records(source: Source) -> Dataset:
    records = Records(source)
    for file in track(_files(source, ("json", *LINES), is_json_records), "Reading JSON files"):
        with source.reading(file.path):
            sample = source.sample(file.path)
            if suffix_of(sample.name) in LINES or sample.has(r"\A\s*\{.*\}\s*\n\s*\{"):
                text = source.long_text(file.path)
                _add_parts(records, file, json_lines_block, text, text.parts(quoted=False))
            elif sample.head.strip():
                document: Any = read_json(source.open(file.path), source.inputs.encoding, object)
                records.add(block_of(table_of(document)), file)
    return records.dataset()


_HOLDS: tuple[Feature, ...] = ("scores", "crowd", "difficult", "spaces", "overhang", "sizes")

FORMATS = [
    Format(
        "csv",
        "A CSV with a row per box, in the columns of most tools",
        SHEETS,
        is_csv,
        read_csv,
        write_csv,
        holds=_HOLDS,
        keeps=lambda name, value: is_simple(name, value) and (name == TRACK or not is_role(name)),
    ),
    Format(
        "json-records",
        "JSON or JSON Lines with a record per box or per image, as models emit them",
        ("json", *LINES),
        is_json_records,
        read_json_records,
        write_json_lines,
        holds=(*_HOLDS, "empty images"),
        keeps=lambda name, _value: name == TRACK or not is_role(name),
    ),
]
