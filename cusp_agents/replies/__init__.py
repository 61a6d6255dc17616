"""Reading what a model wrote: an option, a claim or a short answer. See `docs/answers.md`."""

from cusp_agents.replies.choices import read_choice
from cusp_agents.replies.mentions import LETTERS

__all__ = ["LETTERS", "read_choice"]
