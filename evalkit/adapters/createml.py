"""CreateML JSON, as Apple and LabelImg write it. x and y are the box's centre."""

from typing import Any

import msgspec

from evalkit.adapters.collector import Collector
from evalkit.adapters.details import Details, objects_by_image
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, Row
from evalkit.adapters.parsing.json_files import Extensible, json_bytes, read_json
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset
from evalkit.schema.fields import attributes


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


def _annotation(row: Row, details: Details) -> Any:
    plain = Annotation(row.name, Coordinates(*row.box), row.score)
    return {**details.attributes, **msgspec.to_builtins(plain)} if details.attributes else plain


def write_createml(dataset: Dataset, output: Output) -> None:
    pages = [
        {
            "image": name,
            "annotations": [_annotation(*each) for each in rows],
        }
        for name, rows in zip(
            output.file_names(dataset.images), objects_by_image(dataset, "cxcywh"), strict=True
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
        keeps=lambda name, _value: name not in Annotation.__struct_encode_fields__,
    )
]
