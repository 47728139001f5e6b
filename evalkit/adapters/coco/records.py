"""Decoding a JSON array of COCO annotations or results into columns of raw bytes.

The array is decoded in short runs of whole records, so that the Python objects stay in cache and
few exist at once. Helper processes run this too, so it does without numpy.
"""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import count, islice
from operator import iadd
from typing import Any

import msgspec

from evalkit.adapters.coco.record_types import (
    EMPTY_BYTES,
    NO_BOX,
    PackedMask,
    RawId,
    decoder_of,
    record_types,
)
from evalkit.storage.files import File, OpenFile

RUN_BYTES = 1 << 17
# In MessagePack, four floats are one byte and then four times a byte and a big-endian double.
PACKED_BOX_BYTES = 37
BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
_SHAPE_FIELDS = frozenset({"mask", "points", "keypoints", "obb"})


class Records(msgspec.Struct):
    """Runs of columns, in which an image or a category is a number given by one `Decoder`."""

    runs: list[dict[str, bytes]]
    spans: list[tuple[int, int]]  # where in the file each run lies
    decoder: int
    # What each number that is new here stands for. Each has its name too, if records do.
    images: dict[int, RawId | tuple[RawId, str | None]]
    categories: dict[int, RawId | tuple[RawId | None, str | int | None]]


class Decoder:
    """Decodes parts of one array. Each process numbers the ids that it meets, once each."""

    def __init__(self, file: File, shape: str | None = None) -> None:
        self.file, self.shape = file, shape
        self.images: dict[Any, int] = defaultdict(count().__next__)
        self.categories: dict[Any, int] = defaultdict(count().__next__)

    def __reduce__(self) -> tuple[Any, ...]:
        assert isinstance(self.file, OpenFile)
        return _decoder_in_helper, (self.shape, *self.file.for_helper())

    def __call__(self, part: slice) -> Records:
        """Decode records and the commas between them, without the array's brackets."""
        known = len(self.images), len(self.categories)
        runs, spans = [], []
        for rows, start, end in _runs(
            memoryview(self.file.read(part.start, part.stop)), self.shape
        ):
            if rows:
                runs.append(self._columns(rows))
                spans.append((part.start + start, part.start + end))
        new = _newest(self.images, known[0]), _newest(self.categories, known[1])
        return Records(runs, spans, os.getpid(), *new)

    def _columns(self, rows: list[Any]) -> dict[str, bytes]:
        image, category = self.images, self.categories
        fields, ints, floats = rows[0].__struct_fields__, f"{len(rows)}i", f"{len(rows)}d"
        if "file_name" in fields:
            images = [image[row.image_id, row.file_name] for row in rows]
        else:
            images = [image[row.image_id] for row in rows]
        if "category_name" in fields:
            categories = [category[row.category_id, row.category_name] for row in rows]
        else:
            categories = [category[row.category_id] for row in rows]
        run = {
            "image": struct.pack(ints, *images),
            "category": struct.pack(ints, *categories),
        }
        boxes = [row.bbox for row in rows] if "bbox" in fields else [NO_BOX] * len(rows)
        run["bbox"] = msgspec.msgpack.encode(boxes)[-len(boxes) * PACKED_BOX_BYTES :]
        if not _SHAPE_FIELDS.isdisjoint(fields):
            run["boxless"] = bytes([box is NO_BOX for box in boxes])
        if "score" in fields:
            run["score"] = struct.pack(floats, *[row.score for row in rows])
        if "area" in fields:
            run["area"] = struct.pack(floats, *[row.area for row in rows])
            run["crowd"] = bytes([row.iscrowd for row in rows])
            run["id"] = b"\1" * len(rows)
        if "segmentation" in fields:
            run["mask"] = bytes([len(row.segmentation) > EMPTY_BYTES for row in rows])
        if "keypoints" in fields:
            run["keypoints"] = bytes([len(row.keypoints) > EMPTY_BYTES for row in rows])
        if "mask" in fields:
            run |= _texts([row.mask for row in rows])
        if "points" in fields:
            run |= _numbers("keypoints", [row.points for row in rows])
        if "difficult" in fields:
            run["difficult"] = bytes([row.difficult for row in rows])
            run["oriented"] = bytes([len(row.poly) > EMPTY_BYTES for row in rows])
        elif "obb" in fields:
            run |= _numbers("oriented", [row.poly or row.obb or row.rbox or () for row in rows])
        if "obb" in fields or "num_keypoints" in fields:
            run["fields"] = b"\1" * len(rows)
        return run


def _numbers(name: str, lists: list[Any]) -> dict[str, bytes]:
    flat: list[float] = reduce(iadd, lists, [])
    lengths = struct.pack(f"{len(lists)}i", *[8 * len(each) for each in lists])
    values = struct.pack(f"{len(flat)}d", *flat)
    return {name: bytes(map(bool, lists)), f"{name} values": values, f"{name} lengths": lengths}


def _texts(masks: list[PackedMask]) -> dict[str, bytes]:
    texts = [mask.counts.encode() for mask in masks]
    return {
        "mask": b"\1" * len(masks),
        "mask values": b"".join(texts),
        "mask lengths": struct.pack(f"{len(masks)}i", *map(len, texts)),
        "mask sizes": struct.pack(f"{2 * len(masks)}i", *reduce(iadd, [m.size for m in masks], [])),
    }


def _decoder_in_helper(shape: str | None, *file: Any) -> Decoder:
    return Decoder(OpenFile(*file), shape)


def _newest(numbers: dict[Any, int], known: int) -> dict[int, Any]:
    return {number: key for key, number in islice(reversed(numbers.items()), len(numbers) - known)}


def _runs(data: memoryview, shape: str | None) -> Iterator[tuple[list[Any], int, int]]:
    start, length, done = 0, RUN_BYTES, 0
    while start < len(data):
        gap = BETWEEN_RECORDS.search(data, start + length)
        end = gap.start(1) if gap else len(data)
        try:
            rows = _decode(b"".join((b"[", data[start:end], b"]")), done, shape)
        except msgspec.DecodeError as error:
            if gap is None or isinstance(error, msgspec.ValidationError):
                raise
            length *= 4  # the gap may have been inside a string or a nested object
            continue
        yield rows, start, end
        start, length, done = end + 1, RUN_BYTES, done + len(rows)


def _decode(run: bytes, done: int, shape: str | None) -> list[Any]:
    for record in record_types(shape):
        try:
            rows: list[Any] = decoder_of(record).decode(run)
            return rows
        except msgspec.ValidationError as error:
            fault = str(error)
    in_whole_file = re.sub(r"\$\[(\d+)\]", lambda at: f"$.annotation[{int(at[1]) + done}]", fault)
    raise msgspec.ValidationError(in_whole_file)
