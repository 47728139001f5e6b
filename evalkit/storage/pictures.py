"""Finding and opening a dataset's pictures."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from evalkit.errors import InputError
from evalkit.schema.images import Images
from evalkit.schema.naming import PICTURE_SUFFIXES, PathIndex, base_of, composed, stem_of
from evalkit.storage.disk import Disk
from evalkit.storage.files import MIB
from evalkit.storage.store import Store, suffix_of

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

EXIF_ORIENTATION = 0x0112
SIDEWAYS = (5, 6, 7, 8)
MOST_PIXELS = 180_000_000  # of a picture that is decoded, and not only measured
_unlimited = threading.Lock()


class Folder(NamedTuple):
    """A place where pictures may lie. A `deep` one is searched with its subfolders."""

    store: Store
    path: str
    deep: bool = False

    def pictures(self, below: str = "") -> list[str]:
        names = self.store.files_in(os.path.join(self.path, below), deep=self.deep)
        return [name for name in names if suffix_of(name) in PICTURE_SUFFIXES]


class Home(NamedTuple):
    """What `Images.homes` holds for an image that was read from files."""

    labels: str = ""  # the file that holds its boxes
    folders: tuple[Folder, ...] = ()  # where to look for its picture


def home_of(images: Images, row: int) -> Home:
    return images.homes[row] or Home()


class Picture(NamedTuple):
    folder: Folder
    name: str

    @property
    def path(self) -> str:
        return os.path.normpath(os.path.join(self.folder.path, self.name))

    @property
    def on_disk(self) -> str:
        return self.folder.store.on_disk(self.path)

    @property
    def stays_inside(self) -> bool:
        """False for a link that leads out of its folder."""
        return Path(self.on_disk).is_relative_to(self.folder.store.on_disk(self.folder.path))

    def stream(self) -> AbstractContextManager[IO[bytes]]:
        return self.folder.store.stream(self.path)

    def digest(self) -> bytes:
        import hashlib

        with self.stream() as stream:
            return hashlib.sha256(stream.read()).digest()

    @contextmanager
    def decoded(self) -> Iterator["ImageFile"]:
        from PIL import Image, UnidentifiedImageError

        try:
            with (
                warnings.catch_warnings(action="ignore"),
                self.stream() as stream,
                _opened(stream) as picture,
            ):
                yield picture
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or error
            reason = "not a picture" if isinstance(error, UnidentifiedImageError) else reason
            raise InputError(
                f"{self.path}: cannot be read ({reason}); replace or remove it"
            ) from None


def picture_at(path: str) -> Picture:
    return Picture(Folder(Disk(), os.path.dirname(path)), os.path.basename(path))


def locate(images: Images, rows: Iterable[int]) -> dict[int, Picture]:
    """The pictures of these rows, where they can be found.

    Names are looked up in listings, never opened, so no name can lead outside its folders.
    """

    @cache
    def listing(folder: Folder, below: str) -> tuple[list[str], PathIndex]:
        names = folder.pictures(below)
        return names, PathIndex(map(stem_of, names))

    def look(folder: Folder, row: int) -> Picture | None:
        stem = images.stems[row]
        parents = stem.split("/")[:-1]
        inner = [] if folder.deep or {"", ".."} & set(parents) or ":" in stem else parents
        for below in dict.fromkeys(["/".join(inner), ""]):
            names, index = listing(folder, below)
            found = [names[at] for at in index.find(stem)[0]] if names else []
            if len(found) > 1:
                found = _likeliest(found, images.names[row], splits[row])
            if len(found) == 1:
                return Picture(folder, f"{below}/{found[0]}" if below else found[0])
        return None

    splits = images.splits_of_each()
    pictures = {}
    for row in rows:
        for folder in home_of(images, row).folders:
            if picture := look(folder, row):
                pictures[row] = picture
                break
    return pictures


def _likeliest(twins: list[str], name: str, splits: tuple[str, ...]) -> list[str]:
    """Among pictures with one stem, those with the image's extension and in its split's folder."""
    twins = [twin for twin in twins if composed(base_of(twin)) == composed(base_of(name))] or twins
    return [twin for twin in twins if set(splits) & set(twin.split("/"))] or twins


def _orientation(picture: "ImageFile") -> int:
    from PIL import Image

    # A PNG's own getexif decodes every pixel to reach a late chunk, so we skip to that.
    if picture.format == "PNG" and "exif" not in picture.info and picture.fp:
        resume = picture.fp.tell()
        picture.fp.seek(len(b"\x89PNG\r\n\x1a\n"))
        while len(head := picture.fp.read(8)) == 8 and head[4:] not in (b"eXIf", b"IEND"):
            picture.fp.seek(int.from_bytes(head[:4]) + 4, os.SEEK_CUR)
        if head[4:] == b"eXIf":
            picture.info["exif"] = picture.fp.read(min(int.from_bytes(head[:4]), MIB))
        picture.fp.seek(resume)
    return int(Image.Image.getexif(picture).get(EXIF_ORIENTATION) or 1)


def is_turned(picture: "ImageFile") -> bool:
    return _orientation(picture) in range(2, 9)


def upright_size(picture: "ImageFile") -> tuple[int, int]:
    # Pillow reports a TIFF's size upright already.
    is_sideways = _orientation(picture) in SIDEWAYS and picture.format != "TIFF"
    return picture.size[::-1] if is_sideways else picture.size


def _opened(stream: IO[bytes]) -> "ImageFile":
    """Without Pillow's limit on pixels, since a header alone costs nothing."""
    from PIL import Image

    try:
        return Image.open(stream)
    except Image.DecompressionBombError:
        with _unlimited:
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                return Image.open(stream)
            finally:
                Image.MAX_IMAGE_PIXELS = limit


def can_be_decoded(picture: "ImageFile") -> bool:
    return picture.width * picture.height <= MOST_PIXELS
