"""Using more than one core: threads for numpy, helper processes for parsers that hold the GIL."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 8
# multiprocessing would fork, which can hang beside threads, or import the caller's script again.
# A plain subprocess does neither, and may also be started from a DataLoader worker.
_HELPER = """
import pickle, sys
sys.path[:] = sys.argv[1:]
function, item = pickle.load(sys.stdin.buffer)
pickle.dump(function(item), sys.stdout.buffer, 5)
sys.stdout.flush()
import os; os._exit(0)
"""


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


def shares(total: int, head_start: int) -> list[slice]:
    """Cut work for `in_processes`. This process gets more, since it need not start first."""
    count = max(min(workers(), (total - head_start) // head_start), 1)
    each = (total - head_start) // count
    edges = [0, *(total - each * behind for behind in range(count - 1, -1, -1))]
    return [slice(edges[at], edges[at + 1]) for at in range(count)]


def in_processes(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map` with the first item in this process and each other one in a helper of its own.

    The item of a helper that fails is done here instead, so its error is raised as usual.
    """
    if len(items) < 2 or getattr(sys, "frozen", False) or not sys.executable:
        return list(map(function, items))
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    def ask(helper: "subprocess.Popen[bytes]", item: T) -> Any:
        assert helper.stdin and helper.stdout
        with helper.stdin:
            pickle.dump((function, item), helper.stdin)
        return pickle.load(helper.stdout)

    home = os.path.dirname(os.path.dirname(__file__))
    command = [sys.executable, "-I", "-S", "-c", _HELPER, *filter(None, map(str, sys.path)), home]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        answers = []
        for item in items[1:]:
            helper = stack.enter_context(subprocess.Popen(command, **pipes))
            answers.append(stack.enter_context(ThreadPoolExecutor(1)).submit(ask, helper, item))
            stack.callback(helper.kill)
        results = [function(items[0])]
        for item, answer in zip(items[1:], answers, strict=True):
            results.append(function(item) if answer.exception() else answer.result())
        return results
