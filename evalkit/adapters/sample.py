"""The start of a file, by which its format is told."""

import re
from typing import NamedTuple


class Sample(NamedTuple):
    """A file's name in lower case, and its first 64 kB as text."""

    name: str
    head: str

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.head) is not None

    def has_key(self, *keys: str) -> bool:
        return any(f'"{key}"' in self.head for key in keys)

    @property
    def first_row(self) -> str:
        """The first line that is neither blank nor a comment."""
        found = re.search(r"(?m)^[^\S\n]*([^#\s][^\r\n]*)", self.head)
        return found[1] if found else ""

    @property
    def xml_root(self) -> str:
        found = re.search(r"<([A-Za-z_][\w.-]*)", re.sub(r"(?s)<!--.*?(-->|\Z)", "", self.head))
        return found[1].lower() if found and self.head.lstrip().startswith("<") else ""
