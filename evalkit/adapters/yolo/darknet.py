"""The files by which Darknet finds a YOLO dataset, when it is run in that dataset's folder."""

import os
from collections.abc import Mapping, Sequence

from evalkit.adapters.output import Output
from evalkit.schema.naming import stem_of

DARKNET_DATA = "darknet/obj.data"


def write_darknet_files(
    output: Output, names: Sequence[str], places: Mapping[str, Sequence[str]]
) -> None:
    written = {os.path.dirname(name) for name in output.pictures}
    earlier = (name for name in (output.earlier.listing if output.earlier else ()))
    staying = [n for n in earlier if stem_of(n) != n and os.path.dirname(n) not in written]
    for split, folders in places.items():
        inside = tuple(f"{folder}/" for folder in folders)
        pictures = sorted(name for name in (*output.pictures, *staying) if name.startswith(inside))
        output.write("".join(f"{name}\n" for name in pictures), f"darknet/{split}.txt")
    output.write("".join(f"{name}\n" for name in names), "darknet/obj.names")
    output.write(
        f"classes = {len(names)}\ntrain = darknet/train.txt\nvalid = darknet/val.txt\n"
        "names = darknet/obj.names\nbackup = darknet\n",
        DARKNET_DATA,
    )
