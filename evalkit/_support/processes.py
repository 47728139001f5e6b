"""Helper processes, for parsers that hold the GIL.

multiprocessing would fork, which can hang beside threads, or import the caller's script again. A
plain subprocess does neither, and may also be started from a DataLoader worker.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, Generic, NamedTuple, TypeVar

from evalkit._support.memory import collector_paused
from evalkit._support.progress import track
from evalkit._support.threads import workers

T = TypeVar("T")
R = TypeVar("R")

# Each answer goes to standard output, and then a byte to standard error to say that it is whole.
_PROGRAM = """
import gc, os, pickle, sys
gc.disable()
bytes(30 << 20)  # as keep_temporaries_mapped
finished = os.dup(2)
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
sys.path[:] = sys.argv[1:]
function, items = pickle.load(sys.stdin.buffer)
for item in items:
    pickle.dump(function(item), sys.stdout.buffer, 5)
    sys.stdout.flush()
    os.write(finished, b".")
"""

_running: set[Any] = set()  # every job's helpers, which share the cores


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

    def __init__(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        most_helpers: int,
        descriptors: tuple[int, ...] = (),
    ) -> None:
        """The helpers inherit the open files in `descriptors`."""
        super().__init__()
        self._function, self._items, self._helpers = function, items, list[_Helper]()
        self._descriptors = descriptors
        busy = sum(process.poll() is None for process in list(_running))
        count = min(workers() - 1 - busy, most_helpers)
        can_inherit = os.name == "posix" or not descriptors
        if sys.executable and not getattr(sys, "frozen", False) and can_inherit:
            with suppress(OSError):
                for number in range(count):
                    self._helpers.append(self._start(range(len(items) - 1 - number, -1, -count)))

    def _start(self, rows: range) -> _Helper:
        import subprocess
        from tempfile import TemporaryFile

        work, answers, ticks = (self.enter_context(TemporaryFile()) for _ in range(3))  # noqa: SIM115
        pickle.dump((self._function, [self._items[row] for row in rows]), work)
        work.seek(0)
        home = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir)
        paths = [*filter(None, map(str, sys.path)), os.path.normpath(home)]
        no_bytecode = ["-B"] if sys.dont_write_bytecode else []
        command = [sys.executable, "-I", "-S", *no_bytecode, "-c", _PROGRAM, *paths]
        process = self.enter_context(
            subprocess.Popen(
                command,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                stdin=work,
                stdout=answers,
                stderr=ticks,
                pass_fds=self._descriptors,
            )
        )
        _running.add(process)

        def stop() -> None:
            process.kill()
            process.wait()
            _running.discard(process)

        self.callback(stop)
        return _Helper(rows, answers, ticks, stop)

    def results(self, task: str) -> list[R]:
        """This can be asked once."""
        with self, collector_paused():
            return list(self.each(task))

    def each(self, task: str) -> Iterator[R]:
        """In order, and this process's own as they come, while the helpers go on."""
        done: dict[int, R] = {}
        given = 0
        for row in track(range(len(self._items)), task):
            if not any(row in helper.finished() for helper in self._helpers):
                done[row] = self._function(self._items[row])
            if given in done:
                yield done.pop(given)
                given += 1
        for helper in self._helpers:
            helper.stop()
            helper.answers.seek(0)
            done |= {row: pickle.load(helper.answers) for row in helper.finished() if row >= given}
        yield from map(done.pop, range(given, len(self._items)))
