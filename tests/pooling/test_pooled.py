import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

from cusp_agents.errors import InputError
from cusp_agents.pooling import conflict_floor, pool_counts

shapes = array_shapes(min_dims=2, max_dims=2, max_side=7)
tables = arrays(np.int64, shapes, elements=st.integers(0, 12)).filter(np.any)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([[8, 2, 0], [6, 4, 0], [0, 0, 10]], (1.505823, 0.941530, 0.950069, 0.594039)),
        ([[5, 5]] * 3, (1, 0, 1, 0)),
        (10 * np.eye(3), (1.584963, 1.584963, 1, 1)),
        ([[10, 0], [0, 2]], (1, 1, 1, 1)),
        ([[10, 0], [10, 0]], (0, 0, 0, 0)),
    ],
)
def test_the_worked_examples(counts, expected):
    p = pool_counts(counts)
    found = p.entropy_bits, p.jsd_bits, p.uncertainty, p.conflict
    assert found == pytest.approx(expected, abs=1e-6)


@given(tables)
def test_the_decomposition_is_exact_bounded_and_agrees_with_scipy(counts):
    pooled, rows = pool_counts(counts), counts[counts.any(1)]
    opinions = rows / rows.sum(1, keepdims=True)
    mean = opinions.mean(0)
    within = entropy(opinions, base=2, axis=1).mean()
    assert pooled.entropy_bits == pytest.approx(entropy(mean, base=2))
    assert pooled.entropy_bits == pytest.approx(within + pooled.jsd_bits)
    divergences = [entropy(opinion, mean, base=2) for opinion in opinions]
    assert pooled.jsd_bits == pytest.approx(np.mean(divergences), abs=1e-11)
    for name in ("uncertainty", "conflict", "vote_entropy", "naive", "mean_se", "max_se"):
        assert 0 <= getattr(pooled, name) <= 1
    if len(rows) == 2 and pooled.jsd_bits:
        assert pooled.jsd_bits == pytest.approx(jensenshannon(*opinions, base=2) ** 2)


@given(tables)
def test_the_order_of_the_models_and_empty_ones_change_nothing(counts):
    a, b = pool_counts(counts), pool_counts(np.pad(counts[::-1], ((0, 1), (0, 2))))
    assert a.winner == b.winner
    np.testing.assert_allclose([a.uncertainty, a.conflict], [b.uncertainty, b.conflict], atol=1e-11)


@given(arrays(np.int64, (5, 3, 4), elements=st.integers(0, 3)))
def test_a_batch_equals_its_questions(counts):
    for name in ("winner", "uncertainty", "conflict", "vote_winner", "weighted_winner", "naive"):
        each = [getattr(pool_counts(one), name) for one in counts]
        np.testing.assert_allclose(getattr(pool_counts(counts), name), each, atol=1e-12)


def test_float_error_breaks_no_tie():
    assert pool_counts([[3, 1, 6, 0], [2, 2, 0, 6], [7, 9, 2, 2]]).winner == 0
    assert pool_counts([[7, 3], [2, 8], [6, 4]]).winner == 0
    assert pool_counts([[3, 7], [8, 2], [4, 6]]).winner == 0


def test_the_baselines_and_the_weighted_pool():
    p = pool_counts([[8, 2, 0], [6, 4, 0], [0, 0, 10]])
    own = np.array([0.721928, 0.970951, 0]) / np.log2(3)
    assert (p.winner, p.vote_winner, p.naive_winner, p.weighted_winner) == (0, 0, 2, 2)
    assert (p.vote_entropy, p.vote_conflict) == pytest.approx((0.579380, 1 / 3), abs=1e-6)
    assert (p.naive, p.mean_se, p.max_se) == pytest.approx((0, own.mean(), own.max()), abs=1e-6)


def test_no_sample_gives_no_score_and_bad_counts_an_error():
    assert np.isnan(pool_counts([[0, 0]]).uncertainty)
    with pytest.raises(InputError, match="not negative"):
        pool_counts([[1, -1]])


@given(tables, st.sampled_from([None, 9]))
def test_the_floor_is_that_of_whole_shuffled_tables(table, options):
    labels = np.repeat(np.arange(table.shape[1]), table.sum(0))
    shuffled = np.random.default_rng(0).permuted(np.tile(labels, (19, 1)), axis=1)
    parts = [np.split(row, table.sum(1).cumsum()[:-1]) for row in shuffled]
    whole = [[np.bincount(own, minlength=table.shape[1]) for own in row] for row in parts]
    chance, real = pool_counts(whole, options).conflict, pool_counts(table, options).conflict
    expected = chance.mean(), (1 + sum(chance >= real - 1e-12)) / 20
    assert conflict_floor(table, options, 19) == pytest.approx(expected, abs=1e-12)


def test_the_floor_needs_no_table_for_each_shuffle():
    table = np.repeat(np.eye(100, dtype=int), 10, axis=1)
    tracemalloc.start()
    conflict_floor(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 199 * table.nbytes / 5
    assert np.isnan(conflict_floor([[0, 0], [0, 0]])[0])


def test_the_floor_of_conflict_is_what_identical_models_show():
    random = np.random.default_rng(0)
    floors = [conflict_floor(random.multinomial(10, [0.25] * 4, 3))[0] for _ in range(40)]
    assert np.mean(floors) == pytest.approx(0.11, abs=0.015)
    assert conflict_floor(10 * np.eye(3))[1] == 0.005
