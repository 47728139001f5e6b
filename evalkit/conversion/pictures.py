"""What a conversion does about pictures: their names, those without labels, and their copies."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evalkit._support.progress import track
from evalkit.adapters.format import Format
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.registry import format_named
from evalkit.adapters.unlabelled import unlabelled_pictures, with_background
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.schema.fields import EMBEDDED
from evalkit.schema.images import Images
from evalkit.schema.moving import with_shapes_scaled
from evalkit.schema.naming import shortened_paths, without_home
from evalkit.schema.notices import Notice
from evalkit.schema.shapes import mask_values, packed_in, rows_being, stored
from evalkit.storage.disk import Disk
from evalkit.storage.pictures import Picture, is_turned, locate, upright_size
from evalkit.storage.sizes import PIXEL_DECIMALS

OTHER_SHAPE = Notice(
    "size-mismatch",
    "Pictures of another shape than their labels state, on which the boxes may be misplaced",
    "`evalkit check` lists them",
    loss=True,
)
RESIZED = Notice("boxes-scaled", "Images whose labels were scaled to the size of their picture")
TURNED = Notice(
    "exif-rotation",
    "Pictures with an EXIF rotation, whose boxes are for the upright picture",
    "torchvision does not apply it, so turn them with PIL's exif_transpose",
)
UNLABELLED = Notice(
    "unlabelled-pictures",
    "Pictures without labels, left out",
    "If they hold no objects, pass --unknown-images background; else --unknown-images skip",
    loss=True,
)
PATHS_CUT = Notice(
    "paths-shortened",
    "Images whose paths led to no picture, named by their path within the dataset",
)


def with_unlabelled_settled(dataset: Loaded, inputs: Inputs) -> Loaded:
    """Count the pictures that have no labels, or take them in as background."""
    if not dataset.format or dataset.reading.settled or dataset.boxes.scored:
        return dataset
    source = format_named(dataset.format)
    # A file that lists even its empty images says which pictures are the dataset's.
    is_listed = source.writes != "folder" and "empty images" in source.holds
    is_one_of_many = (
        source.writes == "folder" and not dataset.reading.searched and len(dataset.images) == 1
    )
    wanted = inputs.unknown_images == "background"
    if not wanted and (is_one_of_many or (is_listed and not inputs.pictures)):
        return dataset
    found = locate(dataset.images, range(len(dataset.images)))
    pictures = unlabelled_pictures(dataset, found)
    if wanted:
        return with_background(dataset, pictures, found) if pictures else dataset
    is_loss = not is_listed and inputs.unknown_images != "skip"
    kind = UNLABELLED if is_loss else replace(UNLABELLED, loss=False, advice="")
    return dataset.with_notices(kind.counted(len(pictures), (picture.name for picture in pictures)))


def without_foreign_paths(dataset: Loaded, *, names_files: bool) -> Loaded:
    """A path from elsewhere can name a person, so it stays only where it still serves."""
    images = dataset.images
    foreign = shortened_paths(images.names)
    if not foreign:
        return dataset

    def serves(name: str) -> bool:
        is_address = "://" in name and not name.lower().startswith("file:")
        is_nearby = name.startswith("../") and without_home(name) == name
        return is_address or is_nearby or os.path.isfile(name)

    kept = set(filter(serves, foreign)) if names_files else set()
    cut = [short for name, short in foreign.items() if name not in kept] if names_files else []
    return replace(dataset, images=images.within_dataset(kept)).with_notices(
        PATHS_CUT.counted(len(cut), cut)
    )


def with_pictures(dataset: Loaded, format: Format) -> tuple[Loaded, dict[int, Picture]]:
    """Each image's picture, and its name with that picture's true extension."""
    images: Images = dataset.images
    found = locate(images, range(len(images)))
    if missing := np.setdiff1d(np.arange(len(images)), list(found)).tolist():
        raise InputError(
            f"{dataset.origin}: found no picture for {len(missing):,} images "
            f"({first_few(images.examples(missing), 3)}); give their folder with --images, or "
            "leave them out with --missing-images skip"
        )
    dataset = _in_size_of(dataset, found, format)
    extras = {name: column for name, column in images.extras.items() if name != EMBEDDED}
    return replace(dataset, images=replace(_named_as(dataset.images, found), extras=extras)), found


def _named_as(images: Images, found: Mapping[int, Picture]) -> Images:
    names = list(images.names)
    for row, picture in found.items():
        names[row] = images.stems[row] + os.path.splitext(picture.name)[1]
    return replace(images, names=tuple(names))


def with_names_of_pictures(dataset: Loaded, *, all_of_them: bool) -> Loaded:
    """An image that is known by its stem takes the extension of the picture that is there."""
    images = dataset.images
    is_bare = map(str.__eq__, images.names, images.stems)
    rows = [row for row, bare in enumerate(is_bare) if bare or all_of_them] if images.named else []
    return replace(dataset, images=_named_as(images, locate(images, rows))) if rows else dataset


def _in_size_of(dataset: Loaded, found: Mapping[int, Picture], format: Format) -> Loaded:
    """Labels follow pictures that were resized since. Run lengths cannot, nor can a new shape."""
    images, boxes = dataset.images, dataset.boxes
    actual, sideways = images.size.copy(), []
    for row, each in track(found.items(), "Reading image sizes"):
        if images.sized[row] or "upright pictures" in format.needs:
            with each.decoded() as picture:
                actual[row] = upright_size(picture)
                sideways += [row] if is_turned(picture) else []
    factor = np.nan_to_num(actual / images.size, nan=1)
    differs = (factor != 1).any(axis=1)
    is_odd = np.abs(factor[:, 0] / factor[:, 1] - 1) > 0.01
    rows = np.flatnonzero(differs[boxes.image] & boxes.having("mask"))
    with dataset.placing_faults(), rows_being(rows):
        is_odd[boxes.image[rows[packed_in(mask_values(stored(boxes.take(rows), "mask")))[0]]]] = (
            True
        )
    factor[is_odd], actual[is_odd] = 1, images.size[is_odd]
    if dataset.unit == "pixels" and (factor != 1).any():
        xywh, area = (
            boxes.xywh * np.tile(factor[boxes.image], 2),
            boxes.area * factor.prod(axis=1)[boxes.image],
        )
        boxes = with_shapes_scaled(replace(boxes, xywh=xywh, area=area), factor, PIXEL_DECIMALS)
    kinds = {OTHER_SHAPE: np.flatnonzero(is_odd), RESIZED: np.flatnonzero(differs & ~is_odd)}
    kinds[TURNED] = np.array(sideways if "upright pictures" in format.needs else [], int)
    notices = [n for kind, at in kinds.items() for n in kind.counted(len(at), images.examples(at))]
    return replace(dataset, images=replace(images, size=actual), boxes=boxes).with_notices(notices)


def add_pictures(
    output: Output, found: Mapping[int, Picture], destination: str, *, link: bool
) -> None:
    for name, row in track(output.pictures.items(), "Adding pictures"):
        picture, place = found[row], output.place_for(name)
        if not link:
            with picture.stream() as stream, open(place, "xb") as copy:
                shutil.copyfileobj(stream, copy)
        elif isinstance(picture.folder.store, Disk):
            # Relative, so that it names no home folder and survives a move of both together.
            home = os.path.dirname(os.path.join(os.path.realpath(destination), name))
            os.symlink(os.path.relpath(picture.on_disk, home), place)
        else:
            raise InputError(
                f"{picture.path}: lies in another file, where no link leads; use --pictures copy"
            )
