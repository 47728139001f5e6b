"""Labels and detections that are ready to be scored."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from evalkit._support.arrays import Ints
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError
from evalkit.schema.classes import Classes
from evalkit.schema.images import Images
from evalkit.schema.notices import Notice, one_per_kind
from evalkit.storage.sizes import in_unit


@dataclass(frozen=True, eq=False)
class Pair:
    """Two datasets with one image table, one class table and one unit.

    The images are in the order in which equal scores rank.
    """

    truth: Loaded
    detections: Loaded

    @property
    def notices(self) -> tuple[Notice, ...]:
        return one_per_kind(dict.fromkeys([*self.truth.notices, *self.detections.notices]))

    def in_pixels(self, purpose: str) -> Self:
        truth = in_unit(self.truth, "pixels", purpose)
        found = in_unit(replace(self.detections, images=truth.images), "pixels", purpose)
        return type(self)(replace(truth, images=found.images), found)

    def in_pixels_if_possible(self) -> Self:
        with suppress(InputError):  # a size is unknown, or its picture unreadable
            return self.in_pixels("")
        return self

    def with_notices(self, notices: Iterable[Notice]) -> Self:
        """About the detections."""
        return type(self)(self.truth, self.detections.with_notices(notices))

    def with_images(self, images: Images) -> Self:
        return type(self)(
            replace(self.truth, images=images), replace(self.detections, images=images)
        )

    def take_images(self, rows: Ints) -> Self:
        truth = self.truth.take_images(rows)
        return type(self)(truth, replace(self.detections.take_images(rows), images=truth.images))

    def with_classes(self, classes: Classes, new_rows: Ints) -> Self:
        truth = self.truth.with_classes(classes, new_rows)
        found = self.detections.with_classes(classes, new_rows)
        return type(self)(truth, replace(found, images=truth.images))
