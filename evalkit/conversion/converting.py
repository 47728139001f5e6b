"""`convert`: read, change and write."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalkit.conversion import changes
from evalkit.conversion.writing import Conversion, writable, write
from evalkit.dataset import Dataset
from evalkit.errors import InputError
from evalkit.formats.class_names import CLASSES_SKIPPED, read_names
from evalkit.formats.reading import Data, load, several
from evalkit.merging import merge
from evalkit.options import Inputs, PathLike
from evalkit.pairing import read_pairs
from evalkit.pairing.class_table import ONLY_DETECTED
from evalkit.pairing.classes import with_settled_names
from evalkit.pairing.scores import with_default_score


def convert(
    source: Data | Sequence[PathLike | Dataset],
    destination: PathLike,
    to: str,
    *,
    source_format: str | None = None,
    rename: Mapping[str, str] | None = None,
    drop: Collection[str] = (),
    val_fraction: float | None = None,
    seed: int = 0,
    whole_pixels: bool = False,
    ids_from: Data | None = None,
    overwrite: bool = False,
    pictures: str | None = None,
    strict: bool = False,
    verify: bool = False,
    **options: Any,
) -> Conversion:
    """Convert a source, or merge a list of them, into the format `to`.

    With `ids_from`, the source is detections and takes that ground truth's images and classes; as
    COCO it becomes a results list in its ids. `options` are input options. See also `write`.
    """
    inputs = Inputs(**options)
    writable(to, os.fspath(destination), overwrite=overwrite)
    sources = several(source)
    if ids_from is None:
        parts = [load(each, inputs, source_format) for each in sources]
        dataset = merge([with_settled_names(with_default_score(part, inputs)) for part in parts])
    elif len(sources) > 1:
        raise InputError("--ids-from takes one source of detections")
    else:
        inputs = replace(inputs, dets_format=source_format or inputs.dets_format)
        dataset = _in_ids_of(ids_from, sources[0], inputs, bare=to == "coco")

    dataset = changes.with_classes_changed(
        dataset, rename or {}, [drop] if isinstance(drop, str) else drop
    )
    if inputs.names is not None and ids_from is None:
        order = [
            (rename or {}).get(n, n)
            for n in read_names(inputs.names, inputs.encoding)
            if n not in drop
        ]
        order = list(dict.fromkeys(order)) if rename else order
        dataset = changes.in_class_order(
            dataset, order, skip_others=inputs.unknown_classes == "skip"
        )
        if isinstance(inputs.names, str | os.PathLike):
            dataset = replace(dataset, files=(*dataset.files, os.fspath(inputs.names)))
    if val_fraction is not None:
        dataset = changes.with_validation_split(dataset, val_fraction, seed)
    if whole_pixels:
        dataset = changes.in_whole_pixels(dataset)
    if not len(dataset.images) and ids_from is None and dataset.images.named:
        raise InputError(f"{dataset.origin}: holds no labels to convert")
    return write(
        dataset,
        destination,
        to,
        overwrite=overwrite,
        pictures=pictures,
        strict=strict,
        verify=verify,
        voc_origin=inputs.voc_origin,
    )


def _in_ids_of(truth: Data, detections: Data, inputs: Inputs, *, bare: bool) -> Dataset:
    (pair,) = read_pairs(truth, [detections], inputs)
    pair = pair.in_pixels("writing a results list") if bare else pair
    found = replace(pair.detections, files=pair.detections.files + pair.truth.files)
    if not bare:
        return found
    images, classes = found.images, found.classes
    if images.ids is None or classes.numbering != "id":
        raise InputError(
            f"{pair.truth.origin}: has no COCO ids for a results list to use; convert it to COCO "
            "first, and give that file to --ids-from"
        )
    known = np.array([not str(id_).startswith(ONLY_DETECTED) for id_ in classes.ids], bool)
    known = known[found.boxes.label]
    ids, names = tuple(map(str, images.ids)), tuple(map(str, classes.ids))
    return replace(
        found.with_notices(found.notice(CLASSES_SKIPPED, ~known)),
        images=replace(images, names=ids, stems=ids, splits={}, named=False),
        classes=replace(classes, names=names, named=False),
        boxes=found.boxes.where(known),
    )
