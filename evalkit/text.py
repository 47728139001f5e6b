"""Reading files as text, and the numbers and flags in them."""

import json
import mmap
import os
from math import isfinite

from evalkit.errors import InputError

MIB = 1 << 20
DATASET_FILE_LIMIT = 32 * 1024 * MIB
IMAGE_FILE_LIMIT = 256 * MIB
SETTINGS_FILE_LIMIT = 4 * MIB
# Opening a named pipe must not wait for a writer, and Windows must not translate line ends.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
# Text that may hold boxes, as opposed to prose.
NUMBERS_OR_NOTHING = rf"\A\s*\Z|([\s,;]{NUMBER}){{3}}"
_FLAGS = dict.fromkeys(["1", "true", "yes", "y", "t"], True) | dict.fromkeys(
    ["0", "false", "no", "n", "f", "", "unspecified", "unknown", "none", "null", "-1"], False
)


def open_bytes(path: str, limit: int) -> bytes | mmap.mmap:
    """A file's bytes. A large file is mapped, so only the parts in use take memory."""
    try:
        handle = os.open(path, _READ)
        try:
            size = os.fstat(handle).st_size
            if size > limit:
                raise InputError(
                    f"{path}: {size // MIB:,} MiB is over the limit of {limit // MIB:,} MiB for "
                    "such a file; split it"
                )
            if size > MIB:
                return mmap.mmap(handle, 0, access=mmap.ACCESS_READ)
            return os.read(handle, size)
        finally:
            os.close(handle)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def codec_of(data: bytes | mmap.mmap, encoding: str | None) -> str:
    """What the byte order mark says, else the user's encoding, else UTF-8."""
    marked = json.detect_encoding(data[:4])
    return encoding if encoding and marked == "utf-8" else marked


def read_text(path: str, encoding: str | None, limit: int = IMAGE_FILE_LIMIT) -> str:
    data = open_bytes(path, limit)
    try:
        return str(data, codec_of(data, encoding))
    except UnicodeError as error:
        raise not_text(path, encoding, error) from None


def not_text(path: str, encoding: str | None, error: object) -> InputError:
    return InputError(
        f"{path}: not {encoding or 'UTF-8'} text ({error}); name its encoding with --encoding, "
        "such as cp1252 or gbk"
    )


def number(text: str | None, what: str) -> float:
    """A finite number, with a decimal point or a decimal comma. Raises ValueError."""
    try:
        value = float((text or "").replace(",", "."))
        if isfinite(value):
            return value
    except ValueError:
        pass
    found = f"is {text.strip()[:40]!r}" if text and text.strip() else "is missing"
    raise ValueError(f"{what} {found}; it must be a number")


def flag(value: object, what: str) -> bool:
    """0 or 1, or a word for one of them. Raises ValueError."""
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _FLAGS:
        raise ValueError(f"{what} is {word[:40]!r}; it must be 0 or 1")
    return _FLAGS[word]
