"""Four numbers whose titles do not say whether they are corners, a corner or a centre."""

from collections.abc import Sequence

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.geometry.layouts import to_xywh
from evalkit.schema.boxes import LARGEST_COORDINATE, Boxes

WORDS = {"xyxy": "two corners", "xywh": "a corner and a size", "cxcywh": "a centre and a size"}
# With this many boxes, chance does not put every size above its corner.
BOXES_TO_TELL = 20
STRAYS = 0.1  # the share of boxes that may be impossible or far outside under the right reading


def possible_layouts(layouts: tuple[str, ...], boxes: Boxes, size: Floats) -> tuple[str, ...]:
    """Those that the numbers themselves do not rule out. `boxes` has them as written."""
    if len(layouts) == 1 or not len(boxes):
        return layouts[:1]
    sample = boxes.take(np.arange(0, len(boxes), len(boxes) // 2000 + 1))
    numbers, limit = sample.xywh.clip(-LARGEST_COORDINATE, LARGEST_COORDINATE), size[sample.image]
    if (
        "xyxy" in layouts
        and len(sample) >= BOXES_TO_TELL
        and (numbers[:, 2:] >= numbers[:, :2]).all()
    ):
        return ("xyxy",)
    strays = {}
    for layout in layouts:
        corner, sides = np.hsplit(to_xywh(numbers, layout), 2)
        is_outside = (corner < -0.1 * sides) | (corner + 0.9 * sides > limit)
        strays[layout] = ((sides < 0) | is_outside).any(axis=1).mean()
    return tuple(each for each in layouts if strays[each] <= min(strays.values()) + STRAYS)


def require_one_layout(layouts: tuple[str, ...], source: Source) -> None:
    """Detections can still be laid on the labels, and the user may have said."""
    if len(layouts) > 1 and not source.as_detections and source.inputs.assume.isdisjoint(WORDS):
        raise InputError(f"{source.path}: {in_doubt(layouts)}")


def in_doubt(layouts: Sequence[str]) -> str:
    return (
        f"its boxes could be {' or '.join(WORDS[each] for each in layouts)}; say which with "
        f"{' or '.join(f'--assume {each}' for each in layouts)}. For a ground truth, name the "
        "columns xmin and ymin, or cx and cy"
    )
