"""Reading an output back and comparing it with what was meant to be written."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from evalkit.arrays import stable_order
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.formats.base import Format
from evalkit.formats.output import Output
from evalkit.formats.reading import load
from evalkit.naming import base_of
from evalkit.options import Inputs

# Far inside 0.01 px, on images of any size.
TOLERANCE = {"pixels": 1e-4, "fractions": 1e-9}


def verify(dataset: Dataset, output: Output, format: Format) -> None:
    inputs = Inputs(voc_origin=output.voc_origin)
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
    for image, label, crowd, difficult, numbers in zip(*(c.tolist() for c in columns), strict=True):
        _, facts, values = images.setdefault(image, (names[image], [], []))
        facts.append((dataset.classes.names[label], crowd, difficult))
        values.append(numbers)
    return sorted(
        images.values(), key=lambda image: (image[0], str(image[1]), np.round(image[2], 3).tolist())
    )
