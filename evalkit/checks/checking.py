"""`check`: a dataset's statistics and problems."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Unpack

import numpy as np

from evalkit._support.arrays import Ints, renumbering
from evalkit._support.tables import LazyTables, Table, Tabular
from evalkit.adapters.choosing import as_chosen
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.reading import Data, inputs_of, load
from evalkit.adapters.repairs import on_its_own
from evalkit.adapters.unlabelled import unlabelled_pictures
from evalkit.checks.labels import box_problems, name_problems
from evalkit.checks.pictures import inspect_pictures, missing_pictures
from evalkit.checks.problems import NO_LABELS, NOT_FOUND, UNREADABLE, Problem, Spot
from evalkit.checks.shapes import shape_problems
from evalkit.checks.splits import split_problems
from evalkit.evaluation.protocols import COCO
from evalkit.options.inputs import ReadOptions
from evalkit.pairing.numbering import with_settled_names
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import NEVER_LABELLED
from evalkit.schema.notices import Notice
from evalkit.storage.pictures import Picture, locate
from evalkit.storage.sizes import in_pixels

AS_BACKGROUND = Notice(
    "never-labelled",
    "Images that have no label file or annotation, and so count as background",
    "If they hold objects, restore their labels or pass --only-images labelled",
)
NO_PICTURES = Notice(
    "pictures-not-checked",
    "Images whose pictures were not checked, as none was found",
    "Give their folder with --images",
)


@dataclass(frozen=True)
class Share:
    """Of a class or a split."""

    name: str
    images: int
    boxes: int
    difficult: int
    crowd: int


@dataclass(frozen=True)
class Check(Tabular):
    ok: bool  # no errors; there may be warnings
    format: str
    images: int
    images_without_boxes: int
    images_never_labelled: int  # among those: no label file, or a task that nobody did
    pictures_checked: int
    boxes: int
    boxes_per_image: Mapping[str, float]
    box_sizes: Mapping[str, int]  # by COCO's ranges, of the boxes whose size in pixels is known
    image_sizes: Mapping[str, int]  # the commonest
    classes: tuple[Share, ...]
    splits: tuple[Share, ...]
    problems: tuple[Problem, ...]
    notices: tuple[Notice, ...]
    dataset: Loaded = field(repr=False)

    def tables(self) -> Mapping[str, Table]:
        def problems() -> Table:
            rows = ((p.severity, p.code, spot.place) for p in self.problems for spot in p.spots())
            return Table(("severity", "problem", "place"), tuple(rows))

        return LazyTables(
            {
                "classes": partial(Table.of, Share, self.classes),
                "splits": partial(Table.of, Share, self.splits),
                "problems": problems,
            }
        )


def check(source: Data, format: str | None = None, **options: Unpack[ReadOptions]) -> Check:
    """Describe a dataset and list what is wrong with it, going on past faulty files."""
    inputs, faults = inputs_of(ReadOptions, options), list[str]()
    dataset = on_its_own(load(source, inputs, format, faults=faults), inputs)
    dataset = as_chosen(
        with_settled_names(dataset) if inputs.rename or inputs.drop else dataset, inputs
    )
    dataset = replace(dataset, images=dataset.images.within_dataset())
    if not dataset.classes.named:  # a number that has no name and no box is no class
        used = np.array(dataset.used_classes(), int)
        dataset = dataset.with_classes(
            dataset.classes.take(used), renumbering(used, len(dataset.classes))
        )
    pictures = locate(dataset.images, range(len(dataset.images)))
    images, likenesses, problems = inspect_pictures(dataset.images, pictures)
    dataset = replace(dataset, images=images)
    expects_pictures = bool(pictures) or inputs.images is not None
    problems += [
        *UNREADABLE.at(dict.fromkeys(faults), Spot),
        *NOT_FOUND.at([] if len(images) or faults else [dataset.origin], Spot),
        *(missing_pictures(images, pictures) if expects_pictures else ()),
        *NO_LABELS.at(unlabelled_pictures(dataset, pictures), _picture_spot),
        *box_problems(dataset),
        *shape_problems(dataset),
        *name_problems(dataset),
        *split_problems(dataset, pictures, likenesses),
    ]
    unlabelled = np.flatnonzero(images.having(NEVER_LABELLED) & (not dataset.boxes.scored))
    per_image = np.bincount(dataset.boxes.image, minlength=len(images))
    sizes, counts = np.unique(images.size[images.sized], axis=0, return_counts=True)
    measures = {"min": np.min, "median": np.median, "mean": np.mean, "max": np.max}
    return Check(
        not any(problem.severity == "error" for problem in problems),
        dataset.format,
        len(images),
        int(np.count_nonzero(per_image == 0)),
        len(unlabelled),
        len(pictures),
        len(dataset.boxes),
        {name: float(measure(per_image)) for name, measure in measures.items() if len(images)},  # type: ignore[operator]
        _box_sizes(dataset),
        {
            f"{sizes[at, 0]:g} x {sizes[at, 1]:g}": int(counts[at])
            for at in np.argsort(-counts, kind="stable")[:5]
        },
        _class_shares(dataset),
        tuple(_split_share(dataset, name, rows) for name, rows in images.splits.items()),
        tuple(
            sorted(
                problems,
                key=lambda problem: (problem.severity, problem.code != UNREADABLE.code),
            )
        ),
        dataset.notices
        + AS_BACKGROUND.counted(len(unlabelled), images.examples(unlabelled))
        + NO_PICTURES.counted(0 if expects_pictures else len(images)),
        dataset,
    )


def _picture_spot(picture: Picture) -> Spot:
    return Spot(picture.path, picture=picture)


def _box_sizes(dataset: Dataset) -> dict[str, int]:
    if dataset.unit == "fractions":
        dataset = in_pixels(dataset.take_images(np.flatnonzero(dataset.images.sized)))
    area = dataset.with_ordered_corners().boxes.object_area
    return {
        a.name: int(np.count_nonzero((area >= a.low) & (area < a.high)))
        for a in COCO.areas
        if len(area)
    }


def _class_shares(dataset: Dataset) -> tuple[Share, ...]:
    boxes, count = dataset.boxes, len(dataset.classes)
    labels = (boxes.label, boxes.label[boxes.difficult], boxes.label[boxes.crowd])
    columns = [boxes.images_per_class(count), *(np.bincount(c, minlength=count) for c in labels)]
    return tuple(map(Share, dataset.classes.names, *(column.tolist() for column in columns)))


def _split_share(dataset: Dataset, name: str, rows: Ints) -> Share:
    boxes = dataset.boxes.where(np.isin(dataset.boxes.image, rows))
    return Share(name, len(rows), len(boxes), int(boxes.difficult.sum()), int(boxes.crowd.sum()))
