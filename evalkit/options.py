"""The input options that every command and function shares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import TypeAlias

from evalkit.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

CHOICES = {
    "unknown_images": ("error", "skip", "background"),
    "unknown_classes": ("error", "skip"),
    "missing_images": ("keep", "skip"),
    "join": ("id", "name"),
    "voc_origin": (0, 1),
}
ASSUMPTIONS = (
    "as-written",
    "score-second",
    "score-last",
    "xyxy",
    "xywh",
    "cxcywh",
    "fractions",
    "resized",
)


@dataclass(frozen=True)
class Inputs:
    """How to read files and join them. docs/commands.md describes each option."""

    images: PathLike | None = None
    names: PathLike | Sequence[str] | None = None
    split: str | None = None
    encoding: str | None = None
    class_offset: int | None = None
    unknown_images: str = "error"
    unknown_classes: str = "error"
    missing_images: str = "keep"
    gt_format: str | None = None
    dets_format: str | None = None
    default_score: float | None = None
    join: str | None = None
    assume: str | Sequence[str] = ()
    voc_origin: int = 0
    kpt_shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} is {value!r}; use one of {', '.join(map(str, allowed))}")
        if unknown := self.assumptions - set(ASSUMPTIONS):
            raise InputError(f"cannot assume {min(unknown)!r}; use {', '.join(ASSUMPTIONS)}")
        if self.images is not None and not os.path.isdir(self.images):
            raise InputError(f"{self.images}: no such folder; --images is the folder of pictures")
        if self.default_score is not None and not isfinite(self.default_score):
            raise InputError("--default-score must be a number, such as 1")
        if self.kpt_shape and (self.kpt_shape[0] < 1 or self.kpt_shape[1] not in (2, 3)):
            raise InputError("--kpt-shape is the number of keypoints and then 2 or 3, as in 17 3")
        try:
            b"  ".decode(self.encoding or "utf-8", "ignore")
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is not known; try cp1252, gbk or shift_jis"
            ) from None

    @property
    def assumptions(self) -> set[str]:
        return {self.assume} if isinstance(self.assume, str) else set(self.assume)


def require_usable(seed: int, confidence: float | None, **shares: float | None) -> None:
    """Check the numbers that the analyses take."""
    if seed < 0:
        raise InputError(f"the seed is {seed}; give a whole number from 0")
    if confidence is not None and not isfinite(confidence):
        raise InputError(f"the confidence is {confidence}; give an ordinary number")
    for name, share in shares.items():
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{name} is {share}; give a fraction from 0 to 1, such as 0.9")
