"""The parts of a COCO file that stay unparsed until they are asked for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np

from evalkit._support.arrays import Ints, renumbering, stable_order, totals_before
from evalkit._support.spans import Spans
from evalkit.adapters.coco.record_types import EMPTY_BYTES, Annotation, rotation_in
from evalkit.adapters.coco.records import Records
from evalkit.adapters.parsing.json_files import decoded
from evalkit.geometry.packed_masks import PackedMasks
from evalkit.schema.boxes import BOXLESS
from evalkit.schema.columns import Column, picked
from evalkit.storage.files import File, HeldFile

# The keys that the schema has columns for; and those that it has only when they are not empty.
_COLUMNS = frozenset({"image_id", "category_id", "bbox", "area", "iscrowd", "id", "score"})
_SHAPES = ("segmentation", "keypoints")


@dataclass(frozen=True, eq=False)
class Runs:
    """Supplies a value per record, and decodes only the runs that hold the wanted ones."""

    text_of_run: Callable[[int], bytes]
    first: Ints  # (runs + 1,) the number of each run's first record
    decode: Callable[[bytes], list[Any]]

    def __call__(self, numbers: Ints) -> list[Any]:
        order = stable_order(numbers)
        ends = numbers.take(order).searchsorted(self.first)
        found: list[Any] = []
        for run in np.flatnonzero(np.diff(ends)).tolist():
            wanted = numbers.take(order[ends[run] : ends[run + 1]]) - self.first[run]
            found += picked(self.decode(self.text_of_run(run)), wanted)
        return picked(found, renumbering(order, len(order)))


def record_columns(file: File, parts: Sequence[Records]) -> dict[str, Column]:
    """Ids, shapes and fields. Only a column that some record has keeps the file open."""
    runs = [run for part in parts for run in part.runs]
    spans = [span for part in parts for span in part.spans]
    counts = [len(run["image"]) // 4 for run in runs]
    first = totals_before(np.array(counts, np.int64))

    def records_of(run: int) -> bytes:
        return b"".join((b"[", file.read(*spans[run]), b"]"))

    columns = {}
    for name, decode in {
        "id": _ids,
        "mask": _masks,
        "oriented": _oriented,
        "keypoints": _keypoints,
        BOXLESS: _marks,
        "fields": _fields,
    }.items():
        if any(1 in run.get(name, b"") for run in runs):
            flags = b"".join(run.get(name, bytes(n)) for run, n in zip(runs, counts, strict=True))
            supplier = Runs(records_of, first, partial(_explained, file.path, decode))
            columns[name] = Column.deferred(
                supplier, np.frombuffer(flags, bool), _ready(name, runs)
            )
    return columns


def _ready(name: str, runs: Sequence[dict[str, bytes]]) -> Spans | PackedMasks | None:
    """A shape that was parsed along with every record. The runs give it up."""
    if not all(f"{name} values" in run for run in runs):
        return None

    def joined(part: str) -> bytes:
        return b"".join([run.pop(f"{name} {part}") for run in runs])

    values = Spans.cut(joined("values"), np.frombuffer(joined("lengths"), np.int32))
    if name != "mask":
        return values
    return PackedMasks(values, np.frombuffer(joined("sizes"), np.int32).reshape(-1, 2))


def entry_fields(text: File, rows: Sequence[int], columns: Collection[str]) -> Column:
    """The other keys of these entries of an array, such as the images."""

    def supply(numbers: Ints) -> list[Any]:
        entries = picked(_explained(text.path, msgspec.json.decode, text.read()), numbers)
        return [{k: v for k, v in entry.items() if k not in columns} for entry in entries]

    return Column(np.array(rows, np.int32), (supply,), (max(rows, default=-1) + 1,))


def _explained(path: str, decode: Callable[[bytes], list[Any]], data: bytes) -> list[Any]:
    return decoded(HeldFile(path, data), None, lambda file: decode(file.read()))


class _Shapes(msgspec.Struct, gc=False):
    id: Any = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    keypoints: msgspec.Raw = msgspec.Raw(b"null")


def _ids(data: bytes) -> list[Any]:
    return [row.id for row in msgspec.json.decode(data, type=list[_Shapes])]


def _masks(data: bytes) -> list[Any]:
    return [row.segmentation for row in msgspec.json.decode(data, type=list[_Shapes])]


def _keypoints(data: bytes) -> list[Any]:
    return [row.keypoints for row in msgspec.json.decode(data, type=list[_Shapes])]


def _oriented(data: bytes) -> list[Any]:
    return [row.poly for row in msgspec.json.decode(data, type=list[Annotation], strict=False)]


def _marks(data: bytes) -> list[Any]:
    return [True] * len(_ids(data))


def _fields(data: bytes) -> list[Any]:
    rows = []
    for record in msgspec.json.decode(data, type=list[dict[str, msgspec.Raw]]):
        fields = {
            key: msgspec.json.decode(raw)
            for key, raw in record.items()
            if key not in _COLUMNS and not (key in _SHAPES and len(raw) > EMPTY_BYTES)
        }
        fields.pop("file_name", None)  # the image table has it
        if rotation_in(fields.get("attributes")):  # the oriented box has it
            del fields["attributes"]["rotation"]
        rows.append(fields)
    return rows
