"""pycocotools' COCOeval on evalkit's matcher. Its lists per image are built when they are read."""

import copy
import datetime
import io
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pycocotools import cocoeval as original

from evalkit._support.arrays import distinct
from evalkit.adapters.loaded import Loaded
from evalkit.coco.accumulating import SHAPES_BY_KIND, accumulated
from evalkit.coco.columns import Annotations, Peculiar, chosen, of_plain_labels, of_records
from evalkit.coco.dataset import ids_in, unbuilt
from evalkit.errors import InputError
from evalkit.evaluation.result import Result
from evalkit.pairing.pair import Pair
from evalkit.schema.boxes import BOXLESS
from evalkit.schema.classes import Classes
from evalkit.schema.columns import Column
from evalkit.schema.images import Images

PER_IMAGE = ("evalImgs", "ious", "_gts", "_dts")
STEPS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")


class _Run(NamedTuple):
    """What `evaluate` was called on."""

    truth: Any
    found: Any
    params: Any


class COCOeval(original.COCOeval):  # type: ignore[misc]
    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        super().__init__(None, cocoDt, iouType)
        self.cocoGt = cocoGt
        if cocoGt is not None:
            self.params.imgIds, self.params.catIds = map(sorted, ids_in(cocoGt))

    def evaluate(self) -> None:
        start, params = time.time(), self.params
        self.__dict__.pop("_run", None)
        is_own = all(
            getattr(getattr(self, s), "__func__", None) is getattr(original.COCOeval, s)
            for s in STEPS
        )
        if not is_own or getattr(params, "useSegm", None) is not None:
            super().evaluate()
            self._evaluated = self.evalImgs
            return
        print(f"Running per image evaluation...\nEvaluate annotation type *{params.iouType}*")
        params.imgIds = list(distinct(np.ravel(params.imgIds)))
        if params.useCats:
            params.catIds = list(distinct(np.ravel(params.catIds)))
        params.maxDets = sorted(params.maxDets)
        self._paramsEval = _copy_of(params)
        self._run, self.eval = _Run(self.cocoGt, self.cocoDt, _copy_of(params)), dict[str, Any]()
        for name in PER_IMAGE:
            self.__dict__.pop(name, None)
        print(f"DONE (t={time.time() - start:0.2f}s).")

    def __getattr__(self, name: str) -> Any:
        if name not in PER_IMAGE or "_run" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        own = original.COCOeval(iouType=self._run.params.iouType)
        own.cocoGt, own.cocoDt, own.params = (
            self._run.truth,
            self._run.found,
            _copy_of(self._run.params),
        )
        with redirect_stdout(io.StringIO()):
            own.evaluate()
        for each in PER_IMAGE:
            self.__dict__.setdefault(each, getattr(own, each))
        self._evaluated = own.evalImgs
        return self.__dict__[name]

    def accumulate(self, p: Any = None) -> None:
        start, params, run = time.time(), self.params if p is None else p, self.__dict__.get("_run")
        try:
            # A caller who has seen the lists may have changed them.
            if (
                not run
                or "evalImgs" in self.__dict__
                or not all(_alike(run.params, each) for each in (params, self._paramsEval))
            ):
                raise Peculiar
            arrays = accumulated(_pair(run), run.params)
        except Peculiar:
            super().accumulate(p)
            return
        print("Accumulating evaluation results...")
        params.catIds = params.catIds if params.useCats else [-1]
        now = datetime.datetime.now().strftime("%Y-%m-%d %H:%M:%S")
        self.eval = {
            "params": params,
            "counts": list(arrays["scores"].shape),
            "date": now,
            **arrays,
        }
        print(f"DONE (t={time.time() - start:0.2f}s).")

    @property
    def result(self) -> Result:
        """The same evaluation as an evalkit result, for `analyze`, `compare` and `report`."""
        if (
            "evalImgs" in self.__dict__
            and self.evalImgs
            and self.evalImgs is not self.__dict__.get("_evaluated")
        ):
            raise InputError(
                "evalImgs was merged from batches, whose detections are gone; feed those to an "
                "evalkit.Evaluator"
            )
        run = self.__dict__.get("_run") or _Run(self.cocoGt, self.cocoDt, self.params)
        from evalkit.coco.results import result_of

        return result_of(*run)


def _copy_of(params: Any) -> Any:
    """As deep as it needs to be, since a deep copy of 5,000 ids takes as long as their scoring."""
    made = copy.copy(params)
    for name, value in vars(params).items():
        setattr(made, name, copy.copy(value) if name.endswith("Ids") else copy.deepcopy(value))
    return made


def _alike(first: Any, second: Any) -> bool:
    ours, theirs = vars(first), vars(second)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[n], theirs[n]) for n in ours)


def _annotations(coco: Any, params: Any, *, scored: bool) -> Annotations:
    state = unbuilt(coco)
    if state and state.labels and not scored:
        return of_plain_labels(state.labels, params.iouType)
    if state and state.results and scored:
        return state.results(params.iouType)
    records = coco.loadAnns(coco.getAnnIds(imgIds=params.imgIds))
    if not all(
        isinstance(record["id"], int | np.integer) and record["id"] > 0 for record in records
    ):
        raise Peculiar
    needs_box = params.iouType == "bbox" or (params.iouType == "keypoints" and not scored)
    keys = ("area", "score" if scored else "iscrowd", *["bbox"] * needs_box)
    return of_records(records, params.iouType, keys)


def _pair(run: _Run) -> Pair:
    params = run.params
    image_ids, class_ids = (np.array(ids).tolist() for ids in (params.imgIds, params.catIds))
    if not image_ids or len({*class_ids}) < max(len(class_ids), 1):
        raise Peculiar
    truth, found = (
        chosen(
            _annotations(coco, params, scored=scored),
            image_ids,
            class_ids,
            as_one=not params.useCats,
        )
        for coco, scored in ((run.truth, False), (run.found, True))
    )
    shape = SHAPES_BY_KIND.get(params.iouType, "box")
    if shape != "box" and not all(side.having(shape).all() for side in (truth, found)):
        raise Peculiar
    # Each detection has the area that it states.
    stated = Column.deferred(lambda rows: [True] * len(rows), np.ones(len(found), bool))
    found = replace(found, extras={**found.extras, BOXLESS: stated})
    names = list(map(str, image_ids))
    images = Images.of(
        names, _sizes(run.truth, image_ids) if shape == "mask" else None, stems=names
    )
    classes = Classes.bare(class_ids if params.useCats else [0], "id")
    return Pair(
        Loaded(images, classes, truth, origin="cocoGt"),
        Loaded(images, classes, found, origin="cocoDt"),
    )


def _sizes(coco: Any, image_ids: Sequence[Any]) -> list[tuple[float, float]]:
    if (state := unbuilt(coco)) and state.labels:
        sizes = {image.id: (image.width, image.height) for image in state.labels.images}
    else:
        sizes = {
            id_: (each.get("width", 0), each.get("height", 0)) for id_, each in coco.imgs.items()
        }
    return [sizes.get(id_, (0, 0)) for id_ in image_ids]
