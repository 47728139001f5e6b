"""Listing the files of a dataset's folder, without the litter that tools leave there."""

import os

from evalkit.errors import InputError

DEEPEST_FOLDER = 32
LITTER_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"})


def suffix_of(path: str) -> str:
    """The last extension in lower case, without its dot."""
    return path.rpartition(".")[2].lower()


def list_files(folder: str, *, deep: bool = True) -> list[str]:
    """Sorted paths relative to the folder, with forward slashes. A missing folder has none."""
    found: list[str] = []

    def visit(path: str, prefix: str, above: tuple[str, ...]) -> None:
        real = os.path.realpath(path)
        if real in above:  # a link back to a folder that we are in
            return
        if len(above) > DEEPEST_FOLDER:
            raise InputError(f"{path}: folders nest over {DEEPEST_FOLDER} deep; name an inner one")
        try:
            entries = list(os.scandir(path))
        except OSError as error:
            raise InputError(f"{path}: cannot be listed: {error.strerror}") from None
        for entry in entries:
            name = entry.name
            if name.startswith((".", "~$")):
                continue
            if not entry.is_dir():
                found.append(prefix + name)
            elif deep and name not in LITTER_FOLDERS:
                visit(entry.path, f"{prefix}{name}/", (*above, real))

    if os.path.isdir(folder):
        visit(folder, "", ())
    return sorted(found)
