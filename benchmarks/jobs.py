"""What is timed, and how each tool's answer is read.

In a command, {data} is the shape's folder and {out} a path that does not exist yet.
"""

import csv
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass

import evalkit

FILES = "{data}/truth.json {data}/found.json"
HOT_EVAL = "coco eval --gt {data}/truth.json --dt {data}/found.json --json"
HOT_ANALYSES = f"{HOT_EVAL} --tide --calibration --diagnostics"


@dataclass(frozen=True)
class Run:
    tool: str
    command: str
    answer: Callable = lambda _printed, _out: None
    inner: bool = False  # the time is the one that timed.py reports, not the process's
    python: str = sys.executable  # whose environment has the tool


@dataclass(frozen=True)
class Job:
    name: str
    shape: str
    ours: Run
    peers: tuple[Run, ...] = ()
    target: float | None = None  # the fastest peer's time over ours
    tolerance: float = 1e-9


def last_line(printed):
    return json.loads(printed.splitlines()[-1])


def timed(tool, words, inner=True):
    return Run(
        tool, f"python timed.py {words}", lambda printed, _: last_line(printed)["answer"], inner
    )


def ours(words, pick=lambda _document: None):
    return Run("evalkit", f"evalkit {words} --json", lambda printed, _: pick(json.loads(printed)))


def hotcoco(command, pick):
    return Run("hotcoco", command, lambda printed, _: pick(json.loads(printed)))


def globox_map(_printed, out):
    with open(out) as file:
        scores = [float(row[1]) for row in list(csv.reader(file))[1:]]
    return sum(scores) / len(scores)


def boxes_in(format):
    """Crowds are not compared, since each tool has its own rule for formats that lack them."""

    def count(_printed, out):
        boxes = evalkit.read(out, format).boxes
        return int((~boxes.difficult & ~boxes.crowd).sum())

    return count


def conversion(source, to, shape, target):
    path, out = ("{data}/xml", "{out}.json") if source == "voc" else ("{data}/truth.json", "{out}")
    count = boxes_in(to)

    def answer(printed, place):
        return count(printed, out.format(out=place))

    peer = f"coco convert --from {source} --to {to} --input {path} --output {out}"
    return Job(
        f"convert {source} to {to}",
        shape,
        Run("evalkit", f"evalkit convert {path} {out} --to {to}", answer),
        (Run("hotcoco", peer, answer),),
        target,
        tolerance=0.02,
    )


def races():
    """The jobs that a peer can also do."""
    peers = ("ultrafast_pycocotools", "hotcoco")
    for shape, target in {"small": None, "coco": 2, "dense": 2, "large": 2.5}.items():
        runs = [timed(tool, f"loaded {tool} {{data}}") for tool in ("evalkit", *peers)]
        yield Job("loaded data to 12 figures", shape, runs[0], tuple(runs[1:]), target)
    everyone = (*peers, "vernier.instance")
    for shape, words, kind, tools, target in [
        ("small", "coco", "bbox", everyone, 1),
        ("coco", "coco", "bbox", everyone, 1.4),
        ("dense", "coco", "bbox", everyone, None),
        ("large", "coco", "bbox", everyone, 1.6),
        ("masks", "coco --shape mask", "segm", everyone, 0.8),
        ("keypoints", "coco --shape keypoints", "keypoints", everyone, 0.6),
        ("lvis", "lvis", "lvis", ["hotcoco"], 1.5),
        ("oriented", "coco", "obb", ["hotcoco"], 2),
    ]:
        command = ours(
            f"evaluate {FILES} --protocol {words}", lambda d: list(d["summary"].values())
        )
        runs = [timed(tool, f"whole {tool} {{data}} {kind}", inner=False) for tool in tools]
        yield Job("evaluate, whole process", shape, command, tuple(runs), target)
    runs = [timed(t, f"whole {t} {{data}}", inner=False) for t in ("evalkit.coco", *peers)]
    yield Job("pycocotools' script, whole process", "coco", runs[0], tuple(runs[1:]), 1)
    command = ours(f"crosscheck {FILES} --protocol coco", lambda d: d["pycocotools_ap50"])
    bare = timed("pycocotools", "bare_pycocotools {data}", inner=False)
    yield Job("crosscheck, whole process", "coco", command, (bare,), 3)
    results_list = timed("as a results list", "call read {data}/found.json")
    for name, suffix in (("CSV", "csv"), ("JSON Lines", "jsonl")):
        run = timed("evalkit", f"call read {{data}}/found.{suffix}")
        yield Job(f"a million rows of {name}", "rows", run, (results_list,), 0.34)

    names = "{data}/classes.names"
    globox = (
        "globox evaluate {data}/xml {data}/yolo --format pascalvoc --format_dets yolov5 "
        f"--img_folder {{data}}/blanks --mapping_dets {names} --save {{out}}"
    )
    command = ours(
        f"evaluate {{data}}/xml {{data}}/yolo --names {names} --protocol coco", lambda d: d["map"]
    )
    yield Job("XML against YOLO", "voc", command, (Run("globox", globox, globox_map),), 30, 0.01)
    yield conversion("coco", "voc", "coco", 2)
    yield conversion("coco", "yolo", "coco", 2)
    yield conversion("voc", "coco", "voc", 1.1)

    def hot_map(document):
        return document["metrics"]["AP"]

    command = ours(f"analyze {FILES} --protocol coco --resamples 0", lambda d: d["map"])
    yield Job("analyze, no intervals", "coco", command, (hotcoco(HOT_ANALYSES, hot_map),), 1)
    command = ours(
        f"report {FILES} -o {{out}} --protocol coco --crosscheck off",
        lambda d: d["analysis"]["map"],
    )
    yield Job(
        "report", "coco", command, (hotcoco(f"{HOT_ANALYSES} --report {{out}}.pdf", hot_map),), 2
    )
    command = ours(
        f"compare {FILES} {{data}}/other.json --protocol coco --resamples 200", lambda d: d["delta"]
    )
    peer = (
        "coco compare --gt {data}/truth.json --dt-a {data}/found.json --dt-b {data}/other.json "
        "--bootstrap 200 --json"
    )
    yield Job(
        "compare, 200 resamples", "coco", command, (hotcoco(peer, lambda d: d["deltas"]["AP"]),), 8
    )
    runs = [timed(tool, f"epoch {tool} {{data}}") for tool in ("evalkit", "hotcoco")]
    yield Job("streamed epoch", "coco", runs[0], (runs[1],), 2)
    yield Job(
        "--help",
        "small",
        Run("evalkit", "evalkit --help"),
        (Run("import numpy", "python -c __import__('numpy')"),),
        0.5,
    )


def solos():
    """Every command, function, reader and writer, and the extreme shapes."""
    commands = {
        "evaluate": (FILES, FILES),
        "analyze": (FILES, FILES),
        "compare": (f"{FILES} {{data}}/other.json",) * 2,
        "crosscheck": (FILES, FILES),
        "report": (f"{FILES} -o {{out}}", f"{FILES} {{out}}"),
        "check": ("{data}/truth.json",) * 2,
        "convert": ("{data}/truth.json {out} --to voc", "{data}/truth.json {out} voc"),
    }
    for name, (words, arguments) in commands.items():
        for shape in ("small", "coco"):
            yield Job(f"{name} command", shape, ours(f"{name} {words}"))
            yield Job(f"{name} function", shape, timed("evalkit", f"call {name} {arguments}"))
    for format in evalkit.formats():
        for shape in ("small", "coco"):
            yield Job(
                f"write {format.name}",
                shape,
                timed("evalkit", f"write {{data}}/truth.json {{out}} {format.name}"),
            )
            yield Job(
                f"read {format.name}",
                shape,
                timed("evalkit", f"call read {{data}}/as-{format.name} {format.name}"),
            )
    for shape, words in {
        "masks": "coco --shape mask",
        "keypoints": "coco --shape keypoints",
        "oriented": "coco",
        "lvis": "lvis",
    }.items():
        yield Job("evaluate", f"{shape}_x10", ours(f"evaluate {FILES} --protocol {words}"))
    for shape in ("crowded", "classes"):
        for protocol in ("voc", "coco"):
            yield Job(
                f"evaluate {protocol}", shape, ours(f"evaluate {FILES} --protocol {protocol}")
            )
    yield Job("report, no cross-check", "lvis", ours(f"report {FILES} -o {{out}} --crosscheck off"))
