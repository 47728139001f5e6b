"""Sharing out the decoding of a large COCO array, from before it is needed."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import pairwise

from evalkit.errors import InputError
from evalkit.formats.coco_records import BETWEEN_RECORDS, Decoder, Records
from evalkit.formats.json_files import Buffer
from evalkit.helpers import SharedWork
from evalkit.text import DATASET_FILE_LIMIT, MIB, open_bytes

PARTS_WORTH_A_HELPER = 12

_begun: ContextVar[tuple[str, SharedWork[slice, Records]] | None] = ContextVar(
    "begun", default=None
)


def results_span(data: Buffer) -> slice | None:
    """What lies between the brackets, if the data is one array."""
    opening = re.match(rb"\s*\[", data)
    if opening and (end := data.rfind(b"]")) > 0 and not data[end + 1 :].strip():
        return slice(opening.end(), end)
    return None


def shared_decoding(path: str, data: Buffer, span: slice) -> SharedWork[slice, Records]:
    """The cuts are guesses. One that falls inside a record makes its parts fail to decode."""
    if (begun := _begun.get()) and begun[0] == path:
        _begun.set(None)
        return begun[1]
    cuts = [span.start - 1]
    while gap := BETWEEN_RECORDS.search(data, cuts[-1] + MIB, span.stop):
        cuts.append(gap.start(1))
    parts = [slice(start + 1, stop) for start, stop in pairwise([*cuts, span.stop])]
    # While helpers are reading ahead, the other cores are taken.
    return SharedWork(Decoder(path), parts, 0 if begun else len(parts) // PARTS_WORTH_A_HELPER)


@contextmanager
def reading_ahead(source: object) -> Iterator[None]:
    """If this is a large results list, set helpers to it while the ground truth loads."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike) and os.path.isfile(source) and not _begun.get():
            path = os.fspath(source)
            with suppress(InputError):  # reading it in earnest will report that
                data = open_bytes(path, DATASET_FILE_LIMIT)
                if len(data) > PARTS_WORTH_A_HELPER * MIB and (span := results_span(data)):
                    work = stack.enter_context(shared_decoding(path, data, span))
                    stack.callback(_begun.reset, _begun.set((path, work)))
                del data
        yield
