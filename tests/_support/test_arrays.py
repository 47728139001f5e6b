import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

import evalkit
from evalkit._support.arrays import rank_by_score
from evalkit.geometry.layouts import LAYOUTS, from_xywh, to_xywh
from evalkit.geometry.sweep import Overlaps, overlapping


@pytest.mark.parametrize("seed", range(8))
def test_ranking_equals_a_stable_sort_even_for_neighbouring_floats(seed):
    rng = np.random.default_rng(seed)
    base = rng.choice([0.0, -0.0, 1e-300, 0.5, 1.0, 97.0, -3.0 * (seed % 2)], 3000)
    score = base * (1 + rng.integers(3, size=3000) * 2.0**-52)
    group = rng.integers(4, size=3000) << (seed * 4)
    assert rank_by_score(group, score).tolist() == np.lexsort((-score, group)).tolist()


@pytest.mark.parametrize("least", [0.01, 0.1, 0.5, 0.95])
def test_the_sweep_misses_no_pair(least):
    rng = np.random.default_rng(1)
    a, b = (
        np.hstack([rng.integers(-20, 20, (150, 2)), 2 ** rng.integers(0, 7, (150, 2))]) * 1.0
        for _ in "ab"
    )
    b[:30], a[0, 0] = a[:30], 1e9
    groups = rng.integers(2, size=150)
    pairs = Overlaps.joined(overlapping(a, groups, b, groups, least))
    expected = {
        (i, j)
        for i in range(150)
        for j in range(150)
        if groups[i] == groups[j] and reference.iou(a[i], b[j]) >= least
    }
    assert set(zip(pairs.truth.tolist(), pairs.detection.tolist(), strict=True)) == expected


def test_layouts():
    written = [[10, 20, 30, 40], [10, 20, 40, 60], [25, 40, 30, 40], [20, 10, 60, 40]]
    for layout, numbers in zip(LAYOUTS, written, strict=True):
        assert to_xywh(numbers, layout).tolist() == [written[0]]
        assert from_xywh(written[0], layout).tolist() == [numbers]


def test_iou_matrix():
    # Half of one 10 x 10 box lies on the other: 50 shared of 150.
    assert_allclose(
        evalkit.iou([[0, 0, 10, 10]], [[5, 0, 15, 10], [10, 0, 20, 10]], "xyxy"), [[1 / 3, 0]]
    )
