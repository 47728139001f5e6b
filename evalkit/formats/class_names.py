"""Lists of class names, and giving them to a dataset that has only numbers."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from evalkit.dataset import Classes, Dataset
from evalkit.errors import InputError
from evalkit.files import suffix_of
from evalkit.formats.sheets import read_rows
from evalkit.formats.source import Source
from evalkit.naming import canonical_id, id_order
from evalkit.notices import Notice
from evalkit.options import PathLike
from evalkit.text import SETTINGS_FILE_LIMIT, read_text

MOST_CLASSES = 100_000
CLASSES_SKIPPED = Notice("unknown-classes", "Boxes of unknown classes, skipped", loss=True)


def read_yaml(path: str, encoding: str | None) -> Any:
    """Every value comes as text: no tag is run, and a class called `no` stays a name."""
    import yaml

    text = read_text(path, encoding, SETTINGS_FILE_LIMIT)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; a dataset's YAML needs two levels") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise InputError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None


def names_in(listed: object, place: str) -> tuple[str, ...]:
    """Names from a list, or from a map whose keys are 0, 1, 2, ..."""
    if isinstance(listed, Mapping):
        by_index = {canonical_id(str(key)): name for key, name in listed.items()}
        if absent := [index for index in range(len(listed)) if index not in by_index]:
            raise InputError(f"{place}: names has no entry {absent[0]}; number them 0, 1, 2, ...")
        listed = [by_index[index] for index in range(len(listed))]
    if not isinstance(listed, list | tuple) or not all(
        isinstance(n, str | Integral) for n in listed
    ):
        raise InputError(f"{place}: names must be a list, such as [cat, dog], or a map from 0")
    names = tuple(str(name).strip() for name in listed)
    if "" in names:
        raise InputError(
            f"{place}: name {names.index('') + 1} is blank, which leaves the later classes' "
            "numbers in doubt; remove it or name it"
        )
    return names


def read_names(names: PathLike | Sequence[str], encoding: str | None) -> tuple[str, ...]:
    """Names from a list, a YAML or JSON file, or a text file with one to a line."""
    if not isinstance(names, str | os.PathLike):
        return names_in(names if isinstance(names, Mapping) else list(names), "names")
    path = os.fspath(names)
    if suffix_of(path) in ("yaml", "yml", "json"):
        return names_in(_names_of(read_yaml(path, encoding)), path)
    if suffix_of(path) == "csv":
        return tuple(read_class_codes(path, encoding).values())
    lines = re.split(r"\r\n?|\n", read_text(path, encoding, SETTINGS_FILE_LIMIT).strip())
    if lines == [""]:
        raise InputError(f"{path}: no class names; write one to a line")
    if any(re.search(r"\{\s*$|:.*::", line) for line in lines):
        raise InputError(f"{path}: a label map, not a list of names; write one name to a line")
    numbered = [re.fullmatch(rf"\s*{at}[\s:]+(\D.*)", line) for at, line in enumerate(lines)]
    return names_in([found[1] for found in numbered if found] if all(numbered) else lines, path)


def _names_of(document: Any) -> Any:
    """From a data.yaml, from COCO-style categories, or the document itself."""
    if not isinstance(document, dict):
        return document
    categories = document.get("categories")
    if isinstance(categories, list) and all(isinstance(each, dict) for each in categories):
        categories.sort(key=lambda each: id_order(canonical_id(str(each.get("id")))))
        return [each.get("name") for each in categories]
    return document.get("names", document)


def read_class_codes(path: str, encoding: str | None) -> dict[str, str]:
    """Names by code, from a CSV such as Open Images' class descriptions."""
    rows = read_rows(path, read_text(path, encoding, SETTINGS_FILE_LIMIT))
    return {row[0]: row[-1] for row in rows if row[0] != "LabelName"}


def as_bare(classes: Classes) -> Classes | None:
    """A table whose names are all whole numbers, as the indices that they may be."""
    ids = [canonical_id(name) for name in classes.names]
    if classes.numbering == "none" and ids and all(isinstance(id_, int) for id_ in ids):
        return Classes.bare(ids, "id")
    return None


def with_names(dataset: Dataset, source: Source) -> Dataset:
    """Apply --class-offset and --names.

    Indices get their names here. Other ids may count from 0 or 1, which pairing settles.
    """
    classes, inputs, offset = dataset.classes, source.inputs, source.inputs.class_offset
    given = None
    if inputs.names is not None and (not classes.named or as_bare(classes)):
        given = read_names(inputs.names, inputs.encoding)
        if isinstance(inputs.names, str | os.PathLike):
            dataset = replace(dataset, files=(*dataset.files, os.fspath(inputs.names)))
    if classes.named:
        bare = as_bare(classes)
        if bare and (offset is not None or (given and not set(given) >= set(classes.names))):
            classes = bare
        elif offset is not None and classes.numbering == "index":
            classes = replace(Classes.bare(classes.ids, "index"), offered=classes.names)
        elif offset:
            raise InputError(f"{dataset.origin}: its classes have names; leave --class-offset out")
        else:
            return dataset

    ids = [id_ + (offset or 0) if isinstance(id_, int) else id_ for id_ in classes.ids]
    names = classes.offered or given
    shifted = classes.shifted or offset is not None
    classes = replace(
        Classes.bare(ids, "id"), numbering=classes.numbering, offered=names, shifted=shifted
    )
    dataset = replace(dataset, classes=classes)
    if classes.numbering != "index" or (names is None and not offset):
        return dataset
    is_named = names is not None
    names = names or tuple(map(str, range(min(len(ids) + (offset or 0), MOST_CLASSES))))

    rows = np.array([id_ if id_ in range(len(names)) else -1 for id_ in ids], np.int64)
    unknown = rows[dataset.boxes.label] < 0
    if inputs.unknown_classes == "error":
        _, first_in_file = np.unique(dataset.boxes.image[unknown], return_index=True)
        for box in np.flatnonzero(unknown)[first_in_file].tolist():
            source.fail(
                f"{dataset.place(box)}: class {ids[dataset.boxes.label[box]]} has no name; the "
                f"{len(names)} names are for 0 to {len(names) - 1}. Add the name, pass "
                "--class-offset -1 if the indices count from 1, or pass --unknown-classes skip"
            )
    elif unknown.any():
        dataset = dataset.with_notices(dataset.notice(CLASSES_SKIPPED, unknown))
    named = replace(Classes.listed(names), named=is_named, shifted=shifted)
    return replace(dataset, classes=named, boxes=dataset.boxes.moved(labels=rows))
