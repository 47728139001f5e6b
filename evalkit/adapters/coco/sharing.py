"""Sharing out the decoding of a large COCO array, from before it is needed."""

import os
from contextlib import suppress
from itertools import pairwise

import msgspec

from evalkit._support.processes import SharedWork
from evalkit.adapters.coco.records import BETWEEN_RECORDS, Decoder, Records
from evalkit.errors import InputError
from evalkit.storage.files import MIB, File, OpenFile
from evalkit.storage.opening import Opened

PARTS_WORTH_A_HELPER = 12
PART_BYTES = MIB
_WINDOW = 1 << 14


def results_span(file: File) -> slice | None:
    """What lies between the brackets, if the file is one array."""
    start, stop = 0, file.size
    while start < stop and not file.read(start, start + _WINDOW).strip():
        start += _WINDOW
    while start < stop and not file.read(max(stop - _WINDOW, 0), stop).strip():
        stop -= _WINDOW
    head, tail = file.read(start, start + _WINDOW), file.read(max(stop - _WINDOW, 0), stop)
    if not head.lstrip().startswith(b"["):
        return None
    if not tail.rstrip().endswith(b"]"):
        raise msgspec.DecodeError("the array is not closed")
    return slice(start + head.index(b"[") + 1, stop - len(tail) + tail.rindex(b"]"))


def shared_decoding(file: File, span: slice, shape: str | None) -> SharedWork[slice, Records]:
    """The cuts are guesses. One that falls inside a record makes its parts fail to decode."""
    cuts, at = [span.start - 1], span.start + PART_BYTES
    while at < span.stop:
        if gap := BETWEEN_RECORDS.search(file.read(at, min(at + _WINDOW, span.stop))):
            cuts.append(at + gap.start(1))
        at += PART_BYTES if gap else _WINDOW
    parts = [slice(start + 1, stop) for start, stop in pairwise([*cuts, span.stop])]
    helpers = len(parts) // PARTS_WORTH_A_HELPER if isinstance(file, OpenFile) else 0
    return SharedWork(Decoder(file, shape), parts, helpers, file.descriptors)


def opened_ahead(
    path: str | os.PathLike[str], encoding: str | None = None, shape: str | None = None
) -> Opened:
    """If this is a large results list, helpers start on it while the ground truth loads.

    `shape` is the one that will be scored, where that is known.
    """
    if isinstance(path, Opened):
        return path
    opened = Opened(path, encoding)
    with suppress(InputError, msgspec.DecodeError):  # reading it in earnest will report that
        is_large = os.path.isfile(path) and opened.raw.size > PARTS_WORTH_A_HELPER * PART_BYTES
        if is_large and (span := results_span(opened.raw)):
            opened.ahead = shared_decoding(opened.raw, span, shape)
    return opened
