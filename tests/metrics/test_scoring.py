import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from cusp_agents.errors import InputError
from cusp_agents.metrics import auarc, auroc, interval, rejection_curve


def rows(most):
    pairs = st.tuples(st.integers(0, 6).map(lambda level: level / 6), st.booleans())
    return st.lists(pairs, min_size=1, max_size=most)


def sample(size, seed=0):
    random = np.random.default_rng(seed)
    wrong = random.random(size) < 0.3
    return np.round(random.normal(size=size) + wrong, 1), wrong


@given(rows(40))
def test_auroc_agrees_with_scikit_learn(pairs):
    scores, wrong = zip(*pairs, strict=True)
    if len(set(wrong)) == 2:
        assert auroc(scores, wrong) == pytest.approx(roc_auc_score(wrong, scores), abs=1e-12)
    else:
        assert math.isnan(auroc(scores, wrong))


def test_a_large_sample_does_not_overflow():
    scores, wrong = sample(200_000)
    assert auroc(scores, wrong) == pytest.approx(roc_auc_score(wrong, scores), abs=1e-12)
    rejected, accuracy = rejection_curve(scores, wrong)
    assert auarc(scores, wrong) == pytest.approx(np.trapezoid(accuracy, rejected))


@given(rows(5))
def test_auarc_is_the_expectation_over_the_orders_of_ties(pairs):
    curves = []
    for order in itertools.permutations(pairs):
        right = [not wrong for _, wrong in sorted(order, key=lambda pair: -pair[0])]
        curves.append([np.mean(right[k:]) for k in range(len(right))])
    expected = np.mean(curves, 0)
    scores, wrong = zip(*pairs, strict=True)
    rejected, accuracy = rejection_curve(scores, wrong)
    assert rejected == pytest.approx(np.arange(len(pairs)) / len(pairs))
    assert accuracy == pytest.approx(expected)
    assert auarc(scores, wrong) == pytest.approx(np.trapezoid(expected, rejected))


def test_the_area_is_not_extended_to_one():
    assert auarc([0.1, 0.2, 0.3, 0.4], [0, 0, 0, 0]) == pytest.approx(3 / 4)


def test_float_error_is_a_tie_but_a_small_scale_is_not():
    assert auroc([0.3, 0.1 + 0.2], [False, True]) == 0.5
    assert auarc([0.3, 0.1 + 0.2], [False, True]) == auarc([0.3, 0.3], [False, True])
    assert auroc([1e-20, 2e-20], [False, True]) == 1


def test_infinite_scores_rank_last_and_tie():
    assert auroc([1, math.inf, math.inf], [False, False, True]) == 0.75


def test_no_answers():
    assert np.isnan([auroc([], []), auarc([], []), *interval(auroc, [], [])]).all()
    assert [len(part) for part in rejection_curve([], [])] == [0, 0]


@pytest.mark.parametrize("metric", [auroc, auarc])
def test_row_order_changes_nothing(metric):
    scores, wrong = sample(80)
    order = np.random.default_rng(1).permutation(80)
    assert metric(scores, wrong) == metric(scores[order], wrong[order])
    assert interval(metric, scores, wrong) == interval(metric, scores[order], wrong[order])


@pytest.mark.parametrize("metric", [auroc, auarc])
def test_weighted_resamples_equal_resampled_rows(metric):
    scores, wrong = sample(12)
    slow = interval(lambda *pair: metric(*pair), scores, wrong, resamples=200)
    assert interval(metric, scores, wrong, resamples=200) == pytest.approx(slow)


def test_the_interval_covers_the_truth_about_95_times_in_100():
    truth = auroc(*sample(200_000, seed=1000))
    intervals = [interval(auroc, *sample(150, seed), resamples=300) for seed in range(200)]
    assert 0.90 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99


@pytest.mark.parametrize(
    ("scores", "wrong", "cause"),
    [
        ([1, 2], [True], "2 scores and 1 labels"),
        ([1, None], [True, False], r"scores\[1\] is missing"),
        ([math.nan, 1], [True, False], r"scores\[0\] is missing"),
        ([1, 2], [2, 0], r"wrong\[0\] is neither"),
        ([1, 2], [True, None], r"wrong\[1\] is neither"),
        (["1", "2"], [True, False], "list of numbers"),
        ([[1], [2, 3]], [True, False], "list of numbers"),
        ([[1, 2]], [[True, False]], "flat list"),
        (1, True, "flat list"),
    ],
)
@pytest.mark.parametrize("metric", [auroc, auarc, rejection_curve])
def test_bad_input_is_named(metric, scores, wrong, cause):
    with pytest.raises(InputError, match=cause):
        metric(scores, wrong)


@pytest.mark.parametrize("settings", [{"resamples": 0}, {"resamples": 2.5}, {"seed": -1}])
def test_bad_resampling_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        interval(auroc, [1, 2], [0, 1], **settings)
