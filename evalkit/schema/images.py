"""The image table."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from evalkit._support.arrays import Floats, Ints, Mask, renumbering
from evalkit.schema.columns import Column, present_in, stacked, taken
from evalkit.schema.naming import Id, base_of, id_order, shortened_paths, stem_of


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    names: tuple[str, ...]  # paths with forward slashes, with an extension where it is known
    stems: tuple[str, ...]  # the same without it
    size: Floats  # (N, 2) width and height of the upright picture, NaN where unknown
    ids: tuple[Id, ...] | None  # where the format numbers its images
    splits: Mapping[str, Ints]  # rows by split; an image can be in several
    homes: tuple[Any, ...]  # where each one's labels and picture are; only `storage` looks inside
    extras: Mapping[str, Column] = field(default_factory=dict)  # "fields", as for boxes

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        size: ArrayLike | None = None,
        *,
        stems: Sequence[str] | None = None,
        ids: Sequence[Id] | None = None,
        splits: Mapping[str, ArrayLike] | None = None,
        homes: Sequence[Any] | None = None,
        extras: Mapping[str, Column] | None = None,
    ) -> Self:
        """Build the table. A size that is missing, zero or absurd counts as unknown."""
        count = len(names)
        sides = np.zeros((count, 2)) if size is None else np.array(size, float).reshape(count, 2)
        sides[~((sides >= 1) & (sides < 2**31)).all(axis=1)] = np.nan
        return cls(
            tuple(names),
            tuple(map(stem_of, names) if stems is None else stems),
            sides,
            None if ids is None else tuple(ids),
            {name: np.asarray(rows, np.int64) for name, rows in (splits or {}).items()},
            (None,) * count if homes is None else tuple(homes),
            extras or {},
        )

    @classmethod
    def joined(cls, tables: Sequence["Images"]) -> Self:
        splits: dict[str, list[int]] = {}
        offset = 0
        for table in tables:
            for name, rows in table.splits.items():
                splits.setdefault(name, []).extend((rows + offset).tolist())
            offset += len(table)
        numbered = all(table.ids is not None for table in tables)
        return cls.of(
            [name for table in tables for name in table.names],
            np.concatenate([table.size for table in tables]),
            stems=[stem for table in tables for stem in table.stems],
            ids=[id_ for table in tables for id_ in table.ids or ()] if numbered else None,
            splits=splits,
            homes=[home for table in tables for home in table.homes],
            extras=stacked((table.extras, len(table)) for table in tables),
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def named(self) -> bool:
        """False when the names only repeat the ids, as in a COCO results list."""
        return self.ids is None or any(map(str.__ne__, self.names, map(str, self.ids)))

    @property
    def sized(self) -> Mask:
        return ~np.isnan(self.size[:, 0])

    def having(self, extra: str) -> Mask:
        return present_in(self.extras, extra, len(self))

    def take(self, rows: Ints) -> Self:
        listed, place = rows.tolist(), renumbering(rows, len(self))

        def pick(column: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(map(column.__getitem__, listed))

        moved = {name: place[members] for name, members in self.splits.items()}
        return replace(
            self,
            names=pick(self.names),
            stems=pick(self.stems),
            size=self.size[rows],
            ids=None if self.ids is None else pick(self.ids),
            splits={
                name: np.sort(new[new >= 0]) for name, new in moved.items() if (new >= 0).any()
            },
            homes=pick(self.homes),
            extras=taken(self.extras, rows),
        )

    def with_fields_changed(self, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Self:
        if "fields" not in self.extras:
            return self
        return replace(self, extras={**self.extras, "fields": self.extras["fields"].mapped(change)})

    def tie_order(self) -> Ints:
        """Rows by id where there are ids, else by name: the order in which equal scores rank."""
        keys: Sequence[Any] = self.ids or [stem + "." for stem in self.stems]
        if len(set(map(type, keys))) > 1:
            keys = list(map(id_order, keys))
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)

    def splits_of_each(self) -> list[tuple[str, ...]]:
        member_of: list[tuple[str, ...]] = [()] * len(self)
        for name, rows in self.splits.items():
            for row in rows.tolist():
                member_of[row] += (name,)
        return member_of

    def examples(self, rows: Iterable[int]) -> Iterable[str]:
        """Names for a notice. Folders are left off, since they can name a person."""
        return (base_of(self.names[row]) for row in rows)

    def within_dataset(self, kept: Collection[str] = ()) -> Self:
        """With the names that lead from elsewhere cut down to paths within the dataset."""
        short = shortened_paths(self.names)
        if not short.keys() - kept:
            return self
        names = tuple(name if name in kept else short.get(name, name) for name in self.names)
        suffix_lengths = map(int.__sub__, map(len, self.names), map(len, self.stems))
        stems = (name[: len(name) - n] for name, n in zip(names, suffix_lengths, strict=True))
        return replace(self, names=names, stems=tuple(stems))
