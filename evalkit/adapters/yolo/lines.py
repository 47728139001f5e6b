"""The rows of YOLO label files, and the settings that tell a trainer how to read poses."""

from collections.abc import Sequence
from typing import Any

from evalkit.adapters.details import Details
from evalkit.adapters.output import Row, numbers_as_text
from evalkit.geometry.polygons import rectangle
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import MIRRORS, NAMES_BY_CLASS, SIGMAS, TRACK
from evalkit.schema.poses import mirror_partners, point_names, stated_point_names


def line_of(index: int, row: Row, details: Details, shape: str | None, points: int) -> str:
    """A trainer takes one kind of row, so an object without the shape has its box, or no points."""
    x, y, w, h = numbers = row.box
    if shape in ("mask", "oriented"):
        box = [round(n, 12) for n in rectangle(x - w / 2, y - h / 2, x + w / 2, y + h / 2)]
        numbers = details.rings[0] if details.rings else details.oriented or box
    elif shape == "keypoints":
        given = [n for point in details.keypoints or () for n in point]
        numbers = [*numbers, *given, *[0] * (3 * points - len(given))]
    place = numbers_as_text(numbers)
    if row.score is None:
        return f"{index} {place}\n"
    track = details.attributes.get(TRACK)
    return f"{index} {place} {row.score}{'' if track is None else f' {track}'}\n"


def pose_settings(dataset: Dataset, index: Sequence[int]) -> dict[str, Any]:
    names = point_names(dataset)
    fullest = max(names, key=len, default=[])
    settings: dict[str, Any] = {"kpt_shape": [len(fullest), 3]}
    for key, own in ((MIRRORS, mirror_partners(fullest)), (SIGMAS, None)):
        if listed := dataset.fields.get(key, own):
            settings[key] = listed
    if any(stated_point_names(dataset)):
        padded = ([*own, *fullest[len(own) :]] for own in names)
        settings[NAMES_BY_CLASS] = dict(zip(index, padded, strict=True))
    return settings
