"""Certifying the parts of answers, such as fields or claims: plain functions on arrays.

The parts of one document fail together, so a document is one bet, whose loss is the share of
errors among its accepted parts. A `Ladder` tests thresholds on those losses. Its rungs and stakes
come from the scores, and use no label.

The labels also choose which kinds to hold back. Each set of kinds therefore has its own share of δ,
fixed beforehand, and the bound holds for whichever set is taken. A kind that is grossly wrong costs
no share: but for a small chance, which is paid for too, every sample holds it back.

The other conditions, that no kind is too often wrong and that long documents hide no errors, only
refuse certificates, so they cannot make one false.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cusp_agents.calibration import betting
from cusp_agents.calibration.betting import Indices, Ladder
from cusp_agents.metrics.ranking import Flags, Floats, ratio

FEWEST_LABELS = 10  # a kind that fewer documents have a label of is held back

_TOGETHER = 0.3  # the correlation of a document's errors that stakes are tuned for
_TOO_OFTEN = 0.05  # the p-value below which a kind's errors are over the risk
_ALL_KINDS = 0.94  # the share of δ for the gate that holds back no kind by choice
_NO_CHOICE = 0.02  # the share of δ for misjudging which kinds were no choice


@dataclass(frozen=True)
class PartSample:
    """The parts of a random sample of independent documents.

    Attributes:
        document: Of each part, numbered from 0 in a random order.
        kind: Of each part, such as `items[].price`.
        scores: Lower is surer. NaN is never accepted.
        wrong: 1 or 0 for each part, and NaN without a label.
        whole_wrong: The same for each document. One with an unlabelled part has NaN.
    """

    document: Indices
    kind: NDArray[np.str_]
    scores: Floats
    wrong: Floats
    whole_wrong: Floats

    def __len__(self) -> int:
        return len(self.whole_wrong)

    def only(self, parts: Flags) -> "PartSample":
        """Keep some of the parts, and all documents."""
        kept = self.document[parts], self.kind[parts], self.scores[parts], self.wrong[parts]
        return PartSample(*kept, self.whole_wrong)

    def of_kinds(self, kinds: Collection[str]) -> Flags:
        """Find the parts of these kinds."""
        return np.isin(self.kind, [*kinds])

    def count(self, parts: Flags | Floats) -> Floats:
        """Add up a value of each part, by document."""
        return np.bincount(self.document, parts, len(self)).astype(np.float64)

    def tally(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Count the labelled parts that pass, and the wrong ones, by [document, threshold]."""
        accepted, wrong = np.zeros((2, len(self), len(thresholds)))
        for rung, threshold in enumerate(thresholds):
            passing = (self.scores <= threshold) & ~np.isnan(self.wrong)
            accepted[:, rung] = self.count(passing)
            wrong[:, rung] = self.count(passing & (self.wrong > 0))
        return accepted, wrong


@dataclass(frozen=True)
class PartBounds:
    """What is certified.

    Attributes:
        thresholds: Of each kind that has a certificate. The others are held back.
        threshold: The one that the kinds without a risk of their own share, or else another's.
        too_often: The kinds that are held back as they are wrong too often.
        whole_threshold: A document whose parts all pass, and are within this, is accepted whole.
        more_needed: If nothing is certified, about how many more documents it takes, if any do.
    """

    thresholds: dict[str, float]
    threshold: float | None = None
    too_often: Sequence[str] = ()
    whole_threshold: float | None = None
    more_needed: int | None = None

    def accepts(self, sample: PartSample) -> Flags:
        """Find the parts that pass."""
        limits = [self.thresholds.get(kind, -np.inf) for kind in sample.kind.tolist()]
        return np.asarray(sample.scores <= limits)

    def accepts_whole(self, sample: PartSample) -> Flags:
        """Find the documents that pass whole."""
        limit = -np.inf if self.whole_threshold is None else self.whole_threshold
        passing = self.accepts(sample) & (sample.scores <= limit)
        return np.asarray((sample.count(passing) > 0) & (sample.count(~passing) == 0))


def certify_parts(
    sample: PartSample,
    risk: float,
    delta: float,
    *,
    own_risks: Mapping[str, float] = {},
    whole_risk: float | None = None,
    next_delta: float | None = None,
) -> PartBounds:
    """Certify thresholds on parts, and one on whole documents.

    There are three certificates, each false with a probability of at most `delta`: for the kinds
    that share `risk`, for those in `own_risks`, and for whole documents.

    Args:
        own_risks: Kinds that are certified one by one. A risk of 0 holds its kind back.
        whole_risk: By default `risk`. With 1, any document whose parts all pass is accepted.
        next_delta: What a larger sample would be tested at, for `more_needed`.

    >>> document, kind = np.arange(200) // 2, np.array(["date", "total"] * 100)
    >>> misread = np.arange(200) % 4 == 0  # every other date, and with no doubt
    >>> sample = PartSample(document, kind, np.zeros(200), misread * 1.0, misread[::2] * 1.0)
    >>> found = certify_parts(sample, risk=0.05, delta=0.1)
    >>> [*found.thresholds], found.too_often, found.whole_threshold
    (['total'], ['date'], None)
    """
    labelled = sample.only(~np.isnan(sample.wrong))
    pairs = {*zip(labelled.kind.tolist(), labelled.document.tolist(), strict=True)}
    names, counts = np.unique([kind for kind, _ in pairs], return_counts=True)
    known: list[str] = names[counts >= FEWEST_LABELS].tolist()

    shared = _Kinds(sample, [kind for kind in known if kind not in own_risks], risk, delta)
    for held in shared.choices:
        if (threshold := shared.certify(held)) is not None:
            break
    thresholds = {k: threshold for k in shared.kinds if threshold is not None and k not in held}
    tested_alone = [kind for kind in known if own_risks.get(kind)]
    for kind in tested_alone:
        alone = _Kinds(sample, [kind], own_risks[kind], delta / len(tested_alone))
        if (own := alone.certify([])) is not None:
            thresholds[kind] = own
    found = PartBounds(thresholds, next(iter(thresholds.values()), None), held)
    if not thresholds:
        later = replace(shared, delta=next_delta or delta)
        rare = max(FEWEST_LABELS - len(sample), 0) or None
        return replace(found, more_needed=later.more_needed(held) or rare)
    level = delta * shared.share_of_delta(held)
    return replace(found, whole_threshold=_certify_whole(sample, found, whole_risk or risk, level))


def _certify_whole(
    sample: PartSample, parts: PartBounds, risk: float, delta: float
) -> float | None:
    """Score a document by its worst part, and test it as one answer."""
    if risk >= 1:
        return max(parts.thresholds.values())
    # Below the least of the parts' thresholds, which of them were certified makes no difference.
    passing = parts.accepts(sample) & (sample.scores <= min(parts.thresholds.values()))
    worst = np.full(len(sample), -np.inf)
    np.maximum.at(worst, sample.document, np.where(passing, sample.scores, np.inf))
    worst[np.isnan(sample.whole_wrong) | np.isinf(worst)] = np.inf
    threshold = betting.certify_threshold(worst, sample.whole_wrong, risk, delta)
    return None if threshold is None else min(threshold, *parts.thresholds.values())


def _binomial_tail(errors: Floats, trials: Floats, rate: Floats | float) -> Floats:
    """Return the chance of so many errors or more. Shares of an error count too."""
    from scipy.special import betainc

    return np.where(errors > 0, betainc(np.maximum(errors, 1e-9), trials - errors + 1, rate), 1.0)


def _stakes(accepted: Floats, risk: float, delta: float) -> Floats:
    """Stake more where documents have many parts, as their shares of errors vary less."""
    documents = np.maximum(np.count_nonzero(accepted, axis=0), 1)
    lumpiness = np.nan_to_num(ratio(np.ones_like(accepted), accepted)).sum(0) / documents
    variance = risk * (1 - risk) * (_TOGETHER + (1 - _TOGETHER) * lumpiness)
    boldest = (0.99 - 0.2 * lumpiness) / (1 - risk)
    return np.asarray(np.minimum(np.sqrt(-2 * math.log(delta) / (variance * documents)), boldest))


def _pooled_within(accepted: Floats, wrong: Floats, risk: float, delta: float) -> Flags:
    """Tell if the errors are within the risk also when each part weighs the same.

    The bet weighs each document the same, which would let long ones hide their errors.
    """
    from scipy.special import ndtri

    total = np.maximum(accepted.sum(0), 1)
    rate = wrong.sum(0) / total
    spread = np.sqrt(((wrong - rate * accepted) ** 2).sum(0)) / total
    return np.asarray(rate + max(-ndtri(delta), 0) * spread <= risk)


@dataclass(frozen=True)
class _Kinds:
    """Kinds that share a threshold and a risk, and of which some may be held back."""

    sample: PartSample
    kinds: list[str]
    risk: float
    delta: float

    @cached_property
    def _rungs(self) -> tuple[Floats, Floats]:
        return betting.threshold_ladder(self.sample.scores[self.sample.of_kinds(self.kinds)])

    @cached_property
    def _by_kind(self) -> tuple[Floats, Floats]:
        """The documents with an accepted part, and their summed losses, by [kind, rung]."""
        documents, losses = np.zeros((2, len(self.kinds), len(self._rungs[0])))
        for place, kind in enumerate(self.kinds):
            accepted, wrong = self.sample.only(self.sample.kind == kind).tally(self._rungs[0])
            documents[place] = np.count_nonzero(accepted, axis=0)
            losses[place] = np.nansum(ratio(wrong, accepted), axis=0)
        return documents, losses

    @cached_property
    def _too_often(self) -> Flags:
        documents, losses = self._by_kind
        return _binomial_tail(losses, documents, self.risk) < _TOO_OFTEN

    @property
    def _start(self) -> int:
        """The strict rung at which most of δ enters the ladder."""
        return int(self._rungs[1].argmax())

    @property
    def choices(self) -> list[list[str]]:
        """The kinds to hold back: all that are over the risk, or else those that clearly are."""
        if len(self.kinds) < 2 or not len(self._rungs[0]):
            return [[]]
        documents, losses = (each[:, self._start] for each in self._by_kind)
        over, clearly = losses > self.risk * documents, self._too_often[:, self._start]
        return [np.array(self.kinds)[each].tolist() for each in (over, over & clearly)]

    def share_of_delta(self, held: list[str]) -> float:
        """Return the share of δ for a set of kinds to hold back. Over all sets it adds up to 1."""
        if len(self.kinds) < 2:
            return 1.0
        if not (chosen := len(set(held) - self._no_choice())):
            return _ALL_KINDS
        share = (1 - _ALL_KINDS - _NO_CHOICE) / (chosen * (chosen + 1))
        return max(math.exp(math.log(share) - math.log(math.comb(len(self.kinds), chosen))), 1e-300)

    def _no_choice(self) -> set[str]:
        """Find the kinds that are wrong so often that any other sample would hold them back too.

        A rate is fixed for each kind, above which a kind is all but never kept. One that is below
        that rate all but never looks as bad as these do.
        """
        from scipy.special import betaincinv

        if not len(self._rungs[0]):
            return set()
        documents, losses = (each[:, self._start] for each in self._by_kind)
        chance = _NO_CHOICE * self.delta / len(self.kinds)
        counts = np.arange(documents.max() + 1)
        tails = _binomial_tail(counts[:, None], np.maximum(documents, counts[:, None]), self.risk)
        most_kept = ((tails >= _TOO_OFTEN) & (counts[:, None] <= documents)).sum(0) - 1
        rate = betaincinv(most_kept + 1, np.maximum(documents - most_kept, 1e-9), 1 - chance)
        return set(np.array(self.kinds)[_binomial_tail(losses, documents, rate) < chance].tolist())

    def _kept(self, held: list[str]) -> tuple[Floats, Floats, Flags]:
        """Tally the other kinds, and find the rungs at which none of those is too often wrong."""
        kept = self.sample.of_kinds(set(self.kinds) - set(held))
        accepted, wrong = self.sample.only(kept).tally(self._rungs[0])
        return accepted, wrong, np.asarray(~self._too_often[~np.isin(self.kinds, held)].any(0))

    def certify(self, held: list[str]) -> float | None:
        """Find the most lenient threshold for the kinds that are not `held`."""
        (thresholds, shares), delta = self._rungs, self.delta * self.share_of_delta(held)
        accepted, wrong, is_fair = self._kept(held)
        stakes = _stakes(accepted, self.risk, delta)
        ladder = Ladder(accepted > 0, ratio(wrong, accepted), shares, self.risk, delta, stakes)
        passed = ladder.passed & is_fair & _pooled_within(accepted, wrong, self.risk, self.delta)
        return float(thresholds[passed][-1]) if passed.any() else None

    def more_needed(self, held: list[str]) -> int | None:
        """Estimate how many more documents certify, if these rates hold."""
        accepted, wrong, is_fair = self._kept(held)
        levels = self.delta * self.share_of_delta(held) * self._rungs[1]
        margins = np.nan_to_num(self.risk - ratio(wrong, accepted))
        rungs = is_fair & (levels > 0) & (wrong.sum(0) < self.risk * accepted.sum(0))
        stakes = np.linspace(0.02, 1, 50)[:, None] * _stakes(accepted, self.risk, self.delta)
        gains = np.max([np.log1p(stake * margins).sum(0) for stake in stakes], axis=0)
        if not (rungs := rungs & (gains > 0)).any():
            return None
        times = (-np.log(levels[rungs]) / gains[rungs]).min()
        return max(math.ceil(len(self.sample) * (times - 1)), 1 + len(self.sample) // 10)
