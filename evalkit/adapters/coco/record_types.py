"""What a COCO record may hold, from the narrowest form to the widest."""

from contextlib import suppress
from functools import cache
from math import nan, radians
from typing import Annotated, Any, TypeAlias

import msgspec

from evalkit.adapters.parsing.values import flag, number

RawId: TypeAlias = int | str | float
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]
Box: TypeAlias = tuple[float, float, Positive, Positive]
Side: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=1 << 30)]
Numbers: TypeAlias = Annotated[list[float], msgspec.Meta(min_length=3)]
# "null" and "[[]]" are as long as an empty shape gets.
EMPTY_BYTES = 4
_ABSENT = msgspec.Raw(b"null")
NO_BOX = (0.0, 0.0, 0.0, 0.0)
# Where other tools put an oriented box: corners, or centre, size and radians.
ORIENTED_KEYS = ("poly", "obb", "rbox")


class Result(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    bbox: tuple[float, float, float, float]
    score: float


class NamedResult(Result, gc=False, forbid_unknown_fields=True):
    file_name: str


class ShapedResult(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    score: float
    bbox: Box = NO_BOX
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT


class PackedMask(msgspec.Struct, gc=False):
    size: tuple[Side, Side]
    counts: str


class MaskResult(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    score: float
    mask: PackedMask = msgspec.field(name="segmentation")


class PoseResult(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    score: float
    points: Numbers = msgspec.field(name="keypoints")


class BoxedMaskResult(MaskResult, gc=False, forbid_unknown_fields=True):
    bbox: Box = NO_BOX


class BoxedPoseResult(PoseResult, gc=False, forbid_unknown_fields=True):
    bbox: Box = NO_BOX


class TurnedResult(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    score: float
    bbox: Box = NO_BOX
    poly: Numbers | None = None
    obb: Numbers | None = None
    rbox: Numbers | None = None


class Label(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    image_id: RawId
    category_id: RawId
    bbox: Box
    area: Positive
    iscrowd: bool = False
    segmentation: msgspec.Raw = _ABSENT
    id: Any = None


class TurnedLabel(Label, gc=False, forbid_unknown_fields=True):
    poly: Numbers | None = None
    obb: Numbers | None = None
    rbox: Numbers | None = None


class PoseLabel(Label, gc=False, forbid_unknown_fields=True, kw_only=True):
    points: Numbers = msgspec.field(name="keypoints")
    num_keypoints: int


class Annotation(msgspec.Struct, gc=False):
    """Everything that a record may hold. Masks and keypoints are skipped unparsed."""

    image_id: RawId
    category_id: RawId | None = None
    category_name: str | int | None = None
    bbox: tuple[float, ...] | None = None
    score: float | None = None
    confidence: float | None = None
    area: float | None = None
    iscrowd: Any = 0
    difficult: Any = 0
    file_name: str | None = None
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT
    poly: msgspec.Raw = _ABSENT
    obb: msgspec.Raw = _ABSENT
    rbox: msgspec.Raw = _ABSENT
    attributes: Any = None
    ignore: Any = None
    id: Any = None

    def __post_init__(self) -> None:
        if self.category_id is None and self.category_name is None:
            raise ValueError("Object missing required field `category_id`")
        if self.bbox and len(self.bbox) != 4:
            raise ValueError(f"bbox has {len(self.bbox)} numbers, not x, y, width and height")
        if len(self.poly) <= EMPTY_BYTES:
            self.poly = self.obb if len(self.obb) > EMPTY_BYTES else self.rbox
        if self.attributes and isinstance(self.attributes, dict):
            self._take_attributes()
        if not self.bbox or not (self.bbox[2] or self.bbox[3]):
            has_shape = max(map(len, (self.segmentation, self.keypoints, self.poly))) > EMPTY_BYTES
            self.bbox = NO_BOX if has_shape or not self.bbox else self.bbox
        if self.score is None:
            self.score = nan if self.confidence is None else self.confidence
        if self.area is None or self.area < 0:
            self.area = nan
        self.iscrowd = flag(self.iscrowd, "iscrowd") if self.iscrowd else False
        self.difficult = flag(self.difficult, "difficult") if self.difficult else False
        self.difficult |= flag(self.ignore, "ignore") if self.ignore else False

    def _take_attributes(self) -> None:
        """CVAT keeps these among the attributes."""
        self.difficult = self.attributes.get("difficult", self.difficult)
        if self.score is None and "score" in self.attributes:
            with suppress(ValueError):  # it may be the user's own, such as "high"
                self.score = number(str(self.attributes["score"]), "score")
        if self.bbox and (degrees := rotation_in(self.attributes)):
            x, y, width, height = self.bbox
            turned = x + width / 2, y + height / 2, width, height, radians(degrees)
            self.poly, self.bbox = msgspec.Raw(msgspec.json.encode(turned)), NO_BOX


def rotation_in(attributes: Any) -> float:
    """CVAT gives a box before it is turned, and these degrees. A word is the user's own."""
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    return degrees % 360 if isinstance(degrees, float) else 0


@cache
def decoder_of(record: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(list[record], strict=False)


def record_types(shape: str | None) -> tuple[Any, ...]:
    """Each run takes the first that fits, so a file pays only for the fields that it has.

    A shape is parsed at once if it is wanted, if it is small, or if no box comes with it.
    """
    masks = BoxedMaskResult if shape == "mask" else MaskResult
    poses = (BoxedPoseResult, PoseLabel) if shape == "keypoints" else (PoseResult,)
    shaped = masks, *poses, TurnedResult, ShapedResult, TurnedLabel
    return Result, Label, NamedResult, *shaped, Annotation
