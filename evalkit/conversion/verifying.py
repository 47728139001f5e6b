"""Reading an output back and comparing it with what was meant to be written."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evalkit._support.arrays import stable_order
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output
from evalkit.adapters.reading import inputs_of, load
from evalkit.errors import InputError
from evalkit.options.inputs import ReadOptions
from evalkit.schema.boxes import SHAPES
from evalkit.schema.columns import values_in
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import ABSENT, NOT_EXHAUSTIVE, PLACEHOLDERS, REPEATS
from evalkit.schema.naming import base_of

# Far inside 0.01 px, on images of any size.
TOLERANCE = {"pixels": 1e-4, "fractions": 1e-9}


def verify(dataset: Dataset, output: Output, format: Format) -> None:
    inputs = inputs_of(ReadOptions, {"voc_origin": output.voc_origin})
    try:
        back = load(output.path, inputs, format.name, as_detections=dataset.boxes.scored)
    except InputError as error:
        fault: str | None = str(error).replace(output.path, "the output")
    else:
        fault = _difference(dataset, output, back)
    if fault:
        raise InputError(f"--verify failed, so nothing was written: {fault}")


def _difference(meant: Dataset, output: Output, back: Dataset) -> str | None:
    if len(back.boxes) != len(meant.boxes):
        return f"{len(meant.boxes):,} boxes were written and {len(back.boxes):,} read back"
    stems = [output.stems.get(row, stem) for row, stem in enumerate(meant.images.stems)]
    ours, theirs = _by_image(meant, stems), _by_image(back, back.images.stems)
    for (stem, facts, numbers), (other_stem, other_facts, others) in zip(
        ours, theirs, strict=False
    ):
        same = (stem, facts) == (other_stem, other_facts)
        if not same or not np.allclose(numbers, others, 0, TOLERANCE[meant.unit], equal_nan=True):
            return f"the boxes of {stem} read back differently"
    if lost_key := _lost_key(meant, stems, back):
        return f"the field {lost_key} reads back differently"
    lost = Counter(map(base_of, stems)) - Counter(map(base_of, back.images.stems))
    return f"the image {next(iter(lost))} is not read back" if lost and meant.images.named else None


def _by_image(
    dataset: Dataset, stems: Iterable[str]
) -> list[tuple[str, list[object], list[list[float]]]]:
    """Each image that has boxes, in an order that no format changes."""
    boxes, names = dataset.boxes.take(stable_order(dataset.boxes.image)), list(map(base_of, stems))
    images: dict[int, tuple[str, list[object], list[list[float]]]] = {}
    columns = (
        boxes.image,
        boxes.label,
        boxes.crowd,
        boxes.difficult,
        np.column_stack([boxes.xywh, boxes.score]),
    )
    extras = zip(
        *(values_in(boxes.extras, name, len(boxes)) for name in (*SHAPES, "fields")), strict=True
    )
    rows = zip(*(column.tolist() for column in columns), extras, strict=True)
    for image, label, crowd, difficult, numbers, (*shapes, fields) in rows:
        _, facts, values = images.setdefault(image, (names[image], [], []))
        facts.append((dataset.classes.names[label], crowd, difficult, shapes, _comparable(fields)))
        values.append(numbers)
    return sorted(
        images.values(), key=lambda image: (image[0], str(image[1]), np.round(image[2], 3).tolist())
    )


def _comparable(fields: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """Without those that only repeat a column."""
    stated = (fields or {}).items()
    return sorted((k, repr(v)) for k, v in stated if k not in ("segmentation", *REPEATS))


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
            for name, value in _comparable(fields)
        }

    lost = entries(meant, stems) - entries(back, back.images.stems)
    return min(name for _, name, _ in lost) if lost else None
