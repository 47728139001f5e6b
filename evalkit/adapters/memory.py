"""Datasets from arrays in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit._support.keywords import with_call_explained
from evalkit.adapters.class_names import class_list
from evalkit.adapters.loaded import Loaded, Reading
from evalkit.adapters.reading import checked, inputs_of
from evalkit.adapters.source import Source
from evalkit.errors import InputError, first_few
from evalkit.geometry.layouts import to_xywh
from evalkit.options.inputs import Layout, Names, ReadOptions
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.schema.naming import Id, canonical_id, id_order


def as_array(values: Any) -> NDArray[Any]:
    """From a list, an array or a torch tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    return np.asarray(values)


@with_call_explained
def from_arrays(
    image: ArrayLike,
    label: ArrayLike,
    boxes: ArrayLike,
    score: ArrayLike | None = None,
    *,
    layout: Layout = "xyxy",
    names: Names | None = None,
    images: Sequence[Id] | Mapping[Any, tuple[float, float]] = (),
    fractions: bool = False,
    crowd: ArrayLike | None = None,
    difficult: ArrayLike | None = None,
    area: ArrayLike | None = None,
) -> Dataset:
    """A dataset from columns with one row per box.

    `image` holds file names or ids, and `label` class names or numbers, which `names` may name.
    `images` lists every image, so also those without boxes; as a mapping it gives their sizes.
    """
    optional = {"score": score, "crowd": crowd, "difficult": difficult, "area": area}
    try:
        given = {name: as_array(column) for name, column in optional.items() if column is not None}
        coordinates = as_array(boxes)
        if coordinates.size and coordinates.shape[1:] != (4,):
            raise ValueError(f"boxes has the shape {coordinates.shape}, not (N, 4)")
        xywh = to_xywh(coordinates, layout)
        keys, image_row = np.unique(as_array(image), return_inverse=True)
        labels, label_row = np.unique(as_array(label), return_inverse=True)
        for name, column in {"image": image_row, "label": label_row, **given}.items():
            if column.shape != (len(xywh),):
                raise ValueError(f"{name} has the shape {column.shape} for {len(xywh)} boxes")
        copies = {name: column.astype(float) for name, column in given.items()}
        table, image_rows = _image_table(keys.tolist(), images)
    except (ValueError, TypeError) as error:
        raise InputError(f"the arrays do not describe boxes: {error}") from None

    classes, class_rows = _class_table(labels.tolist(), names)
    made = Boxes.of(
        np.take(image_rows, image_row), np.take(class_rows, label_row), xywh, extras=None, **copies
    )
    dataset = Dataset(table, classes, made, "fractions" if fractions else "pixels")
    source = Source(dataset.origin, inputs_of(ReadOptions, {}))
    return checked(Loaded.of(dataset, Reading(layout=layout)), source)


def _image_table(
    keys: list[Any], listed: Sequence[Id] | Mapping[Any, Any]
) -> tuple[Images, list[int]]:
    def key_of(value: Any) -> Id:
        return (
            value.replace("\\", "/")
            if isinstance(value, str)
            else canonical_id(float(value) if isinstance(value, float) else int(value))
        )

    size = {key_of(key): listed[key] if isinstance(listed, Mapping) else (0, 0) for key in listed}
    table = sorted({*size, *map(key_of, keys)}, key=id_order)
    named = all(isinstance(key, str) for key in table)
    sizes = [size.get(key, (0, 0)) for key in table]
    images = Images.of(list(map(str, table)), sizes, ids=None if named else table)
    row_of = {key: row for row, key in enumerate(table)}
    return images, [row_of[key_of(key)] for key in keys]


def _class_table(labels: list[Any], names: Names | None) -> tuple[Classes, list[int]]:
    in_words = any(isinstance(label, str) for label in labels)
    keys: list[Id] = labels if in_words else [canonical_id(label) for label in labels]
    if names is None:
        classes = Classes.listed(labels, ordered=False) if in_words else Classes.bare(keys, "id")
    else:
        by_id = class_list(names, None).by_id
        classes = Classes(
            tuple(by_id.values()),
            tuple(by_id),
            "index"
            if list(by_id) == list(range(len(by_id))) and not isinstance(names, Mapping)
            else "id",
        )
    row_of = {key: row for row, key in enumerate(classes.names if in_words else classes.ids)}
    if unknown := [key for key in keys if key not in row_of]:
        raise InputError(
            f"the label {first_few(unknown)} has no name; names covers {first_few(row_of)}"
        )
    return classes, [row_of[key] for key in keys]
