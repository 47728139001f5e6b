"""Writing a record per box, in the columns of TensorFlow's and Roboflow's CSV."""

from evalkit.adapters.details import objects_by_image
from evalkit.adapters.output import Output, size_of
from evalkit.adapters.parsing.json_files import json_bytes
from evalkit.adapters.records.blocks import CORNERS
from evalkit.schema.dataset import Dataset


def _table(dataset: Dataset, output: Output) -> list[list[object]]:
    """The titles, and then the rows. An image without objects has one without a box."""
    boxes, names = dataset.boxes, output.file_names(dataset.images)
    used = {"score": boxes.scored, "iscrowd": boxes.crowd.any(), "difficult": boxes.difficult.any()}
    marks, images = [name for name in used if used[name]], objects_by_image(dataset)
    own = list(
        dict.fromkeys(name for each in images for _, more in each for name in more.attributes)
    )
    table: list[list[object]] = [["filename", "width", "height", "class", *CORNERS, *marks, *own]]
    for image, objects in enumerate(images):
        described = [names[image], *(side or None for side in size_of(dataset.images, image))]
        for row, details in objects:
            given = {"score": row.score, "iscrowd": int(row.crowd), "difficult": int(row.difficult)}
            others = *map(given.get, marks), *map(details.attributes.get, own)
            table.append([*described, row.name, *row.box, *others])
        if not objects:
            table.append(list(described))
    output.note_unsized(dataset.images)
    return table


def write_csv(dataset: Dataset, output: Output) -> None:
    output.write_csv(_table(dataset, output))


def write_json_lines(dataset: Dataset, output: Output) -> None:
    titles, *rows = _table(dataset, output)
    records = (
        {t: cell for t, cell in zip(titles, row, strict=False) if cell is not None} for row in rows
    )
    output.write(json_bytes(record) + b"\n" for record in records)
