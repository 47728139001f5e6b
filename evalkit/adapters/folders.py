"""The folders in which the usual layouts keep labels and pictures."""

import os
from pathlib import Path

from evalkit.schema.naming import split_kind
from evalkit.storage.pictures import Folder
from evalkit.storage.store import Store

SPLIT_KINDS = ("train", "val", "test")
LABEL_FOLDERS = ("labels", "annotations", "label_2", "labeltxt", "xmls")
PICTURE_FOLDERS = ("images", "JPEGImages", "image_2", "data")


def is_layout_folder(name: str) -> bool:
    """Whether a folder's name comes from a dataset layout, and not from the user's own grouping."""
    known = (*LABEL_FOLDERS, "images", "jpegimages")
    return name.lower() in known or split_kind(name) in SPLIT_KINDS


def folders_near(
    store: Store, labels: str, split: str = "", *, siblings: bool = False
) -> tuple[Folder, ...]:
    """Where the usual layouts keep the pictures that belong to a folder of labels.

    With `siblings`, an images folder beside it counts whatever the labels' folder is called.
    """
    here = Path(os.path.abspath(labels))
    inner = [name for home in PICTURE_FOLDERS for name in (f"{home}/{split or 'default'}", home)]
    places = [here, *(here / name for name in inner), here / split]
    if here.name.lower() in LABEL_FOLDERS:
        places += [here.parent / name for name in (*inner, split, "")]
    elif here.parent.name.lower() in LABEL_FOLDERS:
        places += [here.parents[1] / home / here.name for home in PICTURE_FOLDERS]
    elif siblings:
        places += [here.parent / name for name in inner if not name.startswith("data")]
    existing = filter(store.is_folder, map(str, dict.fromkeys(places)))
    return tuple(Folder(store, spelt_like(labels, place)) for place in existing)


def spelt_like(given: str, path: str) -> str:
    """Relative if the user's own path is, so that no message tells more than they typed."""
    return path if os.path.isabs(given) else os.path.relpath(path)


def twin_folder(
    store: Store, folder: str, names: tuple[str, ...], twin_names: tuple[str, ...]
) -> str | None:
    """The labels folder of a folder of pictures, or the reverse, if it exists."""
    parts = os.path.abspath(folder).split(os.sep)
    at = max((at for at, part in enumerate(parts) if part.lower() in names), default=None)
    if at is None:
        return None
    twins = (os.sep.join([*parts[:at], other, *parts[at + 1 :]]) for other in twin_names)
    found = next(filter(store.is_folder, twins), None)
    return found and spelt_like(folder, found)


def labels_for(store: Store, pictures: str) -> str:
    names = ("images", "jpegimages", "raw")
    return twin_folder(store, pictures, names, ("labels", "Labels")) or pictures


def unwrapped(store: Store, folder: str) -> str:
    """Inside the one folder that an archive may have around its dataset."""
    while True:
        tops = {name.partition("/")[0] for name in store.files_in(folder)}
        if len(tops) != 1 or is_layout_folder(top := tops.pop()):
            return folder
        if not store.is_folder(inner := os.path.join(folder, top)):
            return folder
        folder = inner
