"""Answer sets: the options that hold the right one with a stated probability."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from cusp_agents.errors import ScenarioError
from cusp_agents.records import Record, StoredSettings, Trace
from cusp_agents.store.identity import FlatSettings, RunIdentity
from cusp_agents.support.versioned import VersionedFile


def option_shares(trace: Trace) -> list[float] | None:
    """The options' probabilities in the team's own answer; None if failures make them untrusty."""
    answer = (trace.decision and trace.decision.proposed) or trace.answer
    if answer is None or answer.choice is None or trace.health.degraded:
        return None
    return answer.probabilities


class AnswerSets(Record, VersionedFile):
    """Keeps the likeliest option, and each whose probability is at least `threshold`.

    Attributes:
        risk: The most that the right option is missed, on average over questions like these.
        settings: What shaped the probabilities that it was calibrated on.
    """

    kind = "file of answer sets"
    made_by = "cusp calibrate RUN --sets"

    format_version: Literal[1] = 1
    threshold: float = Field(ge=0, le=1)
    risk: float = Field(gt=0, lt=1)
    groups: int
    data: str = ""
    settings: StoredSettings

    def check(self, settings: FlatSettings) -> None:
        """Refuse settings other than those that the guarantee holds for."""
        if changed := RunIdentity(self.settings).compare(RunIdentity(settings)).setup:
            raise ScenarioError(
                f"the answer sets were calibrated under other settings ({changed}): calibrate again"
            )

    def among(self, options: Sequence[str], shares: Sequence[float] | None) -> list[str]:
        """The set, likeliest first. Without probabilities no option is ruled out."""
        if not shares:
            return list(options)
        order = sorted(range(len(options)), key=lambda option: -shares[option])
        least = min(self.threshold, max(shares))
        return [options[option] for option in order if shares[option] >= least]

    def __call__(self, trace: Trace) -> list[str]:
        """The set of a question."""
        return self.among(trace.question.choices, option_shares(trace))
