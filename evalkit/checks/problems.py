"""The faults that `check` looks for, each with its places."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

MOST_PLACES = 1000


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    code: str
    message: str
    advice: str
    count: int = 0
    places: tuple[str, ...] = ()
    most: int | None = field(default=MOST_PLACES, repr=False)

    def at(self, places: Iterable[str], count: int | None = None) -> Iterator["Problem"]:
        """This problem, if it has any places."""
        listed = tuple(places if count is None else islice(places, self.most))
        if listed:
            yield replace(self, count=count or len(listed), places=listed[: self.most])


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
