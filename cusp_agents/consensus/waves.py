"""Sampling in waves: stopping once more draws are unlikely to change the winner."""

from math import comb

from cusp_agents.plans import RoundPlan
from cusp_agents.records import Round
from cusp_agents.scenario import Scenario

CONFIDENCE = 0.85


def wave_sizes(scenario: Scenario, plan: RoundPlan) -> list[int]:
    """How many samples each subagent has given after each wave. The last is `samples`."""
    samples = plan.samples or scenario.samples
    return [*(size for size in plan.waves if scenario.min_valid <= size < samples), samples]


def is_settled(round_: Round) -> bool:
    """Whether the leading class very likely leads the runner-up in the long run too.

    With a flat prior, the leader's share of the two is Beta(first + 1, second + 1), and the
    chance that it is above a half is a binomial tail.
    """
    if round_.scores is None:
        return False
    valid = sum(sum(opinion.counts) for opinion in round_.opinions if opinion.counted)
    first, second, *_ = (round(share * valid) for share in sorted([*round_.pool, 0], reverse=True))
    trials = first + second + 1
    return bool(sum(comb(trials, wins) for wins in range(first + 1)) / 2**trials >= CONFIDENCE)
