"""Being removed: import from the modules below."""

from cusp_agents.parts.scores import FieldScore, field_scores, field_traces

__all__ = ["FieldScore", "field_scores", "field_traces"]
