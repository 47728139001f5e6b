"""The box around a COCO segmentation, for annotations that have no bbox."""

from collections.abc import Iterator

import msgspec


class RunLengths(msgspec.Struct):
    size: tuple[int, int]  # height, width
    counts: list[int] | str


def box_around(segmentation: msgspec.Raw) -> tuple[float, ...] | None:
    shape = msgspec.json.decode(
        segmentation, type=list[list[float] | float] | RunLengths | None, strict=False
    )
    xs: list[float] = []
    ys: list[float] = []
    if isinstance(shape, RunLengths):
        for x, y in _run_corners(shape):
            xs.append(x)
            ys.append(y)
    elif shape:
        flat = [value for value in shape if not isinstance(value, list)]
        for polygon in [flat, *(piece for piece in shape if isinstance(piece, list))]:
            if len(polygon) % 2:
                raise ValueError("a polygon has an odd number of coordinates")
            xs += polygon[0::2]
            ys += polygon[1::2]
    return (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)) if xs else None


def _run_corners(mask: RunLengths) -> Iterator[tuple[float, float]]:
    """Runs go down the columns, and alternate between background and object."""
    height, width = mask.size
    counts = _unpacked(mask.counts) if isinstance(mask.counts, str) else mask.counts
    if not 0 < min(mask.size) <= max(mask.size) < 2**31:
        raise ValueError("a mask's size is impossible")
    if min(counts, default=0) < 0 or sum(counts) > height * width:
        raise ValueError("a mask's run lengths do not fit its size")
    start = 0
    for index, length in enumerate(counts):
        if index % 2 and length:
            (left, top), (right, bottom) = divmod(start, height), divmod(start + length - 1, height)
            yield float(left), float(top if left == right else 0)
            yield right + 1.0, float(bottom + 1 if left == right else height)
        start += length


def _unpacked(text: str) -> list[int]:
    """Each character carries five bits, lowest first, and a sixth that says more follow.

    Numbers are signed, and from the fourth on they are differences from the last but one.
    """
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - ord("0")
        if not 0 <= code < 64 or shift > 64:
            raise ValueError("a mask's packed run lengths are damaged")
        value, shift = value | (code & 31) << shift, shift + 5
        if code < 32:
            value -= (code >= 16) << shift
            counts.append(value + counts[-2] if len(counts) > 2 else value)
            value = shift = 0
    return counts
