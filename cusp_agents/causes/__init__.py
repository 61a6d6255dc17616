"""Who lost a wrong answer, told from its record. `docs/evaluation.md` gives the rules."""

from cusp_agents.causes.kinds import CAUSES, Cause, CauseKind
from cusp_agents.causes.rules import cause_of

__all__ = ["CAUSES", "Cause", "CauseKind", "cause_of"]
