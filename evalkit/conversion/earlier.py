"""The dataset that a destination holds already, image by image."""

import os
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from evalkit.adapters.format import Format
from evalkit.adapters.reading import load
from evalkit.adapters.source import Source
from evalkit.errors import InputError
from evalkit.schema.images import Images
from evalkit.schema.naming import base_of
from evalkit.storage.pictures import home_of, locate


class Earlier:
    """Names are relative to the destination. It is read only if something is asked."""

    def __init__(self, folder: Source, format: Format) -> None:
        self._folder, self._format = folder, format

    @cached_property
    def images(self) -> Images:
        try:
            return load(self._folder.path, self._folder.inputs, self._format.name, faults=[]).images
        except InputError:  # then only the files' names tell what they are
            return Images.of([])

    @cached_property
    def _rows_by_file(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row in range(len(self.images)):
            if labels := home_of(self.images, row).labels:
                rows.setdefault(self._name_of(labels), []).append(row)
        return rows

    def _name_of(self, path: str) -> str:
        return os.path.relpath(path, self._folder.path).replace(os.sep, "/")

    def stems_in(self, name: str) -> set[str]:
        """Of the images that a label file describes."""
        return {base_of(self.images.stems[row]) for row in self._rows_by_file.get(name, ())}

    def pictures_of(self, names: Collection[str]) -> dict[str, str]:
        """The label file of each picture that one of these describes."""
        if not names:
            return {}
        file_of = {row: name for name in names for row in self._rows_by_file.get(name, ())}
        found = locate(self.images, file_of)
        return {self._name_of(picture.path): file_of[row] for row, picture in found.items()}

    @cached_property
    def reuses_names(self) -> bool:
        """Whether its splits each number their images from the start."""
        return max(Counter(map(base_of, self.images.stems)).values(), default=0) > 1
