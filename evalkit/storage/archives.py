"""Zip and gzip files, read in place and never unpacked to disk."""

import gzip
import io
import os
import posixpath
import stat
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any

from evalkit.errors import InputError
from evalkit.schema.naming import PICTURE_SUFFIXES
from evalkit.storage.files import DATASET_FILE_LIMIT, MIB, File, HeldFile, require_within
from evalkit.storage.store import (
    DEEPEST_FOLDER,
    HEAD_BYTES,
    HIDDEN,
    LITTER_FOLDERS,
    Store,
    suffix_of,
)

# Labels pack to about a tenth, and never to a 250th. Below the floor, anything is cheap to unpack.
MOST_EXPANSION, EXPANSION_FLOOR = 250, 256 * MIB
LONGEST_LINK = 4096
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


class _Cursor(io.RawIOBase):
    """A file object on an open file, for the libraries that need one."""

    def __init__(self, file: File) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        at = offset + (0, self._at, self._file.size)[whence]
        if at < 0:
            raise OSError("seeking before the start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._at, self._at + len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _damaged(path: str, error: object) -> InputError:
    return InputError(f"{path}: is cut short or damaged ({error}); download or pack it again")


def _require_plausible(path: str, unpacked: int, packed: int) -> None:
    if unpacked > max(EXPANSION_FLOOR, MOST_EXPANSION * packed):
        raise InputError(
            f"{path}: unpacks to over {MOST_EXPANSION} times its size, past the limit for an "
            "archive; if it is sound, unpack it and name what it holds"
        )


def gunzipped_head(file: File) -> bytes:
    try:
        with gzip.GzipFile(fileobj=_Cursor(file), mode="rb") as stream:
            return stream.read(HEAD_BYTES)
    except _DAMAGE as error:
        raise _damaged(file.path, error) from None


def gunzipped(file: File, limit: int = DATASET_FILE_LIMIT) -> HeldFile:
    packed, unpacked = _Cursor(file), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            while piece := stream.read(4 * MIB):
                unpacked.write(piece)
                _require_plausible(file.path, unpacked.tell(), packed.tell())
                require_within(file.path, unpacked.tell(), limit)
    except _DAMAGE as error:
        raise _damaged(file.path, error) from None
    return HeldFile(file.path, unpacked.getvalue())


class Zip(Store):
    """Its members have paths below its own, as if it were a folder. No path leads out of it."""

    def __init__(self, file: File, encoding: str | None) -> None:
        super().__init__()
        self._file, self._encoding = file, encoding
        self._top = os.path.normpath(self.absolute(file.path))
        try:
            self._zip = zipfile.ZipFile(io.BufferedReader(_Cursor(file)))
            self._members = self._checked_members()
        except (*_DAMAGE, ValueError, OSError) as error:
            raise _damaged(file.path, error) from None
        self._names = sorted(self._members)
        labels = (m for name, m in self._members.items() if suffix_of(name) not in PICTURE_SUFFIXES)
        _require_plausible(file.path, sum(member.file_size for member in labels), file.size)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pictures are not worth sending along: another process looks for none."""
        empty = io.BytesIO()
        zipfile.ZipFile(empty, "w").close()
        return Zip, (HeldFile(self._file.path, empty.getvalue()), None)

    def _checked_members(self) -> dict[str, zipfile.ZipInfo]:
        members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            name = self._inside(self._name_of(member))
            *folders, base = name.split("/")
            is_litter = any(part.startswith(HIDDEN) for part in (*folders, base))
            if member.filename.endswith(("/", "\\")) or is_litter or LITTER_FOLDERS & {*folders}:
                continue
            if fault := self._fault_of(member, len(folders), name in members):
                raise InputError(
                    f"{self._file.path}: {name} {fault}; unpack it, and name the folder"
                )
            members[name] = member
        links = {n: m for n, m in members.items() if stat.S_ISLNK(m.external_attr >> 16)}
        for name, link in links.items():
            with self._zip.open(link) as stream:
                target = os.fsdecode(stream.read(LONGEST_LINK))
            target = self._inside(posixpath.join(posixpath.dirname(name), target))
            if target in links or target not in members:
                raise InputError(
                    f"{self._file.path}: {name} is a link to no file in it; unpack it, and name "
                    "the folder"
                )
            members[name] = members[target]
        return members

    def _name_of(self, member: zipfile.ZipInfo) -> str:
        if member.flag_bits & _UTF8_NAME:
            return member.filename
        try:  # macOS writes UTF-8 without saying so
            return member.filename.encode("cp437").decode(self._encoding or "utf-8")
        except UnicodeError:
            return member.filename

    def _inside(self, stated: str) -> str:
        name = posixpath.normpath(stated.replace("\\", "/"))
        if name.startswith("/") or name.split("/")[0] == ".." or name[1:3] == ":/":
            raise InputError(
                f"{self._file.path}: names a path outside itself ({stated}); pack it again from "
                "inside the dataset's folder"
            )
        return name

    @staticmethod
    def _fault_of(member: zipfile.ZipInfo, depth: int, is_repeat: bool) -> str:
        if member.flag_bits & _ENCRYPTED:
            return "is encrypted with a password"
        # zipfile bounds the output of no other method.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return "is packed by another method than deflate"
        if depth > DEEPEST_FOLDER:
            return f"lies over {DEEPEST_FOLDER} folders deep"
        return "is in it twice" if is_repeat else ""

    def _name_at(self, path: str) -> str:
        """The member's name, "" for the top, or one that nothing has for a path outside."""
        full = os.path.normpath(self.absolute(path)) + os.sep
        if not full.startswith(self._top + os.sep):
            return ".."
        return full[len(self._top) + 1 : -1].replace(os.sep, "/")

    def _below(self, folder: str) -> tuple[int, slice]:
        """The length of the folder's prefix, and the range of names that have it."""
        name = self._name_at(folder)
        if not name:
            return 0, slice(0, len(self._names))
        first, last = (bisect_left(self._names, name + sign) for sign in "/0")  # "0" follows "/"
        return len(name) + 1, slice(first, last)

    def is_folder(self, path: str) -> bool:
        length, names = self._below(path)
        return names.stop > names.start or not length

    def is_file(self, path: str) -> bool:
        return self._name_at(path) in self._members

    def files_in(self, folder: str, *, deep: bool = True) -> list[str]:
        length, names = self._below(folder)
        return [name[length:] for name in self._names[names] if deep or "/" not in name[length:]]

    def _member(self, path: str) -> zipfile.ZipInfo:
        if not self.is_file(path):
            raise InputError(f"{path}: cannot be read: the archive has no such file")
        return self._members[self._name_at(path)]

    def size_of(self, path: str) -> int:
        return self._member(path).file_size

    def on_disk(self, path: str) -> str:
        return os.path.realpath(self._top)

    @contextmanager
    def stream(self, path: str) -> Iterator[IO[bytes]]:
        member = self._member(path)
        _require_plausible(path, member.file_size, member.compress_size)
        try:
            with self._zip.open(member) as stream:
                yield stream
        except _DAMAGE as error:
            raise _damaged(path, error) from None

    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File:
        size = self.size_of(path)
        require_within(path, size, limit)
        with self.stream(path) as stream:
            return HeldFile(path, stream.read(size + 1))  # bounded, whatever the data holds

    def require_unchanged(self, paths: Collection[str]) -> None:
        """Every read of the archive has checked that already."""
