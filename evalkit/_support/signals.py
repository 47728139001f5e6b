"""The signals that ask a program to stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Only the main thread can handle signals. One that is ignored, as under nohup, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in STOPS if is_main and signal.getsignal(n) not in (signal.SIG_IGN, None)]
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, its_handler in earlier.items():
            signal.signal(number, its_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold those signals back, and deliver the first one afterwards."""
    held: list[int] = []
    try:
        with handled_by(lambda number, _frame: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
