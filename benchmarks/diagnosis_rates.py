"""Rates of refusal for honest models and for mistakes: python benchmarks/diagnosis_rates.py"""

import sys
from pathlib import Path

import numpy as np

import evalkit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import models

HONEST_MODELS, TRIALS, CLASSES = 20_000, 200, 8
SIZES = (3, 10, 30, 100, 300)


def is_refused(truth, rows):
    try:
        evalkit.evaluate(truth, rows)
    except evalkit.InputError:
        return True
    return False


def detection_rate(mistake, images):
    refused = 0
    for seed in range(TRIALS):
        rng = np.random.default_rng([images, seed])
        truth = models.labels(rng, images, CLASSES)
        refused += is_refused(*mistake(truth, models.model(rng, truth)))
    return f"{refused / TRIALS:.0%}"


if __name__ == "__main__":
    seeds = range(10**6, 10**6 + HONEST_MODELS)  # others than the tests'
    refused = [seed for seed in seeds if is_refused(*models.weak_model(seed))]
    print(f"Honest models refused: {len(refused)} of {HONEST_MODELS:,} {refused[:20]}\n")
    print("| Images | " + " | ".join(map(str, SIZES)) + " |\n|" + " --- |" * (len(SIZES) + 1))
    for name, mistake in models.MISTAKES.items():
        print(f"| {name} | {' | '.join(detection_rate(mistake, size) for size in SIZES)} |")
