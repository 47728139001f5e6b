"""Evaluating batch by batch, and on several machines."""

import threading
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from evalkit._support.arrays import Ints, distinct, totals_before
from evalkit._support.keywords import among, one_or_many
from evalkit.adapters.batches import boxes_of, id_of
from evalkit.adapters.loaded import Loaded, Reading
from evalkit.adapters.reading import Data, inputs_of
from evalkit.adapters.records.items import Labels, paired_items
from evalkit.diagnosis.path import read_pairs
from evalkit.diagnosis.scales import in_true_unit
from evalkit.diagnosis.streams import require_ordered_targets, require_possible
from evalkit.errors import InputError, first_few
from evalkit.evaluation.protocols import Protocol, protocol_of
from evalkit.evaluation.result import Result
from evalkit.evaluation.scoring import as_applied, in_unit_for, match_pair, score
from evalkit.evaluation.shards import UNNAMED, Shard, joined, require_compatible
from evalkit.options.functions import EvaluatorOptions
from evalkit.options.inputs import InputOptions
from evalkit.options.rules import RuleOptions
from evalkit.pairing.joining import with_inverted_noticed
from evalkit.pairing.pair import Pair
from evalkit.pairing.scope import in_scope
from evalkit.schema.boxes import BOXLESS, Boxes
from evalkit.schema.classes import Classes
from evalkit.schema.columns import marked
from evalkit.schema.images import Images
from evalkit.schema.naming import Id
from evalkit.schema.shapes import is_oriented


class _Batch(NamedTuple):
    truth: Boxes
    found: Boxes
    ids: list[Id | None]


class Evaluator:
    """Collects batches, and gives the result that `evaluate` would give for all of them.

    `names` names the labels, `layout` is that of the boxes, and rules replace the protocol's own.
    An image whose id comes again counts once. Pickling does the matching, so workers share it.
    Several threads may use one evaluator.
    """

    def __init__(
        self, protocol: str | Protocol = "voc", **options: Unpack[EvaluatorOptions]
    ) -> None:
        given = self._inputs = inputs_of(EvaluatorOptions, options)
        self._trusts = given.assume is not None
        self.protocol = protocol_of(protocol).with_rules(**among(RuleOptions, given.given))
        self.layout = given.layout
        self.names = given.class_list.by_id if given.class_list else {}
        self._labels, self._lock = Labels(self.names), threading.RLock()
        self.reset()

    def reset(self) -> None:
        """Forget every image, as before a new epoch."""
        with self._lock:
            self._shards: list[Shard] = []
            self._batches: list[_Batch] = []

    def update(
        self, predictions: Any, targets: Any, image_ids: Iterable[Any] | None = None
    ) -> None:
        """Add a batch: for each image, a dict of `boxes`, `labels` and `scores`, and a dict of
        `boxes`, `labels` and optionally `image_id`, `iscrowd`, `difficult` and `area`.

        A framework's own object may stand for a dict, and a dict by file name for a list.
        """
        predictions, targets, names = paired_items(predictions, targets)
        if not targets:
            return
        with self._lock:
            predictions, targets = self._labels.numbered(predictions, targets)
        rules = self.layout, self.protocol.shape, self._labels.limit
        truth, found = (
            boxes_of(targets, *rules, scored=False),
            boxes_of(predictions, *rules, scored=True),
        )
        image_ids = names if image_ids is None else image_ids
        ids = [t.get("image_id") for t in targets] if image_ids is None else one_or_many(image_ids)
        if len(ids) != len(targets):
            raise InputError(f"{len(ids)} image ids for {len(targets)} images")
        batch = _Batch(truth, found, [None if id_ is None else id_of(id_) for id_ in ids])
        with self._lock:
            self._batches.append(batch)

    def add(self, truth: Data, detections: Data, **options: Unpack[InputOptions]) -> Self:
        """Add a shard of a dataset: files or datasets, with input options as for `evaluate`."""
        if rules := among(RuleOptions, options):
            raise InputError(f"{min(rules)} is a rule for all shards; give it to Evaluator(...)")
        (pair,) = read_pairs(truth, [detections], inputs_of(InputOptions, options))
        shard = self._matched(_for_scoring(pair, self.protocol), is_streamed=False)
        with self._lock:
            self._shards.append(shard)
        return self

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> Self:
        """Take in what other evaluators have seen. The order makes no difference to the result."""
        flat = dict.fromkeys(each for other in others for each in one_or_many(other))
        if not all(isinstance(other, Evaluator) for other in flat):
            raise InputError("merge takes evaluators, before their compute()")
        if any(other.protocol != self.protocol for other in flat):
            raise InputError("evaluators with different protocols cannot be merged")
        theirs = [shard for other in flat if other is not self for shard in other._sealed()]
        with self._lock:
            require_compatible([*self._sealed(), *theirs])
            self._shards += theirs
            for other in flat:  # a fresh evaluator that only gathers takes the others' choices
                if not self._inputs.given.keys() & {"rename", "drop", "only_images"}:
                    self._inputs = other._inputs
                self._trusts |= other._trusts
        return self

    def compute(self) -> Result:
        """The result so far. More batches may follow."""
        shards = self._sealed()
        if not shards:
            raise InputError("no images yet; call update() before compute()")
        pair, matches = joined(shards)
        most = np.bincount(pair.truth.boxes.image).max(initial=0)
        if self.protocol.image_cap and most > self.protocol.image_cap:
            matches = None  # the cap grows with the fullest image, which no shard could know
        truth, found = pair.truth, with_inverted_noticed(pair.detections)
        (scoped,) = in_scope(truth, [found], [found.images_with_boxes()], self._inputs)
        if all(shard.is_streamed for shard in shards) and not self._trusts:
            require_possible(scoped)
            in_unit = in_true_unit(scoped)
            if in_unit is not scoped:
                scoped, matches = in_unit, None
            if scoped.truth.unit == "fractions" and self.protocol.inclusive_pixels:
                raise InputError(
                    f"the boxes are fractions, but {self.protocol.name} adds a pixel to each side; "
                    "multiply them by the image's size, or use the voc protocol"
                )
        is_as_matched = not (self._inputs.rename or self._inputs.drop or self._inputs.image_list)
        return score(
            scoped, self.protocol, matches if is_as_matched and not truth.reading.unlisted else None
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shards": self._sealed(), "_batches": [], "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _matched(self, pair: Pair, *, is_streamed: bool) -> Shard:
        pair = in_unit_for(pair, as_applied(pair, self.protocol))
        return Shard(pair, match_pair(pair, self.protocol), is_streamed)

    def _sealed(self) -> list[Shard]:
        with self._lock:
            if self._batches:
                self._shards.append(self._matched(self._pair(self._batches), is_streamed=True))
                self._batches = []
            return list(self._shards)

    def _pair(self, batches: list[_Batch]) -> Pair:
        first_image = totals_before(np.array([len(batch.ids) for batch in batches]))[:-1]
        truth = _in_sequence([batch.truth for batch in batches], first_image)
        found = _in_sequence([batch.found for batch in batches], first_image)
        seen = distinct(np.concatenate([truth.label, found.label])).tolist()
        words = self._labels.words
        labelled = set(distinct(truth.label).tolist())
        unknown = [
            words.get(n, n)
            for n in seen
            if n not in self.names and (n in labelled or n not in words)
        ]
        if self.names and unknown:
            raise InputError(
                f"the label {first_few(unknown)} has no name; names covers {first_few(self.names)}"
                ". A background class often shifts one side's labels by 1"
            )
        classes = Classes.bare(seen, "id")
        if self.names:  # labels that share a name are one class
            id_of_name = {name: id_ for id_, name in reversed(self.names.items())}
            ids = sorted(id_of_name.values())
            classes = Classes(tuple(self.names[id_] for id_ in ids), tuple(ids), "id")
        said = sorted(words[label] for label in seen if label in words)
        if said and not self.names and len(said) < len(seen):
            raise InputError("some batches name their classes and others number them; give names=")
        if said:
            known = classes if self.names else Classes.listed([])
            classes = Classes((*known.names, *said), (*known.ids, *said), "id")
        row_of = {name: row for row, name in enumerate(classes.names)}
        rows = np.zeros(max(seen, default=0) + 1, int)
        rows[seen] = [
            row_of[self.names.get(label) or words.get(label, str(label))] for label in seen
        ]

        # Unnamed images rank by their place in their stream, and then by something that the order
        # of merging cannot change.
        first = sum(len(shard.pair.truth.images) for shard in self._shards)
        mark = zlib.crc32(truth.xywh.tobytes())
        numbered = list(enumerate((id_ for batch in batches for id_ in batch.ids), first))
        images = Images.of(
            [str(at if id_ is None else id_).replace("\\", "/") for at, id_ in numbered],
            ids=[f"{UNNAMED}{at:012} {mark}" if id_ is None else id_ for at, id_ in numbered],
        )
        numbers = dict(zip(classes.names, classes.ids, strict=True))
        unlisted = frozenset(words[label] for label in seen if label in words.keys() - labelled)
        reading = Reading(layout=self.layout, numbers=numbers, unlisted=unlisted, settled=True)
        labels, detections = (
            Loaded(images, classes, boxes.moved(labels=rows), reading=reading)
            for boxes in (truth, found)
        )
        if not self._trusts:
            labels = labels.with_notices(require_ordered_targets(truth, self.layout))
        return Pair(labels.with_ordered_corners(), detections)


def _in_sequence(parts: list[Boxes], first_image: Ints) -> Boxes:
    """Each batch numbers its images from 0."""
    boxes = Boxes.joined(parts)
    offsets = np.repeat(first_image.astype(np.int32), [len(part) for part in parts])
    return replace(boxes, image=boxes.image + offsets)


def _for_scoring(pair: Pair, protocol: Protocol) -> Pair:
    """Without what would keep each shard's file open, and travel with its pickle."""
    shape = as_applied(pair, protocol).shape
    needed = {"box": (), "keypoints": ("keypoints", "fields")}.get(
        shape or "", ("mask", "oriented")
    )
    if protocol.shape is None and is_oriented(pair.truth.boxes):
        needed = ("mask", "oriented")  # this shard may only lack detections

    def held(boxes: Boxes) -> Boxes:
        extras = {name: boxes.extras[name].held() for name in needed if name in boxes.extras}
        return replace(boxes, extras=extras | marked(BOXLESS, boxes.having(BOXLESS).tolist()))

    return Pair(*(replace(side, boxes=held(side.boxes)) for side in (pair.truth, pair.detections)))
