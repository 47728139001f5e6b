"""Writing the VOC devkit's tree."""

from collections.abc import Collection, Iterator

from evalkit._support.progress import track
from evalkit.adapters.folders import SPLIT_KINDS
from evalkit.adapters.output import Output, Row, extension, rows_by_image, safe_name, size_of
from evalkit.adapters.parsing.xml_files import escaped
from evalkit.adapters.source import Source
from evalkit.adapters.voc.devkit import image_sets, label_map, shifted
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import base_of, split_kind
from evalkit.schema.notices import Notice

NOT_JPEG = Notice("named-jpg", "Pictures of other types named .jpg, as the devkit tree requires")


def write_voc(dataset: Dataset, output: Output) -> None:
    images = dataset.images
    rows = rows_by_image(shifted(dataset, output.voc_origin))
    stems = output.file_stems(images, list(range(len(images))), flat=True)
    output.make_folder("Annotations")
    for image, stem in enumerate(track(stems, "Writing")):
        suffix = extension(images, image)
        if output.with_pictures:
            output.notices += NOT_JPEG.counted(suffix.lower() not in (".jpg", ".jpeg"), [stem])
            suffix = ".jpg"
        output.pictures[f"JPEGImages/{stem}{suffix}"] = image
        text = "".join(_annotation(base_of(stem) + suffix, size_of(images, image), rows[image]))
        output.write(text, f"Annotations/{stem}.xml")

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
        listed["trainval"] = stems
    elif {"train", "val"} <= {*kept, *listed} and listed.keys() & {"train", "val"}:
        both = {*(kept | listed)["train"], *(kept | listed)["val"]}
        in_order = [*stems, *kept.get("train", ()), *kept.get("val", ())]
        listed.setdefault("trainval", [stem for stem in dict.fromkeys(in_order) if stem in both])
    for name, members in listed.items():
        output.write("".join(f"{stem}\n" for stem in members), f"ImageSets/Main/{name}.txt")
    output.write("".join(f"{name}:::\n" for name in classes), "labelmap.txt")


def _kept_lists(earlier: Source, written: Collection[str]) -> dict[str, list[str]]:
    """The splits at the destination that this write leaves as they are."""
    lists = image_sets(earlier, earlier.path)
    return {
        name: list(stems)
        for name, stems in lists.items()
        if name not in written and split_kind(name) in SPLIT_KINDS
    }


def _annotation(filename: str, size: tuple[int, int], rows: list[Row]) -> Iterator[str]:
    yield (
        f"<annotation>\n  <folder>JPEGImages</folder>\n  <filename>{escaped(filename)}</filename>\n"
        f"  <size>\n    <width>{size[0]}</width>\n    <height>{size[1]}</height>\n"
        "    <depth>3</depth>\n  </size>\n  <segmented>0</segmented>\n"
    )
    for _, name, (xmin, ymin, xmax, ymax), score, _, difficult in rows:
        scored = "" if score is None else f"    <score>{score}</score>\n"
        yield (
            f"  <object>\n    <name>{escaped(name)}</name>\n    <pose>Unspecified</pose>\n"
            f"    <truncated>0</truncated>\n    <difficult>{difficult:d}</difficult>\n{scored}"
            f"    <bndbox>\n      <xmin>{xmin}</xmin>\n      <ymin>{ymin}</ymin>\n"
            f"      <xmax>{xmax}</xmax>\n      <ymax>{ymax}</ymax>\n    </bndbox>\n  </object>\n"
        )
    yield "</annotation>\n"
