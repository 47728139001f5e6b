"""CVAT for images 1.1."""

from collections.abc import Iterator, Sequence

from evalkit.adapters.collector import SHAPES_LEFT_OUT, Collector, attributes, rotated
from evalkit.adapters.format import Format
from evalkit.adapters.output import Output, rows_by_image, size_of
from evalkit.adapters.parsing.values import flag, number
from evalkit.adapters.parsing.xml_files import Element, escaped, read_xml
from evalkit.adapters.sample import Sample
from evalkit.adapters.source import Source
from evalkit.schema.dataset import Dataset


def is_cvat(file: Sample) -> bool:
    return file.xml_root == "annotations"


def read_cvat(source: Source) -> Dataset:
    collector = Collector(source)
    for path in source.paths("xml", like=is_cvat):
        with source.reading(path):
            root = read_xml(source.open(path), source.inputs.encoding)
            if root.tag != "annotations" or root.find("track") is not None:
                raise ValueError('not "CVAT for images"; export the task in that format')
            names = root.iterfind("meta//labels/label/name")
            collector.declare(name.text for name in names if name.text and name.text.strip())
            for image in root.iterfind("image"):
                with source.reading(f"{path}:{image.sourceline}"):
                    _read_image(image, path, collector)
    return collector.dataset()


def _read_image(element: Element, path: str, collector: Collector) -> None:
    width, height = (number(element.get(side) or "0", side) for side in ("width", "height"))
    split = element.get("subset", "")
    image = collector.new_image(element.get("name", ""), (width, height), file=path, split=split)
    for shape in element:
        with collector.source.reading(f"{path}:{shape.sourceline}"):
            corners = _corners(shape, image, collector)
            if corners is None:
                collector.count(SHAPES_LEFT_OUT, image)
                continue
            given = {each.get("name", ""): each.text for each in shape if each.tag == "attribute"}
            score = given.pop("score", None) or given.pop("confidence", None) or shape.get("score")
            crowd = flag(given.pop("is_crowd", None), "is_crowd")
            difficult = flag(given.pop("difficult", None), "difficult")
            for name in ("occluded", "z_order", "group_id"):
                if shape.get(name, "0") != "0":
                    given[name] = shape.get(name)
            collector.box(
                image,
                shape.get("label", ""),
                corners,
                number(score, "score") if score else None,
                crowd=crowd,
                difficult=difficult,
                line=shape.sourceline or 0,
                fields=attributes(given) if given else None,
            )


def _corners(shape: Element, image: int, collector: Collector) -> Sequence[float] | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name), name) for name in names]

    rotation = number(shape.get("rotation") or "0", "rotation")
    if shape.tag == "box":
        corners = left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        centre = (left + right) / 2, (top + bottom) / 2
        return collector.extent(image, rotated(corners, rotation, centre)) if rotation else corners
    if shape.tag == "polygon":
        points = [point.split(",") for point in shape.get("points", "").split(";")]
        return collector.extent(image, [[number(v, "a point") for v in point] for point in points])
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return collector.extent(image, [(left, top), (left + width, top + height)])
    if shape.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        (_, _), (bx, by), (ax, ay), _ = rotated((0, 0, rx, ry), rotation, (0, 0))
        dx, dy = abs(complex(ax, bx)), abs(complex(ay, by))
        return collector.extent(image, [(x - dx, y - dy), (x + dx, y + dy)])
    return None


def write_cvat(dataset: Dataset, output: Output) -> None:
    output.write(_document(dataset, output.file_names(dataset.images)))


def _document(dataset: Dataset, names: list[str]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
    yield "  <meta>\n    <task>\n      <labels>\n"
    for name in dataset.classes.names:
        yield f"        <label><name>{escaped(name)}</name></label>\n"
    yield "      </labels>\n    </task>\n  </meta>\n"
    for image, rows in enumerate(rows_by_image(dataset)):
        width, height = size_of(dataset.images, image)
        yield (
            f'  <image id="{image}" name="{escaped(names[image])}" width="{width}" '
            f'height="{height}">\n'
        )
        for _, name, (left, top, right, bottom), score, crowd, difficult in rows:
            given = {"score": score, "is_crowd": crowd or None, "difficult": difficult or None}
            tags = "".join(
                f'<attribute name="{key}">{str(value).lower()}</attribute>'
                for key, value in given.items()
                if value is not None
            )
            yield (
                f'    <box label="{escaped(name)}" occluded="0" xtl="{left}" ytl="{top}" '
                f'xbr="{right}" ybr="{bottom}" z_order="0">{tags}</box>\n'
            )
        yield "  </image>\n"
    yield "</annotations>\n"


FORMATS = [
    Format(
        "cvat",
        "CVAT for images 1.1 XML",
        ("xml",),
        is_cvat,
        read_cvat,
        write_cvat,
        holds=(
            "scores",
            "crowd",
            "difficult",
            "empty images",
            "unused classes",
            "spaces",
            "overhang",
        ),
    )
]
