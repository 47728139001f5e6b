"""Writing the VOC devkit's tree."""

from collections.abc import Iterator

from evalkit.dataset import Dataset
from evalkit.formats.output import Output, Row, extension, rows_by_image, safe_name, size_of
from evalkit.formats.voc_devkit import shifted
from evalkit.formats.xml_files import escaped
from evalkit.naming import base_of, split_kind
from evalkit.notices import Notice
from evalkit.progress import track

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
    if not lists or {"train", "val"} <= set(lists):
        both = sorted({*lists["train"], *lists["val"]}) if lists else range(len(stems))
        lists.setdefault("trainval", list(both))
    for name, members in lists.items():
        output.write("".join(f"{stems[row]}\n" for row in members), f"ImageSets/Main/{name}.txt")
    classes = (dataset.classes.names[row] for row in dataset.classes.real_rows)
    output.write("".join(f"{name}:::\n" for name in classes), "labelmap.txt")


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
