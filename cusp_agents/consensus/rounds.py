"""Making a round from the subagents' samples, and telling when it has enough of them."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Literal

import numpy as np

from cusp_agents.consensus.clustering import cluster
from cusp_agents.consensus.explain import explain
from cusp_agents.judges.base import Judge
from cusp_agents.metrics.ranking import Floats
from cusp_agents.plans import RoundPlan
from cusp_agents.pooling import conflict_floor, pool_counts
from cusp_agents.records import ClassRule, Comparing, Opinion, Round, Sample, Scores
from cusp_agents.replies.comparison import group_same
from cusp_agents.scenario import Scenario, ScoreSettings

# The fields of `Scores` that `Pooled` has under the same names.
_SIGNALS = [name for name in Scores.model_fields if name not in ("conflict_floor", "conflict_p")]
CONFIDENCE = 0.85  # from which a round is settled
# For an adaptive round. Samples that confirm an agreement rank errors better than those that decide
# a split, whose doubt is high either way; so its first wave is large, and its confidence low.
_ADAPTIVE_CONFIDENCE = 0.7
_FEWEST_SAMPLES = 6


@dataclass(frozen=True)
class Policy:
    """How samples become a score.

    Attributes:
        min_valid: A subagent with fewer valid samples is not counted, unless all of its are valid.
        normalize: For multiple choice, divide by the log of J or of the number of options.
        compare: Have the judge group all samples at once, if it can, or compare a sample with every
            member of a class, or with its representative alone.
        classes: Compare free-form samples as values, or by the paper's literal rule.
    """

    min_valid: int = 1
    normalize: Literal["classes", "options"] = "classes"
    compare: Comparing = "together"
    classes: ClassRule = "values"

    @classmethod
    def of(cls, scenario: Scenario | ScoreSettings) -> "Policy":
        """Read the policy that a scenario sets."""
        judge = scenario.judge
        return cls(scenario.min_valid, scenario.normalize, judge.compare, judge.classes)


def _enough(opinion: Opinion, policy: Policy) -> bool:
    if opinion.distribution is not None:
        return any(opinion.distribution)
    valid = [sample.status for sample in opinion.samples].count("ok")
    return valid >= max(1, min(policy.min_valid, len(opinion.samples)))


def with_counts(opinion: Opinion, classes: int, policy: Policy) -> Opinion:
    """Count an opinion's samples by class, and mark whether it is among the K."""
    counts = [0] * classes
    for sample in opinion.samples:
        if sample.status == "ok" and sample.class_index is not None:
            counts[sample.class_index] += 1
    counted = _enough(opinion, policy)
    error = opinion.error
    if not (error or counted):
        faults = (s.error or s.status for s in opinion.samples if s.status != "ok")
        error = next(faults, "no samples")
    return opinion.model_copy(update={"counts": counts, "counted": counted, "error": error})


async def cluster_round(
    opinions: Sequence[Opinion], judge: Judge | None, context: str, policy: Policy
) -> Round:
    """Sort free-form samples into classes, in a round that is not yet counted or pooled."""
    samples = [[_unclustered(sample) for sample in opinion.samples] for opinion in opinions]
    places = [
        (row, column)
        for row, opinion in enumerate(opinions)
        if _enough(opinion.model_copy(update={"samples": samples[row]}), policy)
        for column, sample in enumerate(samples[row])
        if sample.status == "ok"
    ]
    found = await cluster(
        [samples[row][column].claim or "" for row, column in places],
        judge,
        context,
        comparing=policy.compare,
        rule=policy.classes,
    )
    copies: dict[tuple[object, ...], Sample] = {}  # equal replies share a record
    for (row, column), label, member in zip(places, found.labels, found.joined_by, strict=True):
        sample = samples[row][column]
        key = (*vars(sample).values(), label, member)
        if key not in copies:
            copies[key] = _place(sample, label, member)
        samples[row][column] = copies[key]
    return Round(
        classes=found.representatives,
        opinions=[
            opinion.model_copy(update={"samples": row})
            for opinion, row in zip(opinions, samples, strict=True)
        ],
        verdicts=found.verdicts,
        failed_verdicts=found.failed_verdicts,
        judge_error=found.judge_error,
    )


def _place(sample: Sample, label: int | None, joined_by: str | None) -> Sample:
    if label is None:
        error = "the judge failed, so its class is unknown"
        return sample.model_copy(update={"status": "unjudged", "error": error})
    return sample.model_copy(update={"class_index": label, "joined_by": joined_by})


def _unclustered(sample: Sample) -> Sample:
    """The sample as it was before any judge saw it, so that a round can be formed again."""
    if sample.class_index is None and sample.status != "unjudged":
        return sample
    return Sample(text=sample.text, claim=sample.claim)


async def count_round(
    opinions: Sequence[Opinion],
    *,
    choices: Sequence[str] = (),
    judge: Judge | None = None,
    context: str = "",
    policy: Policy = Policy(),
    planned: Sequence[str] = (),
) -> Round:
    """Cluster the opinions' claims with `judge`, and count the samples in each class.

    With `choices`, the options are the classes and each sample has its `class_index` already.
    A `planned` member without an opinion degrades the round.
    """
    if choices:
        counted = [with_counts(opinion, len(choices), policy) for opinion in opinions]
        return Round(
            multiple_choice=True, classes=list(choices), planned=list(planned), opinions=counted
        )
    round_ = await cluster_round(opinions, judge, context, policy)
    counted = [with_counts(opinion, len(round_.classes), policy) for opinion in round_.opinions]
    return round_.model_copy(update={"planned": list(planned), "opinions": counted})


def _options(round_: Round, policy: Policy) -> int | None:
    """Return the number of options, where the signals are normalized by that."""
    return len(round_.classes) if round_.multiple_choice and policy.normalize == "options" else None


def pool_rounds(rounds: Sequence[Round], policy: Policy) -> list[Round]:
    """Add the pool, winner and scores to counted rounds. Those of one shape share an array."""
    by_shape: dict[tuple[int, int, int | None], list[int]] = defaultdict(list)
    for place, round_ in enumerate(rounds):
        by_shape[len(round_.opinions), len(round_.classes), _options(round_, policy)].append(place)
    results = list(rounds)
    for (members, classes, options), places in by_shape.items():
        started = time.perf_counter()
        mass = [[opinion.mass for opinion in rounds[place].opinions] for place in places]
        pooled = pool_counts(np.reshape(mass, (len(places), members, classes)), options)
        winners, pools = pooled.winner.tolist(), pooled.pool.tolist()
        signals = zip(*(getattr(pooled, name).tolist() for name in _SIGNALS), strict=True)
        seconds = (time.perf_counter() - started) / len(places)
        for place, winner, pool, values in zip(places, winners, pools, signals, strict=True):
            found: dict[str, object] = {"pool": [], "winner": None, "scores": None}
            if winner >= 0:
                scores = Scores(**dict(zip(_SIGNALS, values, strict=True)))
                found = {"pool": pool, "winner": winner, "scores": scores}
            results[place] = rounds[place].model_copy(update=found | {"pooling_seconds": seconds})
    return results


def examine_round(round_: Round, policy: Policy) -> Round:
    """Test a pooled round's conflict against chance, and explain the round in words."""
    counted = [opinion for opinion in round_.opinions if opinion.counted]
    # Shuffling tells nothing of exact opinions, or when every model has a single sample.
    sampled = all(opinion.distribution is None for opinion in counted)
    if round_.scores and sampled and 1 < len(counted) < sum(sum(o.counts) for o in counted):
        floor, p_value = conflict_floor([o.counts for o in counted], _options(round_, policy))
        scores = round_.scores.model_copy(update={"conflict_floor": floor, "conflict_p": p_value})
        round_ = round_.model_copy(update={"scores": scores})
    return explain(round_)


def score_round(round_: Round, policy: Policy, *, multiple_choice: bool) -> Round:
    """Count, pool and explain a round whose samples are in their classes already."""
    opinions = [with_counts(opinion, len(round_.classes), policy) for opinion in round_.opinions]
    counted = round_.model_copy(update={"multiple_choice": multiple_choice, "opinions": opinions})
    [pooled] = pool_rounds([counted], policy)
    return examine_round(pooled, policy)


async def form_round(
    opinions: Sequence[Opinion],
    *,
    choices: Sequence[str] = (),
    judge: Judge | None = None,
    context: str = "",
    policy: Policy = Policy(),
    planned: Sequence[str] = (),
) -> Round:
    """Do what `count_round` does, then pool the round and explain it."""
    counted = await count_round(
        opinions, choices=choices, judge=judge, context=context, policy=policy, planned=planned
    )
    [pooled] = pool_rounds([counted], policy)
    return examine_round(pooled, policy)


def align_classes(rounds: Sequence[Round]) -> tuple[list[str], list[Floats]]:
    """List the classes of all these rounds, with a matrix that takes each round's to those."""
    if len(rounds) == 1 or all(round_.multiple_choice for round_ in rounds):
        return rounds[0].classes, [np.eye(len(rounds[0].classes))] * len(rounds)
    first = group_same(text for round_ in rounds for text in round_.classes)
    classes = list(dict.fromkeys(first.values()))
    places = [[classes.index(first[text]) for text in round_.classes] for round_ in rounds]
    return classes, [np.eye(len(classes))[each] for each in places]


def wave_sizes(scenario: Scenario, plan: RoundPlan) -> list[int]:
    """List how many samples each subagent has given after each wave. The last is `samples`."""
    samples = plan.samples or scenario.samples
    return [*(size for size in plan.stops if scenario.min_valid <= size < samples), samples]


def is_settled(round_: Round) -> bool:
    """Say whether the leading class very likely leads the runner-up in the long run too.

    With a flat prior, the leader's share of the two is Beta(first + 1, second + 1), and the
    chance that it is above a half is a binomial tail.
    """
    if round_.scores is None:
        return False
    valid = sum(sum(opinion.counts) for opinion in round_.opinions if opinion.counted)
    return _chance_of_leading(round_.pool, valid) >= CONFIDENCE


def _chance_of_leading(pool: Sequence[float], valid: int) -> float:
    first, second, *_ = (round(share * valid) for share in sorted([*pool, 0], reverse=True))
    trials = first + second + 1
    return float(sum(comb(trials, wins) for wins in range(first + 1)) / 2**trials)


def has_drawn_enough(round_: Round, plan: RoundPlan) -> bool:
    """Say whether a round may stop after the wave that it has just had.

    An adaptive round goes on while it is degraded, or while any of an object's fields is unsettled.
    """
    if not plan.adaptive:
        return is_settled(round_)
    if all(opinion.distribution is not None for opinion in round_.opinions):
        return True
    parts = [part for part in round_.fields.values() if part.scores] or [round_]
    return not round_.health.degraded and all(map(_is_settled_on_enough, parts))


def _is_settled_on_enough(round_: Round) -> bool:
    """An exact opinion weighs as much in the pool as a sampled one, so it counts as many."""
    counted = [opinion for opinion in round_.opinions if opinion.counted]
    sampled = [sum(opinion.counts) for opinion in counted if opinion.distribution is None]
    valid = sum(sampled) + max(sampled, default=0) * (len(counted) - len(sampled))
    return (
        valid >= _FEWEST_SAMPLES and _chance_of_leading(round_.pool, valid) >= _ADAPTIVE_CONFIDENCE
    )
