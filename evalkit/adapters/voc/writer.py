"""Writing the VOC devkit's tree."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from evalkit.adapters.details import NO_DETAILS, Details, objects_by_image, text_of_value
from evalkit.adapters.folders import SPLIT_KINDS
from evalkit.adapters.output import Output, Row, extension, numbers_as_text, safe_name, size_of
from evalkit.adapters.parsing.json_files import json_bytes
from evalkit.adapters.parsing.xml_files import escaped
from evalkit.adapters.source import Source
from evalkit.adapters.voc.devkit import META_FILE, image_sets, label_map, shifted
from evalkit.geometry.oriented import as_rectangles
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, split_kind
from evalkit.schema.notices import Notice

UNSPACED = Notice("spaces-replaced", "Images whose spaces became _, as the lists cannot hold them")
SPACED = Notice(
    "spaces-in-lists",
    "Images with a space in their name, which some tools cut in two in the lists",
    "With --pictures, they and their pictures are renamed",
)
NOT_JPEG = Notice("named-jpg", "Pictures of other types named .jpg, as the devkit tree requires")


def write_voc(dataset: Dataset, output: Output) -> None:
    images = dataset.images
    rows, spaced = objects_by_image(shifted(dataset, output.voc_origin)), images.stems
    if output.with_pictures:  # the lists are read word by word
        spaced = tuple(re.sub(r"\s", "_", stem) for stem in images.stems)
    stems = output.file_stems(replace(images, stems=spaced), list(range(len(images))), flat=True)
    with_spaces = [name for name in map(base_of, images.stems) if " " in name]
    output.notices += (UNSPACED if output.with_pictures else SPACED).counted(
        len(with_spaces), with_spaces
    )
    output.note_unsized(images)
    output.make_folder("Annotations")
    filenames = []
    for image, stem in enumerate(stems):
        suffix = extension(images, image)
        if output.with_pictures:
            output.notices += NOT_JPEG.counted(suffix.lower() not in (".jpg", ".jpeg"), [stem])
            suffix = ".jpg"
        output.pictures[f"JPEGImages/{stem}{suffix}"] = image
        filenames.append(base_of(stem) + suffix)
    output.write_each(
        {image: f"Annotations/{stem}.xml" for image, stem in enumerate(stems)},
        lambda row: "".join(_annotation(filenames[row], size_of(images, row), rows[row])),
    )

    kinds = [split_kind(name) for name in images.splits]
    names = kinds if len(set(kinds)) == len(kinds) else list(images.splits)
    lists = {safe_name(n): r.tolist() for n, r in zip(names, images.splits.values(), strict=True)}
    listed = {name: [stems[row] for row in rows] for name, rows in lists.items()}
    classes = list(dataset.classes.names)
    kept = _kept_lists(output.earlier, listed) if lists and output.earlier else {}
    if kept and output.earlier:
        classes = list(
            dict.fromkeys([*label_map(output.earlier, output.earlier.path, set()), *classes])
        )
    if not lists:
        listed["trainval"] = listed["train"] = stems  # torchvision opens train.txt by default
    elif {"train", "val"} <= {*kept, *listed} and listed.keys() & {"train", "val"}:
        both = {*(kept | listed)["train"], *(kept | listed)["val"]}
        in_order = [*stems, *kept.get("train", ()), *kept.get("val", ())]
        listed.setdefault("trainval", [stem for stem in dict.fromkeys(in_order) if stem in both])
    for name, members in listed.items():
        output.write("".join(f"{stem}\n" for stem in members), f"ImageSets/Main/{name}.txt")
    if any(":" in name or name.startswith("#") for name in classes):  # signs of that file's own
        output.write(json_bytes({"labels": classes}), META_FILE)
    else:
        output.write("".join(f"{name}:::\n" for name in classes), "labelmap.txt")


def _kept_lists(earlier: Source, written: Collection[str]) -> dict[str, list[str]]:
    """The splits at the destination that this write leaves as they are."""
    lists = image_sets(earlier, earlier.path)
    return {
        name: list(stems)
        for name, stems in lists.items()
        if name not in written and split_kind(name) in SPLIT_KINDS
    }


def _annotation(
    filename: str, size: tuple[int, int], objects: list[tuple[Row, Details]]
) -> Iterator[str]:
    yield "<annotation>\n  <folder>JPEGImages</folder>\n"
    yield f"  <filename>{escaped(filename)}</filename>\n"
    if size[0]:
        yield (
            f"  <size>\n    <width>{size[0]}</width>\n    <height>{size[1]}</height>\n"
            "    <depth>3</depth>\n  </size>\n"
        )
    yield "  <segmented>0</segmented>\n"
    for (_, name, box, score, _, difficult), details in objects:
        xmin, ymin, xmax, ymax = numbers_as_text(box).split()
        scored = "" if score is None else f"    <score>{score}</score>\n"
        described = _USUAL_MARKS if details is NO_DETAILS else "".join(_described(details))
        yield (
            f"  <object>\n    <name>{escaped(name)}</name>\n{described}"
            f"    <difficult>{int(difficult)}</difficult>\n{scored}"
            f"    <bndbox>\n      <xmin>{xmin}</xmin>\n      <ymin>{ymin}</ymin>\n"
            f"      <xmax>{xmax}</xmax>\n      <ymax>{ymax}</ymax>\n    </bndbox>\n  </object>\n"
        )
    yield "</annotation>\n"


def _described(details: Details) -> Iterator[str]:
    """Attributes go where the devkit has a tag for them, and else as CVAT writes them."""
    own = dict(details.attributes)
    yield f"    <pose>{escaped(text_of_value(own.pop('pose', 'Unspecified')))}</pose>\n"
    for name in ("truncated", "occluded"):
        is_flag = own.get(name) in ("0", "1", False, True)
        if is_flag or name == "truncated":
            yield f"    <{name}>{int(own.pop(name)) if is_flag else 0}</{name}>\n"
    if own:
        texts = ([escaped(text_of_value(each)) for each in item] for item in own.items())
        listed = (f"<attribute><name>{n}</name><value>{v}</value></attribute>" for n, v in texts)
        yield f"    <attributes>{''.join(listed)}</attributes>\n"
    if details.oriented:  # beside the upright box, which other tools read
        turned = as_rectangles(np.reshape(details.oriented, (1, 4, 2)))[0].round(9)
        tags = zip(("cx", "cy", "w", "h", "angle"), turned.tolist(), strict=True)
        numbers = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        yield f"    <type>robndbox</type>\n    <robndbox>{numbers}</robndbox>\n"


_USUAL_MARKS = "".join(_described(NO_DETAILS))
