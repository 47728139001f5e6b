"""Helper processes, for parsers that hold the GIL.

multiprocessing would fork, which can hang beside threads, or import the caller's script again. A
plain subprocess does neither, and may also be started from a DataLoader worker.
"""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Generic, NamedTuple, TypeVar

from evalkit.parallel import workers
from evalkit.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Each answer goes to standard output, and then a byte to standard error to say that it is whole.
_PROGRAM = """
import os, pickle, sys
finished = os.dup(2)
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
sys.path[:] = sys.argv[1:]
function, items = pickle.load(sys.stdin.buffer)
for item in items:
    pickle.dump(function(item), sys.stdout.buffer, 5)
    sys.stdout.flush()
    os.write(finished, b".")
"""


class _Helper(NamedTuple):
    rows: range  # of the items, from the last one backwards
    answers: IO[bytes]
    ticks: IO[bytes]
    stop: Callable[[], None]

    def finished(self) -> range:
        return self.rows[: os.fstat(self.ticks.fileno()).st_size]


class SharedWork(ExitStack, Generic[T, R]):
    """`map`, which helpers begin at once from the far end while this process may do other things.

    Nothing ever waits for a helper: `results` does whatever they have not. So one that is slow to
    start, fails or cannot be started costs no more than its absence, and errors are raised here.
    """

    def __init__(self, function: Callable[[T], R], items: Sequence[T], most_helpers: int) -> None:
        super().__init__()
        self._function, self._items, self._helpers = function, items, list[_Helper]()
        count = min(workers() - 1, most_helpers)
        if sys.executable and not getattr(sys, "frozen", False):
            with suppress(OSError):
                for number in range(count):
                    self._helpers.append(self._start(range(len(items) - 1 - number, -1, -count)))

    def _start(self, rows: range) -> _Helper:
        import subprocess
        from tempfile import TemporaryFile

        work, answers, ticks = (self.enter_context(TemporaryFile()) for _ in range(3))  # noqa: SIM115
        pickle.dump((self._function, [self._items[row] for row in rows]), work)
        work.seek(0)
        paths = [*filter(None, map(str, sys.path)), os.path.dirname(os.path.dirname(__file__))]
        command = [
            sys.executable,
            "-I",
            "-S",
            *["-B"] * sys.dont_write_bytecode,
            "-c",
            _PROGRAM,
            *paths,
        ]
        process = self.enter_context(
            subprocess.Popen(command, stdin=work, stdout=answers, stderr=ticks)
        )

        def stop() -> None:
            process.kill()
            process.wait()

        self.callback(stop)
        return _Helper(rows, answers, ticks, stop)

    def results(self, task: str) -> list[R]:
        done: dict[int, R] = {}
        with self:
            for row in track(range(len(self._items)), task):
                if not any(row in helper.finished() for helper in self._helpers):
                    done[row] = self._function(self._items[row])
            for helper in self._helpers:
                helper.stop()
                helper.answers.seek(0)
                done |= {
                    row: pickle.load(helper.answers) for row in helper.finished() if row not in done
                }
        return [done[row] for row in range(len(self._items))]
