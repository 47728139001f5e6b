"""No signal turns a write into lost data."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import coco, put, refusal, tree

import evalkit

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
OLD = coco([(stem, "cat", (1, 2, 3, 4)) for stem in "abc"], tuple("abc"))
NEW = coco([(stem, "dog", (5, 6, 7, 8)) for stem in "bcd"], tuple("bcd"))

# Sends itself the signal at the given move, and again at each later one.
PROGRAM = """
import os, sys
from evalkit.cli import main
number, step = int(sys.argv.pop(1)), int(sys.argv.pop(1))
real, calls = os.replace, iter(range(1000))
def replace(*paths):
    if next(calls) >= step:
        os.kill(os.getpid(), number)
    real(*paths)
os.replace = replace
main()
"""


def overwrite_until(number, step):
    put({"new.json": NEW})
    evalkit.convert(OLD, "out", "yolo")
    evalkit.convert(NEW, "fresh", "yolo")
    before = tree("out")
    words = f"{int(number)} {step} convert new.json out --to yolo --overwrite".split()
    done = subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True)
    return before, done


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("step", [2, 7])
def test_a_signal_waits_for_the_files_to_be_in_place(name, step):
    _, done = overwrite_until(getattr(signal, name), step)
    assert (done.returncode, b"Traceback" in done.stderr) == (130, False)
    assert tree("out") == tree("fresh")


@pytest.mark.parametrize("step", range(11))
def test_after_a_kill_the_next_command_finds_one_whole_version(step):
    before, done = overwrite_until(signal.SIGKILL, step)
    assert done.returncode == -signal.SIGKILL
    source = ["out", "out/data.yaml", "out/labels/train", "."][step % 3]
    # Four files leave after the journal is in place, and then the mark is set.
    whole = before if step < 6 else tree("fresh")
    assert evalkit.read(source).images.stems == (tuple("abc") if step < 6 else tuple("bcd"))
    assert {name: data for name, data in tree("out").items() if name[0] != "."} == whole
    evalkit.convert(NEW, "out", "yolo", overwrite=True)
    assert tree("out") == tree("fresh")


def test_recovery_replaces_nothing_and_follows_no_link():
    put({"out/.evalkit-unfinished/old/a.txt": "old", "out/a.txt": "0 .5 .5 1 1"})
    assert "interrupted write" in refusal(evalkit.read, "out")
    put({"private/a.txt": "mine", "other/.evalkit-unfinished/x": ""})
    Path("other/.evalkit-unfinished/old").symlink_to("../../private")
    assert "link" in refusal(evalkit.read, "other")
    assert (tree("private"), Path("out/a.txt").read_text()) == ({"a.txt": b"mine"}, "0 .5 .5 1 1")
