"""Which model to ship."""

from pathlib import Path

import pytest
from support import cli, coco, put, results

import evalkit
from evalkit.analysis.deciding import images_to_tell

IMAGES = tuple(f"i{n}" for n in range(100))
TRUTH = coco([(stem, "cat", (n, 20, 30, 40)) for n, stem in enumerate(IMAGES)], IMAGES)


def finding(rows):
    """A model whose mAP is the share of the images that it is right on."""
    rows = range(rows) if isinstance(rows, int) else rows
    return results(
        [(IMAGES[n], "cat", (n, 20, 30, 40), 0.5 + n / 500) for n in rows], images=IMAGES
    )


def report(*models, **options):
    named = {f"m{number}": finding(rows) for number, rows in enumerate(models)}
    return evalkit.report(
        TRUTH, named, crosscheck="off", sequences="none", **{"resamples": 200} | options
    )


@pytest.mark.parametrize(
    ("models", "target", "action", "headline", "failing"),
    [
        ((50, 80), None, "ship", 'Ship “<bdi class="name">m1', []),
        ((80, 50), None, "keep", 'Keep “<bdi class="name">m0', []),
        ((50, range(8, 62)), None, "undecided", "These images cannot tell", []),
        ((80, 79), 0.8, "keep", "Keep", ["m1"]),
        ((79, 80), 0.8, "ship", "Ship", []),
        ((50, 70), 0.8, "none", "No model meets the target", ["m1"]),
        ((50, 90, 60), 0.8, "ship", "Ship", ["m2"]),
    ],
)
def test_the_decision(models, target, action, headline, failing):
    made = report(*models, target_map=target)
    assert made.decision.action == action
    assert [failure.partition(":")[0] for failure in made.failures] == failing
    first_screen = Path("report.html").read_text("utf-8").partition('<p class="headline">')[2]
    assert first_screen.strip().startswith(headline)


def test_a_candidate_that_misses_the_target_fails_the_command():
    put({"t.json": TRUTH, "old.json": finding(90), "new.json": finding(80)})
    run = cli("report", "t.json", "old.json", "new.json", "--target-map", 0.85)
    assert (run.exit_code, "Keep old." in run.stdout, "new: map" in run.stderr) == (1, True, True)


@pytest.mark.parametrize("confidence", [None, 0.6])
def test_each_pair_has_the_figures_of_compare(confidence):
    made = report(50, 55, range(10, 64), confidence=confidence)
    for model, rows in zip(made.models, (55, range(10, 64)), strict=False):
        alone = evalkit.compare(
            TRUTH,
            finding(50),
            finding(rows),
            resamples=200,
            sequences="none",
            confidence=confidence,
        )
        assert model.against_baseline.to_dict() == alone.to_dict()
        assert model.best.confidence == alone.confidences[1]


def test_a_winner_is_tested_against_the_runner_up_and_the_number_of_rivals():
    narrow = report(50, 55, range(10, 64), 51, 52, 53).decision
    assert (narrow.action, narrow.holds_among_several) == ("ship", False)
    assert (narrow.runner_up.name, narrow.runner_up.verdict) == ("m2", "undecided")
    assert 'id="among-several"' in Path("report.html").read_text("utf-8")
    clear = report(30, 90, 60).decision
    assert (clear.holds_among_several, clear.runner_up.verdict) == (True, "better")


def test_the_images_that_would_tell():
    # The textbook's sample size for 80% power: (1.96 + 0.84)^2 (sd / delta)^2, with an sd of 0.2.
    reach = 1.96 * 0.2 / 100**0.5
    assert images_to_tell(0.02, (0.02 - reach, 0.02 + reach), 100) == 690  # 785 in all
    assert images_to_tell(0, (0, 0), 100) is None
    assert report(50, 50).decision.more_images is None
