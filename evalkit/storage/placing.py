"""Putting finished files in place, all or nothing."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from evalkit._support.signals import uninterrupted
from evalkit.errors import InputError
from evalkit.storage import recovery
from evalkit.storage.recovery import CLEARED, NEW, OLD, SCRATCH_PREFIX, UNFINISHED


@contextmanager
def staging(destination: str) -> Iterator[str]:
    """The path at which to build a file or folder, on the destination's file system."""
    home = os.path.realpath(destination)
    while not os.path.isdir(home):
        home = os.path.dirname(home)
    scratch = ""
    try:
        recovery.sweep(home)
        with uninterrupted():
            scratch = tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=home)
        with recovery.locked(scratch):
            yield os.path.join(scratch, NEW)
    except OSError as error:
        raise InputError(
            f"{destination}: cannot be written ({error.strerror or error}); nothing was changed"
        ) from None
    finally:
        with uninterrupted():
            shutil.rmtree(scratch, ignore_errors=True)


def place_whole(staged: str, target: str) -> None:
    """Move one file or new folder in. A file that is there gives way in one step."""
    with uninterrupted():
        if os.path.exists(target):
            shutil.copymode(target, staged)
        else:
            # Missing parents are built around it first, so that they come in the same step.
            while not os.path.isdir(os.path.dirname(target)):
                wrapper = f"{staged}+"
                os.mkdir(wrapper)
                os.replace(staged, os.path.join(wrapper, os.path.basename(target)))
                staged, target = wrapper, os.path.dirname(target)
        os.replace(staged, target)


def place_among(staged: str, folder: str, removals: Collection[str]) -> None:
    """Remove these files from a folder, and move the staged ones in. See `recovery`."""
    scratch, journal = os.path.dirname(staged), os.path.join(folder, UNFINISHED)
    arrivals = _arrivals(staged, folder, set(removals))
    for inner in {"", *map(os.path.dirname, removals)}:
        os.makedirs(os.path.join(scratch, OLD, inner), exist_ok=True)
    mark = os.path.join(journal, CLEARED)
    moves = [
        *((os.path.join(folder, name), os.path.join(journal, OLD, name)) for name in removals),
        (f"{mark}-not", mark),
        *((os.path.join(journal, NEW, name), os.path.join(folder, name)) for name in arrivals),
    ]
    os.mkdir(os.path.join(scratch, f"{CLEARED}-not"))

    with uninterrupted():
        begun = [(scratch, journal)]
        try:
            os.replace(scratch, journal)  # fails while another write is under way here
            for source, target in moves:
                begun.append((source, target))
                os.replace(source, target)
        except BaseException:
            # If this fails too, the journal stays, with every file in it.
            for source, target in reversed(begun):
                if not os.path.lexists(source) and os.path.lexists(target):
                    os.replace(target, source)
            raise
        with suppress(OSError):
            recovery.discard(journal)


def _arrivals(staged: str, folder: str, removals: set[str], prefix: str = "") -> list[str]:
    """The fewest moves that bring everything in: a folder that is not there yet goes whole."""
    names = []
    for entry in list(os.scandir(os.path.join(staged, prefix))):
        name = prefix + entry.name
        place = os.path.join(folder, name)
        if name in removals or not os.path.lexists(place):
            names.append(name)
        elif os.path.islink(place):
            raise InputError(f"{place}: is a link, which is never written through; write elsewhere")
        elif entry.is_dir(follow_symlinks=False) and os.path.isdir(place):
            names += _arrivals(staged, folder, removals, f"{name}/")
        else:
            raise InputError(f"{place}: is in the way; move it, or write elsewhere")
    return names


def refuse_if_source(targets: Collection[str], sources: Collection[str]) -> None:
    """No write may replace a file that its data came from."""

    def identities(paths: Collection[str]) -> dict[tuple[int, int], str]:
        found = ((os.stat(path), path) for path in paths if os.path.isfile(path))
        return {(status.st_dev, status.st_ino): path for status, path in found}

    doomed = identities(targets)
    if doomed and (both := doomed.keys() & identities(sources).keys()):
        path = min(doomed[key] for key in both)
        raise InputError(f"{path}: is part of the source, which is never replaced; write elsewhere")


def write_file(path: str | os.PathLike[str], text: str) -> None:
    """Write or replace one text file."""
    with staging(os.fspath(path)) as staged:
        with open(staged, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
        place_whole(staged, os.path.realpath(path))
