import os
import sys
import time

import pytest

from evalkit._support.processes import SharedWork


@pytest.fixture(autouse=True)
def _three_workers(monkeypatch):
    monkeypatch.setenv("EVALKIT_WORKERS", "3")


def process_and_square(number):
    return os.getpid(), 1 / (number + 1) and number**2


def after_the_helpers(work):
    for _ in range(3000):
        if all(helper.finished() for helper in work._helpers):
            break
        time.sleep(0.01)
    return work.results("")


def test_helpers_share_the_work_and_order_is_kept():
    processes, squares = zip(
        *after_the_helpers(SharedWork(process_and_square, range(9), 2)), strict=True
    )
    assert squares == tuple(n**2 for n in range(9))
    assert len(set(processes) - {os.getpid()}) == 2


def test_an_error_in_a_helper_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        after_the_helpers(SharedWork(process_and_square, [0, -1, 2, 3], 2))


def test_without_an_interpreter_the_work_is_done_here(monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    assert SharedWork(process_and_square, [2], 2).results("") == [(os.getpid(), 4)]
