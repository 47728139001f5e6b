"""Labelling tools draw an object as several pieces that share a group: parts, a box, points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from evalkit.adapters.collector import SHAPES_LEFT_OUT, Collector
from evalkit.geometry import run_lengths
from evalkit.geometry.polygons import corners_around, rectangle
from evalkit.geometry.run_lengths import RunLengths
from evalkit.schema.fields import attributes
from evalkit.schema.notices import Notice

GROUP = "group_id"
VISIBILITY = "visibility"  # of a point, where the tool's own marks cannot say it

JOINED = Notice("shapes-joined", "Objects made of several shapes with one label and one group")


@dataclass(slots=True)
class Piece:
    name: str  # of its class; or, for a lone point, the point's own
    group: Any = None
    corners: Sequence[float] | None = None  # of an upright box
    ring: list[float] | None = None
    oriented: list[float] | None = None
    mask: RunLengths | None = None
    points: dict[str, Sequence[float]] | None = None
    is_point: bool = False
    score: float | None = None
    crowd: bool = False
    difficult: bool = False
    line: int = 0
    stated: dict[str, Any] = field(default_factory=dict)


def add_pieces(
    collector: Collector, image: int, pieces: Sequence[Piece], *, joins_boxes: bool
) -> None:
    """Without `joins_boxes`, several boxes in a group are several objects."""
    objects: dict[Any, list[Piece]] = {}
    boxes = Counter(
        (p.name, str(p.group))
        for p in pieces
        if p.group is not None and not p.is_point and (p.corners or p.oriented)
    )
    for at, piece in enumerate(pieces):
        key = piece.name, str(piece.group)
        is_alone = piece.group is None or (not joins_boxes and boxes[key] > 1)
        if not piece.is_point:
            objects.setdefault(at if is_alone else key, []).append(piece)
    owners: dict[str, list[Piece]] = {}
    for parts in objects.values() if len(objects) < len(pieces) else ():
        owners.setdefault(str(parts[0].group), parts)
    for piece in pieces:
        if piece.is_point and piece.group is not None and str(piece.group) in owners:
            owners[str(piece.group)].append(piece)
        elif piece.is_point:
            collector.count(SHAPES_LEFT_OUT, image)
    for parts in objects.values():
        first = parts[0]
        stated = first.stated
        if len(parts) > 1:
            stated = {name: v for part in reversed(parts) for name, v in part.stated.items()}
        elif first.group is not None:  # it joins nothing, so it is the user's own number
            stated = {GROUP: first.group} | stated
        is_box = len(parts) == 1 and first.corners
        corners, shapes = (
            (first.corners or (), None) if is_box else _joined(parts, collector, image)
        )
        collector.box(
            image,
            first.name,
            corners,
            first.score,
            crowd=first.crowd,
            difficult=first.difficult,
            line=first.line,
            fields=attributes(stated) if stated else None,
            shapes=shapes,
        )


def _joined(
    parts: list[Piece], collector: Collector, image: int
) -> tuple[Sequence[float], dict[str, Any]]:
    boxes = [part.corners for part in parts if part.corners]
    turned = [part.oriented for part in parts if part.oriented]
    rings = [part.ring for part in parts if part.ring]
    masks = [part.mask for part in parts if part.mask]
    points = {name: point for part in parts for name, point in (part.points or {}).items()}
    shapes: dict[str, Any] = {"keypoints": points} if points else {}
    if len(boxes) + len(turned) > 1:
        collector.count(JOINED, image)
        rings += [*turned, *(rectangle(*box) for box in boxes)]
        boxes, turned = [], []
    reach = [*chain.from_iterable(turned or rings)]
    if masks:
        whole = run_lengths.united(masks, rings)
        left, top, width, height = run_lengths.compiled().toBbox(whole).tolist()
        shapes["mask"], reach = whole, [left, top, left + width, top + height]
    elif rings:
        shapes["mask"] = rings
    if turned:
        shapes["oriented"] = turned[0]
    labelled = [n for x, y, visibility in points.values() if visibility > 0 for n in (x, y)]
    return boxes[0] if boxes else corners_around(reach or labelled or [0, 0]), shapes
