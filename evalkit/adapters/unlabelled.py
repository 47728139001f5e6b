"""Pictures that lie among a dataset's own, but that its labels do not mention."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalkit.adapters.folders import is_layout_folder
from evalkit.adapters.loaded import Loaded
from evalkit.schema.images import Images
from evalkit.schema.naming import split_kind, stem_of
from evalkit.storage.pictures import Folder, Home, Picture


def unlabelled_pictures(dataset: Loaded, found: Mapping[int, Picture]) -> list[Picture]:
    """`found` has the pictures of the dataset's images. Detections need not mention every one."""
    if dataset.boxes.scored:
        return []
    known = {stem_of(picture.path) for picture in found.values()}
    shelves = {(p.folder.store, os.path.dirname(p.path) or ".") for p in found.values()}
    # Where splits share a folder, nothing tells whose such a picture would be.
    if (split := dataset.reading.split) is not None:
        kind = split_kind(split)
        shelves = {
            (store, path) for store, path in shelves if kind in map(split_kind, path.split(os.sep))
        }
    folders = {Folder(*shelf) for shelf in shelves}
    if split is None:  # a whole subfolder may have no labels
        tops = {
            p.folder for p in found.values() if is_layout_folder(os.path.basename(p.folder.path))
        }
        folders |= {folder._replace(deep=True) for folder in tops}
    listed = (
        Picture(folder, name)
        for folder in sorted(folders, key=lambda f: f[1:])
        for name in folder.pictures()
    )
    beside = {picture.path: picture for picture in listed}.values()
    return sorted((p for p in beside if stem_of(p.path) not in known), key=lambda p: p.path)


def with_background(
    dataset: Loaded, pictures: Sequence[Picture], found: Mapping[int, Picture]
) -> Loaded:
    """With an image for each picture, in the splits that all the others in its folder are in."""
    images, splits_in = dataset.images, dict[str, set[str]]()
    splits_of = images.splits_of_each()
    for row, picture in found.items():
        folder = os.path.dirname(picture.path)
        splits_in[folder] = splits_in.get(folder, set(splits_of[row])) & set(splits_of[row])
    splits = {
        name: [row for row, p in enumerate(pictures) if name in splits_in[os.path.dirname(p.path)]]
        for name in images.splits
    }
    first_id = max((id_ for id_ in images.ids or () if isinstance(id_, int)), default=0) + 1
    added = Images.of(
        [picture.name for picture in pictures],
        ids=range(first_id, first_id + len(pictures)),
        splits=splits,
        homes=[Home("", (picture.folder,)) for picture in pictures],
    )
    return replace(dataset, images=Images.joined([images, added]))
