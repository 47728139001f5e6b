"""A logo, with the ground that it shows on."""

import re
from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError
from evalkit.reporting.embedding import data_uri, encoded
from evalkit.storage.files import SETTINGS_FILE_LIMIT
from evalkit.storage.opening import open_file
from evalkit.storage.pictures import can_be_decoded, picture_at
from evalkit.storage.store import suffix_of

LOGO_SIZE = (640, 160)
PALE = 215  # of 255
SVG, XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"


class Logo(NamedTuple):
    data: str
    is_pale: bool  # it needs a dark ground, where any other has a white one


def logo(path: str) -> Logo:
    from PIL import ImageOps

    if suffix_of(path) == "svg":
        svg = _bare_svg(path)
        colours = set(re.findall(rb"""(?:fill|stroke)\s*[:=]\s*["']?([#\w]+)""", svg.lower()))
        painted = colours - {b"none"}
        is_white = bool(painted) and painted <= {b"white", b"#fff", b"#ffffff"}
        return Logo(data_uri(svg, "svg+xml"), is_white)
    with picture_at(path).decoded() as picture:
        if not can_be_decoded(picture):
            raise InputError(f"{path}: is too large for a logo; use a smaller picture")
        pixels = ImageOps.exif_transpose(picture).convert("RGBA")
    pixels.thumbnail(LOGO_SIZE)
    light, opacity = np.asarray(pixels.convert("LA")).reshape(-1, 2).T
    is_shown = opacity > 127
    is_pale = not is_shown.all() and 2 * (light[is_shown] > PALE).sum() > is_shown.sum()
    return Logo(encoded(pixels, "png"), bool(is_pale))


def _bare_svg(path: str) -> bytes:
    """Without the editor's own tags, which hold file paths and the author's name."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True)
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
