"""A fitted gate: its file, its score and its decisions."""

import math
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, ValidationError

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.records import Decision, Record, StoredSettings, Trace
from cusp_agents.scenario import Scenario
from cusp_agents.scenario.identity import Essentials, differences, essentials
from cusp_agents.signals import Over, find_signal
from cusp_agents.store.files import replace_file
from cusp_agents.support.validation import describe

GATE_FORMAT = 1
COMBINED = "combined"


def gate_identity(scenario: Scenario, prompts: dict[str, str]) -> Essentials:
    """What a gate is tied to: all that shapes the scores, but not the questions or the seed."""
    return {"subagents": ""} | {
        key: value
        for key, value in essentials(scenario, prompts).items()
        if key == "data.max_image_side" or key.split(".")[0] not in ("data", "gate", "seed")
    }


class Logistic(Record):
    """A map from signals to the probability that the answer is wrong."""

    intercept: float
    weights: dict[str, float]

    def __call__(self, values: dict[str, float]) -> float:
        odds = self.intercept + sum(weight * values[name] for name, weight in self.weights.items())
        return 0.5 + 0.5 * math.tanh(odds / 2)


class Gate(Record):
    """Accepts an answer whose score is at most `threshold`.

    Attributes:
        signal: A signal's name, or "combined" for the probability that `error_map` gives.
        risk: With probability 1 - `delta`, at most this share of accepted answers is wrong.
        adaptive: Decide after each round from `from_round` on, and stop at the first acceptance.
        scenario: The settings that the guarantee holds for; empty for a run of `cusp score`.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = GATE_FORMAT
    signal: str
    over: Over = "mean"
    threshold: float
    error_map: Logistic
    risk: float
    delta: float
    adaptive: bool = False
    from_round: int = 0
    scenario: StoredSettings = {}

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a gate file."""
        remedy = "make one with `cusp calibrate RUN --risk 0.1`"
        try:
            with Path(path).open("rb") as file:
                data = file.read(limits.SCENARIO_BYTES)
            gate = cls.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise ScenarioError(
                f"cannot read the gate {path} ({error.strerror}): {remedy}"
            ) from None
        except ValidationError as error:
            raise ScenarioError(f"{path} is not a gate ({describe(error)}): {remedy}") from None
        if gate.format_version > GATE_FORMAT:
            raise ScenarioError(f"{path} is from a later release: upgrade cusp-agents")
        return gate

    def save(self, path: str | Path) -> None:
        """Write the gate file."""
        replace_file(Path(path), f"{self.model_dump_json(indent=2)}\n".encode())

    def check(self, scenario: Scenario, prompts: dict[str, str]) -> None:
        """Refuse a scenario other than the one that the gate was fitted on."""
        if not self.scenario:
            raise ScenarioError(
                "the gate was fitted on samples made elsewhere: calibrate on a run of this scenario"
            )
        if changed := differences(self.scenario, gate_identity(scenario, prompts), scenario):
            raise ScenarioError(
                f"the gate was fitted on another scenario ({changed}): calibrate again on this one"
            )

    def assess(self, trace: Trace) -> tuple[float, float] | None:
        """The score and the probability of error; None without an answer or a signal."""
        found = {name: find_signal(name).value(trace, self.over) for name in self.error_map.weights}
        values = {name: value for name, value in found.items() if value is not None}
        if trace.answer is None or trace.answer.status != "ok" or len(values) < len(found):
            return None
        probability = self.error_map(values)
        return probability if self.signal == COMBINED else values[self.signal], probability

    def decide(
        self, trace: Trace, otherwise: Literal["abstain", "ask", "escalate"] = "abstain"
    ) -> Decision:
        """Accept the trace's answer, or do `otherwise`. No score is never accepted."""
        score, probability = self.assess(trace) or (None, None)
        accepted = score is not None and score <= self.threshold
        return Decision(
            action="answer" if accepted else otherwise,
            signal=self.signal,
            score=score,
            threshold=self.threshold,
            error_probability=probability,
            proposed=None if accepted else trace.answer,
        )
