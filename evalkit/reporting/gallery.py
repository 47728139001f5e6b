"""Choosing the images to show, and placing their boxes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from evalkit.analysis.analyzing import Analysis
from evalkit.analysis.examples import Example
from evalkit.geometry.layouts import from_xywh
from evalkit.reporting.embedding import photo
from evalkit.schema.images import Images
from evalkit.schema.naming import base_of
from evalkit.storage.pictures import locate

PER_GALLERY = 6
MOST_BOXES = 200
CAPTION_WIDTH, CAPTION_HEIGHT = 24, 8  # about, in percent of a thumbnail
FRAME_WITHOUT_SIZE = (4.0, 3.0)


@dataclass(frozen=True)
class Mark:
    """A box, in percent of its image."""

    outcome: str  # found, missed, false or suspect
    left: float
    top: float
    width: float
    height: float
    name: str
    score: float | None
    captioned: bool


@dataclass(frozen=True)
class Photo:
    name: str
    data: str | None  # None draws a blank frame
    aspect: float
    marks: tuple[Mark, ...]
    hidden_marks: int
    found: int
    missed: int
    false_alarms: int
    suspect: Example | None


def galleries(analysis: Analysis, *, photos: bool) -> dict[str, list[Photo]]:
    """Each image appears once, in the gallery that it suits best."""
    result = analysis.result
    images, detections = result.truth.images, result.detections.boxes
    found, missed, false = analysis.verdicts.counts_by(
        result.truth.boxes.image, detections.image, len(images)
    )
    suspects = {
        int(detections.image[s.detection_row]): s for s in reversed(analysis.suspected_label_errors)
    }
    merit = {
        "misses": missed,
        "false_alarms": false,
        "successes": np.where(missed + false <= found // 10, found, 0),
    }
    chosen = {
        "suspects": sorted(suspects, key=lambda row: -(suspects[row].score or 0))[:PER_GALLERY]
    }
    for name, score in merit.items():
        taken = {row for rows in chosen.values() for row in rows}
        best = np.argsort(-score, kind="stable")[: len(taken) + PER_GALLERY].tolist()
        chosen[name] = [row for row in best if score[row] > 0 and row not in taken][:PER_GALLERY]

    pictures = locate(images, [row for rows in chosen.values() for row in rows]) if photos else {}
    names = _short_names(images)

    def build(row: int, gallery: str) -> Photo:
        stated = (images.size[row, 0], images.size[row, 1])
        data, size = (photo(pictures[row], stated) if row in pictures else None) or (None, None)
        suspect = suspects[row] if gallery == "suspects" else None
        marks, aspect = _marks(
            analysis, row, stated if images.sized[row] else size, suspect, gallery
        )
        counts = int(found[row]), int(missed[row]), int(false[row])
        return Photo(
            names[row],
            data,
            aspect,
            marks[-MOST_BOXES:],
            max(len(marks) - MOST_BOXES, 0),
            *counts,
            suspect,
        )

    return {name: [build(row, name) for row in rows] for name, rows in chosen.items()}


def _short_names(images: Images) -> list[str]:
    """Without folders, except one where names would otherwise repeat."""
    seen = Counter(map(base_of, images.names))
    return [
        "/".join(name.split("/")[-2:]) if seen[base_of(name)] > 1 else base_of(name)
        for name in images.names
    ]


def _marks(
    analysis: Analysis,
    image: int,
    size: tuple[float, float] | None,
    suspect: Example | None,
    gallery: str,
) -> tuple[tuple[Mark, ...], float]:
    """The image's boxes, with those that its gallery is about last, and its frame's aspect."""
    result, verdicts = analysis.result, analysis.verdicts
    truth, found = result.truth.boxes, result.detections.boxes
    here = np.flatnonzero(found.image == image)
    disputed = here == (suspect.detection_row if suspect else -1)
    layers = {
        "found": found.take(here[verdicts.hit[here]]),
        "missed": truth.where(verdicts.missed & (truth.image == image)),
        "false": found.take(here[verdicts.false_alarm[here] & ~disputed]),
        "suspect": found.take(here[disputed]),
    }
    subject = {
        "successes": "found",
        "misses": "missed",
        "false_alarms": "false",
        "suspects": "suspect",
    }[gallery]
    layers[subject] = layers.pop(subject)

    corners = {
        outcome: from_xywh(boxes.xywh, "xyxy").reshape(-1, 2, 2)
        for outcome, boxes in layers.items()
    }
    if result.truth.unit == "fractions":
        frame, shape = np.ones(2), np.array(size or FRAME_WITHOUT_SIZE)
    else:
        reach = np.concatenate(list(corners.values())).max(axis=(0, 1), initial=1) * 1.05
        frame = shape = np.array(size) if size else reach
    marks, captions = [], list[tuple[float, float]]()
    for outcome, boxes in layers.items():
        percent = (np.sort(corners[outcome], axis=1) / frame * 100).clip(0, 100).round(2).tolist()
        for at, ((left, top), (right, bottom)) in enumerate(percent):
            name = result.truth.classes.names[boxes.label[at]]
            score = None if outcome == "missed" else float(boxes.score[at])
            sides = round(right - left, 2), round(bottom - top, 2)
            crowded = any(
                abs(left - x) < CAPTION_WIDTH and abs(top - y) < CAPTION_HEIGHT for x, y in captions
            )
            captioned = outcome == subject != "found" and not crowded
            captions += [(left, top)] * captioned
            marks.append(
                Mark(
                    outcome,
                    left,
                    top,
                    *sides,
                    name,
                    score,
                    captioned,
                )
            )
    return tuple(marks), round(float(shape[0] / shape[1]), 4)
