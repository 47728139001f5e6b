"""Reading COCO JSON: datasets, results lists, and folders of per-split files."""

import mmap
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from evalkit.dataset import Dataset
from evalkit.errors import InputError, some
from evalkit.formats.base import Format
from evalkit.formats.coco_records import (
    Decoder,
    Records,
)
from evalkit.formats.coco_sharing import results_span, shared_decoding
from evalkit.formats.coco_tables import Document, dataset_of
from evalkit.formats.coco_writer import write_coco
from evalkit.formats.json_files import Buffer, decoded, explained
from evalkit.formats.sample import HEAD_BYTES, Sample
from evalkit.formats.source import Source, folders_near
from evalkit.merging import merge

# COCO's own folder also holds these, for the same images.
OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def is_coco(file: Sample) -> bool:
    if file.has(r"\A\s*\["):
        is_result = file.has_key("image_id") and file.has_key("category_id", "bbox")
        return (is_result and not file.has_key("from_name")) or file.has(r"\A\s*\[\s*\]")
    # A long list of categories or licences can fill the whole sample.
    fills_sample = len(file.head) > HEAD_BYTES // 4 and file.has_key("categories", "licenses")
    return file.has(r"\A\s*\{") and (file.has(r'"(images|annotations)"\s*:\s*\[') or fills_sample)


def read_coco(source: Source) -> Dataset:
    paths = source.paths("json", like=is_coco)
    if any(os.path.basename(path).startswith("instances_") for path in paths):
        paths = [path for path in paths if not os.path.basename(path).startswith(OTHER_TASKS)]
    parts = []
    for path in paths:
        with source.reading(path):
            split = source.split_named_by(path)
            if not split and len(paths) > 1:
                split = _split_of_sibling(source, path)
            document, records = decoded(path, source.inputs.encoding, partial(_decode, path))
            part = dataset_of(document, records, path, split, source)
            folders = (folders_near(os.path.dirname(path), split),) * len(part.images)
            parts.append(replace(part, images=replace(part.images, folders=folders)))
    if len({(part.boxes.scored, part.images.named) for part in parts if len(part.boxes)}) > 1:
        raise InputError(
            f"{source.path}: holds both labels and detections ({some(paths)}); name one file"
        )
    return merge(parts, keep_ids=True)


def _split_of_sibling(source: Source, path: str) -> str:
    return os.path.relpath(path, source.root).rpartition(".")[0].rpartition("instances_")[2]


def from_coco(data: Any, source: Source) -> Dataset:
    """From a COCO dict, a results list, or a pycocotools object."""
    data = getattr(data, "dataset", data)
    if not isinstance(data, dict | list | tuple):
        raise TypeError(f"expected a path, a Dataset or COCO data, not {type(data).__name__}")
    try:
        text = msgspec.json.encode(_with_text_masks(data), enc_hook=lambda array: array.tolist())
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the COCO data holds a value that JSON cannot: {error}") from None
    document, records = explained(source.path, text, partial(_decode, source.path))
    return replace(dataset_of(document, records, source.path, "", source), format="coco")


def _with_text_masks(data: Any) -> Any:
    """pycocotools holds packed masks as bytes, which would be encoded as base64."""
    if isinstance(data, dict):
        return {**data, "annotations": _with_text_masks(data.get("annotations") or [])}
    records = list(data)
    for at, record in enumerate(records):
        mask = record.get("segmentation")
        if isinstance(mask, dict) and isinstance(mask.get("counts"), bytes):
            records[at] = {**record, "segmentation": {**mask, "counts": mask["counts"].decode()}}
    return records


def _decode(path: str, data: Buffer) -> tuple[Document, list[Records]]:
    document, span = Document(), results_span(data)
    if span is None:
        if re.match(rb"\s*\[", data):
            raise msgspec.DecodeError("the array is not closed")
        document = msgspec.json.decode(data, type=Document, strict=False)
        array = memoryview(document.annotations)
        if bytes(array[:1]) != b"[":
            if bytes(array) != b"null" or document.images is None:
                raise msgspec.ValidationError("there is no list of annotations")
            return document, []
        # Raw is a view of the data, so its address tells where in the file the array lies.
        inner, outer = (np.frombuffer(buffer, np.uint8).ctypes.data for buffer in (array, data))
        span = slice(inner - outer + 1, inner - outer + len(array) - 1)
    if isinstance(data, mmap.mmap):
        # On a bad cut start over; and on a fault too, to learn its record's true number.
        with suppress(msgspec.DecodeError):
            return document, shared_decoding(path, data, span).results(f"Reading {path}")
    return document, [Decoder().decode(memoryview(data)[span])]


FORMATS = [
    Format(
        "coco",
        "COCO JSON: a dataset, a results list or a folder of splits",
        ("json",),
        is_coco,
        read_coco,
        write_coco,
        holds=(
            "scores",
            "crowd",
            "difficult",
            "areas",
            "splits",
            "empty images",
            "unused classes",
            "spaces",
            "overhang",
        ),
        writes="either",
        label_paths=("annotations/instances_*",),
    )
]
