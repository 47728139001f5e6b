"""Putting finished files in place, all or nothing."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from evalkit.errors import InputError


@contextmanager
def staging(destination: str) -> Iterator[str]:
    """A hidden scratch folder on the destination's file system, always gone afterwards."""
    home = os.path.realpath(destination)
    while not os.path.isdir(home):
        home = os.path.dirname(home)
    try:
        with tempfile.TemporaryDirectory(prefix=".evalkit-", dir=home) as scratch:
            yield scratch
    except OSError as error:
        reason = error.strerror or error
        raise InputError(
            f"{destination}: cannot be written ({reason}); nothing was changed"
        ) from None


def place(moves: Sequence[tuple[str, str]], removals: Sequence[str], scratch: str) -> None:
    """Remove some files and move others in. On any failure, Ctrl-C included, undo it all."""
    aside = [(path, os.path.join(scratch, f"old-{n}")) for n, path in enumerate(removals)]
    begun: list[tuple[str, str]] = []
    made: list[str] = []
    try:
        for source, target in [*aside, *moves]:
            _make_parents(target, made)
            begun.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                shutil.move(target, source)
        for folder in reversed(made):
            with suppress(OSError):
                os.rmdir(folder)
        raise


def place_one(source: str, target: str, scratch: str) -> None:
    """Move one file or new folder in. A file that is there gives way in one step."""
    if os.path.exists(target):
        shutil.copymode(target, source)
        os.replace(source, target)
    else:
        place([(source, target)], [], scratch)


def _make_parents(path: str, made: list[str]) -> None:
    folder = os.path.dirname(os.path.abspath(path))
    if not os.path.isdir(folder):
        _make_parents(folder, made)
        made.append(folder)
        os.mkdir(folder)


def refuse_if_source(targets: Collection[str], sources: Collection[str]) -> None:
    """No write may replace a file that its data came from."""

    def identities(paths: Collection[str]) -> dict[tuple[int, int], str]:
        found = ((os.stat(path), path) for path in paths if os.path.isfile(path))
        return {(status.st_dev, status.st_ino): path for status, path in found}

    doomed = identities(targets)
    if doomed and (both := doomed.keys() & identities(sources).keys()):
        path = min(doomed[key] for key in both)
        raise InputError(f"{path}: is part of the source, which is never replaced; write elsewhere")


def write_file(path: str | os.PathLike[str], text: str, sources: Collection[str] = ()) -> None:
    """Write or replace one text file."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f"{path}: is not an ordinary file; give the name of a file to write")
    refuse_if_source([os.fspath(path)], sources)
    with staging(os.fspath(path)) as scratch:
        staged = os.path.join(scratch, "new")
        with open(staged, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
        place_one(staged, target, scratch)
