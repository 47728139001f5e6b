"""Decoding a JSON array of COCO annotations or results into columns of raw bytes.

The array is decoded in short runs of whole records, so that the Python objects stay in cache and
few exist at once. Helper processes run this too, so it does without numpy.
"""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from math import nan
from typing import Any, TypeAlias

import msgspec

from evalkit.formats.coco_masks import box_around
from evalkit.text import DATASET_FILE_LIMIT, flag, number, open_bytes

RawId: TypeAlias = int | str | float
RUN_BYTES = 1 << 17
# In MessagePack, four floats are one byte and then four times a byte and a big-endian double.
PACKED_BOX_BYTES = 37
BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
_ABSENT = msgspec.Raw(b"null")


class Result(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    bbox: tuple[float, float, float, float]
    score: float


class NamedResult(Result, gc=False, forbid_unknown_fields=True):
    file_name: str


class Annotation(msgspec.Struct, gc=False):
    """Everything that a record may hold. Masks and keypoints are skipped unparsed."""

    image_id: RawId
    category_id: RawId
    bbox: tuple[float, ...] | None = None
    score: float | None = None
    confidence: float | None = None
    area: float | None = None
    iscrowd: Any = 0
    difficult: Any = 0
    file_name: str | None = None
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT
    attributes: Any = None

    def __post_init__(self) -> None:
        if self.bbox is None or len(self.bbox) != 4 or not (self.bbox[2] or self.bbox[3]):
            self._find_box()
        if self.attributes and isinstance(self.attributes, dict):
            self._take_attributes()
        if self.score is None:
            self.score = nan if self.confidence is None else self.confidence
        if not self.area or self.area < 0:  # exporters write 0 for an area that they do not know
            self.area = nan
        self.iscrowd = flag(self.iscrowd, "iscrowd") if self.iscrowd else False
        self.difficult = flag(self.difficult, "difficult") if self.difficult else False

    def _find_box(self) -> None:
        if self.bbox and len(self.bbox) != 4:
            raise ValueError(f"bbox has {len(self.bbox)} numbers, not x, y, width and height")
        try:
            self.bbox = box_around(self.segmentation) or self.bbox
        except msgspec.ValidationError:
            raise ValueError("segmentation is neither polygons nor run lengths") from None
        if not self.bbox:
            raise ValueError("there is no bbox, and no segmentation to take one from")

    def _take_attributes(self) -> None:
        """CVAT keeps these among the attributes."""
        self.difficult = self.attributes.pop("difficult", self.difficult)
        if self.score is None and "score" in self.attributes:
            self.score = number(str(self.attributes.pop("score")), "score")
        self.attributes = any(self.attributes.values())


# The narrowest shape that fits is used, so that a file pays only for the fields that it has.
SHAPES = (Result, NamedResult, Annotation)


@dataclass
class Records:
    """Columns by field name. Ids and names are stored as positions in `values`."""

    rows: int = 0
    columns: dict[str, bytearray] = field(default_factory=dict)
    values: dict[str, list[Any]] = field(default_factory=dict)
    extras: Counter[str] = field(default_factory=Counter)


def decode_part(part: tuple[str, int, int]) -> Records:
    path, start, end = part
    return decode_records(memoryview(open_bytes(path, DATASET_FILE_LIMIT))[start:end])


def decode_records(data: memoryview) -> Records:
    """Decode what stands between an array's brackets."""
    for shape in SHAPES[:-1]:
        try:
            return _columns(data, shape)
        except msgspec.ValidationError:
            continue
    return _columns(data, SHAPES[-1])


def _columns(data: memoryview, shape: type[msgspec.Struct]) -> Records:
    fields = shape.__struct_fields__
    codes: dict[str, dict[Any, int]] = {
        name: defaultdict(count().__next__) for name in ("image_id", "category_id", "file_name")
    }
    image, category, file = codes.values()
    records = Records(columns=defaultdict(bytearray))
    columns = records.columns
    for rows in _runs(data, shape):
        n = len(rows)
        records.rows += n
        packed = msgspec.msgpack.encode([row.bbox for row in rows])
        columns["bbox"] += memoryview(packed)[len(packed) - n * PACKED_BOX_BYTES :]
        columns["score"] += struct.pack(f"{n}d", *[row.score for row in rows])
        columns["image_id"] += struct.pack(f"{n}i", *[image[row.image_id] for row in rows])
        columns["category_id"] += struct.pack(f"{n}i", *[category[r.category_id] for r in rows])
        if "file_name" in fields:
            columns["file_name"] += struct.pack(f"{n}i", *[file[row.file_name] for row in rows])
        if "area" in fields:
            columns["area"] += struct.pack(f"{n}d", *[row.area for row in rows])
            columns["iscrowd"] += bytes([row.iscrowd for row in rows])
            columns["difficult"] += bytes([row.difficult for row in rows])
            # "null" and "[[]]" are as long as an empty one gets.
            records.extras["masks"] += sum([len(row.segmentation) > 4 for row in rows])
            records.extras["keypoints"] += sum([len(row.keypoints) > 4 for row in rows])
            records.extras["attributes"] += len([row for row in rows if row.attributes])
    records.values = {name: list(seen) for name, seen in codes.items()}
    return records


def _runs(data: memoryview, shape: Any) -> Iterator[list[Any]]:
    decoder = msgspec.json.Decoder(list[shape], strict=False)
    start, length, done = 0, RUN_BYTES, 0
    while start < len(data):
        gap = BETWEEN_RECORDS.search(data, start + length)
        end = gap.start(1) if gap else len(data)
        try:
            rows = decoder.decode(b"".join((b"[", data[start:end], b"]")))
        except msgspec.ValidationError as error:
            raise _renumbered(error, done) from None
        except msgspec.DecodeError:
            if gap is None:
                raise
            length *= 4  # the gap may have been inside a string or a nested object
            continue
        yield rows
        start, length, done = end + 1, RUN_BYTES, done + len(rows)


def _renumbered(error: Exception, done: int) -> Exception:
    message = re.sub(r"\$\[(\d+)\]", lambda at: f"$.annotation[{int(at[1]) + done}]", str(error))
    return msgspec.ValidationError(message)
