"""`convert`: read, change and write."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from evalkit._support.keywords import with_call_explained
from evalkit.adapters.choosing import as_chosen
from evalkit.adapters.class_names import CLASSES_SKIPPED
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.merging import merge_loaded
from evalkit.adapters.reading import Data, changed, inputs_of, load, several
from evalkit.adapters.repairs import on_its_own
from evalkit.conversion import changes
from evalkit.conversion.fixes import with_fixes
from evalkit.conversion.pictures import with_unlabelled_settled
from evalkit.conversion.writing import Conversion, writable, write_dataset
from evalkit.diagnosis.path import read_pairs
from evalkit.errors import InputError
from evalkit.options.functions import ConvertOptions
from evalkit.options.inputs import Inputs, PathLike
from evalkit.pairing.class_table import ONLY_DETECTED
from evalkit.pairing.numbering import with_settled_names
from evalkit.schema.dataset import Dataset


@with_call_explained
def convert(
    source: Data | Sequence[PathLike | Dataset],
    destination: PathLike,
    to: str,
    **options: Unpack[ConvertOptions],
) -> Conversion:
    """Convert a source, or merge a list of them, into the format `to`.

    With `ids_from`, the source is detections and takes that ground truth's images and classes; as
    COCO it becomes a results list in its ids. See also `write`.
    """
    inputs = inputs_of(ConvertOptions, options)
    writable(to, os.fspath(destination), overwrite=inputs.overwrite)
    sources = several(source)
    if inputs.ids_from is None:
        if pairing := [name for name in ("gt_format", "dets_format") if getattr(inputs, name)]:
            raise InputError(
                f"{pairing[0]} goes with ids_from; name the source's format with --from"
            )
        parts = [on_its_own(load(each, inputs, inputs.source_format), inputs) for each in sources]
        dataset = as_chosen(merge_loaded(list(map(with_settled_names, parts))), inputs)
    elif len(sources) > 1:
        raise InputError("--ids-from takes one source of detections")
    else:
        dataset = _paired(sources[0], inputs, in_pixels=to == "coco")

    if inputs.fixes is not None:
        dataset = with_fixes(dataset, inputs.fixes, inputs.encoding)
    rename = inputs.rename or {}
    if inputs.class_list and inputs.ids_from is None:
        kept = [
            rename.get(name, name) for name in inputs.class_list.names if name not in inputs.drop
        ]
        order = list(dict.fromkeys(kept)) if rename else kept
        dataset = changes.in_class_order(
            dataset, order, skip_others=inputs.unknown_classes == "skip"
        )
    if inputs.ids_from is not None and to == "coco" and not inputs.drop_scores:
        dataset = _as_results(dataset)
    dataset = with_unlabelled_settled(dataset, inputs)
    if inputs.val_fraction is not None:
        dataset = changes.with_validation_split(dataset, inputs.val_fraction, inputs.seed)
    if inputs.whole_pixels:
        dataset = changes.in_whole_pixels(dataset)
    if not len(dataset.images) and inputs.ids_from is None and dataset.images.named:
        raise InputError(f"{dataset.origin}: holds no labels to convert")
    return write_dataset(dataset, os.fspath(destination), to, inputs)


def _paired(detections: Data, inputs: Inputs, *, in_pixels: bool) -> Loaded:

    inputs = changed(inputs, dets_format=inputs.source_format or inputs.dets_format)
    (pair,) = read_pairs(inputs.ids_from, [detections], inputs)
    pair = pair.in_pixels("writing a results list") if in_pixels else pair
    found, labels = pair.detections, pair.truth.reading
    # The ground truth lends its tables, but its fields are not the detections' to lose.
    return replace(
        found, images=replace(found.images, extras={}), classes=replace(found.classes, extras={})
    ).noting(
        files=found.reading.files + labels.files, searched=found.reading.searched | labels.searched
    )


def _as_results(found: Loaded) -> Loaded:
    images, classes = found.images, found.classes
    if images.ids is None or classes.numbering != "id":
        raise InputError(
            "the ground truth has no COCO ids for a results list to use; convert it to COCO "
            "first, and give that file to --ids-from"
        )
    known = np.array([not str(id_).startswith(ONLY_DETECTED) for id_ in classes.ids], bool)
    known = known[found.boxes.label]
    ids, names = tuple(map(str, images.ids)), tuple(map(str, classes.ids))
    return replace(
        found.with_notices(found.notice(CLASSES_SKIPPED, ~known)),
        images=replace(images, names=ids, stems=ids, splits={}),
        classes=replace(classes, names=names, named=False, extras={}),
        boxes=found.boxes.where(known),
    )
