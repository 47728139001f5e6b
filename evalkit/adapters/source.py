"""The file or folder that a reader is given."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from evalkit.adapters.folders import SPLIT_KINDS, is_layout_folder
from evalkit.adapters.parsing.long_text import LongText
from evalkit.adapters.sample import Sample
from evalkit.errors import InputError
from evalkit.options.inputs import Inputs
from evalkit.schema.naming import split_kind
from evalkit.storage.disk import Disk
from evalkit.storage.files import DATASET_FILE_LIMIT, IMAGE_FILE_LIMIT, File, require_within
from evalkit.storage.opening import Opened
from evalkit.storage.store import HEAD_BYTES, Store, suffix_of
from evalkit.storage.text import codec_of, text_of


class LabelFile(NamedTuple):
    """A file that holds the boxes of one image."""

    path: str
    stem: str  # the image's, with any subfolders
    split: str
    folder: str  # what the stem is relative to


@dataclass(eq=False)
class Source:
    path: str
    inputs: Inputs
    store: Store = field(default_factory=Disk)
    as_detections: bool = False  # for a format that can hold both labels and predictions
    faults: list[str] | None = None  # when given, faulty files are listed here and passed over
    file: File | None = None  # the one that the user named, already open
    opened: Opened | None = None
    is_stream: bool = False
    used: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # what the reader adds to its `Reading`

    @cached_property
    def is_folder(self) -> bool:
        return self.file is None and self.store.is_folder(self.path)

    @cached_property
    def root(self) -> str:
        if self.is_folder:
            return self.path
        return "." if self.is_stream else os.path.dirname(self.path) or "."

    @cached_property
    def listing(self) -> list[str]:
        """Every file, relative to the root."""
        return self.store.files_in(self.path) if self.is_folder else [_unpacked_name(self.path)]

    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File:
        if self.file is None or path != self.path:
            return self.store.open(path, limit)
        require_within(path, self.file.size, limit)
        return self.file

    def sample(self, path: str) -> Sample:
        head = self.open(path).read(0, HEAD_BYTES) if path == self.path else self.store.head(path)
        text = head.decode(codec_of(head, self.inputs.encoding), "replace")
        return Sample(_unpacked_name(path).lower(), text)

    def names(self, *suffixes: str) -> list[str]:
        """The folder's files with these extensions, or the one file that the user named."""
        return [n for n in self.listing if not self.is_folder or suffix_of(n) in suffixes]

    def paths(self, *suffixes: str, like: Callable[[Sample], bool] | None = None) -> list[str]:
        """The same as paths. In a folder, `like` tells this format's files from others."""
        paths = [self.path_of(name) for name in self.names(*suffixes)]
        if like and self.is_folder:
            paths = [path for path in paths if like(self.sample(path))]
        self.used += paths
        return paths

    def path_of(self, name: str) -> str:
        return self._prefix + name if self.is_folder else self.path

    @cached_property
    def _prefix(self) -> str:
        return os.path.join(self.root, "")

    def text(self, path: str, limit: int = IMAGE_FILE_LIMIT) -> str:
        self.used.append(path)
        return text_of(self.open(path, limit), self.inputs.encoding)

    def long_text(self, path: str) -> LongText:
        self.used.append(path)
        return LongText(self.open(path), self.inputs.encoding)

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


def _unpacked_name(path: str) -> str:
    name = os.path.basename(path)
    return name[: -len(".gz")] if suffix_of(name) == "gz" else name
