"""Sparing the allocator and the collector needless work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@cache
def keep_temporaries_mapped() -> None:
    """Freeing one large, untouched block makes glibc keep freed memory instead of returning it.

    Otherwise each temporary array pays for fresh pages, which is a fifth of an evaluation.
    """
    bytes(30 << 20)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many containers and no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
