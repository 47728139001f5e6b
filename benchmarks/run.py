"""Times evalkit beside its peers: python benchmarks/run.py [WORD ...]

Needs the `bench` extra. WORDs choose the jobs whose name or shape holds them all.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import data
import jobs
import numpy as np
import psutil

import evalkit

HERE = Path(__file__).parent
SECONDS_PER_RACE, SECONDS_PER_SOLO = 4, 0.5  # on each seed; a longer round is run once
# The tools come from this interpreter's environment, and may keep their bytecode.
ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}


def launch(run, folder, watch_memory=False):
    """Seconds, answer, and if watched the peak megabytes of the process and its children."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        tempfile.TemporaryFile("w+") as printed,
    ):
        out = Path(scratch, "out")
        program, *words = (word.format(data=folder, out=out) for word in run.command.split())
        command, peak = [Path(run.python).with_name(program), *words], 0
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=HERE, env=ENVIRONMENT, stdout=printed, stderr=subprocess.DEVNULL
        )
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in [parent, *parent.children()]))
            time.sleep(0.002)
        if process.wait():
            sys.exit(f"failed: {' '.join(map(str, command))}")
        seconds = time.perf_counter() - start
        printed.seek(0)
        text = printed.read()
        return (
            jobs.last_line(text)["seconds"] if run.inner else seconds,
            run.answer(text, out),
            peak / 2**20,
        )


def measure(job, folders):
    """One watched run of each tool, then timed rounds on each seed, tools in turn."""
    runs = (job.ours, *job.peers)
    memory = [launch(run, folders[0], watch_memory=True)[2] for run in runs]
    seconds, agree = [], True
    for folder in folders:
        launch(job.ours, folder)  # or the first tool would fill the file cache for the others
        end = time.perf_counter() + (SECONDS_PER_RACE if job.peers else SECONDS_PER_SOLO)
        while time.perf_counter() < end:
            times, answers, _ = zip(*(launch(run, folder) for run in runs), strict=True)
            seconds.append(times)
        ours, *others = (np.array(answer, float) for answer in answers)
        agree &= all(np.allclose(ours, other, job.tolerance, 0, equal_nan=True) for other in others)
    medians = [statistics.median(column) for column in zip(*seconds, strict=True)]

    cells = [job.name, job.shape, f"{medians[0]:.3f} s", f"{memory[0]:.0f} MB"]
    if job.peers:
        best = min(range(1, len(runs)), key=medians.__getitem__)
        ratio = medians[best] / medians[0]
        cells += [
            runs[best].tool,
            f"{medians[best]:.3f} s",
            f"{memory[best]:.0f} MB",
            f"{ratio:.2f}",
        ]
        cells += [
            f"{job.target}{' MISSED' * (ratio < job.target)}" if job.target else "",
            "yes" if agree else "NO",
        ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return agree


def folders_for(job, root, seeds):
    seeds = seeds[:1] if job.shape.endswith("_x10") else seeds
    folders = [data.folder_for(root, job.shape, seed) for seed in seeds]
    verb, _, format = job.name.partition(" ")
    for folder in folders:
        if verb == "read" and not (folder / f"as-{format}").exists():
            evalkit.convert(folder / "truth.json", folder / f"as-{format}", format)
    return folders


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument(
        "--data", type=Path, default=Path(tempfile.gettempdir(), "evalkit-benchmarks")
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", choices=["races", "solos"])
    parser.add_argument(
        "--against", metavar="PYTHON", help="race another environment's evalkit, not the peers"
    )
    arguments = parser.parse_args()

    titles = [
        "Job",
        "Shape",
        "evalkit",
        "Memory",
        "Fastest peer",
        "Its time",
        "Its memory",
        "Ratio",
        "Target",
        "Agree",
    ]
    agree = True
    for name, columns in (("races", titles), ("solos", titles[:4])):
        chosen = [
            j
            for j in getattr(jobs, name)()
            if all(w in f"{j.name} {j.shape}" for w in arguments.words)
        ]
        if arguments.against:
            other = {"tool": "that evalkit", "python": arguments.against}
            chosen = [replace(j, peers=(replace(j.ours, **other),), target=1) for j in chosen]
            columns = titles
        if chosen and arguments.only in (None, name):
            print("\n| " + " | ".join(columns) + " |\n|" + " --- |" * len(columns))
            for job in chosen:
                agree &= measure(job, folders_for(job, arguments.data.resolve(), arguments.seeds))
    sys.exit(0 if agree else "some answers differ")


if __name__ == "__main__":
    main()
