"""What a conversion does about pictures: their names, those without labels, and their copies."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evalkit._support.progress import track
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.registry import format_named
from evalkit.adapters.unlabelled import unlabelled_pictures, with_background
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.schema.images import Images
from evalkit.schema.naming import shortened_paths, without_home
from evalkit.schema.notices import Notice
from evalkit.storage.disk import Disk
from evalkit.storage.pictures import Picture, locate
from evalkit.storage.sizes import with_sizes

OTHER_SHAPE = Notice(
    "size-mismatch",
    "Pictures of another shape than their labels state, on which the boxes may be misplaced",
    "`evalkit check` lists them",
    loss=True,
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


def with_pictures(dataset: Loaded) -> tuple[Loaded, dict[int, Picture]]:
    """Each image's picture, and its name with that picture's true extension."""
    images: Images = dataset.images
    found = locate(images, range(len(images)))
    if missing := np.setdiff1d(np.arange(len(images)), list(found)).tolist():
        raise InputError(
            f"{dataset.origin}: found no picture for {len(missing):,} images "
            f"({first_few(images.examples(missing), 3)}); give their folder with --images, or "
            "leave them out with --missing-images skip"
        )
    names = (stem + os.path.splitext(found[row].name)[1] for row, stem in enumerate(images.stems))
    stated = images.size[:, 0] / images.size[:, 1]
    actual = with_sizes(replace(images, size=images.size * np.nan), images.sized).size
    wrong = np.flatnonzero(np.abs(actual[:, 0] / actual[:, 1] / stated - 1) > 0.01)
    dataset = dataset.with_notices(OTHER_SHAPE.counted(len(wrong), images.examples(wrong)))
    return replace(dataset, images=replace(images, names=tuple(names))), found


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
                f"{picture.path}: lies in an archive, where no link leads; use --pictures copy"
            )
