"""The guarantees, on questions whose true error is known at every score."""

import numpy as np
import pytest
from scipy.stats import binomtest

from cusp_agents.calibration import changes
from cusp_agents.calibration.betting import (
    Ladder,
    certify_threshold,
    questions_needed,
    share_of_try,
    threshold_ladder,
)

GRID = (np.arange(2000) + 0.5) / 2000
CURVES = pytest.mark.parametrize(
    ("error_rate", "least_coverage"),
    [
        (lambda score: 0.6 * score**2, 0.45),
        (lambda score: np.where(score < 0.05, 0.3, 0.5 * score**3), 0.3),
        (lambda score: 0.101 + 0 * score, 0),
    ],
    ids=["rising", "wrong when surest", "just above the risk"],
)


def check(thresholds, error_rate, least_coverage):
    breaches = sum(t is not None and error_rate(GRID * t).mean() > 0.1 for t in thresholds)
    assert binomtest(breaches, len(thresholds), 0.1, alternative="greater").pvalue > 0.01
    assert np.mean([t or 0 for t in thresholds]) >= least_coverage


@CURVES
def test_a_random_sample_keeps_the_guarantee(error_rate, least_coverage):
    random, found = np.random.default_rng(0), []
    for scores in random.random((1000, 400)):
        losses = (random.random(400) < error_rate(scores)) * 1.0
        found.append(certify_threshold(scores, losses, 0.1, 0.1))
    check(found, error_rate, least_coverage)


@CURVES
def test_picked_labels_keep_the_guarantee_whenever_one_stops(error_rate, least_coverage):
    random, found = np.random.default_rng(0), []
    for scores in random.random((150, 600)):
        thresholds, shares = threshold_ladder(random.random(100))
        wrong, losses = random.random(600) < error_rate(scores), np.full((600, 1), np.nan)
        for _ in range(7):
            ladder = Ladder(scores[:, None] <= thresholds, losses.copy(), shares, 0.1, 0.1)
            picked = ladder.next_to_label(30)
            losses[picked, 0] = wrong[picked]
        found.append(None if ladder.best is None else min(thresholds[ladder.best], 1))
    check(found, error_rate, least_coverage)


def test_passing_over_the_wrong_answers_certifies_nothing():
    losses = np.where(np.arange(1000) % 4 == 0, np.nan, 0.0)[:, None]
    ladder = Ladder(np.ones((1000, 1), bool), losses, np.ones(1), 0.1, 0.1)
    assert (ladder.best, ladder.next_to_label(2).tolist()) == (None, [0, 4])


def test_no_threshold_splits_equal_scores_or_accepts_a_missing_one():
    scores = np.repeat([0.1, 0.3, np.nan], 50)
    losses = (np.arange(150) // 25 == 3) * 1.0
    assert certify_threshold(scores, losses, 0.1, 0.1) == pytest.approx(0.2)
    assert certify_threshold(scores, 0 * losses, 0.1, 0.1) == pytest.approx(0.3)
    assert certify_threshold(scores[100:], 0 * losses[100:], 0.1, 0.1) is None


def test_shares_of_errors_are_certified_by_their_mean():
    scores = np.arange(300.0)
    assert certify_threshold(scores, np.full(300, 0.06), 0.1, 0.1) == pytest.approx(299)
    assert certify_threshold(scores, np.full(300, 0.1), 0.1, 0.1) is None


def test_the_sample_that_is_asked_for_is_enough():
    needed = questions_needed(np.zeros(10), np.zeros(10), 0.05, 0.1)
    assert certify_threshold(np.zeros(needed), np.zeros(needed), 0.05, 0.1) is not None
    assert certify_threshold(np.zeros(needed - 5), np.zeros(needed - 5), 0.05, 0.1) is None


def test_all_tries_together_stay_within_delta():
    assert 0.99 < sum(map(share_of_try, range(1, 10_000))) <= 1


def test_watching_without_a_pause_keeps_the_rate_of_false_alarms():
    random, alarms = np.random.default_rng(0), np.zeros(2, int)
    for values in random.integers(0, 4, (300, 520)).astype(float):
        ranks = changes.conformal_p_values(values[:20], values[20:], random.random(500))
        losses = (random.random(500) < 0.1) * 1.0
        both = changes.against_uniform(ranks, 1 - ranks), changes.against_risk(losses, 0.1)
        alarms += [evidence.alarm(0.1) is not None for evidence in both]
    assert alarms.max() <= 30


def test_a_late_change_is_found_and_dated():
    began, found = changes.against_risk(np.repeat([0.0, 1.0], [5000, 50]), 0.05).alarm(0.01)
    assert began == 5000 < found < 5020
