import numpy as np
import pytest

from marlrobust_bench.report.intervals import estimate, paired_difference

TRIALS = 5000


def coverage(estimates, truth):
    return np.mean([abs(mean - truth) <= half for mean, half in estimates])


@pytest.mark.parametrize("seeds", [3, 5])
def test_intervals_cover_95_percent_of_the_time(seeds):
    random = np.random.default_rng(seeds)
    scores = random.binomial(2000, random.normal(0.5, 0.08, (TRIALS, seeds))) / 20
    assert coverage(map(estimate, scores), 50) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("seeds", [3, 5])
def test_intervals_cover_somewhat_less_against_the_floor(seeds):
    scores = 100 * np.random.default_rng(seeds).beta(1, 9, (TRIALS, seeds))
    assert coverage(map(estimate, scores), 10) == pytest.approx(0.9, abs=0.02)


def test_pairing_keeps_the_coverage_and_removes_what_seeds_share():
    random = np.random.default_rng(0)
    shared = random.normal(50, 15, (TRIALS, 3))
    ours, theirs = shared + random.normal(4, 1, shared.shape), shared + random.normal(0, 1, shared.shape)
    differences = [paired_difference(dict(enumerate(a)), dict(enumerate(b))) for a, b in zip(ours, theirs, strict=True)]
    assert coverage(differences, 4) == pytest.approx(0.95, abs=0.01)
    assert np.mean([half for _, half in differences]) < 4


def test_only_common_seeds_are_paired():
    assert paired_difference({0: 10, 1: 20}, {1: 5, 2: 0}) == (15, None)
    assert paired_difference({0: 10}, {1: 5}) is None
