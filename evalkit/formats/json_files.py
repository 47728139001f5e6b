"""Typed JSON, with errors that give the place."""

import mmap
import re
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import msgspec

from evalkit.errors import InputError
from evalkit.text import DATASET_FILE_LIMIT, codec_of, not_text, open_bytes, read_text

T = TypeVar("T")
Buffer: TypeAlias = bytes | mmap.mmap

_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


def decoded(path: str, encoding: str | None, decode: Callable[[Buffer], T]) -> T:
    """Run `decode` on a file's JSON as UTF-8."""
    data = open_bytes(path, DATASET_FILE_LIMIT)
    if codec_of(data, encoding) != "utf-8":
        data = read_text(path, encoding, DATASET_FILE_LIMIT).encode(errors="replace")
    try:
        return explained(path, data, decode)
    except UnicodeDecodeError as error:
        raise not_text(path, encoding, error.reason) from None


def explained(path: str, data: Buffer, decode: Callable[[Buffer], T]) -> T:
    try:
        return decode(data)
    except RecursionError:
        raise InputError(f"{path}: nested hundreds of levels deep, unlike any label file") from None
    except msgspec.ValidationError as error:
        fault, _, place = str(error).replace("`", "").rpartition(" - at $")
        where = f"at {place.lstrip('.')}: {fault}" if fault else place
        raise InputError(f"{path}: {where}; correct or remove that entry") from None
    except msgspec.DecodeError:
        pass

    # Python writes NaN and Infinity, which JSON lacks. As null they are harmless where unused.
    if data.find(b"NaN") >= 0 or data.find(b"Infinity") >= 0:
        patched = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", data)
        if patched != data[:]:
            return explained(path, patched, decode)
    raise InputError(_syntax_fault(path, data))


def _syntax_fault(path: str, data: Buffer) -> str:
    str(data, "utf-8")  # the decoder reports text in another encoding as a syntax error
    fault = "JSON is malformed"
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        fault = str(error)
    if at := re.search(r" \(byte (\d+)\)", fault):
        before = data[: int(at[1])]
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        return f"{path}:{line}:{column}: {fault[: at.start()]}; correct it or export it again"
    return f"{path}: {fault}; the file is cut short or damaged, so export or copy it again"


def read_json(path: str, encoding: str | None, shape: type[T]) -> T:
    """A whole file as `shape`. Quoted numbers count as numbers."""
    return decoded(path, encoding, lambda data: msgspec.json.decode(data, type=shape, strict=False))


def json_text(value: object) -> str:
    """Compact JSON in ASCII, since pycocotools opens files in the locale's encoding."""
    import json

    text = msgspec.json.encode(value).decode()
    return (
        text if text.isascii() else re.sub(r"[^\0-\x7f]+", lambda s: json.dumps(s[0])[1:-1], text)
    )
