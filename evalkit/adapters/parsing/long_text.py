"""A text file of many lines, read in parts. Helper processes run this too."""

import codecs
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalkit.storage.files import File, HeldFile, OpenFile
from evalkit.storage.store import HEAD_BYTES
from evalkit.storage.text import codec_of, not_text, text_of

BYTES_PER_PART = 1 << 18


class Part(NamedTuple):
    line: int  # the number of its first
    start: int
    stop: int


class LongText:
    def __init__(self, file: File, encoding: str | None = None) -> None:
        """Only UTF-8 with line feeds can be cut as bytes, so any other text is made that first."""
        head = file.read(0, HEAD_BYTES)
        ends_by_return = b"\r" in head and b"\n" not in head
        if not codecs.lookup(codec_of(head, encoding)).name.startswith("utf-8") or ends_by_return:
            text = text_of(file, encoding)
            text = text if "\n" in text else text.replace("\r", "\n")
            file = HeldFile(file.path, text.encode(errors="replace"))
        self.file = file

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.file, OpenFile):
            return _in_helper, self.file.for_helper()
        return LongText, (self.file,)

    @property
    def head(self) -> str:
        """The first lines."""
        return self.text_in(Part(1, 0, self._line_end(HEAD_BYTES)))

    def text_in(self, part: Part) -> str:
        try:
            return self.file.read(part.start, part.stop).decode(
                "utf-8" if part.start else "utf-8-sig"
            )
        except UnicodeError as error:
            raise not_text(self.file.path, None, error) from None

    def parts(self, skipped_lines: int = 0, *, quoted: bool = True) -> Iterator[Part]:
        """Runs of whole rows, which fit in a cache."""
        start, line = 0, skipped_lines + 1
        for _ in range(skipped_lines):
            start = self._line_end(start)
        while start < self.file.size:
            stop, lines, quotes = start, 0, 0
            while stop == start or (quotes % 2 and stop < self.file.size):  # within a cell
                reach = self._line_end(stop + (BYTES_PER_PART if stop == start else 0))
                data, stop = self.file.read(stop, reach), reach
                lines += data.count(b"\n")
                quotes += data.count(b'"') if quoted and b'"' in data else 0
            yield Part(line, start, stop)
            start, line = stop, line + lines

    def _line_end(self, start: int) -> int:
        while start < self.file.size:
            data = self.file.read(start, start + 1024)
            if (at := data.find(b"\n")) >= 0:
                return start + at + 1
            start += len(data)
        return self.file.size


def _in_helper(*file: Any) -> LongText:
    return LongText(OpenFile(*file))
