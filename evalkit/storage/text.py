"""Turning a file's bytes into text."""

import json

from evalkit.errors import InputError
from evalkit.storage.files import File


def codec_of(start: bytes, encoding: str | None) -> str:
    """What the byte order mark says, else the user's encoding, else UTF-8."""
    marked = json.detect_encoding(start[:4])
    return encoding if encoding and marked == "utf-8" else marked


def text_of(file: File, encoding: str | None) -> str:
    data = file.read()
    try:
        return str(data, codec_of(data, encoding))
    except UnicodeError as error:
        raise not_text(file.path, encoding, error) from None


def not_text(path: str, encoding: str | None, error: object) -> InputError:
    return InputError(
        f"{path}: not {encoding or 'UTF-8'} text ({error}); name its encoding with --encoding, "
        "such as cp1252 or gbk"
    )
