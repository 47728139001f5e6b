"""The shapes that were scored, as SVG paths, and as the points of a label that a reader may add."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.evaluation.result import Result
from evalkit.evaluation.shape_measures import KeypointMeasure, MaskMeasure, OrientedMeasure
from evalkit.geometry.run_lengths import Patch
from evalkit.schema.columns import values_in

MOST_RINGS, MOST_CORNERS = 12, 120
DOT = 1 / 45  # of the pose's longer side


class Outline(NamedTuple):
    path: str = ""  # in the picture's frame; empty for a box
    points: str = ""  # in the labels' unit, as `convert --fixes` reads them


class Outliner:
    def __init__(self, result: Result) -> None:
        self._measure, classes = result.measure, result.truth.classes
        is_pose = isinstance(result.measure, KeypointMeasure)
        stated = values_in(classes.extras if is_pose else {}, "fields", len(classes))
        self._bones = [_bones_in((fields or {}).get("skeleton")) for fields in stated]

    def __call__(self, row: int, frame: Floats) -> Outline:
        """`row` counts through the objects and then the detections."""
        measure = self._measure
        if not isinstance(measure, KeypointMeasure | MaskMeasure | OrientedMeasure):
            return Outline()
        is_object = row < len(measure.truth)
        boxes, row = (
            (measure.truth, row) if is_object else (measure.found, row - len(measure.truth))
        )
        side: Any = measure.labelled if is_object else measure.detected
        if isinstance(measure, KeypointMeasure):
            return _pose(side[row], self._bones[boxes.label[row]], is_object=is_object)
        is_fractions = measure.unit == "fractions"
        if isinstance(measure, OrientedMeasure):
            rings = [side.shapes[row]]
        else:
            grid = measure.size[boxes.image[row]] if is_fractions else 1
            mask = side.shapes.take(slice(row, row + 1))
            rings = [ring / grid for ring in _rings(mask)] if side.area[row] else []
        scale, decimals = (frame, 6) if is_fractions else (1, 2)
        path = "".join(f"M{_text(ring * scale, 2)}Z" for ring in rings)
        return Outline(path, "" if is_object else "|".join(_text(r, decimals) for r in rings))


def _rings(mask: Any) -> Iterable[Floats]:
    for ring in sorted(Patch.of(mask).outlines(), key=len, reverse=True)[:MOST_RINGS]:
        corners = np.reshape(ring, (-1, 2))
        yield corners[:: len(corners) // MOST_CORNERS + 1]


def _bones_in(skeleton: Any) -> list[list[int]]:
    """COCO's pairs of points, counted from 1."""
    pairs = skeleton if isinstance(skeleton, list) else []
    return [
        pair for pair in pairs if isinstance(pair, list) and list(map(type, pair)) == [int, int]
    ]


def _pose(points: Floats, bones: list[list[int]], *, is_object: bool) -> Outline:
    points = points[~np.isnan(points[:, 0])]
    shown = {n: xy for n, (*xy, seen) in enumerate(points.tolist(), 1) if seen > 0 or not is_object}
    if not shown:
        return Outline()
    r = round(max(float(np.ptp(list(shown.values()), axis=0).max()) * DOT, 0.6), 1)
    dots = (f"M{_text([x, y - r], 1)}l{r} {r}-{r} {r}-{r}-{r}z" for x, y in shown.values())
    lines = (f"M{_text(shown[a] + shown[b], 1)}" for a, b in bones if a in shown and b in shown)
    as_label = np.column_stack([points[:, :2], np.full(len(points), 2)])
    return Outline("".join([*lines, *dots]), "" if is_object else _text(as_label, 2))


def _text(numbers: Any, decimals: int) -> str:
    return " ".join(f"{n:.10g}" for n in np.round(np.ravel(numbers), decimals).tolist())
