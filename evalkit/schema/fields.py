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
# A class's names for its keypoints. A dataset may have them by class name, and also each point's
# mirror partner and its sigma, as in Ultralytics' settings.
POINT_NAMES, NAMES_BY_CLASS, MIRRORS, SIGMAS = (
    "keypoints",
    "kpt_names",
    "flip_idx",
    "kpt_oks_sigmas",
)
# An image's key and address in a labelling tool, and the picture that its label file holds.
ADDRESS, EMBEDDED = "address", "embedded"
TRACK = "track_id"
# Fields that only repeat a column.
REPEATS = frozenset(
    {
        "score",
        "confidence",
        "difficult",
        "ignore",
        "num_keypoints",
        "category_name",
        "poly",
        "obb",
        "rbox",
    }
)


def holds_something(value: object) -> bool:
    """Exporters fill unused fields with blanks and zeros, which are no loss."""
    if isinstance(value, dict):
        return any(holds_something(each) for name, each in value.items() if name not in REPEATS)
    return bool(value) and value != "none"


def flattened(fields: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those under "attributes" and the others alike, less the empty and those that repeat."""
    stated = dict(fields or {})
    if isinstance(stated.get("attributes"), dict):
        stated |= stated.pop("attributes")
    empty: tuple[Any, ...] = (None, "", [], [[]], {})
    return {name: v for name, v in stated.items() if name not in REPEATS and v not in empty}


def attributes(values: Mapping[str, Any]) -> dict[str, Any] | None:
    """A box's or an image's fields, from the values that its format leaves to the user."""
    stated = {name: value for name, value in values.items() if value is not None and value != ""}
    fields = {TRACK: stated.pop(TRACK)} if TRACK in stated else {}
    if isinstance(fields.get(TRACK), str):
        fields[TRACK] = canonical_id(fields[TRACK])
    return fields | {"attributes": stated} if stated else fields or None


def telling_names(fields: Mapping[str, Any]) -> Iterable[str]:
    for name, value in flattened(fields).items():
        if holds_something(value) or (name in (TRACK, "group_id") and value == 0):
            yield name


def class_ids_in(fields: Mapping[str, Any], name: str) -> list[Id]:
    listed = fields.get(name)
    ids = listed if isinstance(listed, list) else []
    return [canonical_id(id_) for id_ in ids if isinstance(id_, (int, float, str))]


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
