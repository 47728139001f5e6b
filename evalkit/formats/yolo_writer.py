"""Writing a YOLO dataset that Ultralytics can train on."""

from evalkit.dataset import Dataset, Images
from evalkit.errors import InputError
from evalkit.formats.output import Output, extension, partition, rows_by_image
from evalkit.naming import split_kind
from evalkit.notices import Notice
from evalkit.progress import track

NO_VALIDATION = Notice(
    "no-validation-split",
    "Images that data.yaml names for both training and validation",
    "Hold some out with --val-fraction",
)
NO_PICTURES = Notice(
    "no-pictures",
    "Images whose pictures a trainer will need in images/",
    "Add them with --pictures copy or --pictures link",
)


def write_yolo(dataset: Dataset, output: Output) -> None:
    import yaml

    images, classes = dataset.images, dataset.classes
    if classes.numbering == "id" and not classes.named:
        raise InputError(f"{dataset.origin}: its classes are only ids; name them with --names")
    index = {row: at for at, row in enumerate(classes.real_rows)}
    rows = rows_by_image(dataset, "cxcywh")
    unsplit = "unsplit" if images.splits else "train"
    folders = {name or unsplit: members for name, members in partition(images).items()}
    for folder, members in folders.items():
        output.make_folder(f"images/{folder}")
        stems = list(zip(members, output.file_stems(images, members), strict=True))
        for image, stem in track(stems, "Writing"):
            lines = [
                f"{index[label]} {x} {y} {w} {h}{'' if score is None else f' {score}'}\n"
                for label, _, (x, y, w, h), score, _, _ in rows[image]
            ]
            output.write("".join(lines), f"labels/{folder}/{stem}.txt")
            output.pictures[f"images/{folder}/{stem}{extension(images, image)}"] = image

    places = _places(images, folders, unsplit)
    # Ultralytics demands both train and val. Test images are the last resort for training.
    last_resorts = sorted(
        places, key=lambda split: (split == "test", split == "val", split != "train")
    )
    train = places[last_resorts[0]] if places else [unsplit]
    val = places.get("val") or places.get("test") or train
    if not dataset.boxes.scored:
        output.notices += NO_VALIDATION.counted(
            sum(len(folders.get(f, ())) for f in train if f in val)
        )
        if not output.with_pictures:
            output.notices += NO_PICTURES.counted(len(images))
    settings: dict[str, object] = {
        split: [f"images/{folder}" for folder in own] if len(own) > 1 else f"images/{own[0]}"
        for split, own in ({"train": train, "val": val} | places).items()
    }
    settings["nc"] = len(index)
    if classes.named:
        settings["names"] = {at: classes.names[row] for row, at in index.items()}
    output.write(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), "data.yaml")


def _places(images: Images, folders: dict[str, list[int]], unsplit: str) -> dict[str, list[str]]:
    """The folders that make up each split."""
    splits_of, places = images.splits_of_each(), dict[str, list[str]]()
    for folder, members in folders.items():
        for split in dict.fromkeys(map(split_kind, splits_of[members[0]] or [unsplit])):
            places.setdefault(split, []).append(folder)
    return places
