"""A few images on which to try readings of the detections."""

from collections.abc import Set
from dataclasses import dataclass, field, replace

import numpy as np

from evalkit._support.arrays import Floats, Ints, rank_by_score, run_starts, stable_order
from evalkit.adapters.loaded import Loaded
from evalkit.adapters.repairs import repaired
from evalkit.geometry.sweep import Overlaps, overlapping

SAMPLE_IMAGES, SAMPLE_OBJECTS = 64, 400


@dataclass(frozen=True)
class Sample:
    """A few images' boxes, to try readings of the detections on. Each side keeps its unit."""

    truth: Loaded
    found: Loaded
    stated_size: Floats
    objects: int  # on those images; in very full ones, `truth` keeps only some
    _tried: dict[Set[str], tuple[Ints, Ints]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, truth: Loaded, found: Loaded, stated_size: Floats, detected: Ints) -> "Sample":
        """`detected` lists the images that have detections."""
        objects = np.bincount(truth.boxes.image, minlength=len(truth.images))
        rows = detected[objects[detected] > 0]
        step = max(len(rows) // SAMPLE_IMAGES, objects[rows].sum() // SAMPLE_OBJECTS, 1)
        chosen = np.zeros(len(objects), bool)
        chosen[rows[::step]] = True
        truth, found = (
            replace(side, boxes=side.boxes.where(chosen.take(side.boxes.image)))
            for side in (truth, found)
        )
        count = len(truth.boxes)
        spread = truth.boxes.take(np.arange(0, count, max(count // SAMPLE_OBJECTS, 1)))
        return cls(replace(truth, boxes=spread), found, stated_size, count)

    @property
    def size(self) -> float:
        """The hits that a perfect model with this many detections would have."""
        return len(self.truth.boxes) * min(len(self.found.boxes) / max(self.objects, 1), 1)

    def hits(self, label: Ints | None, assume: Set[str] = frozenset()) -> int:
        """Objects found, if the detections' classes are the truth's rows `label`; None is any."""
        objects, classes = self.touching(assume)
        right = (
            objects if label is None else objects[label[classes] == self.truth.boxes.label[objects]]
        )
        return int(np.count_nonzero(run_starts(right)))

    def touching(self, assume: Set[str]) -> tuple[Ints, Ints]:
        """Each object with the own class of each detection that lies on it, best first."""
        if (key := frozenset(assume)) not in self._tried:
            size, objects = self.truth.images.size, self.truth.boxes
            boxes = repaired(self.found, self.found.boxes, assume, size, self.stated_size)
            boxes = boxes.take(
                rank_by_score(np.zeros(len(boxes), int), boxes.score)[: self.objects]
            )
            xywh = boxes.xywh
            if self.found.unit != self.truth.unit:
                scale = np.tile(size, 2)[boxes.image]
                xywh = xywh * scale if self.truth.unit == "pixels" else xywh / scale
            pairs = Overlaps.joined(
                overlapping(objects.xywh, objects.image, np.nan_to_num(xywh), boxes.image, 0.5)
            )
            order = stable_order(pairs.truth * len(boxes) + pairs.detection)
            self._tried[key] = pairs.truth[order], boxes.label[pairs.detection[order]]
        return self._tried[key]
