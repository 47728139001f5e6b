"""Files and folders on disk."""

import os
import stat
import time
from collections.abc import Collection
from typing import IO

from evalkit.errors import InputError
from evalkit.storage.files import (
    DATASET_FILE_LIMIT,
    MIB,
    File,
    HeldFile,
    OpenFile,
    changed_meanwhile,
    require_within,
    version_of,
)
from evalkit.storage.recovery import UNFINISHED, settle
from evalkit.storage.store import DEEPEST_FOLDER, HIDDEN, LITTER_FOLDERS, Store

# A stray pipe must not be waited for, and Windows must not translate line ends.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Disk(Store):
    def __init__(self) -> None:
        super().__init__()
        self._modified: dict[str, int] = {}  # of each folder, when it was listed
        self._began = time.time_ns()

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.absolute(path))

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self.absolute(path))

    def size_of(self, path: str) -> int:
        return os.path.getsize(self.absolute(path))

    def on_disk(self, path: str) -> str:
        return os.path.realpath(self.absolute(path))

    def stream(self, path: str) -> IO[bytes]:
        return open(os.open(self.absolute(path), _READ), "rb")

    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File:
        try:
            descriptor = os.open(self.absolute(path), _READ)
            try:
                return file_at(descriptor, path, limit)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None

    def files_in(self, folder: str, *, deep: bool = True) -> list[str]:
        found: list[str] = []

        def visit(path: str, prefix: str, above: tuple[str, ...]) -> None:
            real = self.on_disk(path)
            if real in above:  # a link back to a folder that we are in
                return
            if len(above) > DEEPEST_FOLDER:
                raise InputError(
                    f"{path}: folders nest over {DEEPEST_FOLDER} deep; name an inner one"
                )
            if deep:
                self.searched.add(real)
            for entry in self._entries(path, real):
                name = entry.name
                if name.startswith(HIDDEN):
                    continue
                if not entry.is_dir():
                    found.append(prefix + name)
                elif deep and name not in LITTER_FOLDERS:
                    visit(os.path.join(path, name), f"{prefix}{name}/", (*above, real))

        if self.is_folder(folder):
            visit(folder, "", ())
        return sorted(found)

    def _entries(self, path: str, real: str) -> list[os.DirEntry[str]]:
        if os.path.lexists(os.path.join(real, UNFINISHED)):
            settle(real)
            self._began = time.time_ns()
        try:
            self._modified.setdefault(real, os.stat(real).st_mtime_ns)
            return list(os.scandir(real))
        except OSError as error:
            raise InputError(f"{path}: cannot be listed: {error.strerror}") from None

    def require_unchanged(self, paths: Collection[str]) -> None:
        """Files that are swapped change their folder, so usually only folders need a look."""
        if all(os.stat(folder).st_mtime_ns == then for folder, then in self._modified.items()):
            return
        for path in paths:
            real = self.absolute(path)
            if os.path.isdir(real):
                continue
            if not os.path.exists(real) or os.stat(real).st_ctime_ns > self._began:
                raise changed_meanwhile(path)


def file_at(descriptor: int, path: str, limit: int) -> File:
    """The descriptor stays the caller's to close."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: is not an ordinary file; name a file, or move this one away")
    require_within(path, status.st_size, limit)
    if status.st_size > MIB:
        return OpenFile(path, os.dup(descriptor), version_of(status))
    data = os.read(descriptor, status.st_size + 1)
    if len(data) != status.st_size:
        raise changed_meanwhile(path)
    return HeldFile(path, data)
