"""The sizes of images, which turn fractions into pixels."""

from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from evalkit._support.arrays import Mask
from evalkit._support.progress import track
from evalkit.errors import InputError, first_few
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.schema.moving import with_shapes_scaled
from evalkit.storage.pictures import locate, upright_size

# A millionth of a pixel: rounding there removes float noise, such as 10.000000000000004.
PIXEL_DECIMALS = 6
D = TypeVar("D", bound=Dataset)


def with_sizes(images: Images, wanted: Mask | None = None) -> Images:
    """Fill in unknown sizes from the pictures that can be found."""
    unknown = ~images.sized if wanted is None else wanted & ~images.sized
    if not unknown.any():
        return images
    size = images.size.copy()
    pictures = locate(images, np.flatnonzero(unknown).tolist())
    for row, found in track(pictures.items(), "Reading image sizes"):
        with found.decoded() as picture:
            size[row] = upright_size(picture)
    return replace(images, size=size)


class MissingSizes(InputError):
    def __init__(self, dataset: Dataset, lacking: Mask, purpose: str) -> None:
        names = (dataset.images.names[row] for row in np.flatnonzero(lacking))
        super().__init__(
            f"{dataset.origin}: {purpose} needs image sizes, which are unknown for "
            f"{first_few(names, 3)}; give the folder of pictures with --images, or leave out "
            "images that have no picture with --missing-images skip"
        )

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args


def in_unit(dataset: D, unit: Literal["pixels", "fractions"], purpose: str) -> D:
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
    factors = (images.size, PIXEL_DECIMALS) if unit == "pixels" else (1 / images.size, 12)
    boxes = with_shapes_scaled(replace(dataset.boxes, xywh=xywh), *factors)
    return replace(dataset, images=images, boxes=boxes, unit=unit)


def in_pixels(dataset: Dataset) -> Dataset:
    """The dataset with its boxes in pixels. Sizes that it lacks are read from the pictures."""
    if not isinstance(dataset, Dataset):
        raise InputError("in_pixels takes a Dataset, as evalkit.read gives")
    return in_unit(dataset, "pixels", "turning fractions into pixels")


def turned(images: Images, wanted: Mask | None = None) -> Images:
    """With width and height the other way round, except where a picture tells its own."""
    size = with_sizes(replace(images, size=images.size * np.nan), wanted).size
    return replace(images, size=np.where(np.isnan(size), images.size[:, ::-1], size))
