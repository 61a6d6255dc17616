"""How much conflict sampling noise alone would give."""

import numpy as np
from numpy.typing import ArrayLike

from cusp_agents.pooling.pooled import pool_counts


def conflict_floor(
    counts: ArrayLike, options: int | None = None, permutations: int = 199, seed: int = 0
) -> tuple[float, float]:
    """D's mean when the samples are shuffled among the models, and the p-value of the real D.

    `counts` is shaped (models, classes). Each model keeps its number of samples.
    """
    table = np.asarray(counts, dtype=np.intp)
    models, classes = table.shape
    owners = np.repeat(np.arange(models), table.sum(1))
    labels = np.repeat(np.arange(classes), table.sum(0))
    shuffled = np.random.default_rng(seed).permuted(np.tile(labels, (permutations, 1)), axis=1)
    cells = (np.arange(permutations)[:, None] * models + owners) * classes + shuffled
    tables = np.bincount(cells.ravel(), minlength=permutations * table.size)
    chance = pool_counts(tables.reshape(permutations, models, classes), options).conflict
    as_high = np.count_nonzero(chance >= pool_counts(table, options).conflict - 1e-12)
    return float(chance.mean()), (1 + int(as_high)) / (1 + permutations)
