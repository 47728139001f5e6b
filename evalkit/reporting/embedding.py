"""Pictures as data URIs that hold their pixels and nothing else."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np

from evalkit.errors import InputError
from evalkit.storage.files import SETTINGS_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.pictures import Picture, can_be_decoded, picture_at, upright_size
from evalkit.storage.store import suffix_of

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE, JPEG_QUALITY = 800, 68
LOGO_SIZE = (640, 160)
SVG, XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"


def photo(found: Picture, stated: tuple[float, float]) -> tuple[str, tuple[int, int]] | None:
    """A picture and its full size. None if it is unreadable, or a link out of its folder."""
    from PIL import ImageOps

    if not found.stays_inside:
        return None
    try:
        with found.decoded() as picture:
            if not can_be_decoded(picture):
                return None
            size = upright_size(picture)
            # Labels that state the stored size were drawn without the EXIF rotation.
            as_stored = size != picture.size == stated
            size = picture.size if as_stored else size
            picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            pixels = _in_colour(picture if as_stored else ImageOps.exif_transpose(picture))
    except InputError:
        return None
    pixels.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return _encoded(pixels, "jpeg"), size


def _in_colour(picture: "Image") -> "Image":
    from PIL import Image

    if picture.mode[0] in "IF":  # thermal and medical pictures have more than 8 bits
        values = np.nan_to_num(np.asarray(picture, float))
        picture = Image.fromarray(
            ((values - values.min()) * 255 / max(np.ptp(values), 1e-9)).astype(np.uint8)
        )
    return picture.convert("RGB")


def logo(path: str) -> str:
    from PIL import ImageOps

    if suffix_of(path) == "svg":
        return _data_uri(_bare_svg(path), "svg+xml")
    with picture_at(path).decoded() as picture:
        if not can_be_decoded(picture):
            raise InputError(f"{path}: is too large for a logo; use a smaller picture")
        pixels = ImageOps.exif_transpose(picture).convert("RGBA")
    pixels.thumbnail(LOGO_SIZE)
    return _encoded(pixels, "png")


def _bare_svg(path: str) -> bytes:
    """Without the editor's own tags, which hold file paths and the author's name."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
    try:
        root = etree.fromstring(open_file(path, SETTINGS_FILE_LIMIT).read(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: not a valid SVG ({error.msg}); use another logo") from None
    elements = list(root.iter(etree.Element))
    foreign = {str(e.tag) for e in elements if etree.QName(e).namespace not in (SVG, None)}
    etree.strip_elements(root, "{*}metadata", "{*}script", *foreign, with_tail=False)
    keys = {str(key) for element in elements for key in element.attrib}
    etree.strip_attributes(
        root, *(k for k in keys if etree.QName(k).namespace not in (XLINK, None))
    )
    return etree.tostring(root)


def _encoded(pixels: "Image", kind: str) -> str:
    pixels.info.clear()  # EXIF, comments and colour profiles
    data = io.BytesIO()
    pixels.save(data, kind, quality=JPEG_QUALITY, optimize=True)
    return _data_uri(data.getvalue(), kind)


def _data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
