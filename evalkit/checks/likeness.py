"""Telling that two pictures are one, although one was resized or saved anew."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalkit._support.arrays import BLOCK, Ints, blocks_of, cut_by_cost, expand, sort_with_rows
from evalkit.geometry.sweep import BestOverlaps, Overlaps
from evalkit.storage.pictures import Picture

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

SIDE, CLOSE_SIDE, PIXELS_PER_CLOSE_CELL = 24, 128, 5
# In grey levels of 255. A copy is this close in every cell; where something has moved, it is not.
FARTHEST_CELL, FARTHEST_MEAN = 32, 4
FEATURELESS = 3  # the spread of a blank frame
BANDS, BITS_PER_BAND = 12, 14
MOST_CANDIDATES = 64  # for one key; more than that are nearly one picture anyway


def likeness_of(picture: "ImageFile", side: int = SIDE) -> bytes:
    """The upright picture as a small grey square. This decodes it."""
    from PIL import Image, ImageOps

    # A JPEG then decodes at as little as an eighth of its size, with a margin that the box omits.
    drafted = picture.draft("L", (2 * side, 2 * side))
    grey = picture.convert("F" if picture.mode[0] in "IF" else "L")
    small = grey.resize((side, side), Image.Resampling.BILINEAR, drafted[1] if drafted else None)
    if small.mode == "F":  # thermal and medical pictures have more than 8 bits
        values = np.nan_to_num(np.asarray(small))
        small = Image.fromarray((values * 255 / max(values.max(), 1e-9)).clip(0).astype(np.uint8))
    small.info = picture.info
    return ImageOps.exif_transpose(small).tobytes()


def is_featureless(likeness: bytes) -> bool:
    return bool(np.frombuffer(likeness, np.uint8).std() < FEATURELESS)


def is_copy(first: Picture, second: Picture) -> bool:
    """A closer look, which sees a small object that has moved in an unchanged scene."""
    with first.decoded() as one, second.decoded() as other:
        side = max(min(min(*one.size, *other.size) // PIXELS_PER_CLOSE_CELL, CLOSE_SIDE), SIDE)
        ours, theirs = (np.frombuffer(likeness_of(each, side), np.uint8) for each in (one, other))
    return bool(np.abs(ours.astype(np.int16) - theirs).max() <= FARTHEST_CELL)


def copies_between(first: Sequence[bytes], second: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """For each of the second that may be a copy, the nearest of the first; both by place."""
    if not first or not second:
        return
    ours, theirs = (
        np.frombuffer(b"".join(side), np.uint8).reshape(-1, SIDE**2) for side in (first, second)
    )
    usual = ours.mean(axis=0, dtype=np.float32)  # without it, one camera's frames would all collide
    nearest = BestOverlaps(len(theirs))
    for our_keys, their_keys in zip(_keys(ours, usual), _keys(theirs, usual), strict=True):
        keys, order = sort_with_rows(our_keys)
        start = keys.searchsorted(their_keys)
        count = np.minimum(keys.searchsorted(their_keys, "right") - start, MOST_CANDIDATES)
        for block in cut_by_cost(count, BLOCK // 8):
            copy, place = expand(start[block], count[block])
            copy, candidate = copy + block.start, order[place]
            gap = np.abs(ours[candidate].astype(np.int16) - theirs[copy])
            closeness = (FARTHEST_MEAN - gap.mean(axis=1)) * (gap.max(axis=1) <= FARTHEST_CELL)
            nearest.offer(Overlaps(candidate, copy, closeness))
    yield from ((row, at) for at, row in enumerate(nearest.truth.tolist()) if row >= 0)


def _keys(cells: NDArray[np.uint8], usual: NDArray[np.float32]) -> Ints:
    """(bands, pictures): a key's bits say on which side of random planes a picture lies."""
    planes = np.random.default_rng(0).standard_normal((SIDE**2, BANDS * BITS_PER_BAND), np.float32)
    planes -= planes.mean(axis=0)
    sides = np.concatenate([(cells[part] - usual) @ planes > 0 for part in blocks_of(len(cells))])
    keys: Ints = sides.reshape(-1, BANDS, BITS_PER_BAND) @ (1 << np.arange(BITS_PER_BAND))
    return keys.T
