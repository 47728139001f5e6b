"""Typed JSON, with errors that give the place."""

import json
import re
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from evalkit.errors import InputError
from evalkit.storage.files import File, HeldFile
from evalkit.storage.text import codec_of, not_text, text_of

T = TypeVar("T")

_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


class Extensible(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """An object whose keys beyond the declared ones are kept, in `others`."""

    others: dict[str, Any] | None = msgspec.field(default=None, name="@others")


def decoded(file: File, encoding: str | None, decode: Callable[[File], T]) -> T:
    """Run `decode` on a file's JSON as UTF-8."""
    if codec_of(file.read(0, 4), encoding) != "utf-8":
        file = HeldFile(file.path, text_of(file, encoding).encode(errors="replace"))
    try:
        return explained(file, decode)
    except UnicodeDecodeError as error:
        raise not_text(file.path, encoding, error.reason) from None


def explained(file: File, decode: Callable[[File], T]) -> T:
    path = file.path
    try:
        return decode(file)
    except RecursionError:
        raise InputError(f"{path}: nested hundreds of levels deep, unlike any label file") from None
    except msgspec.ValidationError as error:
        fault, _, place = str(error).replace("`", "").rpartition(" - at $")
        where = f"at {place.lstrip('.')}: {fault}" if fault else place
        raise InputError(f"{path}: {where}; correct or remove that entry") from None
    except msgspec.DecodeError:
        pass

    # Python writes NaN and Infinity, which JSON lacks. As null they are harmless where unused.
    data = file.read()
    if b"NaN" in data or b"Infinity" in data:
        patched = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", data)
        if patched != data:
            return explained(HeldFile(path, patched), decode)
    raise InputError(_syntax_fault(path, data))


def _syntax_fault(path: str, data: bytes) -> str:
    str(data, "utf-8")  # the decoder reports text in another encoding as a syntax error
    fault = "JSON is malformed"
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        fault = str(error)
    if at := re.search(r" \(byte (\d+)\)", fault):
        before = data[: int(at[1])]
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        return f"{path}:{line}:{column}: {fault[: at.start()]}; correct it or export it again"
    return f"{path}: {fault}; the file is cut short or damaged, so export or copy it again"


def read_json(file: File, encoding: str | None, shape: type[T]) -> T:
    """A whole file as `shape`. Quoted numbers count as numbers."""

    def decode(text: File) -> T:
        data = text.read()
        try:
            return msgspec.json.decode(data, type=shape, strict=False)
        except msgspec.ValidationError as error:
            if "unknown field" not in str(error):
                raise
        return msgspec.convert(_sifted(msgspec.json.decode(data), shape), shape, strict=False)

    return decoded(file, encoding, decode)


def _sifted(value: Any, shape: Any) -> Any:
    """With the unknown keys of each `Extensible` gathered under one."""
    shape = get_args(shape)[0] if isinstance(shape, UnionType) else shape
    if isinstance(value, list) and get_origin(shape) is list:
        return [_sifted(each, *get_args(shape)) for each in value]
    if not isinstance(value, dict) or not isinstance(shape, type(Extensible)):
        return value
    shapes = _field_shapes(shape)
    known = {key: _sifted(each, shapes[key]) for key, each in value.items() if key in shapes}
    others = {key: each for key, each in value.items() if key not in shapes}
    return known | {"@others": others} if others else known


@cache
def _field_shapes(struct: Any) -> dict[str, Any]:
    return {each.encode_name: each.type for each in msgspec.structs.fields(struct)}


def json_bytes(value: object) -> bytes:
    """Compact JSON in ASCII, since pycocotools opens files in the locale's encoding."""
    data = msgspec.json.encode(value)
    if data.isascii():
        return data
    return re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], data.decode()).encode()
