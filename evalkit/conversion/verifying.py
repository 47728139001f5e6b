"""Reading an output back and comparing it with what was meant to be written."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evalkit.adapters.details import Details, details_of
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output
from evalkit.adapters.reading import inputs_of, load
from evalkit.errors import InputError
from evalkit.geometry.polygons import rectangle
from evalkit.options.inputs import ReadOptions
from evalkit.schema.columns import picked, values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import (
    ABSENT,
    MIRRORS,
    NOT_EXHAUSTIVE,
    PLACEHOLDERS,
    POINT_NAMES,
    flattened,
)
from evalkit.schema.naming import base_of

# Far inside 0.01 px, on images of any size.
TOLERANCE = {"pixels": 1e-4, "fractions": 1e-9}
TURNED_SLACK = {"pixels": 500, "fractions": 1e6}


def verify(dataset: Dataset, output: Output, format: Format) -> None:
    inputs = inputs_of(ReadOptions, {"voc_origin": output.voc_origin})
    try:
        back = load(output.path, inputs, format.name, as_detections=dataset.boxes.scored)
    except InputError as error:
        fault: str | None = str(error).replace(output.path, "the output")
    else:
        fault = _difference(dataset, output, back, "fields" in format.holds)
    if fault:
        raise InputError(f"--verify failed, so nothing was written: {fault}")


def _difference(meant: Dataset, output: Output, back: Dataset, holds_fields: bool) -> str | None:
    if len(back.boxes) != len(meant.boxes):
        return f"{len(meant.boxes):,} boxes were written and {len(back.boxes):,} read back"
    stems = [output.stems.get(row, stem) for row, stem in enumerate(meant.images.stems)]
    ours, theirs = _by_image(meant, stems), _by_image(back, back.images.stems)
    for (stem, objects), (other_stem, others) in zip(ours, theirs, strict=False):
        if stem != other_stem or len(objects) != len(others):
            return f"the boxes of {stem} read back differently"
        for one, other in zip(objects, others, strict=True):
            if what := _what_differs(one, other, meant.unit, exact=holds_fields):
                return f"the {what} of {stem} read back differently"
    if lost_key := _lost_key(meant, stems, back):
        return f"the field {lost_key} reads back differently"
    lost = Counter(map(base_of, stems)) - Counter(map(base_of, back.images.stems))
    return f"the image {next(iter(lost))} is not read back" if lost and meant.images.named else None


class _Object(NamedTuple):
    facts: tuple[str, bool, bool]
    numbers: list[float]  # its box and its score
    details: Details


def _by_image(dataset: Dataset, stems: Iterable[str]) -> list[tuple[str, list[_Object]]]:
    """Each image that has boxes, in an order that no format changes."""
    boxes, names = dataset.boxes, list(map(base_of, stems))
    labels = picked(dataset.classes.names, boxes.label)
    facts = zip(labels, boxes.crowd.tolist(), boxes.difficult.tolist(), strict=True)
    numbers = np.column_stack([boxes.xywh, np.nan_to_num(boxes.score, nan=-1)]).tolist()
    objects = map(_Object, facts, numbers, details_of(boxes, dataset.unit))
    images: dict[int, list[_Object]] = {}
    for image, each in zip(boxes.image.tolist(), objects, strict=True):
        images.setdefault(image, []).append(each)
    # DOTA's result files go class by class.
    listed = [(names[row], sorted(each, key=lambda o: o.facts[0])) for row, each in images.items()]
    return sorted(
        listed,
        key=lambda image: (
            image[0],
            [(o.facts, [round(n, 3) for n in o.numbers]) for o in image[1]],
        ),
    )


def _what_differs(meant: _Object, back: _Object, unit: str, *, exact: bool) -> str | None:
    ours, theirs = meant.details, back.details
    # A turned rectangle is rebuilt from its centre, its size and its angle.
    tolerance = TOLERANCE[unit] * (TURNED_SLACK[unit] if ours.oriented else 1)
    if meant.facts != back.facts or not _close(meant.numbers, back.numbers, tolerance):
        return "boxes"
    if not _same_outline(meant, back, tolerance):
        return "shapes"
    if not _close(_labelled_points(meant), _labelled_points(back), tolerance):
        return "keypoints"
    if _comparable(ours.attributes, exact) != _comparable(theirs.attributes, exact):
        return "attributes"
    return None


def _close(first: Sequence[float], second: Sequence[float], tolerance: float) -> bool:
    gaps = (abs(one - other) for one, other in zip(first, second, strict=False))
    return len(first) == len(second) and max(gaps, default=0) <= tolerance


def _same_outline(meant: _Object, back: _Object, tolerance: float) -> bool:
    ours, theirs = (each.details.mask or each.details.oriented for each in (meant, back))
    if ours == theirs or isinstance(ours, dict) or isinstance(theirs, dict):
        return ours == theirs
    rings = []
    for each in (meant, back):
        x, y, width, height, _ = each.numbers
        upright = rectangle(x, y, x + width, y + height)
        rings.append(each.details.rings or [each.details.oriented or upright])
    if list(map(len, rings[0])) != list(map(len, rings[1])):
        return False
    if len(rings[0][0]) == 8 and len(rings[0]) == 1:  # its corners may start anywhere
        one, other = (np.reshape(each[0], (4, 2)) for each in rings)
        return bool(np.abs(one[:, None] - other).max(axis=2).min(axis=1).max() <= tolerance)
    return all(map(partial(_close, tolerance=tolerance), *rings))


def _labelled_points(each: _Object) -> list[float]:
    points = enumerate(each.details.keypoints or ())
    return [n for at, (x, y, v) in points if v > 0 for n in (at, x, y, v)]


def _comparable(fields: Mapping[str, Any] | None, exact: bool) -> set[tuple[str, str]]:
    """Short of `exact`, a format may hold a value as text, and leave out a blank or a zero."""
    stated = flattened(fields).items()
    if exact:
        return {(name, repr(value)) for name, value in stated}
    texts = ((name, str(value).strip().lower().replace(".0", "")) for name, value in stated)
    blank = ("false", "0", "unspecified", "none", "")
    return {(name, "1" if text == "true" else text) for name, text in texts if text not in blank}


def _lost_key(meant: Dataset, stems: Sequence[str], back: Dataset) -> str | None:
    """A field of an image, a class or the dataset that did not come back."""

    def entries(dataset: Dataset, image_stems: Sequence[str]) -> set[tuple[str, str, str]]:
        images, classes = dataset.images, dataset.classes
        described = [
            *zip(
                map(base_of, image_stems),
                values_in(images.extras, "fields", len(images)),
                strict=True,
            ),
            *zip(classes.names, values_in(classes.extras, "fields", len(classes)), strict=True),
            ("", {k: v for k, v in dataset.fields.items() if k != PLACEHOLDERS}),
        ]
        # The lists of class ids follow the writer's own numbering.
        return {
            (owner, name, "" if name in (ABSENT, NOT_EXHAUSTIVE) else value)
            for owner, fields in described
            for name, value in _comparable(fields, True)
            if name not in (POINT_NAMES, MIRRORS)
        }

    lost = entries(meant, stems) - entries(back, back.images.stems)
    return min(name for _, name, _ in lost) if lost else None
