"""The one comparison behind classes, fields and grades."""

from enum import Enum

from cusp_agents.replies.short_answers import gist
from cusp_agents.replies.values import same, value_of

# Raise this with any change that can move an answer to another class or grade. Gates record it.
RULES_VERSION = 2


class Match(Enum):
    """What rules can say about two answers. A judge may overrule only `CANNOT_TELL`."""

    SAME = "same"
    DIFFERENT = "different"
    CANNOT_TELL = "cannot tell"


def compare(a: str, b: str, question: str = "") -> Match:
    """Compare two answers to `question`."""
    verdict = same(value_of(gist(a, question)), value_of(gist(b, question)))
    return {True: Match.SAME, False: Match.DIFFERENT, None: Match.CANNOT_TELL}[verdict]
