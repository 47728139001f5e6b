"""Choosing the images and mistakes that the page shows, within its budget."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from evalkit._support.arrays import Floats, Ints, Mask, stable_order, totals_before
from evalkit._support.progress import track
from evalkit._support.threads import in_threads
from evalkit.reporting.cases import UNSCORED, Cases
from evalkit.reporting.embedding import Patch, Photo, photo
from evalkit.reporting.frames import frames_of, in_frames, windows_around
from evalkit.reporting.outlines import Outline, Outliner
from evalkit.storage.pictures import Picture, locate

# By default, for each model.
MOST_CROPS, MOST_IMAGES, MOST_BOXES, MOST_SHAPES = 5000, 1000, 50_000, 5000
FAINT_SHARE = 0.4  # of those boxes, for false alarms under the confidence
FEWEST_FAINT, MOST_FAINT = 2, 300  # on an image
BYTES_PER_BOX, BYTES_PER_IMAGE = 45, 300
IMAGES_PER_STEP = 8


class Layer(NamedTuple):
    """One model's cases on the candidate images."""

    cases: Cases
    wanted: Ints  # the mistakes to picture, best first
    rows: Ints  # all that would be drawn, by image
    start: Ints  # of each image among them
    outliner: Outliner

    @classmethod
    def of(cls, cases: Cases, wanted: Ints, images: Mask, faint_per_image: int) -> Self:
        rows = cases.scenery(images, faint_per_image)
        start = totals_before(np.bincount(cases.image[rows], minlength=len(images)))
        by_image = rows[stable_order(cases.image[rows])]
        return cls(cases, wanted, by_image, start, Outliner(cases.result))

    def on(self, image: int) -> Ints:
        return self.rows[self.start[image] : self.start[image + 1]]

    def placed(self, rows: Ints, frames: Floats) -> Floats:
        cases = self.cases
        return in_frames(cases.xywh[rows], frames[cases.image[rows]], cases.result.truth.unit)

    def key(self, model: int, row: int) -> str:
        """Names a case in the page. The models share their objects."""
        return str(row) if row < self.cases.objects else f"{model}-{row}"


class Scene(NamedTuple):
    """An image in the page."""

    image: int
    photo: Photo | None
    patches: dict[str, Patch]  # by their cases' keys
    outlines: dict[str, Outline]
    is_unreadable: bool = False


@dataclass(frozen=True, eq=False)
class Explorer:
    layers: Sequence[Layer]
    scenes: Sequence[Scene]
    frames: Floats  # of all the images
    is_counted: bool  # the user asked for so many mistakes, and gets no others

    @classmethod
    def of(cls, models: Sequence[Cases], photos: bool | int | Literal["all"], room: int) -> Self:
        """`room` is in bytes. A number of photos, or all, may take more."""
        truth = models[0].result.truth
        is_budgeted = photos is True or not photos
        is_counted = not is_budgeted and photos != "all"
        most = MOST_CROPS if is_budgeted else None if photos == "all" else photos
        wanted = [cases.mistakes(models[0])[:most] for cases in models]
        order, with_mistakes = _images_in_order(models, wanted)
        required = 0 if is_budgeted else with_mistakes
        order = order[: required if is_counted else max(required, MOST_IMAGES)]

        is_candidate = np.zeros(len(truth.images), bool)
        is_candidate[order] = True
        most_boxes = MOST_BOXES if models[0].result.shape == "box" else MOST_SHAPES
        faint = int(
            np.clip(FAINT_SHARE * most_boxes / max(len(order), 1), FEWEST_FAINT, MOST_FAINT)
        )
        layers = [Layer.of(c, w, is_candidate, faint) for c, w in zip(models, wanted, strict=True)]
        boxes = np.sum([np.diff(layer.start)[order] for layer in layers], axis=0)
        fitting = int(boxes.cumsum().searchsorted(most_boxes * len(layers))) + 1
        order = order[: max(required, fitting)]

        pictures = locate(truth.images, order.tolist()) if photos else {}
        frames = frames_of(truth, pictures, *(c.result.detections.boxes for c in models))
        scenes: list[Scene] = []
        for scene, count in zip(_scenes(layers, order, pictures, frames), boxes, strict=False):
            room -= BYTES_PER_IMAGE + BYTES_PER_BOX * int(count)
            room -= scene.photo.size if scene.photo else 0
            room -= sum(len(each.path) + len(each.points) for each in scene.outlines.values())
            if room < 0 and len(scenes) >= max(required, 1):
                break
            scenes.append(scene)
        return cls(layers, scenes, frames, is_counted)

    def drawn(self, model: int) -> tuple[Ints, Mask]:
        """A model's rows in the page, and which of them get a crop of their own."""
        layer, cases = self.layers[model], self.layers[model].cases
        blurred_under = np.full(len(self.frames), np.nan)
        for scene in self.scenes:
            blurred_under[scene.image] = scene.photo.blurred_under if scene.photo else 0
        rows = np.sort(layer.rows[~np.isnan(blurred_under[cases.image[layer.rows]])])
        side = windows_around(layer.placed(rows, self.frames))[:, 2]
        comes_free = (side >= blurred_under[cases.image[rows]]) & (not self.is_counted)
        return rows, ~cases.wrong[rows] | np.isin(rows, layer.wanted) | comes_free


def _images_in_order(models: Sequence[Cases], wanted: Sequence[Ints]) -> tuple[Ints, int]:
    """By their first wanted mistake, and how many have one. The rest serve other thresholds."""
    never = sum(map(len, wanted))
    first = np.full(len(models[0].result.truth.images), never + 1)
    for cases in models:
        first[cases.image[cases.kind != UNSCORED]] = never
    for cases, rows in zip(models, wanted, strict=True):
        np.minimum.at(first, cases.image[rows], np.arange(len(rows)))
    return stable_order(first)[: np.count_nonzero(first <= never)], int((first < never).sum())


def _scenes(
    layers: Sequence[Layer], order: Ints, pictures: Mapping[int, Picture], frames: Floats
) -> Iterator[Scene]:
    is_wanted = [np.bincount(each.wanted, minlength=len(each.cases.kind)) > 0 for each in layers]
    has_shapes = layers[0].cases.result.shape != "box"

    def make(image: int) -> Scene:
        windows, outlines = dict[str, Floats](), dict[str, Outline]()
        for model, layer in enumerate(layers):
            rows = layer.on(image)
            for row in rows.tolist() if has_shapes else ():
                if (key := layer.key(model, row)) not in outlines:
                    outlines[key] = layer.outliner(row, frames[image])
            if image in pictures:
                rows = rows[is_wanted[model][rows]]
                keys = (layer.key(model, row) for row in rows.tolist())
                windows.update(zip(keys, windows_around(layer.placed(rows, frames)), strict=True))
        if image not in pictures:
            return Scene(image, None, {}, outlines)
        made = photo(pictures[image], frames[image], np.reshape([*windows.values()], (-1, 3)))
        key_of = list(windows)
        patches = {key_of[at]: patch for at, patch in made.patches.items()} if made else {}
        return Scene(image, made, patches, outlines, is_unreadable=made is None)

    for start in track(range(0, len(order), IMAGES_PER_STEP), "Embedding pictures"):
        step = order[start : start + IMAGES_PER_STEP].tolist()
        with warnings.catch_warnings():  # restores the filters, which threads may leave tangled
            scenes = in_threads(make, step, worth_it=bool(pictures))
        yield from scenes
