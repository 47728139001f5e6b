"""Open Images' image-level labels and class hierarchy, applied to a ground truth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import msgspec
import numpy as np

from evalkit._support.arrays import expand, totals_before
from evalkit.adapters.choosing import image_finder
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.parsing.json_files import read_json
from evalkit.adapters.parsing.long_text import LongText
from evalkit.adapters.parsing.sheets import columns_in, find_header, plain_title
from evalkit.adapters.parsing.values import flag
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.schema.columns import Column, stacked, values_in
from evalkit.schema.fields import ABSENT, FEDERATED
from evalkit.schema.images import Images
from evalkit.schema.notices import Notice
from evalkit.storage.files import DATASET_FILE_LIMIT, SETTINGS_FILE_LIMIT
from evalkit.storage.opening import open_file

TITLES = ("imageid", "labelname", "confidence")

EXPANDED = Notice("hierarchy-expanded", "Labels added for the classes above each object's own")


def with_image_labels(truth: Loaded, inputs: Inputs) -> Loaded:
    codes = truth.reading.codes
    above = _ancestors(inputs, codes) if inputs.hierarchy else {}
    stated = list(_stated_labels(inputs, codes)) if inputs.image_labels else []
    used = {*(truth.classes.names[row] for row in truth.used_classes()), *(n for _, n, _ in stated)}
    if above and (unknown := sorted(used - above.keys())):
        raise InputError(
            f"{inputs.hierarchy}: lacks the classes {first_few(unknown)}; use the hierarchy of the "
            "labels' release, or leave them out of the labels"
        )
    truth = _with_more_classes(truth, sorted({*used, *above}))
    if above:
        truth = _expanded(truth, above)
    return _with_checked_classes(truth, stated, above) if inputs.image_labels else truth


class _Node(msgspec.Struct, rename="pascal"):
    label_name: str
    subcategory: list["_Node"] = []


def _ancestors(inputs: Inputs, codes: Mapping[str, str]) -> dict[str, set[str]]:
    """Of every class. The root is none."""
    root = read_json(open_file(inputs.hierarchy, SETTINGS_FILE_LIMIT), inputs.encoding, _Node)
    above: dict[str, set[str]] = {}
    waiting = [(node, set[str]()) for node in root.subcategory]
    while waiting:
        node, path = waiting.pop()
        name = codes.get(node.label_name, node.label_name)
        above.setdefault(name, set()).update(path - {name})
        waiting += [(child, path | {name}) for child in node.subcategory]
    return above


def _stated_labels(inputs: Inputs, codes: Mapping[str, str]) -> Iterator[tuple[str, str, bool]]:
    file = open_file(inputs.image_labels, DATASET_FILE_LIMIT)
    text = LongText(file, inputs.encoding)
    header = find_header(text.head, lambda titles: {*TITLES} <= {*titles})
    if header is None:
        raise InputError(f"{file.path}: needs the columns ImageID, LabelName and Confidence")
    for part in text.parts(header.lines):
        table, lines = columns_in(text, header, part)
        cells = {plain_title(title): column for title, column in table.items()}
        for line, image, code, stated in zip(lines, *map(cells.__getitem__, TITLES), strict=True):
            try:
                yield (
                    image.strip(),
                    codes.get(code.strip(), code.strip()),
                    flag(stated, "Confidence"),
                )
            except ValueError as error:
                raise InputError(f"{file.path}:{line}: {error}; use the verified labels") from None


def _with_more_classes(truth: Loaded, names: Sequence[str]) -> Loaded:
    old = truth.classes
    new = [name for name in names if name not in old.names]
    first = max((id_ for id_ in old.ids if isinstance(id_, int)), default=-1) + 1
    classes = replace(
        old,
        names=(*old.names, *new),
        ids=(*old.ids, *range(first, first + len(new))),
        extras=stacked([(old.extras, len(old)), ({}, len(new))]),
    )
    return replace(truth, classes=classes)


def _expanded(truth: Loaded, above: Mapping[str, set[str]]) -> Loaded:
    """Each box also stands for its class's ancestors, unless the file has those boxes already."""
    boxes, row_of = truth.boxes, {name: row for row, name in enumerate(truth.classes.names)}
    labels = [
        [row, *sorted(map(row_of.__getitem__, above.get(name, ())))] for name, row in row_of.items()
    ]
    counts = np.array(list(map(len, labels)), np.int64)
    owner, place = expand(totals_before(counts)[boxes.label], counts[boxes.label])
    label = np.fromiter(chain.from_iterable(labels), np.int32)[place]
    expanded = replace(boxes.take(owner), label=label)
    if expanded.first_copies().sum() == boxes.first_copies().sum():
        return truth
    return replace(truth, boxes=expanded).with_notices(EXPANDED.counted(len(expanded) - len(boxes)))


def _with_checked_classes(
    truth: Loaded, stated: Sequence[tuple[str, str, bool]], above: Mapping[str, set[str]]
) -> Loaded:
    """A class with a label of either kind has no objects in the image beyond those with boxes."""
    below = {name: {each for each in above if name in above[each]} for name in above}
    rows_of, images = cache(image_finder(truth.images)), truth.images
    new = [name for name in dict.fromkeys(image for image, _, _ in stated) if not rows_of(name)]
    if truth.reading.split is None and new:
        images = Images.joined([images, Images.of(new, ids=new)])
        rows_of = cache(image_finder(images))
    id_of = dict(zip(truth.classes.names, truth.classes.ids, strict=True))
    checked: list[set[str]] = [set() for _ in images.names]
    for image, name, is_present in stated:
        for row in rows_of(image):
            checked[row].update([name], (above if is_present else below).get(name, ()))
    fields = [
        (each or {}) | {ABSENT: [id_of[name] for name in sorted(names)]}
        for each, names in zip(
            values_in(images.extras, "fields", len(images)), checked, strict=True
        )
    ]
    extras = {"fields": Column.of(fields), FEDERATED: Column.of([True] * len(images))}
    return replace(truth, images=replace(images, extras={**images.extras, **extras}))
