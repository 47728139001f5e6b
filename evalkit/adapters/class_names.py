"""Lists of class names, and giving them to a dataset that has only numbers."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from evalkit.adapters.known_names import KNOWN_NAMES
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.parsing.sheets import read_rows
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.options.inputs import Names
from evalkit.schema.classes import Classes
from evalkit.schema.naming import canonical_id, id_order
from evalkit.schema.notices import Notice
from evalkit.storage.files import SETTINGS_FILE_LIMIT, File
from evalkit.storage.opening import open_file
from evalkit.storage.store import suffix_of
from evalkit.storage.text import text_of

MOST_CLASSES = 100_000
CLASSES_SKIPPED = Notice("unknown-classes", "Boxes of unknown classes, skipped", loss=True)


class ClassList(NamedTuple):
    """What --names gives."""

    names: tuple[str, ...]
    codes: Mapping[str, str] = {}  # names by code, where it is a CSV of them
    files: tuple[str, ...] = ()
    ids: tuple[int, ...] | None = None  # of the names, where they are stated

    @property
    def by_id(self) -> dict[int, str]:
        return dict(zip(self.ids or range(len(self.names)), self.names, strict=True))

    @property
    def by_number(self) -> tuple[str, ...]:
        """Each name at the place of its id. A number that has none stands for itself."""
        if self.ids is None:
            return self.names
        name_of = self.by_id
        return tuple(name_of.get(id_, str(id_)) for id_ in range(max(self.ids, default=-1) + 1))


def read_yaml(file: File, encoding: str | None) -> Any:
    """Every value comes as text: no tag is run, and a class called `no` stays a name."""
    import yaml

    path, text = file.path, text_of(file, encoding)
    if suffix_of(path) == "json":  # JSON may be indented with tabs, which YAML forbids
        text = text.replace("\t", " ")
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


def class_list(names: Names, encoding: str | None) -> ClassList:
    if not isinstance(names, str | os.PathLike):
        return _listed(names if isinstance(names, Mapping) else list(names), "names")
    if names in KNOWN_NAMES and not os.path.isfile(names):
        return _listed(KNOWN_NAMES[str(names)], "names")
    file = open_file(names, SETTINGS_FILE_LIMIT)
    if suffix_of(file.path) == "csv":
        codes = read_class_codes(file, encoding)
        listed = ClassList(tuple(codes.values()), codes)
    else:
        listed = _listed(_stated_in(file, encoding), file.path)
        if b"id2label" in file.read():  # a model's own table leaves no doubt of its numbers
            listed = listed._replace(ids=tuple(listed.by_id))
    return listed._replace(files=(os.path.abspath(names),))


def _listed(stated: object, place: str) -> ClassList:
    if not isinstance(stated, Mapping):
        return ClassList(names_in(stated, place))
    if not all(str(id_).isdecimal() and int(id_) < MOST_CLASSES for id_ in stated):
        raise InputError(
            f"{place}: names must be a list, or map each number from 0 to {MOST_CLASSES - 1:,} to "
            "its name, as id2label does"
        )
    by_id = dict(sorted((int(id_), name) for id_, name in stated.items()))
    is_list = list(by_id) == list(range(len(by_id)))  # as in a data.yaml
    return ClassList(names_in(list(by_id.values()), place), ids=None if is_list else tuple(by_id))


def read_names(file: File, encoding: str | None) -> tuple[str, ...]:
    return names_in(_stated_in(file, encoding), file.path)


def _stated_in(file: File, encoding: str | None) -> Any:
    """The names of a YAML or JSON file, or of a text file with one to a line."""
    path, text = file.path, text_of(file, encoding).strip()
    # A pipe has no extension to go by.
    if suffix_of(path) in ("yaml", "yml", "json") or re.search(r'(?m)^names:|\A[\[{]\s*"', text):
        return _names_of(read_yaml(file, encoding))
    lines = re.split(r"\r\n?|\n", text)
    if lines == [""]:
        raise InputError(f"{path}: no class names; write one to a line")
    if any(re.search(r"\{\s*$|:.*::", line) for line in lines):
        raise InputError(f"{path}: a label map, not a list of names; write one name to a line")
    numbered = [re.fullmatch(rf"\s*{at}[\s:]+(\D.*)", line) for at, line in enumerate(lines)]
    return [found[1] for found in numbered if found] if all(numbered) else lines


def _names_of(document: Any) -> Any:
    """From a data.yaml, a Hugging Face config, COCO-style categories, or the document itself."""
    if not isinstance(document, dict):
        return document
    categories = document.get("categories")
    if isinstance(categories, list) and all(isinstance(each, dict) for each in categories):
        categories.sort(key=lambda each: id_order(canonical_id(str(each.get("id")))))
        return [each.get("name") for each in categories]
    return document.get("id2label") or document.get("names", document)


def read_class_codes(file: File, encoding: str | None) -> dict[str, str]:
    """Names by code, from a CSV such as Open Images' class descriptions."""
    rows = read_rows(file.path, text_of(file, encoding))
    return {row[0]: row[-1] for row in rows if row[0] != "LabelName"}


def as_bare(classes: Classes) -> Classes | None:
    """A table whose names are all whole numbers, as the indices that they may be."""
    ids = [canonical_id(name) for name in classes.names]
    if classes.numbering == "none" and ids and all(isinstance(id_, int) for id_ in ids):
        return Classes.bare(ids, "id")
    return None


def with_names(dataset: Loaded, source: Source) -> Loaded:
    """Apply --class-offset and --names.

    Indices get their names here. Other ids may count from 0 or 1, which pairing settles.
    """
    classes, inputs, offered = dataset.classes, source.inputs, dataset.reading.offered
    offset = None if dataset.reading.shifted else inputs.class_offset
    given = inputs.class_list and inputs.class_list.by_number
    if inputs.class_list:
        dataset = dataset.noting(files=dataset.reading.files + inputs.class_list.files)
    if classes.named:
        bare = as_bare(classes)
        if bare and (offset is not None or (given and not set(given) >= set(classes.names))):
            classes = bare
        elif offset is not None and classes.numbering == "index":
            offered = classes.names
        elif offset:
            raise InputError(f"{dataset.origin}: its classes have names; leave --class-offset out")
        else:
            return dataset

    ids = [id_ + (offset or 0) if isinstance(id_, int) else id_ for id_ in classes.ids]
    names = offered or given
    classes = replace(Classes.bare(ids, "id"), numbering=classes.numbering, extras=classes.extras)
    dataset = replace(dataset, classes=classes).noting(
        offered=names,
        numbered=dataset.reading.numbered or bool(not offered and given and inputs.class_list.ids),
        shifted=dataset.reading.shifted or offset is not None,
    )
    if classes.numbering != "index" or (names is None and not offset):
        return dataset
    is_named = names is not None
    names = names or tuple(map(str, range(min(len(ids) + (offset or 0), MOST_CLASSES))))

    if inputs.unknown_classes == "count":
        names += tuple(map(str, range(len(names), min(len(ids) + (offset or 0), MOST_CLASSES))))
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
    return dataset.with_classes(replace(Classes.listed(names), named=is_named), rows).noting(
        offered=None
    )
