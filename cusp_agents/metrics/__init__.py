"""How well a score finds wrong answers.

A higher score means less trust. `wrong` holds True (or 1) for each wrong answer. Scores within
1e-12 of each other are tied, so that float error decides nothing, and no result depends on the
order of the rows. Give an answer that has no score `math.inf` to have it rejected first.
"""

from cusp_agents.metrics.scoring import auarc, auroc, interval, rejection_curve

__all__ = ["auarc", "auroc", "interval", "rejection_curve"]
