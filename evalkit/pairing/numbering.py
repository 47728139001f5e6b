"""What the detections' class ids mean: the possible numberings, and choosing one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evalkit.adapters.class_names import CLASSES_SKIPPED, MOST_CLASSES, as_bare
from evalkit.adapters.known_names import COCO_IDS
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError, first_few
from evalkit.schema.classes import Classes
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import Id
from evalkit.schema.notices import Notice

NUMBERING = Notice(
    "class-numbering",
    "Class ids whose numbering was settled on the evidence",
    "State it with --class-offset",
)


class Numbering(NamedTuple):
    """One way to turn the detections' class ids into names."""

    names: Mapping[Id, str]
    description: str = ""

    def shifted(self, step: int) -> "Numbering":
        return Numbering({i - step: name for i, name in self.names.items() if isinstance(i, int)})

    def covers(self, ids: Sequence[Id]) -> bool:
        return all(id_ in self.names for id_ in ids)


def named_like(truth: Loaded, sides: Sequence[Loaded]) -> Loaded:
    """Ground truth that has only numbers takes its names from --names or from the detections."""
    classes = truth.classes
    if classes.named or truth.reading.offered:
        return with_settled_names(truth)
    if classes.numbering != "index":
        return truth
    for other in (side.classes for side in sides if side.classes.numbering == "index"):
        if len(other) >= len(classes) and other.named:
            classes = other
    if not classes.named:  # the labels need not use the model's last classes
        ids = {id_ for side in (truth, *sides) for id_ in side.classes.ids}
        largest = max((id_ for id_ in ids if isinstance(id_, int)), default=0)
        classes = Classes.bare(range(min(largest + 1, MOST_CLASSES)), "index")
    return truth.with_classes(classes, np.array(truth.classes.ids, int))


def with_settled_names(dataset: Loaded) -> Loaded:
    """Give bare ids the names from --names, where the ids alone show how they count."""
    classes, offered = dataset.classes, dataset.reading.offered
    if classes.named or offered is None:
        return dataset
    used = dataset.used_classes()
    numbering = settle(_index_numberings(offered, dataset), dataset, used, lambda _: 0)
    require_known(numbering, dataset, used, skip=False)
    row_of = {name: row for row, name in enumerate(offered)}
    rows = np.array([row_of.get(numbering.names.get(id_, ""), -1) for id_ in classes.ids], int)
    return dataset.with_classes(Classes.listed(offered), rows).noting(offered=None)


def numberings(truth: Loaded, found: Loaded) -> list[Numbering]:
    """The ways that the detections' classes could be meant."""
    labelled, classes, is_shifted = (
        truth.classes,
        found.classes,
        found.reading.shifted or found.reading.numbered,
    )
    as_written = Numbering(dict(zip(classes.ids, classes.names, strict=True)))
    if not len(found.boxes) or (classes.named and not as_bare(classes)):
        return [as_written]
    if (classes.named or found.reading.settled) and set(classes.names) & set(labelled.names):
        return [as_written]
    by_id = Numbering(
        dict(zip(labelled.ids, labelled.names, strict=True)), "as the ground truth's ids"
    )
    maybe_ids = [by_id] if labelled.numbering == "id" and not is_shifted else []
    if found.reading.offered is not None:
        return [*_index_numberings(found.reading.offered, found), *maybe_ids]
    if labelled.numbering == "none":
        if as_bare(labelled) or not len(labelled):
            return [as_written]
        raise InputError(
            f"{found.origin}: its classes are only numbers, and {truth.origin} has no class order "
            "for them to follow; give the model's class names, in order, with --names FILE"
        )
    if labelled.numbering == "id" and classes.numbering == "id":
        return [by_id._replace(description="")]
    options = _index_numberings(labelled.names, found)
    if not classes.named:
        return options
    # Names such as "0" and "1" are the numbers that count.
    number_of = dict(zip(classes.ids, (as_bare(classes) or classes).ids, strict=True))
    return [
        Numbering({id_: names[n] for id_, n in number_of.items() if n in names}, description)
        for names, description in [*options, *maybe_ids]
    ]


def _index_numberings(names: Sequence[str], found: Loaded) -> list[Numbering]:
    if found.classes.numbering == "index" or found.reading.shifted or found.reading.numbered:
        return [Numbering(dict(enumerate(names)))]
    options = [
        Numbering(dict(enumerate(names, start)), f"counting from {start}") for start in (0, 1)
    ]
    if len(names) == len(COCO_IDS):
        options.append(Numbering(dict(zip(COCO_IDS, names, strict=True)), "as COCO's 91 ids"))
    return options


def settle(
    options: list[Numbering], found: Dataset, used: list[int], evidence: Callable[[Numbering], int]
) -> Numbering:
    """The one numbering that fits the ids, or else the one under which far more boxes match."""
    ids = [found.classes.ids[row] for row in used]
    distinct = {tuple(map(option.names.get, ids)): option for option in reversed(options)}
    fitting = [option for option in distinct.values() if option.covers(ids)]
    if not fitting:
        return max(options, key=evidence) if len(options) > 1 else options[0]
    if len(fitting) == 1:
        return fitting[0]
    (second, _), (most, best) = sorted((evidence(o), at) for at, o in enumerate(fitting))[-2:]
    if most > 2 * second:
        return fitting[best]
    raise InputError(
        f"{found.origin}: its class ids ({first_few(ids)}) could be read "
        f"{' or '.join(option.description for option in reversed(fitting))}, and the boxes do not "
        "tell; pass --class-offset 0 if they count from 0, or --class-offset -1 if from 1"
    )


def require_known(
    numbering: Numbering, found: Loaded, used: list[int], *, skip: bool, offset: int = 0
) -> tuple[Notice, ...]:
    """Refuse ids that the numbering does not name, or say that they are skipped."""
    ids = [found.classes.ids[row] for row in used]
    unknown = [row for row, id_ in zip(used, ids, strict=True) if id_ not in numbering.names]
    notices = NUMBERING.counted(len(ids) if numbering.description else 0, [numbering.description])
    if not unknown:
        return notices
    boxes = np.isin(found.boxes.label, unknown)
    if skip:
        return notices + found.notice(CLASSES_SKIPPED, boxes)
    step = next((step for step in (-1, 1) if numbering.shifted(step).covers(ids)), 0)
    cause = (
        f"The ids seem to be off by one: pass --class-offset {step + offset}"
        if step
        else "If they are a model's own indices, give its class names with --names FILE"
    )
    known = list(numbering.names)
    span = first_few(known) if len(known) < 6 else f"{known[0]}, {known[1]}, ..., {known[-1]}"
    raise InputError(
        f"{found.place(int(boxes.argmax()))}: unknown class id "
        f"{first_few(found.classes.ids[row] for row in unknown)}; the known ids are {span}. "
        f"{cause}. To leave those boxes out, pass --unknown-classes skip"
    )
