"""What an `Evaluator` refuses: only what can never be right, and never a model that is learning."""

from collections.abc import Iterator

import numpy as np

from evalkit._support.arrays import Mask
from evalkit.diagnosis.chance import REFUSAL_LEVEL, Suspicion, binomial_tail
from evalkit.diagnosis.classes import Witnesses, class_suspicions
from evalkit.diagnosis.diagnosing import evidence_of, judged
from evalkit.diagnosis.layouts import layout_suspicions
from evalkit.diagnosis.scales import side_in_fractions
from evalkit.errors import InputError
from evalkit.pairing.evidence import AsWritten
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import Boxes
from evalkit.schema.notices import Notice

OVERRIDE = 'Evaluator(assume="as-written") scores them as they are'
# Labels are drawn from any corner, but most tools put them in order.
HONESTLY_SWAPPED = 0.25
AS_SIZES = Notice(
    "corners-as-sizes",
    "Targets whose width and height all exceed their x and y, as corners' would",
    'If they are corners, pass layout="xyxy"',
)


def require_ordered_targets(targets: Boxes, layout: str) -> tuple[Notice, ...]:
    xywh = targets.xywh
    swapped = int(np.count_nonzero(np.minimum(xywh[:, 2], xywh[:, 3]) < 0))
    if (
        layout in ("xyxy", "yxyx")
        and binomial_tail(swapped, len(xywh), HONESTLY_SWAPPED) <= REFUSAL_LEVEL
    ):
        raise InputError(
            f"targets: {swapped:,} of {len(xywh):,} boxes end before they begin, so they seem to "
            f'be sizes and not corners; pass layout="xywh" or "cxcywh". {OVERRIDE}'
        )
    is_like_corners = layout == "xywh" and len(xywh) >= 30 and (xywh[:, 2:] > xywh[:, :2]).all()
    return AS_SIZES.counted(len(xywh) if is_like_corners else 0)


def require_possible(pair: Pair) -> None:
    if small := side_in_fractions(pair):
        sides = ("targets", "predictions") if small is pair.truth else ("predictions", "targets")
        raise InputError(
            "the {} are fractions of the image's size and the {} are pixels, so nothing can match; "
            "multiply the fractions by the width and height. ".format(*sides)
            + OVERRIDE
        )
    written = AsWritten(pair.truth, pair.detections, pair.truth.images.size, frozenset())

    def suspicions(eligible: Mask | None) -> Iterator[Suspicion]:
        yield from layout_suspicions(written.sample(eligible), search=False)
        yield from class_suspicions(Witnesses.of(pair, eligible))

    convincing, _ = judged(pair, suspicions)
    if convincing:
        first = convincing[0]
        fix = "Give both sides in the Evaluator's layout="
        if first.code != "boxes-in-doubt":
            fix = "Number the labels alike on both sides; a background class often shifts one by 1"
        side = "targets" if first.in_truth else "predictions"
        raise InputError(f"{side}: {evidence_of(convincing)}. {fix}. {OVERRIDE}")
