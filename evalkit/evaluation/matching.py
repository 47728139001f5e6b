"""The one matcher: which detection takes which object, under any protocol."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalkit._support.arrays import (
    Floats,
    Ints,
    Mask,
    cut_by_cost,
    place_in_run,
    rank_by_score,
    stable_order,
)
from evalkit.evaluation.lanes import LANES_PER_WORD, Bits, Lanes
from evalkit.evaluation.protocols import Protocol
from evalkit.geometry.sweep import BestOverlaps, Overlaps, overlapping
from evalkit.schema.boxes import Boxes

BOXES_PER_SHARD = 1 << 17
GROUP_SLOTS = 1 << 17
PAIRS_PER_WAVE, SMALLEST_WAVE = 1 << 17, 320
# pycocotools' ceiling, so that a threshold of 1 can be met in floating point.
HIGHEST_THRESHOLD = 1 - 1e-10


@dataclass(frozen=True, eq=False)
class Matches:
    """The pairs that won in at least one lane. Rows are those of the boxes, never a file's ids."""

    detection: Ints  # (P,)
    truth: Ints  # (P,)
    iou: Floats  # (P,)
    place: Ints  # (P,) the detection's rank in its image and class, where there are caps
    won: Bits  # (words, P)
    capped: Ints  # detections that a cap cut

    def in_lane(self, lane: int) -> Mask:
        word, bit = divmod(lane, LANES_PER_WORD)
        chosen: Mask = (self.won[word] & np.uint64(1 << bit)) != 0
        return chosen

    def take(self, pairs: Ints) -> Self:
        columns = (self.detection, self.truth, self.iou, self.place, self.won)
        detection, truth, iou, place, won = (column.take(pairs, axis=-1) for column in columns)
        return type(self)(detection, truth, iou, place, won, self.capped)  # type: ignore[arg-type]

    def moved(self, truth_rows: Ints, detection_rows: Ints) -> Self:
        """The same matches with new row numbers. Rows sent to -1 are dropped."""
        detection, capped = detection_rows[self.detection], detection_rows[self.capped]
        truth = truth_rows[self.truth]
        moved = type(self)(detection, truth, self.iou, self.place, self.won, capped[capped >= 0])
        return moved if (detection >= 0).all() else moved.take(np.flatnonzero(detection >= 0))

    @classmethod
    def joined(cls, parts: Sequence["Matches"]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))


def counted_objects(truth: Boxes, protocol: Protocol) -> Mask:
    """(areas, objects): whether missing the object costs recall in that area range."""
    area, regular = truth.object_area, ~_absorbing(truth, protocol)
    return np.array([regular & (area >= a.low) & (area <= a.high) for a in protocol.all_areas])


def _absorbing(truth: Boxes, protocol: Protocol) -> Mask:
    """Objects that are never counted and never used up."""
    difficult = truth.difficult & (protocol.difficult == "ignored")
    return difficult | _is_nothing(truth, protocol) | (truth.crowd & (protocol.crowd != "counted"))


def _is_nothing(truth: Boxes, protocol: Protocol) -> Mask:
    return truth.is_empty & (protocol.empty == "ignored")


def shards(
    truth: Boxes, detections: Boxes, images: int, by_image: Ints | None = None
) -> list[tuple[Ints, Ints]]:
    """Rows of both sides, cut between images into pieces that can be matched apart."""
    objects = stable_order(truth.image)
    found = stable_order(detections.image) if by_image is None else by_image
    edges = np.arange(images + 1, dtype=np.int32)
    object_start = truth.image.searchsorted(edges, sorter=objects)
    found_start = detections.image.searchsorted(edges, sorter=found)
    cost = np.diff(object_start + found_start) + 1
    return [
        (
            objects[object_start[block.start] : object_start[block.stop]],
            found[found_start[block.start] : found_start[block.stop]],
        )
        for block in cut_by_cost(cost, BOXES_PER_SHARD)
    ]


def match(
    truth: Boxes,
    detections: Boxes,
    shard: tuple[Ints, Ints],
    protocol: Protocol,
    slack: float = 0.0,
) -> Matches:
    """Match one shard of two sides that share their image and class rows.

    `slack` lowers each threshold.
    """
    truth_rows, rows = shard
    truth = truth.take(truth_rows)
    thresholds = np.minimum(protocol.iou, HIGHEST_THRESHOLD) - slack
    object_group, group = _groups(truth, detections.image.take(rows), detections.label.take(rows))
    ranked, place, capped = _contenders(detections, rows, group, object_group, protocol)
    group, ranked = group.take(ranked), rows.take(ranked)
    counted, absorbing = counted_objects(truth, protocol), _absorbing(truth, protocol)

    # Pairs come out in the objects' order, so that order settles equal overlaps.
    objects = stable_order(absorbing.astype(np.int64) * (protocol.iou_tie == "counted"))
    objects = objects[::-1] if protocol.iou_tie == "last" else objects
    objects = objects[~truth.crowd[objects]] if protocol.crowd == "dropped" else objects
    objects = objects[~_is_nothing(truth, protocol)[objects]]
    lanes = Lanes(thresholds, counted, absorbing)

    parts = []
    for wave in _waves(place, group, object_group, protocol):
        blocks = overlapping(
            as_measured(truth, objects, protocol),
            object_group.take(objects),
            as_measured(detections, ranked[wave], protocol),
            group[wave],
            thresholds[0],
            truth.crowd[objects] if protocol.crowd == "region" else None,
        )
        pairs = _choices(blocks, len(group[wave]), protocol)
        pairs, won = lanes.play(pairs._replace(truth=objects[pairs.truth]))
        found, kept = pairs.detection, np.flatnonzero(won.any(axis=0))
        matches = Matches(
            ranked[wave][found],
            truth_rows[pairs.truth],
            pairs.iou,
            place[wave][found],
            won,
            rows[:0],
        )
        parts.append(matches.take(kept))
        objects = objects[lanes.is_free(objects)]
    return replace(Matches.joined(parts), capped=rows[capped])


def _waves(place: Ints, group: Ints, object_group: Ints, protocol: Protocol) -> list[slice | Ints]:
    """The detections, best first, a few of each group at a time.

    Where a detection may take any object, all its pairs are held at once. Waves bound their number,
    and an object that is taken in every lane has none in the later ones.
    """
    full_groups = group[place == SMALLEST_WAVE]
    if not protocol.next_best or not len(full_groups):
        return [slice(None)]
    objects = int(np.isin(object_group, full_groups).sum())
    wave = place // max(PAIRS_PER_WAVE // max(objects, 1), SMALLEST_WAVE)
    return [*np.split(stable_order(wave), np.bincount(wave).cumsum()[:-1])]


def _groups(truth: Boxes, image: Ints, label: Ints) -> tuple[Ints, Ints]:
    """One small number for each image and class, for the objects and the detections."""
    first = min([*truth.image[:1].tolist(), *image[:1].tolist()], default=0)
    classes = np.int64(max(truth.label.max(initial=0), label.max(initial=0)) + 1)
    return (truth.image - first) * classes + truth.label, (image - first) * classes + label


def _contenders(
    detections: Boxes, rows: Ints, group: Ints, object_group: Ints, protocol: Protocol
) -> tuple[Ints, Ints, Ints]:
    """Positions in `rows`: those that may match, best first in each group; their places in their
    groups; and those that a cap cuts."""
    kept, capped = np.arange(len(rows)), [np.arange(0)]
    if protocol.image_cap and len(rows) > protocol.image_cap:
        image = detections.image.take(rows)
        kept = rank_by_score(image, detections.score.take(rows))
        within = place_in_run(image) < protocol.image_cap
        kept, capped = np.sort(kept[within]), [kept[~within]]

    # Only a group with objects, or one that may exceed the cap, needs ranking. Groups share the
    # slots of this table, which now and then keeps a few detections more, and does no harm.
    slot = group.take(kept) & (GROUP_SLOTS - 1)
    cap = protocol.caps[-1] if protocol.caps else len(rows)
    needed = np.bincount(slot, minlength=GROUP_SLOTS) > cap
    needed[object_group & (GROUP_SLOTS - 1)] = True
    kept = kept.take(np.flatnonzero(needed.take(slot)))
    ranked = kept.take(rank_by_score(group.take(kept), detections.score.take(rows.take(kept))))
    place = place_in_run(group.take(ranked))
    within = place < cap
    return ranked[within], place[within], np.concatenate([*capped, ranked[~within]])


def as_measured(boxes: Boxes, rows: Ints, protocol: Protocol) -> Floats:
    """These boxes with their sides as the protocol measures them."""
    xywh = boxes.xywh.take(rows, axis=0)
    if protocol.inclusive_pixels:
        xywh[:, 2:] += xywh[:, 2:] >= 0
    return xywh


def _choices(blocks: Iterable[Overlaps], detections: int, protocol: Protocol) -> Overlaps:
    """The objects that each detection may take, best first."""
    if protocol.next_best:
        pairs = Overlaps.joined(blocks)
        return pairs.take(rank_by_score(pairs.detection, pairs.iou))
    best = BestOverlaps(detections)
    for block in blocks:
        best.offer(block)
    return best.pairs()
