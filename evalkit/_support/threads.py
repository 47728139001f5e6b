"""Threads, which use several cores since numpy releases the GIL."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 8


def workers() -> int:
    """The cores to use: EVALKIT_WORKERS, or else those that this process may run on."""
    wanted = os.environ.get("EVALKIT_WORKERS", "")
    if wanted.isdecimal():
        return max(int(wanted), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_WORKERS)


def in_threads(function: Callable[[T], R], items: Sequence[T], *, worth_it: bool = True) -> list[R]:
    """`map` on several cores, for work that is mostly large numpy calls."""
    count = min(workers(), len(items)) if worth_it else 1
    if count < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
