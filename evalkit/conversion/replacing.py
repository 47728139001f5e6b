"""Putting an output in place, and what gives way to it in a folder that holds something."""

import filecmp
import os
import re
from collections.abc import Mapping, Set
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import NoReturn

from evalkit._support.signals import uninterrupted
from evalkit.adapters.folders import SPLIT_KINDS
from evalkit.adapters.format import Format, plain_split
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.output import Output
from evalkit.adapters.registry import claims
from evalkit.adapters.source import Source
from evalkit.conversion.destination import holds_labels
from evalkit.conversion.earlier import Earlier
from evalkit.errors import InputError
from evalkit.schema.naming import PICTURE_SUFFIXES, split_kind, stem_of
from evalkit.schema.notices import Notice
from evalkit.storage.gzipped import GZIPPED_LABELS, DiskThroughGzip
from evalkit.storage.pictures import Picture, picture_at
from evalkit.storage.placing import place_among, place_whole, refuse_if_source, write_file
from evalkit.storage.store import suffix_of

STALE = Notice("stale-labels", "Label files from before, removed")
OTHER_LABELS = Notice(
    "other-labels-kept",
    "Other label files at the destination, kept",
    "Reading the whole folder may take them in too",
)
MOVED_PICTURES = Notice("pictures-moved", "Pictures from before, moved with their labels")
LEFT_PICTURES = Notice("pictures-left", "Pictures from before that now have no labels, kept")


def commit(
    output: Output, path: str, format: Format, dataset: Loaded, pictures: Mapping[int, Picture]
) -> tuple[Notice, ...]:
    if output.earlier is None:
        refuse_if_source([path], dataset.reading.files)
        with uninterrupted():
            place_whole(output.path, os.path.realpath(path))
            for ending, text in output.beside.items():
                write_file(os.path.splitext(path)[0] + ending, text)
        return ()
    plan = _Replacement(output, output.earlier, format, pictures, bool(dataset.images.splits))
    notices = plan.clear_labels()
    plan.merge_pictures()
    notices += plan.clear_pictures()
    plan.refuse_leaks()
    plan.refuse_gzipped_labels()

    home = os.path.realpath(path)
    for folder in set(map(os.path.dirname, plan.removals)):
        inner = os.path.normpath(os.path.join(home, folder))
        if os.path.realpath(inner) != inner:
            plan.refuse(folder, "is a link, which is never written through")
    doomed = [os.path.join(path, name) for name in plan.removals]
    links = (name for name in output.pictures if os.path.islink(output.place_for(name)))
    needed = [*dataset.reading.files, *(pictures[output.pictures[n]].on_disk for n in links)]
    refuse_if_source(list(filterfalse(_is_picture_link, doomed)), needed)
    place_among(output.path, home, sorted(plan.removals))
    return notices


def _is_picture_link(path: str) -> bool:
    return suffix_of(path) in PICTURE_SUFFIXES and os.path.islink(path)


class _Replacement:
    """A file gives way only if it is labels of the format, where the format keeps them, and of a
    split that is being written. A picture leaves only where the same bytes arrive."""

    def __init__(
        self,
        output: Output,
        earlier: Source,
        format: Format,
        pictures: Mapping[int, Picture],
        is_split: bool,
    ) -> None:
        self.output, self.earlier, self.format = output, earlier, format
        self.pictures, self.is_split = pictures, is_split
        self.held = Earlier(earlier, format)
        self.old, self.new = set(earlier.listing), set(output.written)
        self.shelved = format.shelved(earlier)
        staged = format.shelved(Source(output.path, earlier.inputs))
        self.written = {split for name in self.new for split in staged.get(name, ())}
        if not is_split:
            self.written.add("")
        self.kept: list[str] = []  # labels of train, val or test, where that is not written
        self.removals: set[str] = set()

    def refuse(self, name: str, fault: str, fix: str = "move it away") -> NoReturn:
        raise InputError(f"{self.earlier.path_of(name)}: {fault}; {fix}, or write elsewhere")

    def clear_labels(self) -> tuple[Notice, ...]:
        stems, stale, others = set(map(_stem, [*self.new, *self.output.pictures])), [], []
        for name in self.earlier.listing:
            is_new, splits = name in self.new, self.shelved.get(name)
            if not self._is_labels(name):
                if is_new and not self._is_same(name, name):
                    self.refuse(name, f"holds no {self.format.name} labels, so it is not replaced")
            elif self._stays_in_its_split(name):
                self.kept.append(name)
            elif is_new:
                continue
            elif splits is not None and self._is_outdated(name, splits, stems):
                stale.append(name)
            elif self._has_boxes(name):
                others.append(name)
        self.removals.update(stale, self.new & self.old)
        return STALE.counted(len(stale), stale) + OTHER_LABELS.counted(len(others), others)

    def _is_outdated(self, name: str, splits: Set[str], arriving: Set[str]) -> bool:
        """A file of no split, or in an uncertain place, goes when its images are written anew."""
        if splits and splits <= self.written:
            return True
        if not splits <= {""}:
            return False
        held = self.held.stems_in(name) or {_stem(name)}
        if held & arriving and not held <= arriving:
            self.refuse(name, "is of no split, and has some of the source's images and others too")
        return held <= arriving

    def _is_labels(self, name: str) -> bool:
        if any(fnmatchcase(name, pattern) for pattern in self.format.companion_paths):
            return True
        is_candidate = suffix_of(name) in self.format.suffixes
        return is_candidate and holds_labels(self.earlier, self.earlier.path_of(name), self.format)

    def _has_boxes(self, name: str) -> bool:
        return claims(self.format, self.earlier.sample(self.earlier.path_of(name)))

    def _is_same(self, old: str, new: str) -> bool:
        path = self.earlier.path_of(old)
        return os.path.isfile(path) and filecmp.cmp(path, self.output.place_for(new), shallow=False)

    def _stays_in_its_split(self, name: str) -> bool:
        unwritten = self.shelved.get(name, set()) - self.written
        splits = sorted(split for split in unwritten if split_kind(split) in SPLIT_KINDS)
        if splits and not self.is_split:
            fault = (
                f"is of the split {splits[0]}, and the source has no splits to keep apart from it"
            )
            self.refuse(name, fault, "make them with --val-fraction")
        if splits and name in self.new:
            self.refuse(name, f"is of the split {splits[0]}, which is not being written")
        return bool(splits)

    def merge_pictures(self) -> None:
        """Where the picture is there already, a copy stays and a link gives way."""
        for name in sorted(self.old.intersection(self.output.pictures) if self.pictures else ()):
            path = self.earlier.path_of(name)
            if os.path.exists(path) and not self._shows(name, self.output.pictures[name]):
                self.refuse(name, "is another picture than the source's, and is never replaced")
            if os.path.islink(path):
                self.removals.add(name)
            else:
                os.remove(self.output.place_for(name))

    def clear_pictures(self) -> tuple[Notice, ...]:
        """See to the pictures that the new labels leave behind."""
        arriving: dict[str, list[int]] = {}
        for name, row in self.output.pictures.items():
            arriving.setdefault(_stem(name), []).append(row)
        labelled = set(map(stem_of, self.output.pictures))
        folders = set(map(os.path.dirname, labelled))
        unlabelled = set(map(_stem, self.removals - self.new))
        bereft, staying = map(self.held.pictures_of, (self.removals - self.new, self.kept))
        moved, left = [], []
        for name in self.earlier.listing:
            is_in_view = os.path.dirname(name) in folders or _split_of(name) in self.written
            is_labelled = stem_of(name) in labelled or name in staying
            is_picture = suffix_of(name) in PICTURE_SUFFIXES
            if is_labelled or not is_picture or not (is_in_view or name in bereft):
                continue
            if any(self._shows(name, row) for row in arriving.get(_stem(name), ())):
                moved.append(name)
            elif self.format.unlabelled_is_background and _stem(name) in unlabelled:
                fix = "pass --pictures copy" if _stem(name) in arriving else "move it away"
                self.refuse(name, "would lose its labels, and be trained on as background", fix)
            else:
                left.append(name)
        self.removals.update(moved)
        return MOVED_PICTURES.counted(len(moved), moved) + LEFT_PICTURES.counted(len(left), left)

    def _shows(self, name: str, row: int) -> bool:
        old = picture_at(self.earlier.path_of(name))
        is_known = row in self.pictures and os.path.isfile(old.path)
        return is_known and old.digest() == self.pictures[row].digest()

    def refuse_leaks(self) -> None:
        """An image must not arrive in one split while it stays in another."""
        fault = "is in a split that stays, and the source has the same image in another"
        rows = {_stem(name): row for name, row in self.output.pictures.items()}
        compared = set()
        for name in self.held.pictures_of(self.kept) if self.pictures else ():
            compared.add(_stem(name))
            if self._shows(name, rows.get(_stem(name), -1)):
                self.refuse(name, fault)
        labels = {os.path.basename(name): name for name in sorted(self.new)}
        for name in self.kept:
            shared = self.held.stems_in(name).intersection(rows) - compared
            if shared and not self.held.reuses_names:
                fix = "if they differ, rename one or pass --pictures copy"
                self.refuse(name, f"{fault}, by its name {min(shared)}", fix)
            twin = labels.get(os.path.basename(name))
            if shared and twin and self._has_boxes(name) and self._is_same(name, twin):
                self.refuse(name, fault)

    def refuse_gzipped_labels(self) -> None:
        """They are never replaced, and the next reading would blend them with the new ones."""
        unpacked = {name.removesuffix(".gz") for name in self.old if name.endswith(GZIPPED_LABELS)}
        unshadowed = unpacked - self.new - (self.old - self.removals)
        if not unshadowed:
            return
        as_read = Source(self.earlier.path, self.earlier.inputs, DiskThroughGzip())
        for name in sorted(unshadowed & self.format.shelved(as_read).keys()):
            if claims(self.format, as_read.sample(as_read.path_of(name))):
                self.refuse(
                    f"{name}.gz", "holds labels, which are not replaced while gzipped", "unpack it"
                )


def _split_of(picture: str) -> str | None:
    found = re.match(r"images/([^/]+)/|(?!training/)([^/]+)/(?:images|image_2)/", picture)
    return plain_split(found[1] or found[2]) if found else None


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0]
