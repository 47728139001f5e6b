"""Which ground-truth image each of the detections' images is."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np

from evalkit._support.arrays import Ints, renumbering
from evalkit.adapters.choosing import DETECTED
from evalkit.adapters.folders import is_layout_folder
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.reading import take_split
from evalkit.errors import InputError, first_few
from evalkit.options.inputs import Inputs
from evalkit.pairing.evidence import AsWritten
from evalkit.schema.fields import NEVER_LABELLED
from evalkit.schema.images import Images
from evalkit.schema.naming import PathIndex, base_of, composed, split_kind, stem_of, without_home
from evalkit.schema.notices import Notice
from evalkit.storage.pictures import home_of

# For each image that has detections, the ground-truth rows that it could be.
Candidates: TypeAlias = dict[int, Sequence[int]]

SPLIT_CHOSEN = Notice(
    "split-chosen",
    "Images scored, from the one split that holds all the detections",
    "Choose another with --split",
)
IMAGES_SKIPPED = Notice(
    "unknown-images-skipped", "Images skipped, as the ground truth lacks them", loss=True
)
OTHER_FOLDERS = Notice(
    "other-folders",
    "Images joined by name to labels of another folder",
    "Check that they are the same pictures",
)
AS_BACKGROUND = Notice(
    "unknown-images-background", "Images that the ground truth lacks, taken as background"
)


def candidates(labels: Loaded, found: Loaded, inputs: Inputs) -> Candidates:
    truth, images = labels.images, found.images
    rows = np.flatnonzero(found.images_with_boxes()).tolist()
    if images is truth:
        return {row: (row,) for row in rows}
    if inputs.join == "id" and (truth.ids is None or images.ids is None):
        raise InputError("--join id needs image ids on both sides, which only COCO files have")
    by_id: Candidates = dict.fromkeys(rows, ())
    if truth.ids is not None and images.ids is not None:
        if inputs.join == "id" or not (images.named and truth.named):
            index = _index(truth.ids)
            by_id = {row: index.get(images.ids[row], ()) for row in rows}
        if inputs.join == "id" or (not truth.named and _found(by_id)):
            return by_id
    if images.named or inputs.join == "name" or not _found(by_id):
        return _by_name(truth, images, rows)

    # A bare results list: its numbers may be the ground truth's ids, or the files' stems.
    numbers = [base_of(stem).lstrip("0") for stem in truth.stems]
    stated = [stem.lstrip("0") for stem in images.stems]
    if _found(by_id) == len(rows):
        stems = set(numbers)
        doubts = [
            row for row in rows if numbers[by_id[row][0]] != stated[row] and stated[row] in stems
        ]
        all_fit = doubts and stems.issuperset(stated[row] for row in rows)
        if not all_fit and not (doubts and _stems_match_better(labels, found, by_id)):
            return by_id
        raise InputError(
            f"{found.origin}: image_id {images.names[doubts[0]]} could be the id of "
            f"{truth.names[by_id[doubts[0]][0]]} or the stem of "
            f"{truth.names[numbers.index(stated[doubts[0]])]}, and likewise others; say which with "
            "--join id or --join name"
        )
    by_stem = _by_name(truth, images, rows)
    return by_id if _found(by_id) >= _found(by_stem) else by_stem


def _stems_match_better(truth: Loaded, found: Loaded, by_id: Candidates) -> bool:
    def share_found(options: Candidates) -> float:
        rows = _rows_of(options, len(found.images))
        placed = replace(found, images=truth.images, boxes=found.boxes.moved(images=rows))
        sample = AsWritten(truth, placed, truth.images.size, frozenset()).sample()
        return sample.hits() / max(min(len(sample.objects), len(sample.detections)), 1)

    return share_found(_by_name(truth.images, found.images, list(by_id))) > share_found(by_id) + 0.1


def _rows_of(options: Candidates, images: int) -> Ints:
    rows = np.full(images, -1)
    rows[list(options)] = [choices[0] if choices else -1 for choices in options.values()]
    return rows


def _index(keys: Sequence[Hashable]) -> Mapping[Hashable, Sequence[int]]:
    """The rows that have each key."""
    index: dict[Hashable, Sequence[int]] = dict(zip(keys, zip(range(len(keys))), strict=True))
    if len(index) < len(keys):
        rows: dict[Hashable, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(key, []).append(row)
        return rows
    return index


def _found(options: Candidates) -> int:
    return sum(map(bool, options.values()))


def _paths(images: Images) -> list[str]:
    """Stems under their split's folder, which tells train/a from val/a."""
    splits = images.splits_of_each()
    return [
        f"{split_kind(s[0])}/{stem}" if s else stem
        for s, stem in zip(splits, images.stems, strict=True)
    ]


def _by_name(truth: Images, images: Images, rows: list[int]) -> Candidates:
    index, paths = PathIndex(_paths(truth)), _paths(images)
    spellings: list[Callable[[str], str]] = [
        lambda stem: stem_of(base_of(stem)).casefold(),  # IMG_1.jpg.txt for img_1.jpg
        lambda stem: re.sub(r"[/ ]", "_", stem),  # Ultralytics flattens folders so
        lambda stem: base_of(stem).lstrip("0"),  # 17 for 000017, as a number has it
        lambda stem: re.sub("^[0-9a-f]{8}-", "", base_of(stem)),  # Label Studio's upload prefix
    ]

    @cache
    def spelled(way: int) -> Mapping[Hashable, Sequence[int]]:
        return _index([spellings[way](composed(stem)) for stem in truth.stems])

    options: Candidates = {}
    strength = {}
    for row in rows:
        options[row], strength[row] = index.find(paths[row])
        for way, spell in enumerate(spellings if not options[row] else ()):
            options[row] = options[row] or spelled(way).get(spell(composed(images.stems[row])), ())
        if len(options[row]) > 1:
            options[row] = _narrowed(options[row], truth, images, row)

    # north/frame has the better claim to north/frame than south/frame has.
    best: dict[int, int] = {}
    for row, choices in options.items():
        if len(choices) == 1:
            best[choices[0]] = max(best.get(choices[0], 0), strength[row])
    return {
        row: () if len(choices) == 1 and strength[row] < best[choices[0]] else choices
        for row, choices in options.items()
    }


def _narrowed(choices: Sequence[int], truth: Images, images: Images, row: int) -> Sequence[int]:
    """Among images with one stem, those with the same extension; then, with the same id."""
    name = images.names[row]
    choices = [c for c in choices if base_of(truth.names[c]) == base_of(name)] or choices
    if truth.ids and images.ids:
        same_id = [c for c in choices if (truth.ids[c], truth.names[c]) == (images.ids[row], name)]
        return same_id or choices
    return choices


def in_one_split(truth: Loaded, sides: Sequence[Loaded], inputs: Inputs) -> Loaded:
    """The split that holds all the detections' images, where the ground truth has several."""
    splits = truth.images.splits
    whole = all(len(rows) == len(truth.images) for rows in splits.values())
    if whole or inputs.split is not None or any(side.images is truth.images for side in sides):
        return truth
    wanted = [c for side in sides for c in candidates(truth, side, inputs).values() if c]
    members = {name: set(rows.tolist()) for name, rows in splits.items()}
    holding = [n for n in splits if all(not members[n].isdisjoint(choices) for choices in wanted)]
    # val also lies inside trainval, and the narrower one is the one meant.
    smallest = min(holding, key=lambda name: len(members[name]), default=None)
    if smallest is not None and all(members[smallest] <= members[name] for name in holding):
        notices = SPLIT_CHOSEN.counted(len(members[smallest]), [smallest])
        return take_split(truth, smallest).with_notices(notices)
    if not holding and len(splits) == 1:
        return truth
    fault = f"fit {' and '.join(holding)} alike" if holding else "are not all in one of them"
    raise InputError(
        f"{truth.origin}: has the splits {', '.join(splits)}, and the detections {fault}; choose "
        "with --split NAME, or score every image with --split all"
    )


def join_images(truth: Loaded, found: Loaded, inputs: Inputs) -> tuple[Loaded, Loaded, Ints]:
    """The truth with any new background images, the detections with any notices, and each of
    their images' rows in the truth (-1 for none)."""
    offset = 0 if found.reading.settled else inputs.image_offset
    if offset and (renumbered := _with_ids_moved(found, truth.images, offset)):
        found, offset = renumbered, 0
    options = candidates(truth, found, inputs)
    rows = _rows_of(options, len(found.images))
    _refuse_ambiguity(truth, found, options, rows)
    found = found.with_notices(_other_folders(truth.images, found.images, rows))
    if offset:
        rows = np.where(rows < 0, -1, neighbours(truth.images, offset)[rows])
    unknown = [row for row, choices in options.items() if not choices]
    if (
        unknown
        and (inputs.unknown_images == "error" or len(unknown) == len(options) > 0)
        and (inputs.unknown_images != "background")
    ):
        raise InputError(_unknown_images(truth, found, unknown, len(options)))
    kind = AS_BACKGROUND if inputs.unknown_images == "background" else IMAGES_SKIPPED
    found = found.with_notices(kind.counted(len(unknown), found.images.examples(unknown)))
    if unknown and kind is AS_BACKGROUND:
        extra = found.images.take(np.array(unknown))
        if truth.images.ids is not None:  # so that the known images keep their order in ties
            extra = replace(extra, ids=extra.stems if extra.named else extra.ids)
        rows[unknown] = np.arange(len(unknown)) + len(truth.images)
        extra = replace(extra, splits={}, extras={})
        truth = replace(truth, images=Images.joined([truth.images, extra]))
    return truth, found, rows


def neighbours(images: Images, step: int) -> Ints:
    """The row of the image that comes this many after each. The last is followed by the first."""
    order = images.tie_order()
    return np.roll(order, -step)[renumbering(order, len(order))]


def _with_ids_moved(found: Loaded, truth: Images, step: int) -> Loaded | None:
    """A results list with this added to its image ids, if they are then all the truth's."""
    images = found.images
    ids = [id_ + step for id_ in images.ids or () if isinstance(id_, int)]
    if images.named or len(ids) < len(images) or not set(ids) <= set(truth.ids or ()):
        return None
    return replace(found, images=Images.of(list(map(str, ids)), ids=ids, homes=images.homes))


def named_images(truth: Loaded, found: Loaded, rows: Ints, inputs: Inputs) -> Ints:
    """The truth's rows of the images that a model's files name, with detections or without."""
    named = rows[rows >= 0]
    if inputs.image_list != DETECTED or found.images is truth.images or not found.images.named:
        return named
    is_empty = ~found.images_with_boxes() & ~found.images.having(NEVER_LABELLED)
    options = _by_name(truth.images, found.images, np.flatnonzero(is_empty).tolist())
    return np.append(named, [c[0] for c in options.values() if len(c) == 1]).astype(int)


def _other_folders(truth: Images, images: Images, rows: Ints) -> tuple[Notice, ...]:
    """Images that joined by name although each side keeps them in a folder of another name."""
    if not all("/" in "".join(table.names) for table in (truth, images)):
        return ()
    joins = []
    for row in np.flatnonzero(rows >= 0).tolist():
        theirs, ours = (
            without_home(n).split("/")[-2:-1] for n in (images.names[row], truth.names[rows[row]])
        )
        if theirs and ours and theirs != ours and not any(map(is_layout_folder, theirs + ours)):
            joins.append(f"{theirs[0]}/ to {ours[0]}/")
    if not joins:
        return ()
    message = f"{OTHER_FOLDERS.message} ({first_few(dict.fromkeys(joins), 3)})"
    return replace(OTHER_FOLDERS, message=message).counted(len(joins))


def _refuse_ambiguity(truth: Loaded, found: Loaded, options: Candidates, rows: Ints) -> None:
    for row, choices in options.items():
        if len(choices) > 1:
            paths = _paths(truth.images)
            raise InputError(
                f"{found.origin}: its image {found.images.names[row]} could be any of "
                f"{first_few(paths[choice] for choice in choices)} in {truth.origin}; choose a "
                "split with --split, or give the detections the same subfolders"
            )
    claims = np.bincount(rows[rows >= 0])
    if claims.max(initial=0) > 1:
        twins = np.flatnonzero(rows == claims.argmax()).tolist()
        files = (home_of(found.images, row).labels or found.images.names[row] for row in twins)
        raise InputError(
            f"{found.origin}: {first_few(files)} all stand for the image "
            f"{truth.images.names[claims.argmax()]}; choose a split with --split, or keep one "
            "run to a folder"
        )


def _unknown_images(truth: Loaded, found: Loaded, unknown: list[int], total: int) -> str:
    names = first_few(found.images.names[row] for row in unknown)
    fault = (
        f"{found.origin}: {len(unknown):,} of its {total:,} images are not in "
        f"{truth.origin}: {names}"
    )
    for step in (1, -1):
        if _with_ids_moved(found, truth.images, step):
            fault += f". If its ids are off by one, pass --image-offset {step}"
    if len(unknown) == total:
        by_id = found.images.ids and truth.images.ids and found.images.named
        return (
            f"{fault}. The ground truth's are like {first_few(truth.images.names, 3)}. They may be "
            "another dataset or split, or renamed; images join by file name"
            + (", or by id with --join id" if by_id else "")
            + ". If they have no objects, pass --unknown-images background"
        )
    cause = "They may be from another split, or images without objects that have no label file."
    if truth.unit == "fractions" and truth.images.names == truth.images.stems:
        cause += " Give the folder of pictures with --images so that evalkit can tell."
    return f"{fault}. {cause} To go on, pass --unknown-images background or --unknown-images skip"
