"""Opening what the user named, once: a folder, a file, an archive, or a pipe."""

import io
import os
import re
import stat
from functools import cached_property
from typing import Any, NamedTuple, Self

from evalkit.errors import InputError
from evalkit.storage.disk import file_at
from evalkit.storage.files import DATASET_FILE_LIMIT, MIB, File, HeldFile, require_within
from evalkit.storage.gzipped import DiskThroughGzip
from evalkit.storage.recovery import settle_around
from evalkit.storage.store import Store, suffix_of

STANDARD_INPUT = ("-", "/dev/stdin")
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MARK = slice(257, 262)


class Place(NamedTuple):
    store: Store
    path: str  # of a folder or a file in the store
    file: File | None = None  # that file, already open
    is_stream: bool = False  # it has no name of its own, and lies in no folder


class Opened(os.PathLike[str]):
    """A path that keeps what was first found there. It is opened when that is first needed, so
    pipes are read in the order of the arguments."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        self.path, self._encoding = os.fspath(path), encoding
        self.ahead: Any = None  # work that a parser has begun on the file, with a `close`

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.ahead is not None:
            self.ahead.close()
        self.ahead = None
        for opened in ("raw", "file", "place"):
            vars(self).pop(opened, None)

    def take_ahead(self, file: File) -> Any:
        """The work that has begun on this file, if any. The taker must close it."""
        if self.ahead is None or file is not self.raw:
            return None
        work, self.ahead = self.ahead, None
        return work

    @cached_property
    def raw(self) -> File:
        """The file's bytes as they are stored."""
        return _file_or_stream(self.path)

    @cached_property
    def file(self) -> File:
        if self.raw.read(0, len(_GZIP)) != _GZIP:
            return self.raw
        from evalkit.storage.archives import gunzipped

        return gunzipped(self.raw)

    @cached_property
    def place(self) -> Place:
        is_stream = self.path == "-" or self.path.startswith(("/dev/fd/", "/dev/std", "/proc/"))
        if not is_stream:
            settle_around(self.path)
        disk = DiskThroughGzip()
        if disk.is_folder(self.path):
            return Place(disk, self.path)
        start = self.file.read(0, _TAR_MARK.stop)
        if start.startswith(_ZIP) or suffix_of(self.path) == "zip":
            from evalkit.storage.archives import Zip

            return Place(Zip(self.file, self._encoding), self.path)
        if start[_TAR_MARK] == b"ustar" or suffix_of(self.path) in ("7z", "rar", "xz", "bz2"):
            raise InputError(
                f"{self.path}: of archives, only .zip and .gz are read; unpack it and name the "
                "folder"
            )
        return Place(disk, self.path, self.file, is_stream)


def open_file(path: str | os.PathLike[str], limit: int) -> File:
    """A file of settings that the user named, which may be a pipe too."""
    file = Opened(path).file
    if file.read(0, len(_ZIP[0])) in _ZIP:
        raise InputError(f"{file.path}: is a zip, where one file is needed; unpack and name that")
    require_within(file.path, file.size, limit)
    return file


def _file_or_stream(path: str) -> File:
    try:
        is_standard = path in STANDARD_INPUT
        with open(0 if is_standard else path, "rb", 0, closefd=not is_standard) as stream:
            if stream.isatty():
                raise InputError(f"{path}: is a terminal; pipe a file into it, or name the file")
            mode = os.fstat(stream.fileno()).st_mode
            if stat.S_ISREG(mode) and not stream.tell():
                file = file_at(stream.fileno(), path, DATASET_FILE_LIMIT)
                stream.seek(0)  # standard input may stand for both sides
                return file
            if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
                raise InputError(f"{path}: is a device, or nothing was piped in; name a file")
            data = io.BytesIO()
            while piece := stream.read(MIB):
                data.write(piece)
                require_within(path, data.tell(), DATASET_FILE_LIMIT)
            return HeldFile(path, data.getvalue())
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder") from None
    except (OSError, ValueError) as error:
        if isinstance(error, NotADirectoryError) and (
            archive := re.match(r"(?i).*?\.zip(?=/)", path)
        ):
            raise InputError(
                f"{path}: lies in an archive; name {archive[0]} itself, with --split for a part "
                "of it, or unpack it"
            ) from None
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None


def pictures_folder(path: str | os.PathLike[str]) -> Place:
    place = Opened(path).place if os.path.exists(path) else None
    if place is None or place.file is not None:
        raise InputError(f"{path}: no such folder; --images is the folder of pictures, or its zip")
    return place
