"""Masks as COCO's run lengths: down the columns, background first.

pycocotools' compiled code trusts its input, and hangs or crashes on a bad mask. So all that it is
given has passed `PackedMasks.measured` or `require_drawable`.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask
from evalkit.errors import require_none
from evalkit.geometry.packed_masks import MISFIT, MOST_PIXELS, PackedMasks
from evalkit.geometry.polygons import Ring, Rings, as_one_ring, cross

# Drawing a polygon takes about 100 bytes for each pixel of its outline, and copies each part.
FARTHEST_POINT, LONGEST_OUTLINE, MOST_PARTS = 1e6, 2e6, 10_000


class RunLengths(TypedDict):
    size: list[int]  # height, width
    counts: str | list[int]


@cache
def compiled() -> ModuleType:
    import pycocotools.mask

    module: ModuleType = pycocotools.mask
    return module


def require_size(height: float, width: float) -> None:
    if not (height >= 1 and width >= 1 and height * width <= MOST_PIXELS):
        raise ValueError(
            f"a mask is {width:.0f} x {height:.0f}; it needs from 1 to {MOST_PIXELS:,} pixels"
        )


def _as_text(mask: dict[str, Any]) -> RunLengths:
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def packed(mask: RunLengths) -> RunLengths:
    """With its counts as text. Raises ValueError."""
    size, counts = mask["size"], mask["counts"]
    if len(size) != 2:
        raise ValueError("a mask's size must be its height and its width")
    require_size(*size)
    if isinstance(counts, str):
        return mask
    if min(counts, default=0) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError(MISFIT)
    return _as_text(compiled().frPyObjects(dict(mask), *size))


def together(masks: Sequence[RunLengths]) -> PackedMasks:
    """From masks that `packed` gave."""
    texts = [cast(str, mask["counts"]).encode(errors="surrogatepass") for mask in masks]
    return PackedMasks.of(texts, [mask["size"] for mask in masks])


def require_drawable(rings: Rings) -> None:
    is_far = ~(np.abs(rings.points) <= FARTHEST_POINT)
    if is_far.any():
        fault = f"a polygon has a point over {FARTHEST_POINT:,.0f} pixels away"
        require_none(is_far.any(axis=1), fault, rings.shape_of_point)
    too_long = f"a polygon's outline is over {LONGEST_OUTLINE:,.0f} pixels long"
    require_none(rings.lengths() > LONGEST_OUTLINE, too_long)
    require_none(np.bincount(rings.owner) > MOST_PARTS, f"a mask has over {MOST_PARTS:,} parts")


def drawn(rings: Sequence[Ring], height: int, width: int) -> RunLengths:
    """The union of the polygons. One of under three points adds nothing."""
    require_size(height, width)
    parts = [ring for ring in rings if len(ring) > 4]
    if not parts:
        return packed({"size": [height, width], "counts": [height * width]})
    masks = compiled().frPyObjects(parts, height, width)
    return _as_text(masks[0] if len(masks) == 1 else compiled().merge(masks))


def united(masks: Sequence[RunLengths], rings: Sequence[Ring] = ()) -> RunLengths:
    """From masks of one size that are known to be sound, and any polygons."""
    if rings:
        require_drawable(Rings.of([rings]))
        masks = [*masks, drawn(rings, *masks[0]["size"])]
    return masks[0] if len(masks) == 1 else _as_text(compiled().merge(list(masks)))


def from_bitmaps(bitmaps: Mask) -> list[RunLengths]:
    """From (N, height, width)."""
    require_size(*bitmaps.shape[1:])
    columns = np.asfortranarray(np.moveaxis(bitmaps, 0, -1), np.uint8)
    with warnings.catch_warnings(action="ignore"):
        return list(map(_as_text, compiled().encode(columns)))


class Patch(NamedTuple):
    """The part of a mask that holds all its pixels."""

    pixels: Mask  # (rows, columns)
    left: int
    top: int

    @classmethod
    def of(cls, mask: RunLengths | PackedMasks) -> "Patch":
        """From one mask."""
        runs = (mask if isinstance(mask, PackedMasks) else together([mask])).runs()
        left, top, columns, rows = runs.extents()[0].astype(int).tolist()
        x, y = np.divmod(np.append(runs.begin, runs.begin + runs.length), runs.height[0])
        flips = np.zeros(columns * rows + 1, np.uint8)
        place = (x - left) * rows + (y - top).clip(0, rows)
        np.bitwise_xor.at(flips, place.clip(0, len(flips) - 1), 1)
        filled = np.bitwise_xor.accumulate(flips)[:-1].view(bool)
        return cls(filled.reshape(columns, rows).T, left, top)

    @classmethod
    def from_rows(
        cls, runs: Sequence[int], left: int, top: int, width: int, height: int
    ) -> "Patch":
        """From runs along the rows, background first."""
        require_size(height, width)
        if min(runs, default=0) < 0 or sum(runs) > width * height:
            raise ValueError(MISFIT)
        lengths = [*runs, *[0] * (len(runs) % 2), width * height - sum(runs)]
        pixels = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
        return cls(pixels.reshape(height, width), left, top)

    def row_runs(self) -> list[int]:
        edges = np.flatnonzero(np.diff(self.pixels.ravel(), prepend=False))
        runs: list[int] = np.diff(edges, prepend=0, append=self.pixels.size).tolist()
        return runs

    def on_image(self, height: int, width: int) -> RunLengths:
        """What lies outside the image is cut off."""
        require_size(height, width)
        left, top = min(max(self.left, 0), width), min(max(self.top, 0), height)
        pixels = self.pixels[top - self.top :, left - self.left :][: height - top, : width - left]
        if top < self.top or left < self.left:
            pixels = pixels[:0]
        x, y = np.nonzero(np.diff(pixels.T, axis=1, prepend=False, append=False))
        edges, times = np.unique((x + left) * height + y + top, return_counts=True)
        edges = edges[(times == 1) & (edges < height * width)]
        counts = np.diff(edges, prepend=0, append=height * width).tolist()
        return packed({"size": [height, width], "counts": counts})

    def outlines(self) -> list[list[float]]:
        """A ring for each part, with its holes joined in. Drawn, they give the same pixels."""
        from contourpy import contour_generator

        tracer = contour_generator(z=np.pad(self.pixels, 1), fill_type="OuterOffset")
        corner = self.left - 0.5, self.top - 0.5
        points, offsets = cast(tuple[list[Floats], list[Ints]], tracer.filled(0.5, 2))
        return [
            as_one_ring([_bends(part[a : b - 1]) + corner for a, b in pairwise(ends.tolist())])
            for part, ends in zip(points, offsets, strict=True)
        ]


def _bends(points: Floats) -> Any:
    """A ring without the points that lie on a straight stretch."""
    before, after = np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)
    return points[cross(points - before, after - points) != 0]
