"""Parsing XML without resolving anything, and writing text into it."""

import codecs
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeAlias

from evalkit.errors import InputError
from evalkit.storage.files import File
from evalkit.storage.text import codec_of, not_text

if TYPE_CHECKING:
    from lxml import etree

Element: TypeAlias = "etree._Element"

_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


@cache
def _parser() -> "etree.XMLParser":
    from lxml import etree

    return etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        remove_blank_text=True,
        collect_ids=False,
    )


def read_xml(file: File, encoding: str | None) -> Element:
    from lxml import etree

    path, data = file.path, file.read()
    try:
        declared = _DECLARED.match(data)
        stated = codecs.lookup(declared[1].decode()).name if declared else "utf-8"
        # Editors leave "utf-8" or "utf-16" standing, whatever they then save the file as.
        text = str(data, codec_of(data, encoding if stated.startswith("utf") else stated))
    except (UnicodeError, LookupError) as error:
        raise not_text(path, encoding, error) from None
    if "<!ENTITY" in text:
        raise InputError(f"{path}: defines XML entities, which are never resolved; write them out")
    body = text.lstrip()
    try:
        root = etree.fromstring(body.encode(errors="replace"), _parser())
    except etree.XMLSyntaxError as error:
        line = (error.lineno or 1) + text.count("\n", 0, len(text) - len(body))
        fault = re.sub(r", line \d+.*|,? use XML_PARSE_HUGE.*", "", error.msg, flags=re.DOTALL)
        raise InputError(
            f"{path}:{line}: not well-formed XML ({fault.strip()}); correct it or export it again"
        ) from None
    if "<!DOCTYPE" in text and next(root.iter(etree.Entity), None) is not None:
        raise InputError(f"{path}: uses XML entities, which are never resolved; write them out")
    if "xmlns" in text:
        for element in root.iter(etree.Element):
            element.tag = str(element.tag).rpartition("}")[2].rpartition(":")[2]
    return root


@lru_cache(4096)  # class names come again and again
def escaped(text: str) -> str:
    return text.translate(_ESCAPES)
