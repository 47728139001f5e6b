"""The one matcher: which detection takes which object, under any protocol."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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
from evalkit.evaluation.measures import SLACK, Measure, Side
from evalkit.evaluation.protocols import Protocol
from evalkit.geometry.sweep import BestOverlaps, Overlaps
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


class Standing(NamedTuple):
    """What the rules make of each object."""

    counted: Mask  # (areas, objects): missing it costs recall in that area range
    absorbing: Mask  # never counted, and never used up
    absent: Mask  # matches nothing

    @classmethod
    def of(cls, measure: Measure, protocol: Protocol) -> "Standing":
        truth, area = measure.truth, measure.object_area
        absent = truth.crowd & (protocol.crowd == "dropped")
        if protocol.empty != "counted":
            absent = absent | (area <= 0 if protocol.empty == "dropped" else empty_objects(measure))
        absorbing = absent | (truth.crowd & (protocol.crowd in ("ignored", "region")))
        absorbing |= truth.difficult & (protocol.difficult == "ignored")
        regular = ~(
            absorbing | measure.unlabelled | truth.difficult & (protocol.difficult == "once")
        )
        counted = [regular & (area >= a.low) & (area <= a.high) for a in protocol.all_areas]
        return cls(np.array(counted), absorbing, absent)


def empty_objects(measure: Measure) -> Mask:
    """Points in a line are a pose, though their box is empty."""
    return measure.truth.is_empty & ~measure.truth.having("keypoints")


def thresholds_of(measure: Measure, protocol: Protocol) -> Floats:
    margin = SLACK if protocol.exceeds else -measure.slack
    return np.minimum(protocol.iou, HIGHEST_THRESHOLD) + margin


def shards(
    truth: Boxes, detections: Boxes, images: int, by_image: Ints | None = None, cost: int = 1
) -> list[tuple[Ints, Ints]]:
    """Rows of both sides, cut between images into pieces that can be matched apart."""
    objects = stable_order(truth.image)
    found = stable_order(detections.image) if by_image is None else by_image
    edges = np.arange(images + 1, dtype=np.int32)
    object_start = truth.image.searchsorted(edges, sorter=objects)
    found_start = detections.image.searchsorted(edges, sorter=found)
    boxes = np.diff(object_start + found_start) + 1
    return [
        (
            objects[object_start[block.start] : object_start[block.stop]],
            found[found_start[block.start] : found_start[block.stop]],
        )
        for block in cut_by_cost(boxes * cost, BOXES_PER_SHARD)
    ]


def match(
    measure: Measure,
    standing: Standing,
    shard: tuple[Ints, Ints],
    protocol: Protocol,
    left_out: Mask | None = None,
) -> Matches:
    """Match one shard of two sides that share their image and class rows.

    `left_out` are the detections that may take nothing.
    """
    (truth_rows, rows), detections = shard, measure.found
    rows = rows if left_out is None else rows[~left_out.take(rows)]
    truth, thresholds = measure.truth, thresholds_of(measure, protocol)
    object_group, group = _groups((truth, truth_rows), (detections, rows))
    ranked, place, capped = _contenders(detections, rows, group, object_group, protocol)
    group, ranked = group.take(ranked), rows.take(ranked)
    counted, absorbing, absent = (flags.take(truth_rows, axis=-1) for flags in standing)

    # Pairs come out in the objects' order, so that order settles equal overlaps.
    objects = stable_order(absorbing.astype(np.int64) * (protocol.iou_tie == "counted"))
    objects = objects[::-1] if protocol.iou_tie == "last" else objects
    objects = objects[~absent[objects]]

    lanes = Lanes(thresholds, counted, absorbing)
    parts = []
    for wave in _waves(place, group, object_group, protocol):
        region = truth.crowd[truth_rows[objects]] if protocol.crowd in ("region", "group") else None
        labels = Side(truth_rows.take(objects), object_group.take(objects))
        found = Side(ranked[wave], group[wave])
        blocks = measure.overlaps(labels, found, thresholds[0], region, protocol)
        if region is not None and protocol.crowd == "group":
            pairs = _groups_last(blocks, region, detections.score.take(found.rows), protocol)
        else:
            pairs = _choices(blocks, len(found.rows), protocol)
        pairs, won = lanes.play(pairs._replace(truth=objects[pairs.truth]))
        takers, kept = pairs.detection, np.flatnonzero(won.any(axis=0))
        matches = Matches(
            found.rows[takers],
            truth_rows[pairs.truth],
            pairs.iou,
            place[wave][takers],
            won,
            rows[:0],
        )
        parts.append(matches.take(kept))
        objects = objects[lanes.is_free(objects)] if protocol.next_best else objects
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


def _groups(*sides: tuple[Boxes, Ints]) -> list[Ints]:
    """One small number for each image and class, for some rows of each side."""
    images = [boxes.image.take(rows) for boxes, rows in sides]
    labels = [boxes.label.take(rows) for boxes, rows in sides]
    first = min((image[0] for image in images if len(image)), default=0)
    classes = np.int64(max(label.max(initial=0) for label in labels) + 1)
    return [(image - first) * classes + label for image, label in zip(images, labels, strict=True)]


def _contenders(
    detections: Boxes, rows: Ints, group: Ints, object_group: Ints, protocol: Protocol
) -> tuple[Ints, Ints, Ints]:
    """Positions in `rows`: those that may match, best first in each group; their places in their
    groups; and those that a cap cuts."""
    kept, capped = np.arange(len(rows)), [np.arange(0)]
    if protocol.image_cap and protocol.cap_grows and len(rows) > protocol.image_cap:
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


def _choices(blocks: Iterable[Overlaps], detections: int, protocol: Protocol) -> Overlaps:
    """The objects that each detection may take, best first."""
    if protocol.next_best:
        pairs = Overlaps.joined(blocks)
        return pairs.take(rank_by_score(pairs.detection, pairs.iou))
    best = BestOverlaps(detections)
    for block in blocks:
        best.offer(block)
    return best.pairs()


def _groups_last(
    blocks: Iterable[Overlaps], is_group: Mask, score: Floats, protocol: Protocol
) -> Overlaps:
    """A detection that gets no single object tries the group that covers most of it."""
    pairs = Overlaps.joined(blocks)
    in_group = is_group[pairs.truth]
    singles = _choices([pairs.take(~in_group)], len(score), protocol)
    groups = BestOverlaps(len(score))
    groups.offer(pairs.take(in_group & (score[pairs.detection] > 0)))
    both = Overlaps.joined([singles, groups.pairs()])
    return both.take(stable_order(both.detection))
