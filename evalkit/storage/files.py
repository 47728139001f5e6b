"""One version of one file, whatever happens to its name meanwhile."""

import os
import threading
from typing import Any, TypeAlias

from evalkit.errors import InputError

MIB = 1 << 20
DATASET_FILE_LIMIT = 32 * 1024 * MIB
IMAGE_FILE_LIMIT = 256 * MIB
SETTINGS_FILE_LIMIT = 4 * MIB

_seeking = threading.Lock()


class HeldFile:
    """Bytes in memory: a small file, a pipe's content, or an archive's member."""

    descriptors: tuple[int, ...] = ()

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.size, self._data = path, len(data), data

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        return self._data[start:stop]


class OpenFile:
    """A large file that stays open, so that only the parts in use take memory.

    It is not mapped, since a mapped file that shrinks kills the process.
    """

    def __init__(self, path: str, descriptor: int, version: tuple[int, int]) -> None:
        self.path, self.descriptors = path, (descriptor,)
        self.size, self._version = version[0], version

    def __del__(self, close: Any = os.close) -> None:
        close(*self.descriptors)

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldFile, (self.path, self.read())

    def for_helper(self) -> tuple[str, int, tuple[int, int]]:
        """What a process that inherits the descriptor needs to make this same file."""
        return self.path, self.descriptors[0], self._version

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        stop = self.size if stop is None else min(stop, self.size)
        pieces = []
        while start < stop and (piece := _read_at(self.descriptors[0], stop - start, start)):
            pieces.append(piece)
            start += len(piece)
        if version_of(os.fstat(self.descriptors[0])) != self._version:
            raise changed_meanwhile(self.path)
        return b"".join(pieces)


File: TypeAlias = HeldFile | OpenFile


def _read_at(descriptor: int, count: int, start: int) -> bytes:
    count = min(count, 2047 * MIB)  # the most that every system reads at once
    if hasattr(os, "pread"):
        return os.pread(descriptor, count, start)
    with _seeking:
        os.lseek(descriptor, start, os.SEEK_SET)
        return os.read(descriptor, count)


def version_of(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def changed_meanwhile(path: str) -> InputError:
    return InputError(
        f"{path}: changed while it was in use; let whatever writes it finish, then read it again"
    )


def require_within(path: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path}: {size // MIB:,} MiB is over the limit of {limit // MIB:,} MiB for such a "
            "file; split it"
        )
