"""Joining what was matched apart, so that the order of the parts makes no difference."""

import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, renumbering, stable_order, totals_before
from evalkit.adapters.merging import merge
from evalkit.errors import InputError
from evalkit.evaluation.matching import Matches
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes
from evalkit.schema.images import Images
from evalkit.schema.naming import canonical_id, id_order, split_kind
from evalkit.schema.notices import Notice

# Starts the id of an image that came without one, and so is never taken for a repeat.
UNNAMED = "\0"
# A model's output for one image varies a little with the rest of its batch.
BATCH_NOISE = 1e-3
SAMPLERS_REPEATS = 8  # or a tenth of the images
REPEATS_DIFFER = Notice(
    "repeats-differ",
    "Images that came again with other detections, of which one set counts",
    "Call reset() between epochs and between models",
)


class Shard(NamedTuple):
    pair: Pair
    matches: Matches | None  # None where matching has to wait for the whole
    is_streamed: bool  # its images are known by their ids alone


def require_compatible(shards: Sequence[Shard]) -> None:
    tables = [shard.pair.truth.classes for shard in shards]
    if len({table.named for table in tables if len(table)}) > 1:
        raise InputError(
            "some classes have names and others only numbers; give every Evaluator the same names="
        )
    if (
        len(
            {
                shard.pair.truth.reading.inclusive or shard.pair.detections.reading.inclusive
                for shard in shards
            }
        )
        > 1
    ):
        raise InputError("only some shards were read with voc_origin=1; read them all alike")


def joined(shards: Sequence[Shard]) -> tuple[Pair, Matches | None]:
    require_compatible(shards)
    shards = sorted(shards, key=_content)
    truth = merge([shard.pair.truth for shard in shards])
    found = merge([shard.pair.detections for shard in shards])
    listed = {
        name
        for s in shards
        for name in s.pair.truth.classes.names
        if name not in s.pair.truth.reading.unlisted
    }
    truth = truth.noting(unlisted=frozenset(truth.classes.names) - listed)
    images = replace(
        Images.joined([shard.pair.truth.images for shard in shards]),
        size=np.fmin(truth.images.size, found.images.size),
    )
    kept, differing = _once_each(_identities(shards), images, truth.boxes, found.boxes)
    found = found.with_notices(REPEATS_DIFFER.counted(len(differing), images.examples(differing)))
    kept = kept[images.take(kept).tie_order()]
    place = renumbering(kept, len(images))
    pair = Pair(
        *(replace(side, boxes=side.boxes.moved(images=place)) for side in (truth, found))
    ).with_images(images.take(kept))

    names = truth.classes.names
    if any(shard.pair.truth.classes.names != names for shard in shards):
        order = np.array(
            sorted(range(len(names)), key=lambda row: id_order(canonical_id(names[row]))), int
        )
        pair = pair.with_classes(truth.classes.take(order), renumbering(order, len(order)))
    parts = [
        shard.matches for shard in shards if shard.matches and shard.pair.truth.unit == truth.unit
    ]
    if len(parts) < len(shards):
        return pair, None

    def new_rows(boxes: Boxes, sizes: list[int]) -> list[Ints]:
        rows = renumbering(np.flatnonzero(place[boxes.image] >= 0), len(boxes))
        return np.split(rows, totals_before(np.array(sizes))[1:-1])

    objects = new_rows(truth.boxes, [len(shard.pair.truth.boxes) for shard in shards])
    detections = new_rows(found.boxes, [len(shard.pair.detections.boxes) for shard in shards])
    return pair, Matches.joined(list(map(Matches.moved, parts, objects, detections)))


def _content(shard: Shard) -> tuple[object, ...]:
    images = shard.pair.truth.images
    return images.names, str(images.ids), zlib.crc32(shard.pair.detections.boxes.score.tobytes())


def _identities(shards: Sequence[Shard]) -> list[Hashable]:
    """What makes two images one. Within a shard of files, its reader has told them apart."""
    keys: list[Hashable] = []
    tables = (shard.pair.truth.images for shard in shards)
    unsplit = {name for images in tables if not images.splits for name in images.names}
    for shard in shards:
        images = shard.pair.truth.images
        if shard.is_streamed or not images.named:
            unnamed = (isinstance(id_, str) and id_.startswith(UNNAMED) for id_ in images.ids or ())
            keys += [
                object() if new else id_ for id_, new in zip(images.ids or (), unnamed, strict=True)
            ]
            continue
        seen = Counter[Hashable]()
        for name, splits in zip(images.names, images.splits_of_each(), strict=True):
            key = name, frozenset(() if name in unsplit else map(split_kind, splits))
            seen[key] += 1
            keys.append((key, seen[key]))
    return keys


def _once_each(
    keys: list[Hashable], images: Images, truth: Boxes, found: Boxes
) -> tuple[Ints, list[int]]:
    """One row for each image, chosen by content so that the order of merging cannot matter; and
    the images that came again with other detections."""
    if len(set(keys)) == len(keys):
        return np.arange(len(keys)), []
    rows_of: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        rows_of.setdefault(key, []).append(row)
    labels_of, detections_of = _contents(truth, len(keys)), _contents(found, len(keys))

    kept, differing = [], []
    for first, *others in rows_of.values():
        if others:
            if not all(_close(labels_of(first), labels_of(row), 1e-9) for row in others):
                raise InputError(
                    f"the image {images.names[first]} came twice with different labels; give each "
                    "image its own image_id, or none at all"
                )
            if not all(_close(detections_of(first), detections_of(r), BATCH_NOISE) for r in others):
                differing.append(first)
            first = min(first, *others, key=lambda row: detections_of(row).tolist())
        kept.append(first)
    if len(differing) > min(max(len(kept) // 2, 1), max(len(kept) // 10, SAMPLERS_REPEATS)):
        raise InputError(
            f"{len(differing):,} of {len(kept):,} images came again with other detections, so two "
            f"runs would be blended. {REPEATS_DIFFER.advice}"
        )
    return np.sort(kept), differing


def _contents(boxes: Boxes, images: int) -> Callable[[int], Floats]:
    """Gives an image's boxes as a table, in an order that depends on nothing else."""
    order, start = (
        stable_order(boxes.image),
        totals_before(np.bincount(boxes.image, minlength=images)),
    )

    def content(image: int) -> Floats:
        its = boxes.take(order[start[image] : start[image + 1]])
        columns = (its.label, its.crowd, its.difficult, *its.xywh.T, its.score, its.area)
        table: Floats = np.nan_to_num(np.array(columns, float), nan=-1)
        return table.T[np.lexsort(table[::-1])]

    return content


def _close(first: Floats, second: Floats, tolerance: float) -> bool:
    is_alike = first.shape == second.shape and np.array_equal(first[:, 0], second[:, 0])
    return is_alike and np.allclose(first, second, tolerance, tolerance)
