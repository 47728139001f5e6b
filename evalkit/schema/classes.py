"""The class table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from evalkit._support.arrays import Ints
from evalkit.schema.columns import Column, taken
from evalkit.schema.naming import Id


@dataclass(frozen=True, eq=False)
class Classes:
    """Class names, and how the file numbers them.

    With `numbering` "index", ids are positions from 0, as in YOLO. With "id" they are arbitrary,
    as in COCO. With "none" the file has only names, and their order means nothing.
    """

    names: tuple[str, ...]
    ids: tuple[Id, ...]
    numbering: Literal["index", "id", "none"]
    named: bool = True  # False when the names only repeat the ids
    extras: Mapping[str, Column] = field(default_factory=dict)  # "fields", as for boxes

    @classmethod
    def listed(cls, names: Iterable[str], *, ordered: bool = True) -> Self:
        names = tuple(names)
        return cls(names, tuple(range(len(names))), "index" if ordered else "none")

    @classmethod
    def bare(cls, ids: Iterable[Id], numbering: Literal["index", "id"]) -> Self:
        ids = tuple(ids)
        return cls(tuple(map(str, ids)), ids, numbering, named=False)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def by_position(self) -> bool:
        """Whether a box's class rests on a numbering, which can be off, and not on a name."""
        return self.numbering == "index" or not self.named

    def take(self, rows: Ints) -> Self:
        listed = rows.tolist()
        return replace(
            self,
            names=tuple(self.names[row] for row in listed),
            ids=tuple(self.ids[row] for row in listed),
            extras=taken(self.extras, rows),
        )
