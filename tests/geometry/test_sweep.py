import numpy as np

from evalkit.geometry import sweep


def test_a_column_and_a_row_of_boxes_are_each_swept_along_their_length(monkeypatch):
    steps = np.arange(3000) * 12.0
    column = [[0, y, 50, 10] for y in steps]
    boxes, group = (
        np.array(column + [[y, x - 99, h, w] for x, y, w, h in column]),
        np.zeros(6000, int),
    )
    tried, real = [], sweep.expand
    monkeypatch.setattr(
        sweep, "expand", lambda start, count: (tried.append(count.sum()), real(start, count))[1]
    )
    pairs = sweep.Overlaps.joined(
        sweep.overlapping(boxes, group, boxes + np.array([1, 1, 0, 0]), group, 0.5)
    )
    assert pairs.truth.tolist() == pairs.detection.tolist() == list(range(6000))
    assert sum(tried) < 5 * len(boxes)
