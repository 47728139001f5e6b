"""What each column is, told from its title. Titles are in lower case, without punctuation."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

from evalkit.adapters.parsing.sheets import plain_title
from evalkit.errors import first_few
from evalkit.schema.naming import canonical_id, stem_of

Table: TypeAlias = dict[str, Sequence[Any]]

# The first spelling that a table has wins.
SPELLINGS = {
    "image": "filename file image imagename imagepath filepath imgpath imgname img imagefile path "
    "imageid imgid frame frameid frameindex framenumber",
    "class": "classname categoryname labelname name textlabels class label labels category "
    "categories classes",
    "number": "categoryid classid labelid cls classindex classlabels",
    "score": "score confidence conf scores confidences prob probability",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult",
    "area": "area",
    "split": "split subset",
    "track": "trackid trackerid",
    "image width": "imagewidth imgwidth imgw",
    "image height": "imageheight imgheight imgh",
    "mask": "segmentation segments points polygon",
    "oriented": "poly xyxyxyxy obb rbox",
    "keypoints": "keypoints",
}
_LEFT, _TOP = (
    "xmin x1 left x0 xtl bboxxmin bboxx1 bboxleft",
    "ymin y1 top y0 ytl bboxymin bboxy1 bboxtop",
)
_SIZE = "w bboxw boxw bboxwidth boxwidth width", "h bboxh boxh bboxheight boxheight height"
_CORNER_OR_CENTRE = ("xywh", "cxcywh")
# The spellings of a box's four numbers, and the layouts that they can stand for.
COORDINATES: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = (
    (("x0", "y0", "x1", "y1"), ("xyxy",)),
    (
        (_LEFT, _TOP, "xmax x2 right xbr bboxxmax bboxx2", "ymax y2 bottom ybr bboxymax bboxy2"),
        ("xyxy",),
    ),
    (
        ("cx xc xcenter xcentre centerx centrex", "cy yc ycenter ycentre centery centrey", *_SIZE),
        ("cxcywh",),
    ),
    ((f"{_LEFT} bboxx", f"{_TOP} bboxy", *_SIZE), ("xywh",)),
    (("x", "y", *_SIZE), _CORNER_OR_CENTRE),
)
# Columns that hold all four.
_ANY = ("xywh", "xyxy", "cxcywh")
BOX_COLUMNS = {
    **dict.fromkeys(["xyxy", "bboxxyxy", "boxxyxy", "xyxyn", "boxes", "bboxes"], ("xyxy",)),
    **dict.fromkeys(["cxcywh", "xywhn"], ("cxcywh",)),
    **dict.fromkeys(["xywh", "bboxxywh"], _CORNER_OR_CENTRE),
    **dict.fromkeys(["bbox", "box", "boundingbox", "relativecoordinates", "coordinates"], _ANY),
}
PREDICTIONS = "predictionstring"
# Columns that tell how the box is meant, or only number the rows.
_PASSED_OVER = ("id", "index", "unnamed0", "detectionid", "bboxmode", "width", "height")


class Roles(NamedTuple):
    titles: dict[str, str]  # as the table has them, by role
    box: tuple[str, ...]
    layouts: tuple[str, ...]  # that the titles leave open
    others: tuple[str, ...]


def _first(spellings: str, titles: Collection[str]) -> str | None:
    return next((each for each in spellings.split() if each in titles), None)


def coordinates_in(titles: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    for spellings, layouts in COORDINATES:
        found = tuple(filter(None, (_first(each, titles) for each in spellings)))
        if len(found) == 4:
            return found, layouts
    return None


def has_box(titles: Collection[str]) -> bool:
    whole = (*BOX_COLUMNS, PREDICTIONS, *SPELLINGS["oriented"].split())
    return coordinates_in(titles) is not None or any(title in titles for title in whole)


def is_role(title: str) -> bool:
    """Whether a column of this title would be read as anything but an attribute."""
    listed = (*SPELLINGS.values(), *(each for spellings, _ in COORDINATES for each in spellings))
    title = plain_title(title)
    return title in (*BOX_COLUMNS, *_PASSED_OVER) or any(title in s.split() for s in listed)


def roles_of(table: Table) -> Roles:
    """Raises ValueError."""
    own = {plain_title(title): title for title in reversed(table)}
    found = coordinates_in(own)
    if found is None:
        raise ValueError(
            f"no column says where the box is ({first_few(table, 10)}); name them xmin, ymin, xmax "
            "and ymax, or cx, cy, w and h"
        )
    box, layouts = found
    if layouts == _CORNER_OR_CENTRE and {"confidence", "class"} <= own.keys() and box[2] == "width":
        is_roboflow = not own.keys().isdisjoint(("classid", "detectionid", "imagewidth"))
        layouts = ("cxcywh",) if is_roboflow else layouts
    roles = {role: title for role, each in SPELLINGS.items() if (title := _first(each, own))}
    if "image" not in roles and "name" in own and _are_pictures(table[own["name"]]):
        roles["image"] = "name"
        roles["class"] = _first(SPELLINGS["class"], own.keys() - {"name"}) or ""
    for side in ("width", "height"):
        if side in own and side not in box:
            roles.setdefault(f"image {side}", side)
    twins = SPELLINGS["class"].split() + SPELLINGS["number"].split() if "class" in roles else []
    numbers = [title for title in twins if title in own and _are_numbers(table[own[title]])]
    used = {*roles.values(), *box, *numbers, *_PASSED_OVER}
    return Roles(
        {role: own[title] for role, title in roles.items() if title},
        tuple(own[title] for title in box),
        layouts,
        tuple(title for title in table if plain_title(title) not in used),
    )


def _are_pictures(cells: Sequence[Any]) -> bool:
    return all(stem_of(str(cell)) != str(cell) for cell in cells[:20])


def _are_numbers(cells: Sequence[Any]) -> bool:
    return all(isinstance(canonical_id(str(cell)), int) for cell in cells[:20] if cell)
