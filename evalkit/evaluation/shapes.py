"""Choosing the shape that is scored, and making the measure for it."""

from collections.abc import Sequence

from evalkit.errors import InputError
from evalkit.evaluation.measures import Measure
from evalkit.evaluation.protocols import Protocol
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import BOXLESS
from evalkit.schema.shapes import is_oriented, shapes_in

NOUNS = {"box": "boxes", "mask": "masks", "oriented": "oriented boxes", "keypoints": "keypoints"}


def default_shape(pairs: Sequence[Pair]) -> str:
    """Boxes, unless both sides are oriented or the detections have only keypoints."""
    sides = [each.detections.boxes for each in pairs if len(each.detections.boxes)]
    if sides and all(s.having(BOXLESS).all() and shapes_in(s) == ["keypoints"] for s in sides):
        return "keypoints" if "keypoints" in shapes_in(pairs[0].truth.boxes) else "box"
    is_turned = sides and all(map(is_oriented, [*sides, pairs[0].truth.boxes]))
    return "oriented" if is_turned else "box"


def require_shape(pair: Pair, shape: str) -> None:
    serving = {shape} if shape == "keypoints" else {"mask", "oriented"}
    for side in (pair.truth, pair.detections) if shape != "box" else ():
        held = shapes_in(side.boxes)
        if len(side.boxes) and serving.isdisjoint(held):
            only = " and ".join(NOUNS[name] for name in ["box", *held])
            fix = "export them too, or choose another --shape"
            if shape == "keypoints" and side.format == "yolo":
                fix = f"if its rows are poses, pass --kpt-shape K D; else {fix}"
            raise InputError(f"{side.origin}: has no {NOUNS[shape]}, only {only}; {fix}")


def measure_of(pair: Pair, protocol: Protocol) -> Measure:
    truth = pair.truth.boxes
    if protocol.shape == "box":
        return Measure(truth, pair.detections.boxes, pair.truth.unit, truth.object_area)
    from evalkit.evaluation.measuring import shape_measure_of

    return shape_measure_of(pair, protocol)
