"""Data in memory: COCO's, records, data frames, and frameworks' objects by file name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from evalkit.adapters.array_shapes import shapes_of_item
from evalkit.adapters.batches import id_of
from evalkit.adapters.coco.reader import from_coco
from evalkit.adapters.loaded import Loaded, Reading
from evalkit.adapters.memory import as_array
from evalkit.adapters.parsing.sheets import plain_title
from evalkit.adapters.records.blocks import CORNERS, block_of
from evalkit.adapters.records.building import Records
from evalkit.adapters.records.frameworks import Item, is_frame, is_framework_object, item_of
from evalkit.adapters.records.nesting import CONTAINERS, table_of
from evalkit.adapters.records.roles import SPELLINGS, Table, coordinates_in, has_box
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.geometry.layouts import from_xywh, to_xywh

_WHAT_IS_TAKEN = (
    "give a path, a Dataset, COCO data, records, a data frame, or a dict of each image's boxes by "
    "its file name"
)


def from_memory(data: Any, source: Source) -> Loaded:
    data = data if is_frame(data) else getattr(data, "dataset", data)
    if isinstance(data, Iterator | tuple):
        data = list(data)
    if _is_coco(data):
        return Loaded.of(from_coco(data, source), Reading("coco"))
    if not (isinstance(data, Mapping | list) or is_frame(data) or is_framework_object(data)):
        raise InputError(f"{type(data).__name__} is no dataset; {_WHAT_IS_TAKEN}")
    for key in CONTAINERS if isinstance(data, Mapping) else ():
        if isinstance(data.get(key), list) and data[key] and _is_coco(data[key]):
            raise InputError(f"the dict is no dataset; give the list under its key {key!r}")
    try:
        loaded = from_tables(_tables_in(data), source)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"the {type(data).__name__} is no dataset: {error}") from None
    if isinstance(data, Mapping) and not len(loaded.images):
        raise InputError(f"the dict is no dataset, as it names no image; {_WHAT_IS_TAKEN}")
    return loaded


def from_tables(tables: Iterable[Table], source: Source) -> Loaded:
    records = Records(source)
    for table in tables:
        records.add(block_of(table))
    return Loaded.of(records.dataset(), Reading(**source.facts))


def _is_coco(data: Any) -> bool:
    if isinstance(data, list):
        first = data[0] if data else {"image_id": 0, "category_id": 0}
        is_result = (
            isinstance(first, Mapping)
            and "image_id" in first
            and not first.keys().isdisjoint(("category_id", "category_name"))
        )
        return is_result and not coordinates_in([plain_title(str(key)) for key in first])
    return isinstance(data, Mapping) and ("annotations" in data or "images" in data)


def _tables_in(data: Any) -> Iterator[Table]:
    if is_framework_object(data):
        data = [data]
    if isinstance(data, list) and any(map(is_framework_object, data[:1])):
        yield from (table_for(each, None) for each in data)
    elif (
        isinstance(data, Mapping)
        and data
        and not has_box([plain_title(str(key)) for key in data])
        and not data.keys() & {*CONTAINERS}
    ):
        yield from (table_for(each, name) for name, each in data.items())
    else:
        yield table_for(data, None)


def table_for(value: Any, name: Any) -> Table:
    """The rows of one value, which are all on the image `name` if that is given."""
    if is_frame(value):
        table: Table = {str(title): value[title].to_list() for title in value.columns}
        if any(title in CONTAINERS for title in table):
            table = table_of(
                [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
            )
    elif is_framework_object(value):
        table = _table_of_item(item_of(value))
    else:
        table = table_of(msgspec.to_builtins(value, enc_hook=lambda each: as_array(each).tolist()))
    if name is None:
        return table
    if not any(map(len, table.values())):
        table = {}
    key = "imageid" if isinstance(name, int) else "filename"
    others = {
        t: cells for t, cells in table.items() if plain_title(t) not in SPELLINGS["image"].split()
    }
    return others | {
        key: [name if isinstance(name, int) else os.fspath(name)]
        * max(map(len, table.values()), default=1)
    }


def _table_of_item(item: Item) -> Table:
    corners = from_xywh(to_xywh(as_array(item["boxes"]), item.get("layout", "xyxy")), "xyxy")
    table: Table = dict(zip(CORNERS, corners.T.tolist(), strict=True))
    titles = {"names": "classname", "labels": "classid", "scores": "score"}
    for key in (*titles, "track_id", "iscrowd", "difficult", "area"):
        if key in item:
            table[titles.get(key, key)] = as_array(item[key]).tolist()
    for shape, title in (
        ("mask", "segmentation"),
        ("oriented", "poly"),
        ("keypoints", "keypoints"),
    ):
        if len(corners) and (shapes := shapes_of_item(item, shape)) is not None:
            table[title] = shapes
    if wrong := [title for title, cells in table.items() if len(cells) != len(corners)]:
        raise ValueError(f"an image has more or fewer {wrong[0]} than boxes")
    width, height = item.get("size", (0, 0))
    described = {"imagewidth": width, "imageheight": height}
    described |= {"filename": item["filename"]} if "filename" in item else {}
    described |= {"imageid": id_of(item["image_id"])} if "image_id" in item else {}
    return (table if len(corners) else {}) | {
        key: [each] * (len(corners) or 1) for key, each in described.items()
    }
