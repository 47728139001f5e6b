"""Trying the other readings of a pair, and refusing it or saying so."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from evalkit._support.arrays import Mask
from evalkit.diagnosis.chance import NOTICE_LEVEL, REFUSAL_LEVEL, Suspicion
from evalkit.diagnosis.classes import Witnesses, class_suspicions
from evalkit.diagnosis.completeness import (
    copy_suspicions,
    missing_label_suspicions,
    repeat_suspicions,
    repeated_images,
    undetected_images,
)
from evalkit.diagnosis.layouts import FAULTS, layout_suspicions
from evalkit.diagnosis.scales import side_in_fractions
from evalkit.errors import InputError
from evalkit.pairing.evidence import AsWritten
from evalkit.pairing.pair import Pair
from evalkit.pairing.runs import find_runs
from evalkit.schema.dataset import Dataset
from evalkit.schema.notices import Notice

OVERRIDE = "--assume as-written scores it as it is"


def diagnosis(pair: Pair, written: AsWritten) -> tuple[Notice, ...]:
    """Raises InputError where another reading convinces."""
    convincing, doubts = judged(pair, partial(_suspicions, pair, written))
    if convincing:
        first = convincing[0]
        side = pair.truth if first.in_truth else pair.detections
        raise InputError(
            f"{side.origin}: {evidence_of(convincing)}. {OVERRIDE}. {_fix(convincing)}"
        )
    if small := side_in_fractions(pair):
        fix = ", or pass --assume fractions (and --images, for the sizes)"
        raise InputError(
            f"{small.origin}: nothing can match, as it seems that {FAULTS['fractions']}. Correct "
            f"the file{fix if small is pair.detections else ''}. {OVERRIDE}"
        )
    return (*map(as_notice, doubts), *repeated_images(pair.detections), *undetected_images(pair))


def _suspicions(pair: Pair, written: AsWritten, eligible: Mask | None) -> Iterator[Suspicion]:
    sampled = None if eligible is None else _one_frame_of_each_run(written.truth)
    sample, witnesses = written.sample(sampled), Witnesses.of(pair, eligible)
    yield from repeat_suspicions(sample)
    yield from copy_suspicions(witnesses)
    yield from layout_suspicions(sample)
    yield from class_suspicions(witnesses)
    yield from missing_label_suspicions(witnesses, eligible)


def judged(
    pair: Pair, suspicions: Callable[[Mask | None], Iterable[Suspicion]]
) -> tuple[list[Suspicion], list[list[Suspicion]]]:
    """The suspicions of the first kind that convinces, and those of each kind that raises doubt.

    `suspicions` gets the images that may have a say, or None for all.
    """
    kinds: dict[str, list[Suspicion]] = {}
    for each in suspicions(None):
        if each.chance <= NOTICE_LEVEL:
            kinds.setdefault(each.code, []).append(each)
    proven = _proven(each for kind in kinds.values() for each in kind)
    # The frames of a video repeat a model's mistakes, so they are one witness.
    if proven and not (eligible := _one_frame_of_each_run(pair.truth)).all():
        proven = _proven(suspicions(eligible))
    convincing = next((kind for code, kind in kinds.items() if code in proven), [])
    return convincing, list(kinds.values())


def _proven(suspicions: Iterable[Suspicion]) -> set[str]:
    return {each.code for each in suspicions if each.chance <= REFUSAL_LEVEL}


def _one_frame_of_each_run(truth: Dataset) -> Mask:
    is_first = np.zeros(len(truth.images), bool)
    is_first[np.unique(find_runs(truth), return_index=True)[1]] = True
    return is_first


def _fix(kind: Sequence[Suspicion]) -> str:
    options = " ".join(option for each in kind for option in each.options)
    return ". ".join(filter(None, [kind[0].advice, options and f"To read it so, add\n  {options}"]))


def evidence_of(kind: Sequence[Suspicion]) -> str:
    return f"it seems that {kind[0].fault}. Evidence: {'; '.join(each.shown for each in kind)}"


def as_notice(kind: Sequence[Suspicion]) -> Notice:
    message = f"Signs, too few to be sure, that {kind[0].fault}"
    count, examples = sum(each.agreeing for each in kind), tuple(each.shown for each in kind[:3])
    return Notice(
        kind[0].code, message, _fix(kind).replace("\n ", ""), count=count, examples=examples
    )
