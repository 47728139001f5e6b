"""The one path from sources to a pair: open, parse, map classes, join images, diagnose."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from evalkit._support.memory import keep_temporaries_mapped
from evalkit.adapters.coco.sharing import opened_ahead
from evalkit.adapters.reading import Data, changed, load
from evalkit.diagnosis.diagnosing import diagnosis
from evalkit.diagnosis.scales import in_true_unit
from evalkit.options.inputs import Inputs
from evalkit.pairing.evidence import AsWritten
from evalkit.pairing.joining import pair
from evalkit.pairing.pair import Pair
from evalkit.pairing.scope import require_a_class_in_common
from evalkit.schema.notices import Notice
from evalkit.storage.opening import Opened


class Undiagnosed(NamedTuple):
    """A pair that may be scored while it is diagnosed, which only refuses it or adds notices."""

    pair: Pair
    diagnose: Callable[[], tuple[Notice, ...]]


def read_pairs(truth: Data, models: Sequence[Data], inputs: Inputs) -> list[Pair]:
    return [
        each.pair.with_notices(each.diagnose()) for each in undiagnosed_pairs(truth, models, inputs)
    ]


def undiagnosed_pairs(truth: Data, models: Sequence[Data], inputs: Inputs) -> list[Undiagnosed]:
    """Each model paired with the ground truth. A dataset enters at the first step that it lacks."""
    keep_temporaries_mapped()
    with ExitStack() as stack:
        # A pipe that stands for several of them can be read only once.
        opened: dict[str, Opened] = {}

        def once(data: Data, *, ahead: bool = False) -> Data:
            if not isinstance(data, str | os.PathLike):
                return data
            if os.fspath(data) not in opened:
                begin = partial(opened_ahead, shape=inputs.shape) if ahead else Opened
                opened[os.fspath(data)] = stack.enter_context(begin(data, inputs.encoding))
            return opened[os.fspath(data)]

        models = [once(model, ahead=at == 0) for at, model in enumerate(models)]
        # Those two are about the detections alone.
        labels = load(
            once(truth),
            changed(inputs, class_offset=None, assume=frozenset()),
            inputs.gt_format,
            option="--gt-format",
        )
        if (inputs.image_labels or inputs.hierarchy) and not labels.reading.settled:
            from evalkit.adapters.image_labels import with_image_labels

            labels = with_image_labels(labels, inputs)
        pose_shape = inputs.kpt_shape or labels.reading.pose_shape
        theirs = changed(inputs, kpt_shape=pose_shape, class_codes=labels.reading.codes)
        sides = [
            load(model, theirs, inputs.dets_format, option="--dets-format", as_detections=True)
            for model in models
        ]

    return [
        Undiagnosed(paired, tuple)
        if side.reading.settled
        else Undiagnosed(in_true_unit(paired), partial(_diagnose, paired, written, inputs))
        for side, (paired, written) in zip(sides, pair(labels, sides, inputs), strict=True)
    ]


def _diagnose(paired: Pair, written: AsWritten, inputs: Inputs) -> tuple[Notice, ...]:
    notices = () if "as-written" in inputs.assume else diagnosis(paired, written)
    require_a_class_in_common(paired, inputs)
    return notices
