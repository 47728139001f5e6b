"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

# Each is called with the task, the steps done and the steps in all.
listeners: list[Callable[[str, int, int], None]] = []


def announce(task: str, done: int = 0, total: int = 0) -> None:
    for tell in listeners:
        tell(task, done, total)


def track(items: Collection[T], task: str) -> Iterator[T]:
    stride = len(items) // 100 + 1
    for done, item in enumerate(items):
        if done % stride == 0:
            announce(task, done, len(items))
        yield item
