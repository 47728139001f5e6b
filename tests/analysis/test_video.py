"""Frames of one video are one piece of evidence."""

import models
import numpy as np
import pytest
from support import coco, codes, put

import evalkit
from evalkit.pairing.runs import find_runs

SHOTS, FRAMES = 15, 30


def filmed(seed):
    """Labels and two equally good models, each of which repeats its mistakes through a shot."""
    rng = np.random.default_rng(seed)
    stills = models.labels(rng, SHOTS, 3, per_image=6)

    def frames(rows):
        return [
            row
            | {
                "image_id": row["image_id"] * 100 + frame,
                "bbox": (row["bbox"] + rng.normal(0, 0.3, 4)).tolist(),
            }
            for row in rows
            for frame in range(FRAMES)
        ]

    images = [
        {"id": shot * 100 + frame, "file_name": f"s{shot}/f{frame}.jpg", "video": shot}
        for shot in range(1, SHOTS + 1)
        for frame in range(FRAMES)
    ]
    truth = stills | {"images": images, "annotations": frames(stills["annotations"])}
    return truth, *(frames(models.model(rng, stills, recall=0.7)) for _ in range(2))


def test_equal_models_seldom_get_a_verdict():
    verdicts = [evalkit.compare(*filmed(seed), resamples=40).verdict for seed in range(20)]
    assert verdicts.count("undecided") >= 17  # 19 are expected


@pytest.mark.parametrize("sequences", ["folders", "video", "shots.csv"])
def test_sequences_can_be_stated(sequences):
    truth, found, _ = filmed(0)
    put({"shots.csv": "\n".join(f"{i['file_name']},{i['video']}" for i in truth["images"])})
    stated = evalkit.analyze(truth, found, sequences=sequences, resamples=100)
    as_photos = evalkit.analyze(truth, found, sequences="none", resamples=100)
    assert codes(stated)["video-runs"] == SHOTS
    assert np.ptp(stated.intervals.map) > 3 * np.ptp(as_photos.intervals.map)


def test_photos_are_no_runs_even_if_all_are_framed_alike():
    photos = models.labels(np.random.default_rng(0), 300, 3)
    stems = tuple(f"p{n}" for n in range(300))
    products = coco([(stem, "cat", (10, 10, 150, 80)) for stem in stems], stems)
    for truth in (photos, products):
        assert len(set(find_runs(evalkit.read(truth)).tolist())) == 300
