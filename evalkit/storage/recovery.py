"""Finishing or undoing a write that was killed.

While files change places, the folder holds UNFINISHED, with `new/` for the files that are to come
and `old/` for those that have left, each under its own name. First all the old ones leave; then
the mark CLEARED is set, and the new ones come. So without the mark, putting `old/` back gives the
earlier whole, and with it, moving the rest of `new/` gives the new one.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evalkit.errors import InputError

UNFINISHED = ".evalkit-unfinished"
SCRATCH_PREFIX = ".evalkit-scratch-"
NEW, OLD, CLEARED = "new", "old", "cleared"


@contextmanager
def locked(folder: str, *, wait: bool = True) -> Iterator[None]:
    """Tells a live write from a dead one, since a lock ends with its process.

    Without `wait`, raises BlockingIOError if it is taken.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            if not wait:  # a network drive without locks can still be written to
                raise
        yield
    finally:
        os.close(descriptor)


def settle_around(path: str) -> None:
    """Settle any write in this folder or one above, since its files may be among those moved."""
    folder, below = os.path.realpath(path), ""
    while folder != below:
        settle(folder)
        folder, below = os.path.dirname(folder), folder


def settle(folder: str) -> None:
    """Wait for a live write in this folder, or bring a dead one to an end."""
    journal = os.path.join(folder, UNFINISHED)
    if not os.path.lexists(journal):
        return
    from evalkit._support.signals import uninterrupted

    try:
        with locked(journal), uninterrupted():
            is_cleared = os.path.exists(os.path.join(journal, CLEARED))
            if os.path.lexists(journal):
                move_all(os.path.join(journal, NEW if is_cleared else OLD), folder)
                discard(journal)
    except OSError as error:
        if os.path.lexists(journal):
            raise InputError(
                f"{journal}: holds an interrupted write that cannot be finished ({error}); clear "
                "the way or give the permission, or take the files from there by hand"
            ) from None


def move_all(source: str, target: str) -> None:
    """Move a folder's content into another. Nothing is replaced, and no link is followed."""
    if os.path.islink(source):
        raise OSError(f"{source} is a link")
    for entry in list(os.scandir(source)):
        place = os.path.join(target, entry.name)
        if not os.path.lexists(place):
            os.replace(entry.path, place)
        elif entry.is_dir(follow_symlinks=False) and not os.path.islink(place):
            move_all(entry.path, place)
        else:
            raise FileExistsError(f"{place} is in the way")


def discard(journal: str) -> None:
    """Renamed first, since half a journal would be taken for a whole one."""
    import shutil

    litter = os.path.join(os.path.dirname(journal), SCRATCH_PREFIX + os.urandom(4).hex())
    os.replace(journal, litter)
    shutil.rmtree(litter, ignore_errors=True)


def sweep(folder: str) -> None:
    """Remove the scratch folders of writes that were killed before they changed anything."""
    import shutil

    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(SCRATCH_PREFIX):
                scratch = os.path.join(folder, name)
                with suppress(OSError), locked(scratch, wait=False):
                    if os.listdir(scratch):  # an empty one may be about to be locked
                        shutil.rmtree(scratch)
