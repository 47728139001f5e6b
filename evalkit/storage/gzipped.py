"""Folders of labels in which some files are gzipped."""

import os

from evalkit.storage.disk import Disk
from evalkit.storage.files import DATASET_FILE_LIMIT, File

GZIPPED_LABELS = tuple(
    f".{kind}.gz" for kind in ("json", "jsonl", "ndjson", "csv", "tsv", "xml", "txt")
)


class DiskThroughGzip(Disk):
    """Lists `a.json.gz` as `a.json`, unless that file is there too, and unpacks it when read."""

    def __init__(self) -> None:
        super().__init__()
        self._packed: dict[str, str] = {}  # absolute paths, by those that they are listed under

    def files_in(self, folder: str, *, deep: bool = True) -> list[str]:
        names = super().files_in(folder, deep=deep)
        packed = {name for name in names if name.endswith(GZIPPED_LABELS)}
        if not packed:
            return names
        unpacked = {name.removesuffix(".gz") for name in packed}.difference(names)
        for name in unpacked:
            path = super().absolute(os.path.join(folder, name))
            self._packed[os.path.normpath(path)] = f"{path}.gz"
        return sorted(unpacked.union(names) - packed)

    def absolute(self, path: str) -> str:
        return self._gzip_of(path) or super().absolute(path)

    def _gzip_of(self, path: str) -> str | None:
        return self._packed.get(os.path.normpath(super().absolute(path))) if self._packed else None

    def head(self, path: str) -> bytes:
        if not self._gzip_of(path):
            return super().head(path)
        from evalkit.storage.archives import gunzipped_head

        return gunzipped_head(super().open(f"{path}.gz"))

    def open(self, path: str, limit: int = DATASET_FILE_LIMIT) -> File:
        if not self._gzip_of(path):
            return super().open(path, limit)
        from evalkit.storage.archives import gunzipped

        return gunzipped(super().open(f"{path}.gz"), limit)
