"""Readings that give the boxes other classes: two names for one class, or another order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import exp, log
from shlex import quote

import numpy as np

from evalkit._support.arrays import Ints, Mask, place_in_run, sort_with_rows
from evalkit.diagnosis.chance import Suspicion
from evalkit.errors import first_few
from evalkit.geometry.sweep import BestOverlaps, Overlaps, overlapping
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes
from evalkit.schema.naming import Id

OBJECTS_PER_CLASS, FEWEST_OBJECTS = 24, 600
DETECTIONS_PER_OBJECT = 2  # as many of the best ones have a say
# An honest model takes one class for another at most half the time.
HONEST_CONFUSION = 0.5
# Beyond chance, a reading must also be nearly always right.
PURITY = 0.8


@dataclass(frozen=True, eq=False)
class Witnesses:
    """Objects of every class, each with the best detection that lies on it, whatever its class."""

    pair: Pair
    objects: Boxes
    best: Boxes  # the detections that had a say
    finder: Ints  # (objects,) a row of those, or -1

    @classmethod
    def of(cls, pair: Pair, eligible: Mask | None = None) -> "Witnesses":
        truth, found = pair.truth.boxes, pair.detections.boxes
        usable = ~truth.crowd if eligible is None else ~truth.crowd & eligible[truth.image]
        rows = np.flatnonzero(usable)
        labels, order = sort_with_rows(truth.label[rows])
        each = max(OBJECTS_PER_CLASS, FEWEST_OBJECTS // max(len(pair.truth.classes), 1))
        step = np.maximum(np.bincount(labels) // each, 1)
        objects = truth.take(np.sort(rows[order[place_in_run(labels) % step[labels] == 0]]))

        spread = np.sort(found.score[:: len(found) // 2000 + 1])
        left_out = int(len(spread) * (1 - DETECTIONS_PER_OBJECT * len(truth) / max(len(found), 1)))
        confident = np.flatnonzero(
            found.score >= (spread[left_out - 1] if left_out > 0 else -np.inf)
        )
        best = found.take(_across_from(objects, found, confident, len(pair.truth.images)))
        finder = BestOverlaps(len(objects))
        rank = best.score - best.score.min(initial=0) + 1
        for pairs in overlapping(objects.xywh, objects.image, best.xywh, best.image, 0.5):
            finder.offer(Overlaps(pairs.detection, pairs.truth, rank[pairs.detection]))
        return cls(pair, objects, best, finder.truth)

    @cached_property
    def votes(self) -> Counter[tuple[int, int]]:
        """How many objects of each class were given each name, by (name, class)."""
        seen = self.finder >= 0
        named, labelled = self.best.label[self.finder[seen]], self.objects.label[seen]
        return Counter(zip(named.tolist(), labelled.tolist(), strict=True))


def _across_from(objects: Boxes, found: Boxes, rows: Ints, images: int) -> Ints:
    """Those of the rows that begin where, along x, a match for one of their image's objects can."""
    left, width = objects.xywh[:, 0], objects.xywh[:, 2]
    first, last = np.full(images, np.inf), np.full(images, -np.inf)
    np.minimum.at(first, objects.image, left - 1.01 * width)
    np.maximum.at(last, objects.image, left + width)
    rows = rows[np.isfinite(first).take(found.image.take(rows))]
    image, x = found.image.take(rows), found.xywh[rows, 0]
    near: Ints = rows[(x >= first.take(image)) & (x <= last.take(image))]
    return near


def class_suspicions(witnesses: Witnesses) -> Iterator[Suspicion]:
    by_name, by_class = Counter[int](), Counter[int]()
    for (name, label), count in witnesses.votes.items():
        by_name[name] += count
        by_class[label] += count
    # A name and a class go together if each has most of the other's witnesses.
    couples = {
        name: label
        for (name, label), count in sorted(witnesses.votes.items())
        if name != label and 2 * count > by_name[name] and 2 * count >= by_class[label]
    }
    if couples:
        yield from _synonyms(witnesses, couples, by_name, by_class)
        yield from _other_order(witnesses, couples, by_class)


def _synonyms(
    witnesses: Witnesses, couples: dict[int, int], by_name: Counter[int], by_class: Counter[int]
) -> Iterator[Suspicion]:
    """A name that the labels lack, on a class that the model never names."""
    pair, votes = witnesses.pair, witnesses.votes
    names, unlisted = pair.truth.classes.names, pair.truth.reading.unlisted
    nameless = by_class.keys() - pair.detections.used_classes()
    strangers = [name for name in by_name if names[name] in unlisted]
    for name, label in couples.items():
        count = votes[name, label]
        if names[name] in unlisted and label in nameless and 3 * count >= 2 * by_name[name]:
            # Its share on the other classes, with two made-up cases against too few witnesses.
            elsewhere = (by_name[name] - count + 2) / (votes.total() - by_class[label] + 4)
            yield Suspicion(
                "class-names-in-doubt",
                "the model has other names for classes of the labels",
                f"{names[name]} lies on {names[label]} in {count} of {by_class[label]} cases",
                count,
                by_class[label],
                elsewhere,
                max(len(nameless), len(strangers)),
                (f"--rename {quote(f'{names[name]}={names[label]}')}",),
            )


def _other_order(
    witnesses: Witnesses, couples: dict[int, int], by_class: Counter[int]
) -> Iterator[Suspicion]:
    """Classes that have changed places. One that only leans to another is honest confusion."""
    pair, votes = witnesses.pair, witnesses.votes
    names, numbers = pair.truth.classes.names, pair.detections.reading.numbers
    moves = {
        name: label
        for name, label in couples.items()
        if names[name] not in pair.truth.reading.unlisted or numbers
    }
    # A name has left its class only if that class has not kept it, and has taken another's place
    # only if that one's own name has moved on or is never said.
    said = set(pair.detections.used_classes())
    while True:
        kept = {
            name: label
            for name, label in moves.items()
            if (name in moves.values() or 2 * votes[name, name] < max(by_class[name], 1))
            and (label in moves or (bool(numbers) and label not in said))
        }
        if kept == moves:
            break
        moves = kept
    counts = [votes[couple] for couple in moves.items()]
    agreeing, trials = (
        sum(counts),
        sum(counts)
        + sum(
            votes[label, label] + (0 if name in moves.values() else votes[name, name])
            for name, label in moves.items()
        ),
    )
    if not moves or agreeing < PURITY * trials:
        return
    # A model that names at random does best by saying each name as often as its class occurs.
    guessing = exp(sum(count * log(count / agreeing) for count in counts) / agreeing)
    chance = max(guessing, HONEST_CONFUSION) if len(moves) > 1 else HONEST_CONFUSION
    lying = (f"{names[name]} lies on {names[label]}" for name, label in moves.items())
    shown = f"{first_few(lying, 4)}, in {agreeing} of {trials} sampled cases"

    steps = {
        _step(numbers.get(names[name]), numbers.get(names[label])) for name, label in moves.items()
    }
    is_shift = (
        steps in ({1}, {-1})
        and agreeing >= PURITY * votes.total()
        and len(moves) >= min(len(by_class), 2)
    )
    if is_shift and not pair.detections.reading.shifted:
        options, directions = (f"--class-offset {steps.pop()}",), 2
        if len(moves) > 1 and agreeing == votes.total() and not said.issuperset(moves.values()):
            # A class that is never said shows the direction, and chance has no favourite neighbour.
            chance, directions = HONEST_CONFUSION / 2, 1
        yield Suspicion(
            "class-order-in-doubt",
            "the classes are shifted by one",
            shown,
            agreeing,
            trials,
            chance,
            directions,
            options,
        )
        return
    yield Suspicion(
        "class-order-in-doubt",
        "the boxes match but the classes are in another order",
        shown,
        agreeing,
        trials,
        chance,
        max(len(by_class) // 2, 1),  # each class can change places with one other at a time
        tuple(f"--rename-detected {quote(f'{names[n]}={names[c]}')}" for n, c in moves.items()),
        "Better still, give the model's own class names, in its order, with --names FILE"
        if numbers
        else "",
    )


def _step(number: Id | None, meant: Id | None) -> int | None:
    return meant - number if isinstance(number, int) and isinstance(meant, int) else None
