"""Making a round from the subagents' samples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cusp_agents.consensus.clustering import cluster
from cusp_agents.consensus.explain import explain
from cusp_agents.judges.base import Judge
from cusp_agents.metrics.ranking import Floats
from cusp_agents.pooling import Pooled, conflict_floor, pool_counts
from cusp_agents.records import ClassRule, Comparing, Opinion, Round, Sample, Scores
from cusp_agents.replies.comparison import group_same
from cusp_agents.scenario import Scenario, ScoreSettings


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
        """The policy that a scenario sets."""
        judge = scenario.judge
        return cls(scenario.min_valid, scenario.normalize, judge.compare, judge.classes)


def _enough(opinion: Opinion, policy: Policy) -> bool:
    if opinion.distribution is not None:
        return any(opinion.distribution)
    valid = sum(sample.status == "ok" for sample in opinion.samples)
    return valid >= max(1, min(policy.min_valid, len(opinion.samples)))


def with_counts(opinion: Opinion, classes: int, policy: Policy) -> Opinion:
    """`opinion` with its samples counted by class, and whether it is among the K."""
    counts = [0] * classes
    for sample in opinion.samples:
        if sample.status == "ok" and sample.class_index is not None:
            counts[sample.class_index] += 1
    counted = _enough(opinion, policy)
    reason = next((s.error or s.status for s in opinion.samples if s.status != "ok"), "no samples")
    error = opinion.error or (None if counted else reason)
    return opinion.model_copy(update={"counts": counts, "counted": counted, "error": error})


async def cluster_round(
    opinions: Sequence[Opinion], judge: Judge | None, context: str, policy: Policy
) -> Round:
    """A round whose free-form samples are in their classes, not yet counted or pooled."""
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
    for (row, column), label, member in zip(places, found.labels, found.joined_by, strict=True):
        placed = {"class_index": label, "joined_by": member}
        lost = {"status": "unjudged", "error": "the judge failed, so its class is unknown"}
        samples[row][column] = samples[row][column].model_copy(
            update=lost if label is None else placed
        )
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


def _unclustered(sample: Sample) -> Sample:
    """The sample as it was before any judge saw it, so that a round can be formed again."""
    if sample.class_index is None and sample.status != "unjudged":
        return sample
    return Sample(text=sample.text, claim=sample.claim)


def _scores(pooled: Pooled, opinions: Sequence[Opinion], options: int | None) -> Scores:
    counted = [opinion for opinion in opinions if opinion.counted]
    floor = p_value = None
    # Shuffling tells nothing of exact opinions, or when every model has a single sample.
    sampled = all(opinion.distribution is None for opinion in counted)
    if sampled and 1 < len(counted) < sum(sum(opinion.counts) for opinion in counted):
        floor, p_value = conflict_floor([opinion.counts for opinion in counted], options)
    return Scores(
        uncertainty=float(pooled.uncertainty),
        conflict=float(pooled.conflict),
        entropy_bits=float(pooled.entropy_bits),
        jsd_bits=float(pooled.jsd_bits),
        vote_entropy=float(pooled.vote_entropy),
        vote_conflict=float(pooled.vote_conflict),
        naive=float(pooled.naive),
        mean_se=float(pooled.mean_se),
        max_se=float(pooled.max_se),
        weighted_uncertainty=float(pooled.weighted_uncertainty),
        models=int(pooled.models),
        classes=int(pooled.classes),
        conflict_floor=floor,
        conflict_p=p_value,
    )


def score_round(round_: Round, policy: Policy, *, multiple_choice: bool) -> Round:
    """Count, pool and explain a round whose samples are in their classes already."""
    classes = len(round_.classes)
    opinions = [with_counts(opinion, classes, policy) for opinion in round_.opinions]
    options = classes if multiple_choice and policy.normalize == "options" else None
    started = time.perf_counter()
    pooled = pool_counts(np.reshape([o.mass for o in opinions], (len(opinions), classes)), options)
    winner, uncertainty, _ = int(pooled.winner), pooled.uncertainty, pooled.conflict
    seconds = time.perf_counter() - started
    scored = not np.isnan(uncertainty)
    round_ = round_.model_copy(
        update={
            "multiple_choice": multiple_choice,
            "opinions": opinions,
            "pool": pooled.pool.tolist() if scored else [],
            "winner": winner if scored else None,
            "scores": _scores(pooled, opinions, options) if scored else None,
            "pooling_seconds": seconds,
        }
    )
    return explain(round_)


async def form_round(
    opinions: Sequence[Opinion],
    *,
    choices: Sequence[str] = (),
    judge: Judge | None = None,
    context: str = "",
    policy: Policy = Policy(),
    planned: Sequence[str] = (),
) -> Round:
    """Cluster the opinions' claims with `judge`, then count, pool and explain.

    With `choices`, the options are the classes and each sample has its `class_index` already.
    A `planned` member without an opinion degrades the round.
    """
    if choices:
        round_ = Round(classes=list(choices), opinions=list(opinions))
    else:
        round_ = await cluster_round(opinions, judge, context, policy)
    round_ = round_.model_copy(update={"planned": list(planned)})
    return score_round(round_, policy, multiple_choice=bool(choices))


def align_classes(rounds: Sequence[Round]) -> tuple[list[str], list[Floats]]:
    """List the classes of all these rounds, with a matrix that takes each round's to those."""
    if len(rounds) == 1 or all(round_.multiple_choice for round_ in rounds):
        return rounds[0].classes, [np.eye(len(rounds[0].classes))] * len(rounds)
    first = group_same(text for round_ in rounds for text in round_.classes)
    classes = list(dict.fromkeys(first.values()))
    places = [[classes.index(first[text]) for text in round_.classes] for round_ in rounds]
    return classes, [np.eye(len(classes))[each] for each in places]
