"""Whatever is given to `Evaluator.update`, as one dict for each image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit._support.arrays import stable_order, totals_before
from evalkit.adapters.class_names import MOST_CLASSES
from evalkit.adapters.reading import inputs_of
from evalkit.adapters.records.frameworks import Item, is_frame, item_of
from evalkit.adapters.records.objects import from_tables, table_for
from evalkit.adapters.records.roles import Table
from evalkit.adapters.source import Source
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import ReadOptions
from evalkit.schema.columns import picked
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import canonical_id, folded


def paired_items(predictions: Any, targets: Any) -> tuple[list[Item], list[Item], list[Any] | None]:
    """With the images' names, where the two sides come by name."""
    try:
        (found, found_names), (truth, names) = _items(predictions), _items(targets)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"predictions and targets need one entry for each image: {error}"
        ) from None
    if names is None or found_names is None:
        if len(found) != len(truth):
            raise InputError(
                f"{len(found)} predictions for {len(truth)} targets; give one of each per image"
            )
        return found, truth, names or found_names
    by_name = dict(zip(map(str, found_names), found, strict=True))
    found = [by_name.pop(str(name), NOTHING) for name in names]
    if by_name:
        raise InputError(f"the targets lack the images {first_few(by_name)}; give each an entry")
    return found, truth, names


NOTHING: Item = {"boxes": (), "labels": (), "scores": ()}


def _items(batch: Any) -> tuple[list[Item], list[Any] | None]:
    if is_frame(batch):
        dataset = _dataset([table_for(batch, None)])
        return _items_of(dataset), list(dataset.images.names)
    if isinstance(batch, Mapping):
        if "logits" in batch:
            item_of(batch)
        if "boxes" in batch or "labels" in batch:
            raise ValueError("give lists, with one dict for each image")
        return list(map(_item, batch.values())), list(batch)
    return list(map(_item, batch)), None


def _item(value: Any) -> Item:
    is_rows = isinstance(value, list) and all(isinstance(row, Mapping) for row in value[:1])
    if is_rows or is_frame(value) or (isinstance(value, Mapping) and "predictions" in value):
        return _items_of(_dataset([table_for(value, 0)]))[0]
    return item_of(value)


def _dataset(tables: list[Table]) -> Dataset:
    return from_tables(tables, Source("a batch", inputs_of(ReadOptions, {})))


def _items_of(dataset: Dataset) -> list[Item]:
    boxes, ids = dataset.boxes, list(map(canonical_id, dataset.classes.names))
    start = totals_before(np.bincount(boxes.image, minlength=len(dataset.images)))
    items: list[Item] = []
    for rows in np.split(stable_order(boxes.image), start[1:-1])[: len(dataset.images)]:
        own = boxes.take(rows)
        item = {"boxes": own.xywh, "layout": "xywh", "labels": picked(ids, own.label)}
        items.append(
            item
            | {
                "scores": own.score,
                "iscrowd": own.crowd,
                "difficult": own.difficult,
                "area": own.area,
            }
        )
    return items


class Labels:
    """Gives classes that come by name a number, beyond all that a caller can use."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._has_names = bool(names)
        self._codes = {folded(names[id_]): id_ for id_ in sorted(names, reverse=True)}
        self.words: dict[int, str] = {}
        self._by_name: bool | None = True if names else None

    @property
    def limit(self) -> int:
        return MOST_CLASSES + len(self.words)

    def numbered(self, *sides: list[Item]) -> list[list[Item]]:
        """A name beats a number, unless the other side has only numbers and nothing names them."""
        words = [list(map(_words_of, side)) for side in sides]
        if not self._has_names and not self.words and not any(map(any, words)):
            return list(sides)
        items = [
            each
            for side, its in zip(sides, words, strict=True)
            for each in zip(side, its, strict=True)
        ]
        filled = [(item, its) for item, its in items if its or len(item.get("labels", ()))]
        if self._by_name is None and all(any(its) for its in words):
            self._by_name = all(its for _, its in filled)
        by_name = self._by_name or any(its and not _has_numbers(item) for item, its in filled)
        if by_name and not self._has_names and not all(its for _, its in filled):
            raise InputError(
                "some classes have names and others only numbers; name the numbers with "
                "Evaluator(names=...)"
            )
        if not by_name and filled:
            self._by_name = False
            return list(sides)
        return [
            [
                {**item, "labels": list(map(self._code, its))} if its else {"labels": (), **item}
                for item, its in zip(side, listed, strict=True)
            ]
            for side, listed in zip(sides, words, strict=True)
        ]

    def _code(self, word: str) -> int:
        if (key := folded(word)) not in self._codes:
            self._codes[key] = self.limit
            self.words[self.limit] = word
        return self._codes[key]


def _has_numbers(item: Item) -> bool:
    labels = item.get("labels")
    return labels is not None and (
        hasattr(labels, "detach") or np.asarray(labels).dtype.kind in "iuf"
    )


def _words_of(item: Item) -> list[str]:
    if "names" in item:
        return list(map(str, item["names"]))
    return [] if _has_numbers(item) else list(map(str, item.get("labels", ())))
