"""Reading an option from what a model wrote. `docs/data.md` gives the rules."""

from cusp_agents.choices.mentions import LETTERS
from cusp_agents.choices.reading import read_choice

__all__ = ["LETTERS", "read_choice"]
