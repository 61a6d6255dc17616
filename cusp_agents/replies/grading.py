"""Being removed: import from the modules below."""

from cusp_agents.parts.grading import assess, grade, graded
from cusp_agents.replies.short_answers import read_answer

__all__ = ["assess", "grade", "graded", "read_answer"]
