"""Threads, which use several cores since numpy releases the GIL."""

import os
from collections.abc import Callable, Sequence
from threading import Thread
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
    """`map` on several cores, for work that is mostly large numpy calls.

    Unlike with a pool, the caller works too, whose memory is mapped already.
    """
    count = min(workers(), len(items)) if worth_it else 1
    if count < 2:
        return list(map(function, items))
    waiting, answers, errors = enumerate(items), dict[int, R](), dict[int, BaseException]()

    def work() -> None:
        for row, item in waiting:
            try:
                answers[row] = function(item)
            except BaseException as error:
                errors[row] = error
            if errors:
                return

    others = [Thread(target=work) for _ in range(count - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if errors:
        raise errors[min(errors)]
    return [answers[row] for row in range(len(items))]
