"""Which classes and images of joined datasets are scored, and under which names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from evalkit._support.arrays import Mask, renumbering
from evalkit.adapters.choosing import (
    DETECTED,
    chosen_images,
    new_names,
    require_classes,
    table_of,
    with_images_chosen,
    with_names_in,
)
from evalkit.adapters.class_names import as_bare
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.pairing.pair import Pair
from evalkit.schema.classes import Classes
from evalkit.schema.naming import folded
from evalkit.schema.notices import Notice


def in_scope(
    truth: Loaded, sides: Sequence[Loaded], seen: Sequence[Mask], inputs: Inputs
) -> list[Pair]:
    """They all share their tables, before and after. `seen` has the images that each names."""
    if inputs.image_list is not None:
        truth, sides = _with_chosen_images(truth, sides, seen, inputs.image_list)
    if inputs.rename or inputs.drop or inputs.rename_detected:
        truth, sides = _renamed(truth, sides, inputs)
    if inputs.unknown_classes == "count":
        truth = truth.noting(unlisted=frozenset())
    pairs = [Pair(truth, replace(side, images=truth.images)) for side in sides]
    return pairs if truth.classes.named else _without_gaps(pairs)


def _with_chosen_images(
    truth: Loaded, sides: Sequence[Loaded], seen: Sequence[Mask], chosen: str | tuple[str, ...]
) -> tuple[Loaded, list[Loaded]]:
    notices: tuple[Notice, ...] = ()
    if chosen == DETECTED:
        kept = np.all(seen, axis=0)  # models are compared on the images that they all saw
        if not kept.any():
            raise InputError("--only-images detected leaves no image; check the detections")
    else:
        kept, notices = chosen_images(truth.images, chosen)
    rows = np.flatnonzero(kept)
    return with_images_chosen(truth, kept, notices), [side.take_images(rows) for side in sides]


def _renamed(truth: Loaded, sides: Sequence[Loaded], inputs: Inputs) -> tuple[Loaded, list[Loaded]]:
    old, rename, one_sided = truth.classes, inputs.rename or {}, inputs.rename_detected or {}
    if not any(side.reading.settled for side in sides):  # a result has had its changes
        offered = (name for side in sides for name in side.reading.model_names)
        require_classes([*rename, *inputs.drop, *one_sided], dict.fromkeys([*old.names, *offered]))
    is_listed = [name not in truth.reading.unlisted for name in old.names]
    # The labels' spelling of a name stands for a model's too.
    spelt = {folded(name): name for name in compress(old.names, is_listed)}

    def as_in_table(names: Iterable[str]) -> list[str]:
        return [name if name in old.names else spelt.get(folded(name), name) for name in names]

    rename = dict(zip(as_in_table(rename), rename.values(), strict=True))
    one_sided = dict(zip(as_in_table(one_sided), as_in_table(one_sided.values()), strict=True))
    drop = as_in_table(inputs.drop)
    changes = (tuple(rename.items()), tuple(drop), tuple(one_sided.items()))
    names = new_names(old.names, rename, drop)
    names = [
        n if listed or n is None else as_in_table([n])[0]
        for n, listed in zip(names, is_listed, strict=True)
    ]
    final = dict(zip(old.names, names, strict=True))
    require_classes(one_sided.values(), old.names)
    classes = table_of(old, names)
    listed = set(compress(names, is_listed))

    def changed(side: Loaded, new: Sequence[str | None]) -> Loaded:
        if side.reading.changes == changes:
            new = [name if name in classes.names else None for name in old.names]
        return with_names_in(side, classes, new).noting(changes=changes)

    truth = changed(truth, names).noting(unlisted=frozenset(classes.names) - listed)
    return truth, [
        changed(side, [final[one_sided.get(name, name)] for name in old.names]) for side in sides
    ]


def require_a_class_in_common(pair: Pair, inputs: Inputs) -> None:
    names, unlisted = pair.truth.classes.names, pair.truth.reading.unlisted
    listed = [name for name in names if name not in unlisted]
    if not unlisted or not listed or inputs.unknown_classes == "skip":
        return
    detected = [names[row] for row in pair.detections.used_classes()]
    known = set(map(folded, [*detected, *pair.detections.reading.model_names]))
    if detected and known.isdisjoint(map(folded, listed)):
        fix = "Check --names, or join them with --rename OLD=NEW"
        if as_bare(Classes.listed(listed, ordered=False)):
            fix = "Name the ground truth's numbers with --names FILE"
        raise InputError(
            f"{pair.detections.origin}: no class name in common with the ground truth: it has "
            f"{first_few(detected)}, and the ground truth has {first_few(listed)}. {fix}. To score "
            "them as all missed, pass --unknown-classes skip"
        )


def _without_gaps(pairs: list[Pair]) -> list[Pair]:
    """A number that has no name and no box is no class."""
    sides = [pairs[0].truth, *(each.detections for each in pairs)]
    used = np.array(sorted({row for side in sides for row in side.used_classes()}), int)
    table = pairs[0].truth.classes
    return [each.with_classes(table.take(used), renumbering(used, len(table))) for each in pairs]
