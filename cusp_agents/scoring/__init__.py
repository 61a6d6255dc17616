"""Pooling samples that were made elsewhere. `docs/data.md` describes the file."""

from cusp_agents.scenario import ScoreSettings
from cusp_agents.scoring.samples import Malformed, SamplesFile
from cusp_agents.scoring.scorer import Scored, Totals, score_samples

__all__ = ["Malformed", "SamplesFile", "ScoreSettings", "Scored", "Totals", "score_samples"]
