"""Pictures as data URIs that hold their pixels and nothing else."""

import base64
import io
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evalkit._support.arrays import Floats
from evalkit.errors import InputError
from evalkit.storage.pictures import Picture, can_be_decoded, upright_size

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE, JPEG_QUALITY = 800, 68
# A crop with fewer pixels than the first gets a patch of its own, of up to the second.
SHARP_CROP, PATCH_SIDE = 110, 176
WORTH_PATCHES = 1.3  # times the longest side


class Patch(NamedTuple):
    """A part of a picture at its own resolution, placed in the picture's frame."""

    data: str
    xywh: list[float]


class Photo(NamedTuple):
    data: str
    patches: dict[int, Patch]  # by the window's row
    blurred_under: float  # the side of the smallest window that it shows well

    @property
    def size(self) -> int:
        """In the page, with the markup."""
        return len(self.data) + sum(len(each.data) + 150 for each in self.patches.values())


def size_of(found: Picture) -> tuple[int, int] | None:
    with suppress(InputError), found.decoded() as picture:
        return upright_size(picture)
    return None


def photo(found: Picture, frame: Floats, windows: Floats) -> Photo | None:
    """None if it is unreadable, or a link out of its folder.

    `windows` are squares in a frame of that width and height: left, top and side.
    """
    from PIL import ImageOps

    if not found.stays_inside:
        return None
    try:
        with found.decoded() as picture:
            if not can_be_decoded(picture):
                return None
            # Labels that state the stored size were drawn without the EXIF rotation.
            as_stored = upright_size(picture) != picture.size == tuple(frame)
            is_shrunk = max(picture.size) > WORTH_PATCHES * LONGEST_SIDE
            least = SHARP_CROP * float(frame.max()) / LONGEST_SIDE * is_shrunk
            small = np.flatnonzero(windows[:, 2] < least).tolist()
            if not small:
                picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            pixels = _in_colour(picture if as_stored else ImageOps.exif_transpose(picture))
    except InputError:
        return None
    patches = {row: _patch(pixels, frame, windows[row]) for row in small}
    pixels.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return Photo(encoded(pixels, "jpeg"), patches, least)


def _patch(pixels: "Image", frame: Floats, window: Floats) -> Patch:
    size = np.array(pixels.size)
    scale = size / frame
    low = np.floor(window[:2] * scale).clip(0, size - 1)
    high = np.ceil((window[:2] + window[2]) * scale).clip(low + 1, size)
    part = pixels.crop((low[0], low[1], high[0], high[1]))
    part.thumbnail((PATCH_SIDE, PATCH_SIDE))
    xywh = np.append(low / scale, (high - low) / scale)
    return Patch(encoded(part, "jpeg"), xywh.round(2).tolist())


def _in_colour(picture: "Image") -> "Image":
    from PIL import Image

    if picture.mode[0] in "IF":  # thermal and medical pictures have more than 8 bits
        values = np.nan_to_num(np.asarray(picture, float))
        picture = Image.fromarray(
            ((values - values.min()) * 255 / max(np.ptp(values), 1e-9)).astype(np.uint8)
        )
    return picture.convert("RGB")


def encoded(pixels: "Image", kind: str) -> str:
    pixels.info.clear()  # EXIF, comments and colour profiles
    data = io.BytesIO()
    pixels.save(data, kind, quality=JPEG_QUALITY, optimize=True)
    return data_uri(data.getvalue(), kind)


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
