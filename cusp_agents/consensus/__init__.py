"""From samples to a scored, explained round and the team's answer: cluster, count, pool."""

from cusp_agents.consensus.aggregation import (
    Aggregator,
    EntropyWeightedPool,
    FittedPool,
    RoundWeightedPool,
    UniformPool,
    create_aggregator,
)
from cusp_agents.consensus.api import PoolResult, apool, pool
from cusp_agents.consensus.rounds import Policy, form_round, score_round

__all__ = [
    "Aggregator",
    "EntropyWeightedPool",
    "FittedPool",
    "Policy",
    "PoolResult",
    "RoundWeightedPool",
    "UniformPool",
    "apool",
    "create_aggregator",
    "form_round",
    "pool",
    "score_round",
]
