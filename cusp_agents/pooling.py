"""The mathematics of pooling, in numpy alone, for one question or a batch of them.

Internally the batch is the last axis, so that sums over a few models or classes add long vectors.
"""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cusp_agents.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_TIE = 1e-13
# Up to this many samples a model, distinct pooled masses differ by at least 1 / (K lcm(1..22)),
# far more than `_TIE`, so a comparison with that tolerance is exact.
_FEW_SAMPLES = 22
_WEIGHT_EPSILON = 1e-6
_TINY = np.finfo(np.float64).tiny


def entropy(shares: Floats, axis: int) -> Floats:
    """Compute the bits of the distributions that lie along `axis`."""
    if axis:  # a model at a time, since fresh memory costs more than the arithmetic
        return np.stack([entropy(own, axis - 1) for own in shares])
    terms = np.maximum(shares, _TINY)
    np.log2(terms, out=terms)
    terms *= shares
    bits: Floats = np.maximum(0.0 - terms.sum(0), 0.0)
    return bits


def normalized(bits: Floats, outcomes: NDArray[Any]) -> Floats:
    """Divide `bits` by the most that so many outcomes allow. A single outcome gives 0."""
    return np.where(outcomes > 1, np.minimum(bits / np.log2(np.maximum(outcomes, 2)), 1.0), 0.0)


def divergence(pool_bits: Floats, own_bits: Floats, models: Ints) -> Floats:
    """Compute JSD, from the pool's entropy and the sum of the models' own."""
    gap = pool_bits - own_bits / np.maximum(models, 1)
    return np.where(gap > _TIE, gap, 0.0)


def _leaders(values: Floats, axis: int) -> NDArray[np.bool_]:
    leading: NDArray[np.bool_] = values >= values.max(axis, keepdims=True) - _TIE
    return leading


def _exact_winner(mass: NDArray[Any]) -> int:
    rows = [[Fraction(value) for value in row] for row in mass.tolist() if any(row)]
    shares = [[value / total for value in row] for row in rows for total in [sum(row)]]
    pooled = [sum(column) for column in zip(*shares, strict=True)]
    return pooled.index(max(pooled))


class Pooled:
    """The result of `pool_counts`. Each value has the batch's shape and is computed on first use.

    Where no model has a valid sample, a signal is NaN and a class index is -1.
    """

    def __init__(self, mass: NDArray[Any], options: ArrayLike | None) -> None:
        *batch, models, classes = mass.shape
        self._batch = tuple(batch)
        flat = mass.reshape(int(np.prod(self._batch)), models, classes)
        if not models or not classes:
            flat = np.zeros((len(flat), max(models, 1), max(classes, 1)))
        self._mass: Any = flat.transpose(1, 2, 0)  # by model
        self._opinions = np.array(self._mass, np.float64, order="C")
        self._totals = self._opinions.sum(1)
        self._opinions /= np.where(self._totals > 0, self._totals, 1.0)[:, None]
        self._combine(options)

    def among(self, models: list[int], options: ArrayLike | None = None) -> "Pooled":
        """Pool some of the models, without working out each one's own figures again."""
        part = object.__new__(Pooled)
        part._batch = self._batch
        for name in ("_opinions", "_totals", "_own_bits", "_tops"):
            setattr(part, name, getattr(self, name)[models])
        part._mass = [self._mass[model] for model in models]
        part._combine(options)
        return part

    def _combine(self, options: ArrayLike | None) -> None:
        self._present = self._totals > 0
        self._k = self._present.sum(0)
        self._pool = self._opinions.sum(0) / np.maximum(self._k, 1)
        self._j = (self._pool > 0).sum(0)
        self._span = self._j if options is None else np.broadcast_to(options, self._batch).ravel()

    def _signal(self, values: Floats) -> Floats:
        return self._shaped(np.where(self._k > 0, values, np.nan))

    def _index(self, values: Ints) -> Ints:
        return self._shaped(np.where(self._k > 0, values, -1))

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(values, -1, 0).reshape(self._batch + values.shape[:-1])

    @cached_property
    def _own_bits(self) -> Floats:
        return entropy(self._opinions, 1)

    @cached_property
    def _own(self) -> Floats:
        return normalized(self._own_bits, self._span)

    @cached_property
    def _bits(self) -> Floats:
        return entropy(self._pool, 0)

    @cached_property
    def _jsd(self) -> Floats:
        return divergence(self._bits, self._own_bits.sum(0), self._k)

    @cached_property
    def _tops(self) -> Ints:
        tops: Ints = np.where(self._present, self._opinions.argmax(1), -1)
        return tops

    @cached_property
    def _votes(self) -> Floats:
        classes = np.arange(self._opinions.shape[1])[:, None]
        votes: Floats = (self._tops[:, None] == classes).sum(0) / np.maximum(self._k, 1)
        return votes

    @cached_property
    def _surest(self) -> tuple[Ints, Ints]:
        """An index of each question's lowest-entropy model."""
        model = _leaders(np.where(self._present, -self._own_bits, -np.inf), 0).argmax(0)
        return model, np.arange(len(model))

    @cached_property
    def _weighted(self) -> Floats:
        weights = self._present / (self._own + _WEIGHT_EPSILON)
        weights /= np.maximum(weights.sum(0), _TINY)
        weighted: Floats = (weights[:, None] * self._opinions).sum(0)
        return weighted

    @property
    def models(self) -> Ints:
        """K: the models with a valid sample."""
        return self._shaped(self._k)

    @property
    def classes(self) -> Ints:
        """J: the classes that hold a sample."""
        return self._shaped(self._j)

    @property
    def opinions(self) -> Floats:
        """Each model's share in each class, shaped like the input."""
        return self._shaped(self._opinions)

    @property
    def pool(self) -> Floats:
        """The mean of the opinions."""
        return self._shaped(self._pool)

    @cached_property
    def winner(self) -> Ints:
        """The class with the largest pooled mass, compared exactly; the earliest of a tie."""
        leaders = _leaders(self._pool, 0)
        winner = leaders.argmax(0)
        close = (leaders.sum(0) > 1) & (self._totals.max(0) > _FEW_SAMPLES)
        for question in np.flatnonzero(close):
            winner[question] = _exact_winner(np.array([own[:, question] for own in self._mass]))
        return self._index(winner)

    @property
    def entropy_bits(self) -> Floats:
        """H: the entropy of the pool."""
        return self._signal(self._bits)

    @property
    def jsd_bits(self) -> Floats:
        """JSD: the part of H that comes from differences between the models."""
        return self._signal(self._jsd)

    @property
    def uncertainty(self) -> Floats:
        """U = H / log J."""
        return self._signal(normalized(self._bits, self._span))

    @property
    def conflict(self) -> Floats:
        """D = JSD / log min(K, J)."""
        return self._signal(normalized(self._jsd, np.minimum(self._k, self._span)))

    @property
    def model_winners(self) -> Ints:
        """Each model's top class; -1 for a model with no valid sample."""
        return self._shaped(self._tops)

    @property
    def vote_winner(self) -> Ints:
        """The answer of Majority Voting."""
        return self._index(self._votes.argmax(0))

    @property
    def vote_entropy(self) -> Floats:
        """The entropy of the vote shares, over log min(K, J)."""
        return self._signal(normalized(entropy(self._votes, 0), np.minimum(self._k, self._span)))

    @property
    def vote_conflict(self) -> Floats:
        """One less the largest vote share."""
        return self._signal(1.0 - self._votes.max(0))

    @property
    def naive_winner(self) -> Ints:
        """The answer of Naive Selection: the top class of the lowest-entropy model."""
        return self._index(self._tops[self._surest])

    @property
    def naive(self) -> Floats:
        """The lowest-entropy model's entropy, over log J."""
        return self._signal(self._own[self._surest])

    @property
    def mean_se(self) -> Floats:
        """The mean of the models' own entropies, over log J."""
        return self._signal(self._own.sum(0) / np.maximum(self._k, 1))

    @property
    def max_se(self) -> Floats:
        """The largest of the models' own entropies, over log J."""
        return self._signal(self._own.max(0))

    @property
    def weighted_winner(self) -> Ints:
        """The weighted pool's top class. The lowest-entropy model breaks a tie, then the order."""
        model, question = self._surest
        favour = self._opinions[model, :, question].T
        return self._index(np.where(_leaders(self._weighted, 0), favour, -1.0).argmax(0))

    @property
    def weighted_pool(self) -> Floats:
        """The mean of the opinions, each weighed by the inverse of its entropy."""
        return self._shaped(self._weighted)

    @property
    def weighted_uncertainty(self) -> Floats:
        """U of the weighted pool."""
        return self._signal(normalized(entropy(self._weighted, 0), self._span))


def pool_counts(counts: ArrayLike, options: ArrayLike | None = None) -> Pooled:
    """Pool `counts`, shaped (..., models, classes). A row may be a distribution in place of counts.

    A row of zeros is a model with no valid sample, and is not among the K. With `options` (one
    number, or one a question), signals are normalized by it in place of J.

    >>> pooled = pool_counts([[8, 2, 0], [6, 4, 0], [0, 0, 10]])
    >>> int(pooled.winner), round(float(pooled.uncertainty), 2), round(float(pooled.conflict), 2)
    (0, 0.95, 0.59)
    """
    try:
        mass = np.asarray(counts)
        mass = mass if mass.dtype.kind in "iuf" else mass.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"counts must be a rectangular array of numbers: {error}") from error
    if mass.ndim < 2:
        raise InputError(f"counts must be shaped (..., models, classes), not {mass.shape}")
    if mass.size and not (mass.min() >= 0 and np.isfinite(mass.max())):
        raise InputError("counts must be finite and not negative")
    return Pooled(mass, options)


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
    """Shuffle the samples among the models, and give D's mean and the real D's p-value.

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
