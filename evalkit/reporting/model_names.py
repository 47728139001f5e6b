"""What the page calls each model."""

import os
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from evalkit.adapters.records.frameworks import is_framework_object
from evalkit.evaluation.result import Result
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import stem_of, without_home


def are_models(given: Mapping[Any, Any]) -> bool:
    """As opposed to one model's COCO dict, or its boxes by file name."""
    sources = (str, os.PathLike, Dataset, Result)
    if not given or {"annotations", "boxes"} & given.keys():
        return False
    if any(isinstance(value, sources) for value in given.values()):
        return True
    is_by_image = any(isinstance(name, int) or stem_of(str(name)) != str(name) for name in given)
    return not is_by_image and not any(map(is_framework_object, given.values()))


def model_names(results: Sequence[Result]) -> list[str]:
    """From the files' names, with only those of their folders that tell them apart."""
    endings = [_parts_of(result)[::-1] for result in results]
    telling = [0]
    for depth, parts in enumerate(zip_longest(*endings)):
        if len(set(parts)) > 1 and _told_apart(endings, [*telling, depth]) > _told_apart(
            endings, telling
        ):
            telling.append(depth)
    names = ["/".join(parts[d] for d in telling[::-1] if d < len(parts)) for parts in endings]
    if len(set(names)) == len(names):
        return names
    return [f"{name} {number}" for number, name in enumerate(names, 1)]


def _told_apart(endings: list[list[str]], depths: list[int]) -> int:
    return len({tuple(parts[d] for d in depths if d < len(parts)) for parts in endings})


def _parts_of(result: Result) -> list[str]:
    if not result.detections.reading.files:
        return ["detections"]
    private = {*Path.home().parts, os.environ.get("USER"), os.environ.get("USERNAME")}
    path = Path(os.path.abspath(result.detections.origin))
    parts = [
        *without_home(f"{path.parent.as_posix()}/").split("/"),
        Path(path.name.removesuffix(".gz")).stem if path.is_file() else path.name,
    ]
    parts = [part for part in parts if part and part not in private] or ["detections"]
    return parts[:-1] if len(parts) > 1 and parts[-1] == "labels" else parts
