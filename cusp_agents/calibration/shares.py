"""A count and its share, with an interval."""

import numpy as np

from cusp_agents.metrics.ranking import Floats
from cusp_agents.records import Record


class Share(Record):
    """`count` of `total`, with the 95% interval of that share."""

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int, inflation: float = 1) -> "Share":
        """Add the exact interval to a count, or that of a sample `inflation` times smaller."""
        from scipy.special import betaincinv

        hits, misses = count / inflation, (total - count) / inflation
        low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
        high = betaincinv(hits + 1, misses, 0.975) if misses else 1.0
        return cls(count=count, total=total, low=low, high=high)

    @classmethod
    def of_parts(cls, counts: Floats, totals: Floats) -> "Share":
        """Add up each document's count. The interval widens as far as parts go together."""
        count, total = int(counts.sum()), int(totals.sum())
        if count in (0, total):
            return cls.of(count, total, max(total, 1) / max(int(np.count_nonzero(totals)), 1))
        share = count / total
        variance = float(((counts - share * totals) ** 2).sum())
        return cls.of(count, total, max(variance / (count * (1 - share)), 1))
