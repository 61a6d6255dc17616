"""The mathematics of pooling, in numpy alone."""

from cusp_agents.pooling.floor import conflict_floor
from cusp_agents.pooling.pooled import Pooled, pool_counts

__all__ = ["Pooled", "conflict_floor", "pool_counts"]
