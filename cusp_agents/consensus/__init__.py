"""From samples to a scored, explained round: cluster, count, pool."""

from cusp_agents.consensus.api import PoolResult, apool, pool
from cusp_agents.consensus.rounds import Policy, form_round, score_round

__all__ = ["Policy", "PoolResult", "apool", "form_round", "pool", "score_round"]
