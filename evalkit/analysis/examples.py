"""Single boxes, described so that a person can find them."""

from dataclasses import dataclass

from evalkit.evaluation.result import Result


@dataclass(frozen=True)
class Example:
    """A detection, an object, or a detection with the object that it was aimed at."""

    kind: str
    image: str
    detected: str | None
    score: float | None
    labelled: str | None
    x: float
    y: float
    width: float
    height: float
    detection_row: int | None
    truth_row: int | None


def example(result: Result, kind: str, detection: int = -1, truth: int = -1) -> Example:
    names, found, objects = result.truth.classes.names, result.detections.boxes, result.truth.boxes
    boxes, row = (found, detection) if detection >= 0 else (objects, truth)
    x, y, width, height = boxes.xywh[row].tolist()
    return Example(
        kind,
        result.truth.images.names[boxes.image[row]],
        names[found.label[detection]] if detection >= 0 else None,
        float(found.score[detection]) if detection >= 0 else None,
        names[objects.label[truth]] if truth >= 0 else None,
        x,
        y,
        width,
        height,
        int(detection) if detection >= 0 else None,
        int(truth) if truth >= 0 else None,
    )
