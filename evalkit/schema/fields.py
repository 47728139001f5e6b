"""The few fields whose meaning evalkit knows. All others are only carried."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalkit.schema.naming import Id, canonical_id

# An image's lists of class ids in LVIS: those known to be absent, and those not fully labelled.
ABSENT, NOT_EXHAUSTIVE = "neg_category_ids", "not_exhaustive_category_ids"
# A dataset's description, its list of licences, and the id of an image's licence in that list.
INFO, LICENCES, LICENCE = "info", "licenses", "license"
# Entries of a dataset's class list that are no class, such as Roboflow's parent of all.
PLACEHOLDERS = "categories"
# Columns of their own. An image may have those two lists, may never have been labelled, and may
# have regions in which nothing was labelled. A class may have come by name in each record.
FEDERATED, NEVER_LABELLED, REGIONS, NAMED_IN_ROWS = (
    "federated",
    "never labelled",
    "regions",
    "in rows",
)
# Fields that only repeat a column.
REPEATS = frozenset(
    {"score", "confidence", "difficult", "ignore", "num_keypoints", "category_name"}
)


def holds_something(value: object) -> bool:
    """Exporters fill unused fields with blanks and zeros, which are no loss."""
    if isinstance(value, dict):
        return any(holds_something(each) for name, each in value.items() if name not in REPEATS)
    return bool(value) and value != "none"


def telling_names(fields: Mapping[str, Any]) -> Iterable[str]:
    for name, value in fields.items():
        if name == "attributes" and isinstance(value, dict):
            yield from telling_names(value)
        elif name not in REPEATS and (
            holds_something(value) or (name in ("track_id", "group_id") and value == 0)
        ):
            yield name


def class_ids_in(fields: Mapping[str, Any], name: str) -> list[Id]:
    listed = fields.get(name)
    ids = listed if isinstance(listed, list) else []
    return [canonical_id(id_) for id_ in ids if isinstance(id_, int | float | str)]


def with_class_ids(new_id: Mapping[Id, Id | None], fields: dict[str, Any]) -> dict[str, Any]:
    """An image's fields, after classes have been renumbered, merged or dropped (None)."""
    changed = dict(fields)
    for name in (ABSENT, NOT_EXHAUSTIVE):
        if old := dict.fromkeys(class_ids_in(fields, name)):
            new = dict.fromkeys(new_id.get(id_, id_) for id_ in old)
            if name == ABSENT:  # a merged class is absent only if all its parts are
                unsure = {its for id_, its in new_id.items() if its in new and id_ not in old}
                new = {id_: None for id_ in new if id_ not in unsure}
            changed[name] = [id_ for id_ in new if id_ is not None]
    return changed
