"""The settings that may differ from one call of a graph to the next."""

from langgraph.runtime import get_runtime
from pydantic import Field

from cusp_agents.errors import InputError
from cusp_agents.plans import Samples
from cusp_agents.scenario.specs import Scenario, Temperature
from cusp_agents.support.validation import Settings


class CallSettings(Settings):
    """The built graphs' `context_schema`. A server's clients set it, so it grants no access."""

    choices: list[str] = Field([], description="The options, where the input has none.")
    hint: str = Field("", description="Context for the question, where the input has none.")
    samples: Samples | None = Field(None, description="For each subagent and round.")
    temperature: Temperature | None = Field(None, description="Of the samples.")
    seed: int | None = Field(None, description="From which each draw's seed comes.")

    def changes(self, scenario: Scenario) -> dict[str, float]:
        """The keys of `scenario` that this call sets to another value."""
        if self.samples is not None and self.samples < scenario.min_valid:
            raise InputError(f"samples is below min_valid ({scenario.min_valid}): raise it")
        given = {"samples": self.samples, "temperature": self.temperature, "seed": self.seed}
        return {k: v for k, v in given.items() if v is not None and v != getattr(scenario, k)}


_UNSET = CallSettings()


def call_settings() -> CallSettings:
    """Those of the call under way. A parent graph's context is its own affair."""
    try:
        context = getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # outside a graph
        return _UNSET
    return context if isinstance(context, CallSettings) else _UNSET


def in_call(scenario: Scenario) -> Scenario:
    """`scenario`, as the call under way has changed it."""
    changes = call_settings().changes(scenario)
    return scenario.model_copy(update=changes) if changes else scenario
