"""Finding a dataset's pictures, and the sizes that turn fractions into pixels."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from evalkit.arrays import Mask
from evalkit.dataset import Dataset, Folder, Images
from evalkit.errors import InputError, some
from evalkit.files import list_files, suffix_of
from evalkit.naming import PICTURE_SUFFIXES, PathIndex, base_of, composed, stem_of
from evalkit.progress import track

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

EXIF_ORIENTATION = 0x0112
SIDEWAYS = (5, 6, 7, 8)
# A millionth of a pixel: rounding there removes float noise, such as 10.000000000000004.
PIXEL_DECIMALS = 6


class Picture(NamedTuple):
    folder: str
    name: str

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)


def list_pictures(folder: str, *, deep: bool = True) -> list[str]:
    return [name for name in list_files(folder, deep=deep) if suffix_of(name) in PICTURE_SUFFIXES]


def locate(images: Images, rows: Iterable[int]) -> dict[int, Picture]:
    """The pictures of these rows, where they can be found.

    Names are looked up in listings, never opened, so no name can lead outside its folders.
    """

    @cache
    def listing(folder: str, deep: bool) -> tuple[list[str], PathIndex]:
        names = list_pictures(folder, deep=deep)
        return names, PathIndex(map(stem_of, names))

    def look(folder: Folder, row: int) -> Picture | None:
        stem = images.stems[row]
        parents = stem.split("/")[:-1]
        inner = [] if folder.deep or {"", ".."} & set(parents) or ":" in stem else parents
        for below in dict.fromkeys(["/".join(inner), ""]):
            names, index = listing(os.path.join(folder.path, below), folder.deep)
            found = [names[at] for at in index.find(stem)[0]]
            if len(found) > 1:
                found = _likeliest(found, images.names[row], splits[row])
            if len(found) == 1:
                return Picture(folder.path, f"{below}/{found[0]}" if below else found[0])
        return None

    splits = images.splits_of_each()
    pictures = {}
    for row in rows:
        if picture := next(filter(None, (look(at, row) for at in images.folders[row])), None):
            pictures[row] = picture
    return pictures


def _likeliest(twins: list[str], name: str, splits: tuple[str, ...]) -> list[str]:
    """Among pictures with one stem, those with the image's extension and in its split's folder."""
    twins = [twin for twin in twins if composed(base_of(twin)) == composed(base_of(name))] or twins
    return [twin for twin in twins if set(splits) & set(twin.split("/"))] or twins


@contextmanager
def open_picture(path: str) -> Iterator["ImageFile"]:
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            yield picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "not a picture" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{path}: cannot be read ({reason}); replace or remove it") from None


def upright_size(picture: "ImageFile") -> tuple[int, int]:
    from PIL import Image

    # A PNG's own getexif decodes every pixel to look for a late chunk; the header is enough.
    sideways = Image.Image.getexif(picture).get(EXIF_ORIENTATION) in SIDEWAYS
    # Pillow reports a TIFF's size upright already.
    return picture.size[::-1] if sideways and picture.format != "TIFF" else picture.size


def with_sizes(images: Images, wanted: Mask | None = None) -> Images:
    """Fill in unknown sizes from the pictures that can be found."""
    unknown = ~images.sized if wanted is None else wanted & ~images.sized
    if not unknown.any():
        return images
    size = images.size.copy()
    pictures = locate(images, np.flatnonzero(unknown).tolist())
    for row, found in track(pictures.items(), "Reading image sizes"):
        with open_picture(found.path) as picture:
            size[row] = upright_size(picture)
    return replace(images, size=size)


class MissingSizes(InputError):
    def __init__(self, dataset: Dataset, lacking: Mask, purpose: str) -> None:
        names = (dataset.images.names[row] for row in np.flatnonzero(lacking))
        super().__init__(
            f"{dataset.origin}: {purpose} needs image sizes, which are unknown for "
            f"{some(names, 3)}; give the folder of pictures with --images, or leave out images "
            "that have no picture with --missing-images skip"
        )

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args


def in_unit(dataset: Dataset, unit: Literal["pixels", "fractions"], purpose: str) -> Dataset:
    """The dataset in pixels or in fractions. `purpose` says in an error what needed that."""
    if dataset.unit == unit:
        return dataset
    used = dataset.images_with_boxes()
    images = with_sizes(dataset.images, used)
    if (lacking := used & ~images.sized).any():
        raise MissingSizes(dataset, lacking, purpose)
    scale = np.tile(images.size, 2).take(dataset.boxes.image, axis=0)
    xywh = dataset.boxes.xywh
    xywh = (xywh * scale).round(PIXEL_DECIMALS) if unit == "pixels" else xywh / scale
    return replace(dataset, images=images, boxes=replace(dataset.boxes, xywh=xywh), unit=unit)


def in_pixels(dataset: Dataset) -> Dataset:
    """The dataset with its boxes in pixels. Sizes that it lacks are read from the pictures."""
    return in_unit(dataset, "pixels", "turning fractions into pixels")
