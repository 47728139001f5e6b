"""Polygons, many at a time. A shape is a list of rings, each a flat list of x and y."""

from collections.abc import Sequence
from itertools import chain
from math import cos, radians, sin
from typing import NamedTuple, TypeAlias

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, run_starts, totals_before
from evalkit.errors import require_none
from evalkit.geometry.sweep import overlapping

Ring: TypeAlias = Sequence[float]

ELLIPSE_POINTS = 64


class Rings(NamedTuple):
    points: Floats  # (P, 2)
    start: Ints  # (rings + 1,)
    owner: Ints  # (rings,) the shape that each is a part of
    shapes: int

    @classmethod
    def of(cls, shapes: Sequence[Sequence[Ring]]) -> "Rings":
        rings = list(chain.from_iterable(shapes))
        owner = np.repeat(np.arange(len(shapes)), [len(shape) for shape in shapes])
        lengths = np.array([len(ring) for ring in rings], np.int64)
        require_none(lengths % 2 == 1, "a polygon has an odd number of coordinates", owner)
        numbers = np.fromiter(chain.from_iterable(rings), np.float64, lengths.sum())
        return cls(numbers.reshape(-1, 2), totals_before(lengths // 2), owner, len(shapes))

    def as_lists(self) -> list[list[list[float]]]:
        numbers, start = self.points.ravel().tolist(), (2 * self.start).tolist()
        shapes: list[list[list[float]]] = [[] for _ in range(self.shapes)]
        for at, owner in enumerate(self.owner.tolist()):
            shapes[owner].append(numbers[start[at] : start[at + 1]])
        return shapes

    @property
    def ring_of_point(self) -> Ints:
        return np.repeat(np.arange(len(self.owner)), np.diff(self.start))

    @property
    def shape_of_point(self) -> Ints:
        return np.repeat(self.owner, np.diff(self.start))

    @property
    def following(self) -> Ints:
        """The point that comes after each on its ring."""
        after, filled = np.arange(1, len(self.points) + 1), np.flatnonzero(np.diff(self.start))
        after[self.start[filled + 1] - 1] = self.start[filled]
        return after

    def extents(self) -> Floats:
        """(shapes, 4) xywh, and NaN for a shape without points."""
        owner, xywh = self.shape_of_point, np.full((self.shapes, 4), np.nan)
        first = np.flatnonzero(run_starts(owner))
        low, high = (end.reduceat(self.points, first) for end in (np.minimum, np.maximum))
        xywh[owner[first]] = np.hstack([low, high - low])
        return xywh

    def lengths(self) -> Floats:
        """Of each shape's outline."""
        steps = np.hypot(*(self.points[self.following] - self.points).T)
        return np.bincount(self.shape_of_point, steps, self.shapes).astype(np.float64)

    def areas(self) -> Floats:
        twice = cross(self.points, self.points[self.following])
        by_ring = np.abs(np.bincount(self.ring_of_point, twice, len(self.owner))) / 2
        return np.bincount(self.owner, by_ring, self.shapes).astype(np.float64)

    def cross_themselves(self) -> Mask:
        """By shape. Edges that only touch, or that run along each other, do not cross."""
        begin, end, ring = self.points, self.points[self.following], self.ring_of_point
        bounds = np.hstack([np.minimum(begin, end), np.abs(end - begin) + 1e-9])
        crossed = np.zeros(self.shapes, bool)
        for pairs in overlapping(bounds, ring, bounds, ring, 0):
            one, other, _ = pairs.take(pairs.detection > pairs.truth + 1)
            meet = segments_cross(begin[one], end[one], begin[other], end[other])
            crossed[self.owner[ring[one[meet]]]] = True
        return crossed


def cross(first: Floats, second: Floats) -> Floats:
    product: Floats = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
    return product


def segments_cross(a: Floats, b: Floats, c: Floats, d: Floats) -> Mask:
    """Whether the one from a to b passes through the one from c to d."""

    def parts(start: Floats, end: Floats, one: Floats, other: Floats) -> Mask:
        return np.sign(cross(end - start, one - start)) * cross(end - start, other - start) < 0

    return parts(a, b, c, d) & parts(c, d, a, b)


def as_one_ring(rings: Sequence[Ring]) -> list[float]:
    """Parts and holes, joined by lines that go out and come back and so enclose nothing."""
    whole, *others = (np.reshape(ring, (-1, 2)) for ring in rings)
    for part in others:
        # Near points do as well as the nearest, and bound the work.
        ours, theirs = (len(points) // 256 + 1 for points in (whole, part))
        gaps = np.abs(whole[::ours, None] - part[None, ::theirs]).sum(axis=2)
        at, to = np.multiply(np.unravel_index(gaps.argmin(), gaps.shape), (ours, theirs))
        whole = np.vstack([whole[: at + 1], part[to:], part[: to + 1], whole[at:]])
    joined: list[float] = whole.ravel().tolist()
    return joined


def turned_about(points: Ring, degrees: float, pivot: tuple[float, float]) -> list[float]:
    """Clockwise on the screen."""
    c, s, (px, py) = cos(radians(degrees)), sin(radians(degrees)), pivot
    offsets = ((x - px, y - py) for x, y in zip(points[0::2], points[1::2], strict=True))
    return [each for x, y in offsets for each in (px + x * c - y * s, py + x * s + y * c)]


def rectangle(left: float, top: float, right: float, bottom: float) -> list[float]:
    return [left, top, right, top, right, bottom, left, bottom]


def ellipse(x: float, y: float, rx: float, ry: float, degrees: float = 0) -> list[float]:
    """Its outermost points are among the corners, so the box around it is exact."""
    c, s = cos(radians(degrees)), sin(radians(degrees))
    ends = np.arctan2([-ry * s, ry * c, ry * s, -ry * c], [rx * c, rx * s, -rx * c, -rx * s])
    even = np.linspace(-np.pi, np.pi, ELLIPSE_POINTS, endpoint=False)
    angle = np.unique(np.append(even, ends).round(9))
    points = np.column_stack([x + rx * np.cos(angle), y + ry * np.sin(angle)])
    return turned_about(points.ravel().tolist(), degrees, (x, y))


def corners_around(points: Ring) -> tuple[float, float, float, float]:
    if not points:
        raise ValueError("a shape needs points, each with an x and a y")
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)
