"""The explorer's cases in the page: a table for the script, and a fixed gallery for print."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from evalkit._support.arrays import renumbering
from evalkit.analysis.groups import Members
from evalkit.reporting.cases import CASE_KINDS
from evalkit.reporting.explorer import Explorer
from evalkit.reporting.frames import box_path, short_names, windows_around
from evalkit.reporting.outlines import Outline
from evalkit.reporting.packing import packed, packed_json

FIXED_CROPS = 24


class Drawn(NamedTuple):
    style: str
    path: str


@dataclass(frozen=True)
class Crop:
    scene: int
    key: str
    image: str
    window: list[float]
    kind: str
    name: str
    score: float | None  # its own, or its partner's
    other: str | None  # its partner's class
    paths: list[Drawn]


@dataclass(frozen=True)
class Gallery:
    crops: list[Crop]
    pictured: int  # the mistakes that the explorer has at the confidence
    mistakes: int
    unreadable: list[str]


class Crops:
    def __init__(self, explorer: Explorer) -> None:
        self._explorer, self._truth = explorer, explorer.layers[0].cases.result.truth
        self._images = np.array([scene.image for scene in explorer.scenes], np.int64)
        self._scene_of = renumbering(self._images, len(explorer.frames))
        names = short_names(self._truth.images)
        self._names = [names[row] for row in self._images.tolist()]
        self._drawn = [explorer.drawn(model) for model in range(len(explorer.layers))]
        self._outlines = {k: v for scene in explorer.scenes for k, v in scene.outlines.items()}

    def images(self, members: Members) -> Mapping[str, str]:
        groups: list[list[int]] = [[] for _ in self._images]
        for number, rows in enumerate(members.values()):
            scenes = self._scene_of[rows]
            for scene in scenes[scenes >= 0].tolist():
                groups[scene].append(number)
        splits = self._truth.images.splits_of_each()
        return packed_json(
            [
                {"name": name, "split": (*splits[row], "")[0], "frame": frame, "groups": its_groups}
                for row, name, frame, its_groups in zip(
                    self._images.tolist(),
                    self._names,
                    self._explorer.frames[self._images].tolist(),
                    groups,
                    strict=True,
                )
            ]
        )

    def outlines(self) -> Mapping[str, str]:
        return packed_json(self._outlines)

    def table(self, model: int) -> dict[str, Any]:
        layer, (rows, is_listed) = self._explorer.layers[model], self._drawn[model]
        cases, xywh = layer.cases, layer.placed(rows, self._explorer.frames)
        place = np.append(renumbering(rows, len(cases.kind)), -1)
        ranked = place[layer.wanted]
        return {
            "objects": int(rows.searchsorted(cases.objects)),
            "row": packed(rows, np.int32),
            "image": packed(self._scene_of[cases.image[rows]], np.int32),
            "label": packed(cases.label[rows], np.int32),
            "xywh": packed(xywh, np.float32),
            "side": packed(windows_around(xywh)[:, 2].round(), np.float32),
            "score": packed(cases.score[rows], np.float64),
            "kind": packed(cases.kind[rows], np.uint8),
            "size": packed(cases.size[rows], np.uint8),
            "partner": packed(place[cases.partner[rows]], np.int32),
            "suspect": packed(cases.suspect[rows], np.uint8),
            "listed": packed(is_listed, np.uint8),
            "ranked": packed(ranked[ranked >= 0], np.int32),
        }

    def gallery(self, model: int) -> Gallery:
        layer, (rows, is_listed) = self._explorer.layers[model], self._drawn[model]
        cases = layer.cases
        shown = layer.wanted[self._scene_of[cases.image[layer.wanted]] >= 0][:FIXED_CROPS]
        crops = [self._crop(model, row) for row in shown.tolist()]
        unreadable = list(compress(self._names, (s.is_unreadable for s in self._explorer.scenes)))
        counted = cases.wrong & cases.scored_classes[cases.label]
        return Gallery(crops, int(counted[rows[is_listed]].sum()), int(counted.sum()), unreadable)

    def _crop(self, model: int, row: int) -> Crop:
        layer, names = self._explorer.layers[model], self._truth.classes.names
        cases, partner = layer.cases, int(layer.cases.partner[row])
        rows = np.array([row, partner] if partner >= 0 else [row])
        xywh, is_object = layer.placed(rows, self._explorer.frames), row < cases.objects
        paths = [
            self._outlines.get(layer.key(model, each), Outline()).path or box_path(box)
            for each, box in zip(rows.tolist(), xywh, strict=True)
        ]
        styles = ("missed" if is_object else "false", "partner")
        scene, scored = int(self._scene_of[cases.image[row]]), partner if is_object else row
        return Crop(
            scene,
            layer.key(model, row),
            self._names[scene],
            windows_around(xywh)[0].round(2).tolist(),
            CASE_KINDS[cases.kind[row]],
            names[cases.label[row]],
            float(cases.score[scored]) if scored >= 0 else None,
            names[cases.label[partner]] if partner >= 0 else None,
            list(map(Drawn, styles, paths))[::-1],
        )
