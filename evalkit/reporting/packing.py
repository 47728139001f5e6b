"""Columns as short text, which scripts/packed.js reads back."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def packed(column: NDArray[Any], kind: DTypeLike) -> dict[str, str]:
    """The first bytes of all values come first, and so on, since like bytes compress well."""
    values = np.ascontiguousarray(column, np.dtype(kind).newbyteorder("<")).ravel()
    planes = values.view(np.uint8).reshape(-1, values.itemsize).T
    return {"packed": values.dtype.name, "data": _deflated(planes.tobytes())}


def packed_steps(column: NDArray[np.float64]) -> dict[str, str]:
    """Sorted numbers, exactly, as the small steps between their bit patterns."""
    steps = np.diff(np.ascontiguousarray(column).view(np.int64), prepend=0)
    return packed(steps, np.int64) | {"packed": "steps"}


def packed_json(value: object) -> dict[str, str]:
    return {"packed": "json", "data": _deflated(json.dumps(value).encode())}


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 2)).decode()
