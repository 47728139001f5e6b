import numpy as np
import pytest

from evalkit.schema.boxes import Boxes
from evalkit.schema.columns import Column
from evalkit.schema.naming import shortened_paths


def boxes(*masks):
    extras = {"mask": Column.of(masks)} if any(masks) else {}
    return Boxes.of(0, 0, np.ones((len(masks), 4)), extras=extras)


def test_extras_follow_their_boxes():
    joined = Boxes.joined([boxes("a", None), boxes(None), boxes("b", "c").take(np.array([1, 0]))])
    assert joined.extras["mask"].values() == ["a", None, None, "c", "b"]
    kept = joined.where(np.array([0, 1, 0, 0, 1], bool))
    assert (kept.extras["mask"].values(), kept.having("mask").tolist()) == ([None, "b"], [0, 1])


@pytest.mark.parametrize(
    ("paths", "short"),
    [
        (["/home/u/a.jpg"], ["a.jpg"]),
        (["/data/set/cam1/a.jpg", "/data/set/cam2/a.jpg"], ["cam1/a.jpg", "cam2/a.jpg"]),
        (["/home/u1/x/a.jpg", "/home/u2/b.jpg"], ["x/a.jpg", "b.jpg"]),
        (["C:/Users/u/Desktop/a.jpg", "D:/set/b.jpg"], ["Desktop/a.jpg", "set/b.jpg"]),
        (["cam/12:30.jpg", "home/office/a.jpg"], []),
    ],
)
def test_foreign_paths_are_cut_to_the_dataset(paths, short):
    assert list(shortened_paths(paths).values()) == short
