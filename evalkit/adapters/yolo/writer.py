"""Writing a YOLO dataset that Ultralytics can train on."""

import os
import re
from collections.abc import Collection
from typing import Any

from evalkit.adapters.details import objects_by_image
from evalkit.adapters.output import Output, extension, partition
from evalkit.adapters.source import Source
from evalkit.adapters.yolo.darknet import DARKNET_DATA, write_darknet_files
from evalkit.adapters.yolo.layout import existing_place, splits_to_read
from evalkit.adapters.yolo.lines import line_of, pose_settings
from evalkit.adapters.yolo.settings import find_settings
from evalkit.errors import InputError, first_few
from evalkit.schema.dataset import Dataset
from evalkit.schema.images import Images
from evalkit.schema.naming import split_kind
from evalkit.schema.notices import Notice

NO_VALIDATION = Notice(
    "no-validation-split",
    "Images that data.yaml names for both training and validation",
    "Hold some out with --val-fraction",
)
TEST_STANDS_IN = Notice(
    "test-stands-in",
    "Test images that data.yaml names for validation, so that training is tuned to them",
    "Hold out others with --val-fraction",
)
EARLIER_ORDER = Notice(
    "class-order-kept", "Classes numbered as in the splits that stay at the destination"
)
NO_PICTURES = Notice(
    "no-pictures",
    "Images whose pictures a trainer will need in images/",
    "Add them with --pictures copy or --pictures link",
)


def write_yolo(dataset: Dataset, output: Output) -> None:
    import yaml

    images, classes = dataset.images, dataset.classes
    if classes.numbering == "id" and not classes.named:
        raise InputError(f"{dataset.origin}: its classes are only ids; name them with --names")
    unsplit = "train"
    folders = {name or unsplit: members for name, members in partition(images).items()}
    kept, earlier_names = (
        _kept_splits(output.earlier, folders, output.shape) if output.earlier else ({}, ())
    )
    names = classes.names
    if kept and earlier_names and classes.named:  # the labels that stay are numbered by those
        names = (*earlier_names, *(name for name in names if name not in set(earlier_names)))
        index = list(map(names.index, classes.names))
        output.notices += EARLIER_ORDER.counted(sum(at != row for row, at in enumerate(index)))
    else:
        index = list(range(len(names)))
        names = max(earlier_names if kept else (), names, key=len)
    objects = objects_by_image(dataset, "cxcywh")
    poses = pose_settings(dataset, index) if output.shape == "keypoints" else {}
    points = poses["kpt_shape"][0] if poses else 0

    def text_of(image: int) -> str:
        return "".join(
            line_of(index[row.label], row, details, output.shape, points)
            for row, details in objects[image]
        )

    files = {}
    for folder, members in folders.items():
        output.make_folder(f"images/{folder}")
        for image, stem in zip(members, output.file_stems(images, members), strict=True):
            files[image] = f"labels/{folder}/{stem}.txt"
            output.pictures[f"images/{folder}/{stem}{extension(images, image)}"] = image
    output.write_each(files, text_of)

    places = _places(images, folders, unsplit)
    places = kept | {split: [f"images/{folder}" for folder in places[split]] for split in places}
    # Ultralytics demands both train and val. Test images are the last resort for training.
    last_resorts = sorted(
        places, key=lambda split: (split == "test", split == "val", split != "train")
    )
    train = places[last_resorts[0]] if places else [f"images/{unsplit}"]
    val = places.get("val") or places.get("test") or train
    if not dataset.boxes.scored:
        in_both = (
            folders.get(place.removeprefix("images/"), ()) for place in train if place in val
        )
        output.notices += NO_VALIDATION.counted(sum(map(len, in_both)))
        if "val" not in places and val != train:
            output.notices += TEST_STANDS_IN.counted(len(folders.get("test", ())) or 1)
        if not output.with_pictures:
            output.notices += NO_PICTURES.counted(len(images))
    settings: dict[str, object] = {
        split: listed if len(listed) > 1 else listed[0]
        for split, listed in ({"train": train, "val": val} | places).items()
    }
    settings["nc"] = len(names)
    if classes.named or (kept and names == earlier_names):
        settings["names"] = dict(enumerate(names))
    settings |= poses
    if output.earlier and images.splits:
        settings |= {k: v for k, v in _other_settings(output.earlier).items() if k not in settings}
    remarks = "# YOLOv5 also needs `path:`, with the full path of this folder.\n"
    if "val" not in places:
        remarks += "# There is no val split, so another stands in. --val-fraction makes one.\n"
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    output.write(remarks + text, "data.yaml")
    had_lists = output.earlier is not None and DARKNET_DATA in output.earlier.listing
    if (output.with_pictures and output.shape in (None, "box")) or had_lists:
        write_darknet_files(output, names, {"train": train, "val": val})


def _other_settings(earlier: Source) -> dict[str, Any]:
    """What else the destination's data.yaml says, such as a split on a drive that is away."""
    import yaml

    settings = find_settings(earlier)
    if "data.yaml" not in earlier.listing or settings.path != earlier.path_of("data.yaml"):
        return {}
    try:
        stated = yaml.safe_load(earlier.text(settings.path))
    except yaml.YAMLError:
        raise InputError(f"{settings.path}: has tags, which cannot be kept; move it away") from None
    here = {
        split
        for split, places in settings.splits.items()
        if any(existing_place(earlier.store, place, settings.roots) for place in places)
    }
    described = {"path", "valid", "names", "kpt_shape", "flip_idx", "kpt_names", *here}
    return {key: value for key, value in stated.items() if key not in described}


def _kept_splits(
    earlier: Source, written: Collection[str], shape: str | None
) -> tuple[dict[str, list[str]], tuple[str, ...]]:
    """The places of the splits at the destination that stay as they are, and their class names."""
    settings = find_settings(earlier)
    by_folder = {
        found[1]: [f"images/{found[1]}"]
        for name in earlier.names("txt")
        if (found := re.match(r"labels/([^/]+)/", name))
    }
    kept: dict[str, list[str]] = {}
    for split, places in splits_to_read(settings.splits or by_folder, None).items():
        for place in places if split_kind(split) not in written else ():
            path = existing_place(earlier.store, place, settings.roots or [earlier.path])
            inner = path and os.path.relpath(path, earlier.path).replace(os.sep, "/")
            if inner and inner.removeprefix("images/") not in written:
                kept.setdefault(split_kind(split), []).append(inner)
    if kept and bool(settings.keypoints) != (shape == "keypoints"):
        raise InputError(
            f"{settings.path}: its {first_few(kept)} labels stay, and poses cannot join other "
            "shapes; write elsewhere"
        )
    return kept, settings.names or ()


def _places(images: Images, folders: dict[str, list[int]], unsplit: str) -> dict[str, list[str]]:
    """The folders that make up each split."""
    splits_of, places = images.splits_of_each(), dict[str, list[str]]()
    for folder, members in folders.items():
        for split in dict.fromkeys(map(split_kind, splits_of[members[0]] or [unsplit])):
            places.setdefault(split, []).append(folder)
    return places
