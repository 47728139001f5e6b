"""The picture inside a LabelMe file, as a store of one file."""

import base64
import io
import os
from collections.abc import Collection
from typing import IO

import msgspec

from evalkit.adapters.parsing.json_files import read_json
from evalkit.errors import InputError
from evalkit.storage.files import DATASET_FILE_LIMIT, File, HeldFile
from evalkit.storage.store import Store


class _Page(msgspec.Struct, rename="camel"):
    image_data: str


class EmbeddedPicture(Store):
    """It is decoded when it is read, so that a dataset holds no pictures in memory."""

    def __init__(self, store: Store, labels: str, name: str, encoding: str | None) -> None:
        super().__init__()
        self._store, self._labels, self._name, self._encoding = store, labels, name, encoding

    def is_folder(self, path: str) -> bool:
        return path.rstrip("/") == self._labels

    def is_file(self, path: str) -> bool:
        return os.path.basename(path) == self._name

    def files_in(self, folder: str, *, deep: bool = True) -> list[str]:
        return [self._name] if self.is_folder(folder) else []

    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File:
        text = read_json(self._store.open(self._labels), self._encoding, _Page).image_data
        try:
            return HeldFile(path, base64.b64decode(text.rpartition(",")[2]))
        except ValueError:
            raise InputError(f"{self._labels}: imageData is damaged; set it to null") from None

    def stream(self, path: str) -> IO[bytes]:
        return io.BytesIO(self.open(path).read())

    def on_disk(self, path: str) -> str:
        return self._store.on_disk(self._labels)

    def size_of(self, path: str) -> int:
        return self.open(path).size

    def require_unchanged(self, paths: Collection[str]) -> None:
        """The store of the labels has seen to that."""
