"""How much conflict sampling noise alone would give."""

import numpy as np
from numpy.typing import ArrayLike

from cusp_agents.pooling.pooled import Floats, Ints, divergence, entropy, normalized, pool_counts


def _own_bits(labels: Ints, owners: Ints, shares: Floats, classes: int) -> Floats:
    """The sum of the models' entropies, for each row of `labels`.

    It goes by the runs of equal (model, class) among the sorted samples, because a table of models
    by classes grows with the square of the team.
    """
    cells = np.sort(owners * classes + labels, axis=1)
    opens = np.ones(cells.shape, bool)
    np.not_equal(cells[:, 1:], cells[:, :-1], out=opens[:, 1:])
    starts = np.flatnonzero(opens)
    rows, samples = np.divmod(starts, len(owners))
    mass = np.diff(starts, append=cells.size) * shares[samples]
    return np.asarray(np.bincount(rows, -mass * np.log2(mass), len(labels)), np.float64)


def conflict_floor(
    counts: ArrayLike, options: int | None = None, permutations: int = 199, seed: int = 0
) -> tuple[float, float]:
    """D's mean when the samples are shuffled among the models, and the p-value of the real D.

    `counts` is shaped (models, classes). Each model keeps its number of samples.
    """
    table = np.asarray(counts, dtype=np.intp)
    real, (models, classes) = pool_counts(table, options), table.shape
    owners = np.repeat(np.arange(models), table.sum(1))
    labels = np.repeat(np.arange(classes), table.sum(0))
    shares = 1 / table.sum(1)[owners]  # of its model's opinion, for each sample
    shuffled = np.random.default_rng(seed).permuted(np.tile(labels, (permutations, 1)), axis=1)
    cells = shuffled * permutations + np.arange(permutations)[:, None]
    pools = np.bincount(cells.ravel(), np.tile(shares, permutations), classes * permutations)
    bits = entropy(pools.reshape(classes, permutations) / np.maximum(real.models, 1), 0)
    jsd = divergence(bits, _own_bits(shuffled, owners, shares, classes), real.models)
    chance = normalized(jsd, np.minimum(real.models, real.classes if options is None else options))
    chance = np.where(real.models > 0, chance, np.nan)
    as_high = np.count_nonzero(chance >= real.conflict - 1e-12)
    return float(chance.mean()), (1 + int(as_high)) / (1 + permutations)
