"""A store is a tree of files: the disk, or an archive. Readers see no difference."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import IO

from evalkit.errors import InputError
from evalkit.storage.files import DATASET_FILE_LIMIT, File

DEEPEST_FOLDER = 32
HEAD_BYTES = 1 << 16
LITTER_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"})
HIDDEN = (".", "~$")


def suffix_of(path: str) -> str:
    """The last extension in lower case, without its dot."""
    return path.rpartition(".")[2].lower()


class Store(ABC):
    """Paths stay as the user gave them, and keep their meaning if the working folder changes."""

    def __init__(self) -> None:
        self._working_folder = os.path.join(os.getcwd(), "")
        self.searched: set[str] = set()  # real folders on disk that were listed with all below them

    def absolute(self, path: str) -> str:
        return path if os.path.isabs(path) else self._working_folder + path

    def head(self, path: str) -> bytes:
        try:
            with self.stream(path) as stream:
                return stream.read(HEAD_BYTES) or b""
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def files_in(self, folder: str, *, deep: bool = True) -> list[str]:
        """Sorted relative paths with forward slashes, without litter. A missing folder has none."""

    @abstractmethod
    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File: ...

    @abstractmethod
    def stream(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """For a file of which only the start may be needed. Raises OSError."""

    @abstractmethod
    def size_of(self, path: str) -> int: ...

    @abstractmethod
    def on_disk(self, path: str) -> str:
        """The real path of the file that holds these bytes."""

    @abstractmethod
    def require_unchanged(self, paths: Collection[str]) -> None:
        """Refuse if what was read may be a blend of two versions."""
