"""Oriented boxes, and other quadrilaterals, as (N, 4, 2) corners."""

from collections.abc import Iterable, Sequence
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import BLOCK, Floats, cut_by_cost, distinct
from evalkit.geometry.polygons import cross, segments_cross

_UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def upright_corners(xywh: Floats) -> Floats:
    corners: Floats = xywh[:, None, :2] + xywh[:, None, 2:] * _UNIT_SQUARE
    return corners


def turned_corners(boxes: Floats) -> Floats:
    """From centre, width, height and angle, in radians and clockwise on the screen."""
    x, y, width, height, angle = np.ascontiguousarray(boxes.T)
    along, across = (_UNIT_SQUARE.T - 0.5)[:, :, None] * np.array([[width], [height]])
    c, s = np.cos(angle), np.sin(angle)
    return np.array([x + (along * c - across * s), y + (along * s + across * c)]).T


def extents_of(corners: Floats) -> Floats:
    """The upright boxes around them, as xywh."""
    a, b, c, d = np.moveaxis(corners, 1, 0)
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    return np.hstack([low, np.maximum(np.maximum(a, b), np.maximum(c, d)) - low])


def signed_areas(corners: Floats) -> Floats:
    return cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]) / 2


def untangled(corners: Floats) -> Floats:
    """Corners that are listed across the shape, as in reading order, are put round it."""
    a, b, c, d = np.moveaxis(corners, 1, 0)
    turns = sum(
        np.sign(cross(q - p, r - q)) for p, q, r in ((a, b, c), (b, c, d), (c, d, a), (d, a, b))
    )
    doubtful = np.flatnonzero(np.abs(turns) < 2)  # a bow tie turns left as often as right
    if not len(doubtful):
        return corners
    a, b, c, d = np.moveaxis(corners[doubtful], 1, 0)
    corners = corners.copy()
    for rows, order in (
        (doubtful[segments_cross(a, b, c, d)], [0, 2, 1, 3]),
        (doubtful[segments_cross(b, c, d, a)], [0, 1, 3, 2]),
    ):
        corners[rows] = corners[rows][:, order]
    return corners


def shared_area(first: Floats, second: Floats) -> Floats:
    """Row by row, for any two quadrilaterals that do not cross themselves.

    A polygon is a signed sum of the regions below its edges, and two such regions share what lies
    below the lower edge. Summed over closed outlines, all that is left is half the area between
    each two edges. That changes smoothly with the corners, so no coincidence is a special case.
    """
    origin = first[:, :1]
    (left, right, y, slope, way), others = _edges(first - origin), _edges(second - origin)
    total = np.zeros(len(first))
    for its_left, its_right, its_y, its_slope, its_way in zip(*others, strict=True):
        low = np.maximum(left, its_left)
        width = np.maximum(np.minimum(right, its_right) - low, 0)
        gap = y - its_y + (low - left) * slope - (low - its_left) * its_slope
        far_gap = gap + width * (slope - its_slope)
        span = np.abs(gap) + np.abs(far_gap)
        # Where the edges cross, the area between them is two triangles and not a trapezium.
        span += 2 * np.minimum(gap * far_gap, 0) / np.maximum(span, 1e-300)
        total += (span * width * way).sum(axis=0) * its_way
    return np.abs(total) / 4


def _edges(corners: Floats) -> tuple[Floats, ...]:
    """Each (4, N): both ends along x, y at the left one, the slope, and the direction."""
    x, y = np.ascontiguousarray(corners.T)
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)
    run = next_x - x
    slope = np.divide(next_y - y, run, out=np.zeros_like(run), where=np.abs(run) > 1e-100)
    left_y = np.where(run > 0, y, next_y)
    return np.minimum(x, next_x), np.maximum(x, next_x), left_y, slope, np.sign(run)


def as_rectangles(corners: Floats) -> Floats:
    """(N, 5) centre, width, height and angle from 0 to pi, of those that are rectangles."""
    along = corners[:, 1] - corners[:, 0] + corners[:, 2] - corners[:, 3]
    across = corners[:, 3] - corners[:, 0] + corners[:, 2] - corners[:, 1]
    angle = np.arctan2(along[:, 1], along[:, 0]).round(12) % np.pi
    sides = np.hypot(*along.T) / 2, np.hypot(*across.T) / 2
    return np.column_stack([corners.mean(axis=1), *sides, angle])


def skew_of(corners: Floats) -> Floats:
    """How far each is from a rectangle, whose diagonals are equal and halve each other."""
    a, b, c, d = np.moveaxis(corners, 1, 0)
    unequal = np.abs(np.hypot(*(c - a).T) - np.hypot(*(d - b).T))
    skew: Floats = np.maximum(unequal, np.hypot(*(a + c - b - d).T)) / 2
    return skew


def smallest_rectangles(clouds: Iterable[Sequence[float]]) -> Floats:
    """(N, 4, 2) corners, around each flat list of x and y."""
    hulls = list(map(_convex_hull, clouds))
    sizes, corners = np.array(list(map(len, hulls)), np.int64), np.empty((len(hulls), 4, 2))
    for size in distinct(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for block in cut_by_cost(sizes[alike] ** 2, BLOCK):
            corners[alike[block]] = _around_hulls(np.array([hulls[row] for row in alike[block]]))
    return corners


def _around_hulls(hulls: NDArray[np.complex128]) -> Floats:
    """Points are x + iy. One side of the smallest rectangle lies along an edge of the hull."""
    turn = np.exp(1j * np.angle(np.roll(hulls, -1, axis=1) - hulls))
    seen = hulls.T[:, :, None] * turn.conj()  # each point, from each edge
    low, high = (
        np.stack([end(seen.real, axis=0), end(seen.imag, axis=0)], axis=-1)
        for end in (np.min, np.max)
    )
    best = np.arange(len(hulls)), (high - low).prod(axis=2).argmin(axis=1)
    upright = upright_corners(np.hstack([low[best], (high - low)[best]]))
    corners = (upright[..., 0] + 1j * upright[..., 1]) * turn[best][:, None]
    return np.stack([corners.real, corners.imag], axis=-1)


def _convex_hull(numbers: Sequence[float]) -> list[complex]:
    ordered = list(starmap(complex, sorted({*zip(numbers[0::2], numbers[1::2], strict=True)})))
    hull: list[complex] = []
    for side in (ordered, ordered[::-1]):
        floor = len(hull) + 2
        for point in side:
            while len(hull) >= floor:
                if ((hull[-1] - hull[-2]).conjugate() * (point - hull[-2])).imag > 0:
                    break
                hull.pop()
            hull.append(point)
    return hull
