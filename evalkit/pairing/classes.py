"""What the detections' class ids mean: the possible readings, and choosing one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalkit.dataset import Classes, Dataset
from evalkit.errors import InputError, some
from evalkit.formats.class_names import CLASSES_SKIPPED, MOST_CLASSES, as_bare
from evalkit.naming import Id
from evalkit.notices import Notice
from evalkit.options import Inputs

COCO_IDS = [id_ for id_ in range(1, 91) if id_ not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

NUMBERING = Notice(
    "class-numbering",
    "Class ids whose numbering was settled on the evidence",
    "State it with --class-offset",
)


class Reading(NamedTuple):
    """One way to turn the detections' class ids into names."""

    names: Mapping[Id, str]
    description: str = ""

    def shifted(self, step: int) -> "Reading":
        return Reading({i - step: name for i, name in self.names.items() if isinstance(i, int)})

    def covers(self, ids: Sequence[Id]) -> bool:
        return all(id_ in self.names for id_ in ids)


def used_rows(dataset: Dataset) -> list[int]:
    used = np.zeros(len(dataset.classes), bool)
    used[dataset.boxes.label] = True
    rows: list[int] = np.flatnonzero(used).tolist()
    return rows


def named_like(truth: Dataset, sides: Sequence[Dataset]) -> Dataset:
    """Ground truth that has only numbers takes its names from --names or from the detections."""
    own = truth.classes
    if own.named or own.offered:
        return with_settled_names(truth)
    if own.numbering != "index":
        return truth
    for other in (side.classes for side in sides if side.classes.numbering == "index"):
        if len(other) >= len(own):
            own = other if other.named or not own.named else own
    largest = max((i for s in sides for i in s.classes.ids if isinstance(i, int)), default=0)
    if not own.named:  # the labels need not use the model's last classes
        own = Classes.bare(range(max(len(truth.classes), min(largest + 1, MOST_CLASSES))), "index")
    return replace(truth, classes=own)


def with_settled_names(dataset: Dataset) -> Dataset:
    """Give bare ids the names from --names, where the ids alone show how they count."""
    classes = dataset.classes
    if classes.named or classes.offered is None:
        return dataset
    used = used_rows(dataset)
    reading = settle(_index_readings(classes.offered, classes), dataset, used, lambda _: 0)
    require_known(reading, dataset, used, Inputs())
    named = Classes.listed(classes.offered)
    row_of = {name: row for row, name in enumerate(named.names)}
    label = np.array([row_of.get(reading.names.get(id_, ""), -1) for id_ in classes.ids], int)
    return replace(dataset, classes=named, boxes=dataset.boxes.moved(labels=label))


def readings(truth: Dataset, found: Dataset) -> list[Reading]:
    """The ways that the detections' classes could be meant."""
    own, classes = truth.classes, found.classes
    as_written = Reading(dict(zip(classes.ids, classes.names, strict=True)))
    if not len(found.boxes) or (classes.named and not as_bare(classes)):
        return [as_written]
    if classes.named and set(classes.names) & set(own.names):
        return [as_written]
    by_id = Reading(
        {own.ids[row]: own.names[row] for row in own.real_rows}, "as the ground truth's ids"
    )
    if classes.offered is not None:
        also = [by_id] if own.numbering == "id" and not classes.shifted else []
        return [*_index_readings(classes.offered, classes), *also]
    if own.numbering == "none":
        if as_bare(own) or not len(own):
            return [as_written]
        raise InputError(
            f"{found.origin}: its classes are only numbers, and {truth.origin} has no class order "
            "for them to follow; give the model's class names, in order, with --names FILE"
        )
    if own.numbering == "id" and classes.numbering == "id":
        return [by_id._replace(description="")]
    options = _index_readings([own.names[row] for row in own.real_rows], classes)
    if classes.named:  # names such as "0" and "1"
        options += [by_id] * (own.numbering == "id" and not classes.shifted)
        bare = (as_bare(classes) or classes).ids
        return [
            option._replace(
                names={
                    id_: option.names[b]
                    for id_, b in zip(classes.ids, bare, strict=True)
                    if b in option.names
                }
            )
            for option in options
        ]
    return options


def _index_readings(names: Sequence[str], classes: Classes) -> list[Reading]:
    if classes.numbering == "index" or classes.shifted:
        return [Reading(dict(enumerate(names)))]
    options = [Reading(dict(enumerate(names, start)), f"counting from {start}") for start in (0, 1)]
    if len(names) == len(COCO_IDS):
        options.append(Reading(dict(zip(COCO_IDS, names, strict=True)), "as COCO's 91 ids"))
    return options


def settle(
    options: list[Reading], found: Dataset, used: list[int], evidence: Callable[[Reading], int]
) -> Reading:
    """The one reading that fits the ids, or else the one under which far more boxes match."""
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
        f"{found.origin}: its class ids ({some(ids)}) could be read "
        f"{' or '.join(option.description for option in reversed(fitting))}, and the boxes do not "
        "tell; pass --class-offset 0 if they count from 0, or --class-offset -1 if from 1"
    )


def possible_shifts(
    reading: Reading, classes: Classes, used: list[int], inputs: Inputs
) -> dict[int, Reading]:
    """The reading with the ids off by one, each way that the ids allow."""
    if not classes.by_position or classes.shifted:
        return {}
    ids = [classes.ids[row] for row in used]
    shifts = {step: reading.shifted(step) for step in (-1, 1)}
    return {
        step: s for step, s in shifts.items() if inputs.unknown_classes == "skip" or s.covers(ids)
    }


def require_known(
    reading: Reading, found: Dataset, used: list[int], inputs: Inputs
) -> tuple[Notice, ...]:
    """Refuse ids that the reading does not name, or say that they are skipped."""
    ids = [found.classes.ids[row] for row in used]
    unknown = [row for row, id_ in zip(used, ids, strict=True) if id_ not in reading.names]
    notices = NUMBERING.counted(len(ids) * bool(reading.description), [reading.description])
    if not unknown:
        return notices
    boxes = np.isin(found.boxes.label, unknown)
    if inputs.unknown_classes == "skip":
        return notices + found.notice(CLASSES_SKIPPED, boxes)
    step = next((step for step in (-1, 1) if reading.shifted(step).covers(ids)), 0)
    cause = (
        f"The ids seem to be off by one: pass --class-offset {step + (inputs.class_offset or 0)}"
        if step
        else "If they are a model's own indices, give its class names with --names FILE"
    )
    known = list(reading.names)
    span = some(known) if len(known) < 6 else f"{known[0]}, {known[1]}, ..., {known[-1]}"
    raise InputError(
        f"{found.place(int(boxes.argmax()))}: unknown class id "
        f"{some(found.classes.ids[row] for row in unknown)}; the known ids are {span}. {cause}. "
        "To leave those boxes out, pass --unknown-classes skip"
    )
