"""The faults that `check` looks for, each with its places."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

from evalkit.adapters.loaded import Loaded
from evalkit.storage.pictures import Picture

T = TypeVar("T")

MOST_PLACES = 1000


class Spot(NamedTuple):
    """One case of a problem."""

    place: str
    images: tuple[int, ...] = ()  # whose pictures show it
    box: int | None = None
    picture: Picture | None = None  # one that belongs to no image


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    code: str
    message: str
    advice: str
    count: int = 0
    places: tuple[str, ...] = ()  # the first few; `spots` has all
    most: int | None = field(default=MOST_PLACES, repr=False)
    cases: Sequence[Any] = field(default=(), repr=False, compare=False)
    describe: Callable[[Any], Spot] = field(default=Spot, repr=False, compare=False)

    def at(self, cases: Iterable[T], describe: Callable[[T], Spot]) -> Iterator["Problem"]:
        """This problem, if it has any cases."""
        if listed := list(cases):
            places = tuple(describe(case).place for case in listed[: self.most])
            yield replace(self, count=len(listed), places=places, cases=listed, describe=describe)

    def spots(self) -> Iterator[Spot]:
        return map(self.describe, self.cases)


def box_spot(dataset: Loaded, row: int, fault: str = "") -> Spot:
    place = f"{dataset.place(row)}: {fault}" if fault else dataset.place(row)
    return Spot(place, (int(dataset.boxes.image[row]),), row)


UNREADABLE = Problem(
    "error",
    "unreadable-labels",
    "Labels that cannot be read",
    "Correct each as its message says",
    most=None,
)
NOT_FOUND = Problem("error", "no-images", "No images", "Check the path and the format")
EMPTY_BOX = Problem(
    "error", "degenerate-boxes", "Boxes with no width or no height", "Redraw or delete them"
)
OUTSIDE = Problem(
    "error",
    "boxes-outside",
    "Boxes wholly outside their image",
    "Check the coordinates and the image's size",
)
SWAPPED = Problem(
    "warning",
    "swapped-corners",
    "Boxes with swapped corners",
    "evalkit puts labels in order, but other tools may not",
)
OVERHANGING = Problem(
    "warning",
    "boxes-overhang",
    "Boxes that reach outside their image",
    "Clip them if your trainer needs it",
)
DUPLICATES = Problem(
    "warning",
    "duplicate-boxes",
    "Duplicate boxes",
    "Delete them: a model can find an object only once",
)
NO_PICTURE = Problem(
    "error",
    "missing-images",
    "Images whose picture is missing",
    "Restore them, or give their folder with --images",
)
NO_LABELS = Problem(
    "warning",
    "unlabelled-pictures",
    "Pictures that have no labels, and so are no part of the dataset",
    "Label them, or convert with --unknown-images background if they hold no objects",
)
BAD_PICTURE = Problem(
    "error",
    "unreadable-images",
    "Pictures that cannot be read",
    "Replace or remove them",
    most=None,
)
WRONG_SIZE = Problem(
    "error",
    "size-mismatch",
    "Sizes that differ from the picture",
    "The picture may have been resized or rotated since it was labelled",
)
SAME_NAME = Problem(
    "warning",
    "repeated-images",
    "Images that share a name",
    "Detections can then tell them apart only by their split or folder",
)
SIMILAR_NAMES = Problem(
    "warning",
    "similar-class-names",
    "Class names that are nearly the same",
    "Merge them with `evalkit convert --rename`",
)
LEAK = Problem(
    "error",
    "split-leak",
    "Images in more than one split",
    "Keep each in one, or the score will flatter the model",
)
TWINS = Problem(
    "warning", "split-twins", "Identical blank pictures in more than one split", LEAK.advice
)
NOT_COMPARED = Problem(
    "warning",
    "split-names",
    "Equal names in more than one split, whose pictures were not compared",
    "Give the folder of pictures with --images",
)


BROKEN_SHAPE = Problem(
    "error", "broken-shapes", "Shapes that cannot be read", "Correct or remove each"
)
EMPTY_SHAPE = Problem(
    "error", "degenerate-shapes", "Masks and polygons that enclose nothing", "Redraw or delete them"
)
POINT_COUNT = Problem(
    "error",
    "keypoint-count",
    "Objects with another number of keypoints than their class has",
    "Give each all the points, with 0 0 0 for an unlabelled one",
)
SELF_CROSSING = Problem(
    "warning",
    "self-crossing-polygons",
    "Polygons that cross themselves",
    "Tools fill them differently, so redraw any that cross by much",
)
SHAPE_OUTSIDE = Problem(
    "warning",
    "shapes-outside",
    "Polygons and keypoints that reach outside their image",
    "Clip them if your trainer needs it",
)
