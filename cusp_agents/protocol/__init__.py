"""What each role is asked in a round, and how its replies are read. It knows no graph."""

from cusp_agents.plans import Condition, Plan, RoundPlan
from cusp_agents.protocol.client import RoleClient
from cusp_agents.records import Slot
from cusp_agents.replies.evidence import read_instruction
from cusp_agents.scenario.prompts import Prompt

__all__ = ["Condition", "Plan", "Prompt", "RoleClient", "RoundPlan", "Slot", "read_instruction"]
