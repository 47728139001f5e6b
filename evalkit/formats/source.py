"""The file or folder that a reader is given."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalkit.dataset import Folder
from evalkit.errors import InputError
from evalkit.files import list_files, suffix_of
from evalkit.formats.sample import Sample, sample_of
from evalkit.naming import split_kind
from evalkit.options import Inputs
from evalkit.text import IMAGE_FILE_LIMIT, read_text

SPLIT_KINDS = ("train", "val", "test")
LABEL_FOLDERS = ("labels", "annotations", "label_2", "xmls")
PICTURE_FOLDERS = ("images", "JPEGImages", "image_2", "data")


class LabelFile(NamedTuple):
    """A file that holds the boxes of one image."""

    path: str
    stem: str  # the image's, with any subfolders
    split: str
    folder: str  # what the stem is relative to


@dataclass(eq=False)
class Source:
    path: str
    inputs: Inputs = field(default_factory=Inputs)
    as_detections: bool = False  # for a format that can hold both labels and predictions
    faults: list[str] | None = None  # when given, faulty files are listed here and passed over
    used: list[str] = field(default_factory=list)

    @cached_property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    @cached_property
    def root(self) -> str:
        return self.path if self.is_folder else os.path.dirname(self.path) or "."

    @cached_property
    def listing(self) -> list[str]:
        """Every file, relative to the root."""
        return list_files(self.path) if self.is_folder else [os.path.basename(self.path)]

    def names(self, *suffixes: str) -> list[str]:
        """The folder's files with these extensions, or the one file that the user named."""
        return [n for n in self.listing if not self.is_folder or suffix_of(n) in suffixes]

    def paths(self, *suffixes: str, like: Callable[[Sample], bool] | None = None) -> list[str]:
        """The same as paths. In a folder, `like` tells this format's files from others."""
        paths = [self.path_of(name) for name in self.names(*suffixes)]
        if like and self.is_folder:
            paths = [path for path in paths if like(sample_of(path, self.inputs.encoding))]
        self.used += paths
        return paths

    def path_of(self, name: str) -> str:
        return self._prefix + name if self.is_folder else self.path

    @cached_property
    def _prefix(self) -> str:
        return os.path.join(self.root, "")

    def text(self, path: str, limit: int = IMAGE_FILE_LIMIT) -> str:
        self.used.append(path)
        return read_text(path, self.inputs.encoding, limit)

    def label_files(self, names: list[str]) -> list[LabelFile]:
        """Read each name as [labels or split folders]/[the image's own folders]/stem.ext."""
        places: dict[str, tuple[str, str, str]] = {}
        files = []
        for name in names:
            folder, _, base = name.rpartition("/")
            if folder not in places:
                parts = folder.split("/") if folder else []
                marks = [n for n, part in enumerate(parts, 1) if is_layout_folder(part)]
                outer, inner = parts[: max(marks, default=0)], parts[max(marks, default=0) :]
                places[folder] = (
                    "".join(f"{part}/" for part in inner),
                    next((part for part in outer if split_kind(part) in SPLIT_KINDS), ""),
                    os.path.join(self.root, *outer),
                )
            prefix, split, home = places[folder]
            stem = prefix + (base.rpartition(".")[0] or base)
            files.append(LabelFile(self.path_of(name), stem, split, home))
        self.used += [file.path for file in files]
        return files

    def split_named_by(self, path: str) -> str:
        """The split in a name such as valid/_annotations.csv or instances_train2017.json."""
        words = re.split(r"[\\/_. -]", os.path.relpath(path, self.root))
        return next((word for word in words if split_kind(word) in SPLIT_KINDS), "")

    def fail(self, message: str) -> None:
        if self.faults is None:
            raise InputError(message) from None
        self.faults.append(message)

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """Turn a ValueError into a fault at this place."""
        try:
            yield
        except InputError as error:
            self.fail(str(error))
        except ValueError as error:
            self.fail(f"{place}: {error}")


def is_layout_folder(name: str) -> bool:
    """Whether a folder's name comes from a dataset layout, and not from the user's own grouping."""
    known = (*LABEL_FOLDERS, "images", "jpegimages")
    return name.lower() in known or split_kind(name) in SPLIT_KINDS


def folders_near(labels: str, split: str = "", *, siblings: bool = False) -> tuple[Folder, ...]:
    """Where the usual layouts keep the pictures that belong to a folder of labels.

    With `siblings`, an images folder beside it counts whatever the labels' folder is called.
    """
    here = Path(os.path.abspath(labels))
    inner = [name for home in PICTURE_FOLDERS for name in (f"{home}/{split}", home)]
    places = [here, *(here / name for name in inner), here / split]
    if here.name.lower() in LABEL_FOLDERS:
        places += [here.parent / name for name in (*inner, split, "")]
    elif here.parent.name.lower() in LABEL_FOLDERS:
        places += [here.parents[1] / home / here.name for home in PICTURE_FOLDERS]
    elif siblings:
        places += [here.parent / name for name in inner if not name.startswith("data")]
    return tuple(Folder(str(place)) for place in dict.fromkeys(places) if os.path.isdir(place))


def twin_folder(folder: str, own: tuple[str, ...], others: tuple[str, ...]) -> str | None:
    """The labels folder of a folder of pictures, or the reverse, if it exists."""
    parts = os.path.abspath(folder).split(os.sep)
    at = max((at for at, part in enumerate(parts) if part.lower() in own), default=None)
    if at is None:
        return None
    twins = (os.sep.join([*parts[:at], other, *parts[at + 1 :]]) for other in others)
    found = next(filter(os.path.isdir, twins), None)
    return found if found is None or os.path.isabs(folder) else os.path.relpath(found)


def labels_for(pictures: str) -> str:
    return twin_folder(pictures, ("images", "jpegimages", "raw"), ("labels", "Labels")) or pictures
