"""Evaluating batch by batch, and on several machines."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from evalkit.arrays import Ints, distinct, renumbering, totals_before
from evalkit.boxes import Boxes
from evalkit.dataset import Classes, Dataset, Images
from evalkit.errors import InputError, some
from evalkit.evaluation.batches import Batch, boxes_of, id_of
from evalkit.evaluation.matching import Matches
from evalkit.evaluation.protocols import Protocol, protocol_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import match_pair, score
from evalkit.formats.memory import Names, names_by_id
from evalkit.formats.reading import Data
from evalkit.geometry import to_xywh
from evalkit.merging import merge
from evalkit.naming import Id, canonical_id, id_order
from evalkit.notices import Notice
from evalkit.options import Inputs
from evalkit.pairing import Pair, read_pairs
from evalkit.pairing.joining import with_inverted_noticed

# Starts the id of an image that came without one, and so is never taken for a repeat.
UNNAMED = "\0"
REPEATS_DIFFER = Notice(
    "repeats-differ",
    "Images that came again with other detections, of which one set counts",
    "Call reset() between epochs and between models",
)


class Shard(NamedTuple):
    pair: Pair
    matches: Matches | None  # None where matching has to wait for the whole


class Evaluator:
    """Collects batches, and gives the result that `evaluate` would give for all of them.

    `names` names the labels, `layout` is that of the boxes, and `rules` replace the protocol's own.
    An image whose id comes again counts once. Pickling does the matching, so workers share it.
    """

    def __init__(
        self,
        protocol: str | Protocol = "voc",
        *,
        names: Names | None = None,
        layout: str = "xyxy",
        **rules: Any,
    ) -> None:
        to_xywh([], layout)
        self.protocol, self.layout = protocol_of(protocol, **rules), layout
        self.names = names_by_id(names) if names is not None else {}
        self.reset()

    def reset(self) -> None:
        """Forget every image, as before a new epoch."""
        self._shards: list[Shard] = []
        self._batches: list[tuple[Boxes, Boxes]] = []
        self._ids: list[Id | None] = []

    def update(
        self, predictions: Batch, targets: Batch, image_ids: Iterable[Any] | None = None
    ) -> None:
        """Add a batch: for each image, a dict of `boxes`, `labels` and `scores`, and a dict of
        `boxes`, `labels` and optionally `image_id`, `iscrowd`, `difficult` and `area`."""
        if len(predictions) != len(targets):
            raise InputError(
                f"{len(predictions)} predictions for {len(targets)} targets; give one of each "
                "per image"
            )
        if not len(targets):
            return
        truth = boxes_of(targets, len(self._ids), self.layout, scored=False)
        found = boxes_of(predictions, len(self._ids), self.layout, scored=True)
        ids = [t.get("image_id") for t in targets] if image_ids is None else list(image_ids)
        if len(ids) != len(targets):
            raise InputError(f"{len(ids)} image ids for {len(targets)} images")
        self._ids += [None if id_ is None else id_of(id_) for id_ in ids]
        self._batches.append((truth, found))

    def add(self, truth: Data, detections: Data, **options: Any) -> Self:
        """Add a shard of a dataset: files or datasets, with input options as for `evaluate`."""
        (pair,) = read_pairs(truth, [detections], Inputs(**options))
        self._shards.append(self._matched(pair.in_pixels_if_possible()))
        return self

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> Self:
        """Take in what other evaluators have seen. The order makes no difference to the result."""
        flat: list[Evaluator] = [
            each for o in others for each in ([o] if isinstance(o, Evaluator) else o)
        ]
        if any(other.protocol != self.protocol for other in flat):
            raise InputError("evaluators with different protocols cannot be merged")
        everyone: list[Evaluator] = [self, *flat]
        self._shards = [shard for each in dict.fromkeys(everyone) for shard in each._sealed()]
        return self

    def compute(self) -> Result:
        """The result so far. More batches may follow."""
        shards = self._sealed()
        if not shards:
            raise InputError("no images yet; call update() before compute()")
        pair, matches = _joined(shards)
        most = np.bincount(pair.truth.boxes.image).max(initial=0)
        if self.protocol.image_cap and most > self.protocol.image_cap:
            matches = None  # the cap grows with the fullest image, which no shard could know
        found = with_inverted_noticed(pair.detections)
        return score(Pair(pair.truth, found), self.protocol, matches)

    def __getstate__(self) -> dict[str, Any]:
        self._sealed()
        return vars(self)

    def _matched(self, pair: Pair) -> Shard:
        return Shard(
            pair, match_pair(pair, self.protocol) if self.protocol.classes is None else None
        )

    def _sealed(self) -> list[Shard]:
        if self._batches:
            truth, found = (Boxes.joined(side) for side in zip(*self._batches, strict=True))
            self._shards.append(self._matched(self._pair(truth, found)))
            self._batches, self._ids = [], []
        return self._shards

    def _pair(self, truth: Boxes, found: Boxes) -> Pair:
        seen = distinct(np.concatenate([truth.label, found.label])).tolist()
        if self.names and (unknown := [label for label in seen if label not in self.names]):
            raise InputError(
                f"the label {some(unknown)} has no name; names covers {some(self.names)}"
            )
        ids = sorted(self.names) or seen
        classes = Classes(tuple(str(self.names.get(id_, id_)) for id_ in ids), tuple(ids), "id")

        # Unnamed images rank by their place in their stream, and then by something that the order
        # of merging cannot change.
        first = sum(len(shard.pair.truth.images) for shard in self._shards)
        mark = zlib.crc32(truth.xywh.tobytes())
        numbered = list(enumerate(self._ids, first))
        images = Images.of(
            [str(at if id_ is None else id_).replace("\\", "/") for at, id_ in numbered],
            ids=[f"{UNNAMED}{at:012} {mark}" if id_ is None else id_ for at, id_ in numbered],
            named=False,
        )
        rows = renumbering(np.array(ids, int), max(ids, default=0) + 1)
        truth, found = truth.moved(labels=rows), found.moved(labels=rows)
        return Pair(
            Dataset(images, classes, truth).with_ordered_corners(), Dataset(images, classes, found)
        )


def _content(shard: Shard) -> tuple[object, ...]:
    images = shard.pair.truth.images
    return images.names, str(images.ids), zlib.crc32(shard.pair.detections.boxes.score.tobytes())


def _joined(shards: Sequence[Shard]) -> tuple[Pair, Matches | None]:
    shards = sorted(shards, key=_content)
    truth = merge([shard.pair.truth for shard in shards])
    found = merge([shard.pair.detections for shard in shards])
    images = Images.joined([shard.pair.truth.images for shard in shards])
    kept, differing = _once_each(images, truth.boxes, found.boxes)
    found = found.with_notices(REPEATS_DIFFER.counted(len(differing), images.examples(differing)))
    kept = kept[images.take(kept).tie_order()]
    place = renumbering(kept, len(images))

    old = truth.classes
    order = list(range(len(old)))
    if any(shard.pair.truth.classes.names != old.names for shard in shards) or len(
        set(old.names)
    ) < len(old):
        order.sort(key=lambda row: id_order(canonical_id(old.names[row])))
    row_of = {name: row for row, name in enumerate(dict.fromkeys(old.names[row] for row in order))}
    id_of_name = dict(zip(old.names, old.ids, strict=True))
    classes = Classes(tuple(row_of), tuple(map(id_of_name.__getitem__, row_of)), old.numbering)
    label = np.array([row_of[name] for name in old.names], int)
    images = images.take(kept)
    pair = Pair(
        *(
            replace(
                side,
                images=images,
                classes=classes,
                boxes=side.boxes.moved(images=place, labels=label),
            )
            for side in (truth, found)
        )
    )
    parts = [shard.matches for shard in shards if shard.matches]
    if len(parts) < len(shards) or len(classes) < len(old):
        return pair, None

    def new_rows(boxes: Boxes, sizes: list[int]) -> list[Ints]:
        rows = renumbering(np.flatnonzero(place[boxes.image] >= 0), len(boxes))
        return np.split(rows, totals_before(np.array(sizes))[1:-1])

    objects = new_rows(truth.boxes, [len(shard.pair.truth.boxes) for shard in shards])
    detections = new_rows(found.boxes, [len(shard.pair.detections.boxes) for shard in shards])
    return pair, Matches.joined(list(map(Matches.moved, parts, objects, detections)))


def _once_each(images: Images, truth: Boxes, found: Boxes) -> tuple[Ints, list[int]]:
    """One row for each image, chosen by content so that the order of merging cannot matter; and
    the rows whose detections differ from the chosen ones."""
    keys: Sequence[Id] = images.stems if images.named or images.ids is None else images.ids
    if len(set(keys)) == len(keys):
        return np.arange(len(keys)), []
    labels = np.bincount(truth.image, truth.xywh @ [1, 3, 5, 7] + truth.label, len(keys))
    content = np.bincount(
        found.image, found.xywh @ [1, 3, 5, 7] + found.score + found.label, len(keys)
    )
    chosen: dict[object, int] = {}
    differing = []
    for row in np.argsort(content, kind="stable").tolist():
        first = chosen.setdefault(row if str(keys[row]).startswith(UNNAMED) else keys[row], row)
        if not np.isclose(labels[first], labels[row], rtol=1e-9):
            raise InputError(
                f"the image {images.names[row]} came twice with different labels; give each image "
                "its own image_id, or none at all"
            )
        if not np.isclose(content[first], content[row], rtol=1e-3):
            differing.append(row)
    return np.sort(list(chosen.values())), differing
