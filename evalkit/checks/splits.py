"""Images that are in more than one split."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from evalkit._support.keywords import as_is
from evalkit.adapters.folders import SPLIT_KINDS
from evalkit.adapters.output import rows_by_image
from evalkit.checks.likeness import copies_between, is_copy, is_featureless
from evalkit.checks.pictures import place_of
from evalkit.checks.problems import LEAK, NOT_COMPARED, SAME_NAME, TWINS, Problem, Spot
from evalkit.schema.dataset import Dataset
from evalkit.schema.naming import split_kind
from evalkit.storage.pictures import Picture


def split_problems(
    dataset: Dataset, pictures: Mapping[int, Picture], likenesses: Mapping[int, bytes]
) -> Iterator[Problem]:
    images = dataset.images
    members: dict[str, set[int]] = {kind: set() for kind in SPLIT_KINDS}
    for name, rows in images.splits.items():
        members.get(split_kind(name), set()).update(rows.tolist())
    places: dict[Problem, list[Spot]] = {LEAK: [], TWINS: [], SAME_NAME: [], NOT_COMPARED: []}
    reported = set()

    def named(row: int) -> str:
        return pictures[row].path if row in pictures else images.names[row]

    for one, other in combinations(SPLIT_KINDS, 2):
        both = members[one] & members[other]
        places[LEAK] += [Spot(f"{named(r)} in {one} and {other}", (r,)) for r in sorted(both)]
        sides = sorted(members[one] - both), sorted(members[other] - both)
        for first, second, kind in _doubles(dataset, pictures, likenesses, *sides):
            place = f"{named(first)} in {one} = {named(second)} in {other}"
            places[kind].append(Spot(place, (first, second)))
            reported |= {first, second}
    first_row: dict[str, int] = {}
    for row, stem in enumerate(images.stems):
        if first_row.setdefault(stem, row) != row and row not in reported:
            places[SAME_NAME].append(Spot(place_of(images, row), (first_row[stem], row)))
    for problem, found in places.items():
        yield from problem.at(found, as_is)


def _doubles(
    dataset: Dataset,
    pictures: Mapping[int, Picture],
    likenesses: Mapping[int, bytes],
    first: list[int],
    second: list[int],
) -> Iterator[tuple[int, int, Problem]]:
    """Rows that are one image by their pictures; or, without pictures, may be by their names."""
    names = dataset.images.names
    ours, theirs = ([row for row in rows if row in likenesses] for rows in (first, second))
    row_of = {names[row]: row for row in first}
    for at, copy in copies_between(*([likenesses[row] for row in rows] for rows in (ours, theirs))):
        one, other = ours[at], theirs[copy]
        if not is_featureless(likenesses[other]):
            if is_copy(pictures[one], pictures[other]):
                yield one, other, LEAK
        elif likenesses.get(namesake := row_of.get(names[other], -1)) == likenesses[other]:
            yield namesake, other, LEAK
        elif likenesses[one] == likenesses[other]:
            yield one, other, TWINS
    unseen = [
        (row_of[names[row]], row)
        for row in second
        if names[row] in row_of and not {row, row_of[names[row]]} <= likenesses.keys()
    ]
    boxes = rows_by_image(dataset) if unseen else []
    for one, other in unseen:
        is_same = (
            not {one, other} <= pictures.keys()
            and boxes[one]
            and sorted(boxes[one]) == sorted(boxes[other])
        )
        yield one, other, LEAK if is_same else NOT_COMPARED
