"""The problems of a dataset's masks, oriented boxes and keypoints."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from evalkit._support.arrays import Ints, Mask, distinct
from evalkit._support.keywords import as_is
from evalkit.adapters.loaded import Loaded
from evalkit.checks.labels import OVERHANG
from evalkit.checks.problems import (
    BROKEN_SHAPE,
    EMPTY_SHAPE,
    MOST_PLACES,
    POINT_COUNT,
    SELF_CROSSING,
    SHAPE_OUTSIDE,
    Problem,
    Spot,
    box_spot,
)
from evalkit.errors import RowError
from evalkit.geometry import run_lengths
from evalkit.schema.boxes import Boxes
from evalkit.schema.masks import require_sizes
from evalkit.schema.points import points_of, stated_corners
from evalkit.schema.poses import stated_point_names
from evalkit.schema.shapes import (
    in_blocks,
    mask_values,
    packed_in,
    rings_in,
    rows_being,
    shapes_in,
    stored,
)


def shape_problems(dataset: Loaded) -> Iterator[Problem]:
    if not shapes_in(dataset.boxes):
        return
    places: dict[Problem, list[Spot]] = defaultdict(list)
    names = stated_point_names(dataset)
    counts = np.zeros(len(dataset.boxes), np.int64)

    def inspect(rows: Ints) -> None:
        """A block with a fault is halved until the fault stands alone."""
        try:
            found, counts[rows] = _problems_of(dataset, dataset.boxes.take(rows))
        except RowError as error:
            places[BROKEN_SHAPE].append(box_spot(dataset, rows[error.row], str(error)))
            others = np.delete(rows, error.row)
            for half in np.array_split(others, 2) if len(others) else ():
                waiting.append(half)
            return
        for problem, chosen in found.items():
            places[problem] += (box_spot(dataset, row) for row in rows[chosen].tolist())

    waiting = [rows for rows, _ in in_blocks(dataset.boxes)][::-1]
    while waiting and len(places[BROKEN_SHAPE]) < MOST_PLACES:
        inspect(waiting.pop())
    for label in distinct(dataset.boxes.label[counts > 0]).tolist():
        rows = np.flatnonzero((dataset.boxes.label == label) & (counts > 0))
        usual = len(names[label]) or np.bincount(counts[rows]).argmax()
        odd = rows[counts[rows] != usual].tolist()
        places[POINT_COUNT] += (box_spot(dataset, r, f"{counts[r]}, not {usual}") for r in odd)
    for problem, listed in places.items():
        yield from problem.at(listed, as_is)


def _problems_of(dataset: Loaded, boxes: Boxes) -> tuple[dict[Problem, Mask], Ints]:
    """With each one's number of keypoints. Raises RowError."""
    size = dataset.images.size[boxes.image]
    masks = mask_values(stored(boxes, "mask"))
    rows, _, measured = packed_in(masks)
    with rows_being(rows):
        require_sizes(measured.packed, size[rows])
    corners = stated_corners(boxes).reshape(-1, 8)
    for row in np.flatnonzero(~np.isnan(corners[:, 0])).tolist():
        masks[row] = masks[row] or [corners[row].tolist()]
    rings = rings_in(masks)
    run_lengths.require_drawable(rings)
    is_empty = np.zeros(len(boxes), bool)
    is_empty[rings.owner[np.diff(rings.start) < 3]] = True
    is_empty[rows] = measured.area == 0
    crossed = rings.cross_themselves()
    is_empty[rings.owner] |= ((rings.areas() == 0) & ~crossed)[rings.owner]
    points = points_of(boxes)
    labelled = points[:, :, 2] > 0
    owner = np.append(rings.shape_of_point, np.nonzero(labelled)[0])
    xy, margin = np.vstack([rings.points, points[labelled, :2]]), OVERHANG[dataset.unit]
    limit = size[owner] if dataset.unit == "pixels" else 1
    outside = np.zeros(len(boxes), bool)
    outside[owner[((xy < -margin) | (xy > limit + margin)).any(axis=1)]] = True
    found = {EMPTY_SHAPE: is_empty, SELF_CROSSING: crossed, SHAPE_OUTSIDE: outside}
    return found, (~np.isnan(points[:, :, 0])).sum(axis=1)
