"""Reading COCO JSON: datasets, results lists, and folders of per-split files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from evalkit.adapters.coco.records import (
    Decoder,
    Records,
)
from evalkit.adapters.coco.sharing import results_span, shared_decoding
from evalkit.adapters.coco.tables import Document, dataset_of
from evalkit.adapters.coco.writer import SHELVES, write_coco
from evalkit.adapters.folders import folders_near
from evalkit.adapters.format import Format
from evalkit.adapters.merging import merge
from evalkit.adapters.parsing.json_files import decoded, explained
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.errors import InputError, first_few
from evalkit.schema.boxes import Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.storage.files import File, HeldFile
from evalkit.storage.pictures import Home
from evalkit.storage.store import HEAD_BYTES

# COCO's own folder also holds these, for the same images.
OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_", "labels_")


def is_coco(file: Sample) -> bool:
    if file.has(r"\A\s*\["):
        is_result = file.has_key("image_id") and file.has_key("category_id", "category_name")
        is_result &= not file.has_key("xmin", "x_min", "x1", "annotations", "objects")
        return (is_result and not file.has_key("from_name")) or file.has(r"\A\s*\[\s*\]")
    # A long list of categories or licences can fill the whole sample.
    fills_sample = len(file.head) > HEAD_BYTES // 4 and file.has_key("categories", "licenses")
    if file.has(r"\A\s*\{.*\}\s*\n\s*\{"):  # JSON Lines
        return False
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
            document, records = decoded(
                source.open(path), source.inputs.encoding, partial(_decode, source)
            )
            folder = os.path.dirname(path) if source.is_folder else source.root
            home = Home(path, folders_near(source.store, folder or ".", split))
            parts.append(dataset_of(document, records, home, split, source))
    if len({(part.boxes.scored, part.images.named) for part in parts if len(part.boxes)}) > 1:
        raise InputError(
            f"{source.path}: holds both labels and detections ({first_few(paths)}); name one file"
        )
    if not parts:
        return Dataset(Images.of([]), Classes.listed([]), Boxes.of([], [], []))
    return merge(parts, keep_ids=True)


def _split_of_sibling(source: Source, path: str) -> str:
    return os.path.relpath(path, source.root).rpartition(".")[0].rpartition("instances_")[2]


def from_coco(data: Any, source: Source) -> Dataset:
    """From a COCO dict or a results list."""
    try:
        text = msgspec.json.encode(_with_text_masks(data), enc_hook=lambda array: array.tolist())
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"the COCO data holds a value that JSON cannot: {error}") from None
    document, records = explained(HeldFile(source.path, text), partial(_decode, source))
    return dataset_of(document, records, Home(source.path), "", source)


def _with_text_masks(data: Any) -> Any:
    """pycocotools holds packed masks as bytes, which would be encoded as base64."""
    if isinstance(data, Mapping):
        return {**data, "annotations": _with_text_masks(data.get("annotations") or [])}
    records = list(data)
    for at, record in enumerate(records):
        mask = record.get("segmentation") if isinstance(record, dict) else None
        if isinstance(mask, dict) and isinstance(mask.get("counts"), bytes):
            records[at] = {**record, "segmentation": {**mask, "counts": mask["counts"].decode()}}
    return records


def _decode(source: Source, file: File) -> tuple[Document, list[Records]]:
    document, span = Document(file), results_span(file)
    if span is None:
        document, span = _document(file)
    # On a bad cut start over; and on a fault too, to learn its record's true number.
    with suppress(msgspec.DecodeError):
        begun = source.opened and source.opened.take_ahead(file)
        work = begun or shared_decoding(file, span, source.inputs.shape)
        return document, work.results(f"Reading {file.path}")
    return document, [Decoder(file)(span)]


def _document(file: File) -> tuple[Document, slice]:
    """All but the annotations, and what lies between their brackets."""
    data = file.read()
    parts = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    array = memoryview(parts.pop("annotations", b"null"))
    document = Document.of(file, parts)
    if bytes(array[:1]) != b"[":
        if bytes(array) != b"null" or document.images is None:
            raise msgspec.ValidationError("there is no list of annotations")
        return document, slice(0, 0)
    # Raw is a view of the data, so its address tells where in the file the array lies.
    inner, outer = (np.frombuffer(buffer, np.uint8).ctypes.data for buffer in (array, data))
    return document, slice(inner - outer + 1, inner - outer + len(array) - 1)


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
            "sizes",
            "masks",
            "parts",
            "run lengths",
            "oriented",
            "quadrilaterals",
            "keypoints",
            "fields",
        ),
        writes="either",
        needs=("upright pictures",),
        shelved=SHELVES,
    )
]
