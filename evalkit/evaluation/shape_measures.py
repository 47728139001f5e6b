"""Masks, oriented boxes and keypoints: each is one more `Measure`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, run_starts
from evalkit.evaluation.measures import SLACK, Measure, Side
from evalkit.evaluation.protocols import Protocol
from evalkit.geometry import keypoints, oriented
from evalkit.geometry.layouts import areas
from evalkit.geometry.sweep import Overlaps, every_pair, overlapping

POSES_PER_BLOCK, QUADRILATERALS_PER_BLOCK = 1 << 10, 1 << 12


class Outlined(NamedTuple):
    """One side's shapes, with the box around each and its area."""

    shapes: Any
    xywh: Floats
    area: Floats


@dataclass(frozen=True, eq=False)
class _AreaMeasure(Measure):
    labelled: Outlined
    detected: Outlined
    cost = 4

    def overlaps(
        self, objects: Side, found: Side, least: float, region: Mask | None, protocol: Protocol
    ) -> Iterator[Overlaps]:
        """Two shapes share no more than their boxes do, which rules out most pairs unseen."""
        ours = self.labelled.xywh.take(objects.rows, axis=0)
        theirs = self.detected.xywh.take(found.rows, axis=0)
        is_region = np.zeros(len(ours), bool) if region is None else region
        in_all = np.ones(len(ours), bool)
        for pairs in overlapping(ours, objects.group, theirs, found.group, 0, in_all):
            truth, detection = objects.rows.take(pairs.truth), found.rows.take(pairs.detection)
            sizes = self.labelled.area.take(truth), self.detected.area.take(detection)
            in_boxes = pairs.iou * areas(theirs.take(pairs.detection, axis=0))
            bound = _share(np.minimum(in_boxes, np.minimum(*sizes)), *sizes, is_region[pairs.truth])
            hopeful = np.flatnonzero(bound >= least - SLACK)
            pairs = pairs.take(hopeful)
            exact = self._exact(truth[hopeful], detection[hopeful], is_region[pairs.truth])
            yield pairs._replace(iou=exact).take(exact >= least)

    def _exact(self, truth: Ints, detection: Ints, is_region: Mask) -> Floats:
        raise NotImplementedError


def _share(shared: Floats, labelled: Floats, detected: Floats, is_region: Mask) -> Floats:
    whole = np.where(is_region, detected, labelled + detected - shared)
    share: Floats = np.divide(shared, whole, out=np.zeros_like(shared), where=whole > 0)
    return share


@dataclass(frozen=True, eq=False)
class MaskMeasure(_AreaMeasure):
    size: Floats  # of the grid on which each image's masks lie

    def _exact(self, truth: Ints, detection: Ints, is_region: Mask) -> Floats:
        theirs, shared = self.detected.shapes.take(detection), np.zeros(len(truth))
        for block in theirs.blocks():
            is_new = run_starts(truth[block])
            ours = self.labelled.shapes.take(truth[block][is_new]).runs()
            shared[block] = ours.shared_with(theirs.take(block).runs(), is_new.cumsum() - 1)
        sizes = self.labelled.area.take(truth), self.detected.area.take(detection)
        return _share(shared, *sizes, is_region)


class OrientedMeasure(_AreaMeasure):
    @property
    def slack(self) -> float:
        return SLACK

    def detection_area(self, rows: slice = slice(None)) -> Floats:
        return self.detected.area[rows]

    def _exact(self, truth: Ints, detection: Ints, is_region: Mask) -> Floats:
        shared = np.zeros(len(truth))
        for start in range(0, len(truth), QUADRILATERALS_PER_BLOCK):
            part = slice(start, start + QUADRILATERALS_PER_BLOCK)
            ours = self.labelled.shapes.take(truth[part], axis=0)
            shared[part] = oriented.shared_area(
                ours, self.detected.shapes.take(detection[part], axis=0)
            )
        sizes = self.labelled.area.take(truth), self.detected.area.take(detection)
        return _share(np.minimum(shared, np.minimum(*sizes)), *sizes, is_region)


@dataclass(frozen=True, eq=False)
class KeypointMeasure(Measure):
    labelled: Floats
    detected: Floats
    sigmas: Floats
    without_points: Mask
    cost = 8

    @property
    def unlabelled(self) -> Mask:
        return self.without_points

    def overlaps(
        self, objects: Side, found: Side, least: float, region: Mask | None, protocol: Protocol
    ) -> Iterator[Overlaps]:
        """Poses can be alike though their boxes lie apart, so every pair is tried."""
        for at, place in every_pair(objects.group, found.group, POSES_PER_BLOCK):
            truth = objects.rows.take(at)
            alike = keypoints.similarity(
                self.labelled.take(truth, axis=0),
                self.truth.xywh.take(truth, axis=0),
                self.object_area.take(truth),
                self.detected.take(found.rows.take(place), axis=0),
                self.sigmas,
            )
            yield Overlaps(at, place, alike).take(alike >= least)
