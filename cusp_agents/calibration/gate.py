"""A fitted gate: its file, its score and its decisions."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import ConfigDict

from cusp_agents.calibration.gate_fields import together
from cusp_agents.calibration.team_profile import Lineup, outside
from cusp_agents.consensus.api import PoolResult
from cusp_agents.errors import InputError, ScenarioError
from cusp_agents.records import Decision, ModelInfo, Question, Record, StoredSettings, Trace
from cusp_agents.replies.fielded import field_traces
from cusp_agents.replies.objects import kind_of
from cusp_agents.scenario import Scenario
from cusp_agents.signals import Over, find_signal
from cusp_agents.store.identity import FlatSettings, RunIdentity
from cusp_agents.store.migrations import violations_without_profile
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.versioned import VersionedFile

Otherwise = Literal["abstain", "ask", "escalate"]

GATE_FORMAT = 1
COMBINED = "combined"
SCORE_DIGITS = 10  # of the scores that a gate keeps

# Stored runs hold a gate's digest, so these lists may only grow, and only the second.
_DIGESTED = (
    *("format_version", "signal", "over", "threshold", "error_map", "risk", "delta"),
    *("adaptive", "from_round", "scenario"),
)
_DIGESTED_IF_SET = ("lineups", "code", "models", "scores", "fields")


def gate_identity(scenario: Scenario, prompts: dict[str, str]) -> FlatSettings:
    """What a gate is tied to: all that shapes the scores, but not the questions or the seed."""
    return RunIdentity.of(scenario, prompts).for_team_scores().settings


class Logistic(Record):
    """A map from signals to the probability that the answer is wrong."""

    intercept: float
    weights: dict[str, float]

    def __call__(self, values: dict[str, float]) -> float:
        odds = self.intercept + sum(weight * values[name] for name, weight in self.weights.items())
        return 0.5 + 0.5 * math.tanh(odds / 2)


class Gate(Record, VersionedFile):
    """Accepts an answer whose score is at most `threshold`.

    Attributes:
        signal: A signal's name, or "combined" for the probability that `error_map` gives.
        risk: With probability 1 - `delta`, at most this share of accepted answers is wrong.
        adaptive: Decide after each round from `from_round` on, and stop at the first acceptance.
        scenario: The settings that the guarantee holds for; empty for a run of `cusp score`.
        lineups: The members and the health that it holds for.
        code: With `models`, what made the calibration's draws.
        scores: Some of the calibration's, for `drift`. None is a question that it could not accept.
        fields: The fields of structured answers that it holds for, such as `items[].price`.
    """

    kind = "gate"
    made_by = "cusp calibrate RUN --risk 0.1"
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
    lineups: list[Lineup] = []
    code: dict[str, str] = {}
    models: list[ModelInfo] = []
    scores: list[float | None] = []
    fields: list[str] = []

    @property
    def digest(self) -> str:
        """A hash that ties a run to this gate."""
        values = self.model_dump(mode="json")
        names = [*_DIGESTED, *(name for name in _DIGESTED_IF_SET if values[name])]
        return fingerprint({name: values[name] for name in names})

    def check(self, scenario: Scenario, prompts: dict[str, str]) -> None:
        """Refuse a scenario other than the one that the gate was fitted on."""
        if not self.scenario:
            raise ScenarioError(
                "the gate was fitted on samples made elsewhere: calibrate on a run of this scenario"
            )
        now = RunIdentity.of(scenario, prompts).for_team_scores()
        if changed := RunIdentity(self.scenario).compare(now).setup:
            raise ScenarioError(
                f"the gate was fitted on another scenario ({changed}): calibrate again on this one"
            )

    def changes(self, code: Mapping[str, str], models: Sequence[ModelInfo]) -> list[str]:
        """What makes the draws now and did not in the calibration, as far as both are known."""
        then = RunIdentity(code=self.code, models=self.models)
        found = then.compare(RunIdentity(code=code, models=models)).drift
        return [f"since the gate was fitted, {change}" for change in found]

    def outside(self, trace: Trace) -> list[str]:
        """How a question's members and health fall outside those of the calibration."""
        return (
            outside(trace, self.lineups)
            if self.lineups
            else violations_without_profile(trace, self.scenario)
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
        self,
        trace: Trace | PoolResult,
        otherwise: Otherwise = "abstain",
    ) -> Decision:
        """Accept the answer of a trace, or of `pool`, or else do `otherwise` and say why."""
        trace = _as_trace(trace) if isinstance(trace, PoolResult) else trace
        if trace.answer is None or not (fields := field_traces(trace)):
            return self._decided(trace, otherwise, ["it is of fields"] * bool(self.fields))
        decisions = {
            name: self._decided(
                each,
                otherwise,
                ["it had no labels of this field"] * (kind_of(name) not in self.fields),
            )
            for name, each in fields.items()
        }
        whole = Decision(action=otherwise, signal=self.signal, score=None, threshold=self.threshold)
        return together(decisions, whole, trace.answer)

    def _decided(self, trace: Trace, otherwise: Otherwise, faults: list[str]) -> Decision:
        score, probability = self.assess(trace) or (None, None)
        reason = None
        if faults := faults or self.outside(trace):
            reason, probability = f"outside the gate's calibration: {'; '.join(faults)}", None
        elif score is None:
            reason = "there is no score"
        elif score > self.threshold:
            reason = "the score is above the threshold"
        return Decision(
            action=otherwise if reason else "answer",
            signal=self.signal,
            score=score,
            threshold=self.threshold,
            error_probability=probability,
            proposed=trace.answer if reason else None,
            reason=reason,
        )


def _as_trace(pooled: PoolResult) -> Trace:
    answer = pooled.round.team_answer
    if answer.value != pooled.answer:
        raise InputError("a gate judges the uniform pool's answer: pool without `weighting`")
    return Trace(question=Question(id=""), rounds=[pooled.round], answer=answer)
