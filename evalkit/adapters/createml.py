"""CreateML JSON, as Apple and LabelImg write it. x and y are the box's centre."""

from typing import Any

import msgspec

from evalkit.adapters.collector import Collector, attributes
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, rows_by_image
from evalkit.adapters.parsing.json_files import Extensible, json_bytes, read_json
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset


class Coordinates(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class Annotation(Extensible):
    label: str
    coordinates: Coordinates
    confidence: float | None = None


class Page(Extensible):
    image: str = ""
    imagefilename: str = ""
    annotations: list[Annotation] = msgspec.field(default_factory=list)
    annotation: list[Annotation] = msgspec.field(default_factory=list)
    verified: Any = None


def is_createml(file: Sample) -> bool:
    is_page = file.has_key("image", "imagefilename") and file.has(r'"annotations?"\s*:\s*\[')
    return file.has(r"\A\s*\[") and is_page and not file.has(r'"(data"\s*:\s*\{|from_name")')


def read_createml(source: Source) -> Dataset:
    collector = Collector(source)
    for path in source.paths("json", like=is_createml):
        with source.reading(path):
            for page in read_json(source.open(path), source.inputs.encoding, list[Page]):
                name = page.image or page.imagefilename
                image = collector.new_image(name, file=path, split=source.split_named_by(path))
                if page.others or page.verified:
                    stated = {"verified": page.verified, **(page.others or {})}
                    collector.describe(image, attributes(stated))
                for found in page.annotations + page.annotation:
                    box = msgspec.structs.astuple(found.coordinates)
                    collector.box(
                        image,
                        found.label,
                        box,
                        found.confidence,
                        fields=found.others and attributes(found.others),
                    )
    return collector.dataset("cxcywh")


def write_createml(dataset: Dataset, output: Output) -> None:
    pages = [
        {
            "image": name,
            "annotations": [Annotation(r.name, Coordinates(*r.box), r.score) for r in rows],
        }
        for name, rows in zip(
            output.file_names(dataset.images), rows_by_image(dataset, "cxcywh"), strict=True
        )
    ]
    output.write(json_bytes(pages))


FORMATS = [
    Format(
        "createml",
        "CreateML JSON",
        ("json",),
        is_createml,
        read_createml,
        write_createml,
        holds=("scores", "empty images", "spaces", "overhang"),
    )
]
