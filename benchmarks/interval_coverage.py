"""How often the 95% intervals hold the truth: python benchmarks/interval_coverage.py [TRIALS]

The truth is the score on 200,000 generated images. Each trial scores a fresh sample of them.
With TRIALS GT DETS [OLD=NEW ...], each trial scores a random half of a real model's images.
"""

import sys
from dataclasses import replace

import data
import numpy as np

import evalkit

POPULATION = 200_000
CASES = [
    (30, 3, "voc"),
    (100, 5, "voc"),
    (100, 20, "voc"),
    (300, 80, "voc"),
    (500, 20, "voc"),
    (2000, 20, "voc"),
    (200, 5, "coco"),
]


def dataset(columns, shape):
    return evalkit.from_arrays(
        columns["image"],
        columns["label"],
        columns["box"],
        columns.get("score"),
        layout="xywh",
        names=[f"c{at}" for at in range(shape.classes)],
        images=range(shape.images),
    )


def draw(shape, seed, models):
    truth = data.make_truth(shape, seed)
    found = (data.make_detections(shape, truth, seed, model) for model in models)
    return [dataset(columns, shape) for columns in (truth, *found)]


def measure(images, classes, protocol, trials):
    shape = data.Shape(images, classes, images * 4, 15)
    whole = replace(shape, images=POPULATION, objects=POPULATION * 4)
    truth, *models = draw(whole, 10**6, (1, 2))
    old, new = (evalkit.evaluate(truth, model, protocol) for model in models)

    held = {"map": [], "classes": [], "few": [], "delta": [], "all": []}
    for trial in range(trials):
        sample = draw(shape, trial, (1, 2))
        options = {"resamples": 200, "seed": trial, "assume": "as-written"}
        intervals = evalkit.analyze(*sample[:2], protocol, **options).intervals
        held["map"].append(intervals.map[0] <= old.map <= intervals.map[1])
        for each in (each for each in intervals.classes if each.ap is not None):
            held["few" if each.too_few else "classes"].append(
                each.low <= old.ap[each.name] <= each.high
            )
        compared = evalkit.compare(*sample, protocol, **options)
        held["delta"].append(compared.interval[0] <= new.map - old.map <= compared.interval[1])
        judged = (each for each in compared.classes if not each.too_few)
        held["all"].append(all(c.low <= new.ap[c.name] - old.ap[c.name] <= c.high for c in judged))
    shares = (f"{np.mean(flags):.0%}" if len(flags) > 20 else "-" for flags in held.values())
    print(f"| {images:,} | {classes} | {protocol} | {' | '.join(shares)} |", flush=True)


def measure_halves(trials, truth, detections, *rename):
    """A half lies nearer to its own whole than to fresh images, by a factor of the root of 2."""
    whole = evalkit.evaluate(truth, detections, rename=rename)
    names, held = whole.truth.images.names, []
    for trial in range(int(trials)):
        half = np.random.default_rng(trial).permutation(names)[: len(names) // 2].tolist()
        found = evalkit.analyze(whole, only_images=half, resamples=200, seed=trial)
        low, high = found.intervals.map
        held.append(low <= found.map + (whole.map - found.map) * 2**0.5 <= high)
    print(f"{np.mean(held):.1%} of {trials} halves")


if __name__ == "__main__" and len(sys.argv) > 2:
    measure_halves(*sys.argv[1:])
elif __name__ == "__main__":
    print(
        "| Images | Classes | Protocol | mAP | Class AP | Class AP, too few | Change in mAP "
        "| All class changes |"
    )
    print("|" + " --- |" * 8)
    for case in CASES:
        measure(*case, int(sys.argv[1]) if len(sys.argv) > 1 else 1500)
