"""When almost nothing matches, looking for the usual mistakes in the detections' file."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import Any, NoReturn

from evalkit._support.arrays import Ints, run_starts
from evalkit.adapters.loaded import Loaded
from evalkit.errors import InputError, first_few
from evalkit.geometry.layouts import to_xywh
from evalkit.pairing.evidence import Sample
from evalkit.schema.notices import Notice
from evalkit.storage.sizes import with_sizes

# Shares of the sample's objects found by as many of its best detections.
HEALTHY, CONVINCING = 0.35, 0.1
HITS_TO_PROVE_AN_ORDER = 16

FAULTS = {
    "score-second": "the confidence is in the second column, not the last",
    "score-last": "the confidence is in the last column, not the second",
    "xyxy": "the boxes are two corners (x1 y1 x2 y2)",
    "xywh": "the boxes are a top-left corner, a width and a height",
    "cxcywh": "the boxes are a centre, a width and a height",
    "fractions": "the coordinates are fractions of the image's size, not pixels",
    "resized": "the boxes were made on resized images, of the size that their file states",
}
OVERRIDE = "To score the file as it is, pass --assume as-written"
OTHER_ORDER = Notice(
    "class-order-in-doubt",
    "Class numbers whose boxes mostly lie on another class",
    "Give the model's own class names, in its order, with --names FILE",
)


def diagnose(
    sample: Sample, label: Ints, shifts: dict[int, Ints], assume: Set[str]
) -> tuple[Notice, ...]:
    """Refuse if another reading matches far better. A model that is merely bad passes."""
    if not sample.size:
        return ()
    as_written = sample.hits(label, assume)
    if not assume:
        _refuse_corners(sample, label, as_written)
    if as_written < HEALTHY * sample.size:
        sized = with_sizes(sample.truth.images, sample.truth.images_with_boxes())
        sized_sample = replace(sample, truth=replace(sample.truth, images=sized))
        hits, fault, fix = max(
            _alternatives(sized_sample, label, shifts, assume), key=itemgetter(0)
        )
        if hits >= max(3 * as_written, as_written + 2, CONVINCING * sample.size):
            _refuse(sample, sample.found, fault, hits, as_written, fix)
        _refuse_other_scale(sample, assume)
    return _check_order(sample, label, assume) if sample.found.classes.by_position else ()


def _refuse(
    sample: Sample, side: Loaded, fault: str, hits: int, as_written: int, fix: str
) -> NoReturn:
    raise InputError(
        f"{side.origin}: it seems that {fault}. Read that way, {hits} of "
        f"{len(sample.truth.boxes)} sampled objects are found, against {as_written} as written. "
        f"Correct the file{fix and f', or pass {fix}'}. {OVERRIDE}"
    )


def _refuse_corners(sample: Sample, label: Ints, as_written: int) -> None:
    """Large boxes near the origin match even so, but every width exceeds its x."""
    for name, side in (("found", sample.found), ("truth", sample.truth)):
        xywh = side.boxes.xywh
        if side.reading.layout == "xywh" and (xywh[:, 2:] > xywh[:, :2]).all():
            as_corners: Any = replace(side, boxes=replace(side.boxes, xywh=to_xywh(xywh, "xyxy")))
            hits = replace(sample, **{name: as_corners}).hits(label)
            if hits >= max(1.25 * as_written, as_written + 2, HEALTHY * sample.size):
                _refuse(
                    sample,
                    side,
                    FAULTS["xyxy"],
                    hits,
                    as_written,
                    "--assume xyxy" * (name == "found"),
                )


def _alternatives(
    sample: Sample, label: Ints, shifts: dict[int, Ints], assume: Set[str]
) -> Iterator[tuple[int, str, str]]:
    # A model that calls everything by one wrong name is no shift, unless that is all there is.
    least = 0.9 * sample.hits(None, assume) * (len(set(sample.found.boxes.label.tolist())) == 1)
    for offset, shifted in shifts.items():
        if (hits := sample.hits(shifted, assume)) >= least:
            yield hits, "the classes are shifted by one", f"--class-offset {offset}"
    scales = [
        "",
        *(
            ["fractions", "resized", "score-last"]
            if sample.found.unit == "pixels"
            else ["score-second"]
        ),
    ]
    layouts = [
        "",
        *(name for name in ("xyxy", "xywh", "cxcywh") if name != sample.found.reading.layout),
    ]
    for names in product(scales, layouts):
        tried = [name for name in names if name]
        fault = " and ".join(FAULTS[name] for name in tried)
        yield (
            sample.hits(label, {*assume, *tried}),
            fault,
            " ".join(f"--assume {name}" for name in tried),
        )


def _refuse_other_scale(sample: Sample, assume: Set[str]) -> None:
    """Fractions against pixels can never match, even where no size is known to try."""
    if "fractions" in assume or "fractions" in (sample.truth.unit, sample.found.unit):
        return
    small, large = sorted((sample.found, sample.truth), key=lambda side: side.boxes.xywh.max())
    if 0 < small.boxes.xywh.max() < 1.1 and large.boxes.xywh.max() > 10:
        fix = ", or pass --assume fractions (and --images, for the sizes)" * (small is sample.found)
        raise InputError(
            f"{small.origin}: nothing matches, and it seems that {FAULTS['fractions']}. "
            f"Correct the file{fix}. {OVERRIDE}"
        )


def _check_order(sample: Sample, label: Ints, assume: Set[str]) -> tuple[Notice, ...]:
    """Good boxes whose classes go, one for one, with other classes than they are taken for."""
    objects, classes = sample.touching(assume)
    best = run_starts(objects)
    votes = Counter(
        zip(classes[best].tolist(), sample.truth.boxes.label[objects[best]].tolist(), strict=True)
    )
    totals = Counter(own for own, _ in votes.elements())
    moved = {
        theirs: (own, count)
        for (own, theirs), count in reversed(votes.most_common())
        if label[own] != theirs and count >= max(0.8 * totals[own], 2)
    }
    hits = sum(count for _, count in moved.values())
    if len(moved) < 2 or hits < 0.3 * votes.total():
        return ()
    ids, names = sample.found.classes.ids, sample.truth.classes.names
    lying = [f"{ids[own]} lies on {names[theirs]}" for theirs, (own, _) in reversed(moved.items())]
    if hits < HITS_TO_PROVE_AN_ORDER:
        return OTHER_ORDER.counted(len(lying), lying)
    raise InputError(
        f"{sample.found.origin}: the boxes match but their classes do not, and it seems that "
        f"the classes are in another order: class {first_few(lying, 3)}. {OTHER_ORDER.advice}. "
        f"{OVERRIDE}"
    )
