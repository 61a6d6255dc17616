"""A gate: its file, its score, and its decisions on answers and on their fields."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, PrivateAttr

from cusp_agents.calibration.basis import Basis
from cusp_agents.calibration.part_rules import PartRules
from cusp_agents.calibration.team_profile import Lineup, TeamRecord, profile_violations
from cusp_agents.consensus.api import PoolResult
from cusp_agents.errors import ScenarioError
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.parts.objects import field_kind
from cusp_agents.parts.scores import field_traces
from cusp_agents.records import (
    Decision,
    ModelInfo,
    Question,
    Record,
    Served,
    StoredSettings,
    Trace,
)
from cusp_agents.replies.comparison import RULES_VERSION
from cusp_agents.scenario import Scenario
from cusp_agents.signals import Over, find_signal
from cusp_agents.store import migrations
from cusp_agents.store.files import Layout
from cusp_agents.store.identity import FlatSettings, RunIdentity
from cusp_agents.store.rows import is_answer
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.text import listed
from cusp_agents.support.versioned import VersionedFile

Otherwise = Literal["abstain", "ask", "escalate"]
Kind = Literal["options", "free-form", "fields"]

COMBINED = "combined"
SCORE_DIGITS = 10  # of the scores that a gate keeps
REGRADE = "run `cusp replay RUN --out NEW`, then `cusp calibrate NEW`; neither calls a subagent"
_NAMED_FIELDS = 5
_KIND_WORDS = {"options": "with options", "free-form": "without options", "fields": "with fields"}
_RIDGE = 1.0  # of the error map, on standardized signals

# Stored runs hold a gate's digest, so these lists may only grow, and only the second.
_DIGESTED = (
    *("format_version", "signal", "over", "threshold", "error_map", "risk", "delta"),
    *("adaptive", "from_round", "scenario"),
)
_DIGESTED_IF_SET = ("lineups", "code", "models", "scores", "fields", "served", "kinds", "parts")


def gate_identity(scenario: Scenario, prompts: dict[str, str]) -> FlatSettings:
    """Return what a gate is tied to: all that shapes the scores, but not the data or seed."""
    return RunIdentity.of(scenario, prompts).for_team_scores().settings


class Logistic(Record):
    """A map from signals to the probability that the answer is wrong."""

    intercept: float
    weights: dict[str, float]

    def __call__(self, values: Floats) -> Floats:
        """Apply the map. The last axis has the signals in the order of `weights`."""
        odds = self.intercept + values @ np.array([*self.weights.values()])
        return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))

    @classmethod
    def fit(cls, names: Sequence[str], values: Floats, wrong: Flags) -> "Logistic":
        """Fit a ridge regression. `values` ends in an axis for `names`, and NaN drops a row."""
        from scipy.optimize import minimize
        from scipy.special import expit

        rows, labels = values.reshape(-1, len(names)), wrong.ravel()
        known = ~np.isnan(rows).any(1)
        rows, labels = rows[known], labels[known]
        if not len(rows):
            return cls(intercept=0.0, weights=dict.fromkeys(names, 0.0))
        centre, spread = rows.mean(0), np.where(rows.std(0) > 1e-9, rows.std(0), 1.0)
        design = np.column_stack([np.ones(len(rows)), (rows - centre) / spread])
        ridge = _RIDGE * np.array([0.1] + [1.0] * len(names))

        def loss(fitted: Floats) -> tuple[float, Floats]:
            logits = design @ fitted
            value = np.logaddexp(0, logits).sum() - labels @ logits + ridge @ fitted**2 / 2
            return value, design.T @ (expit(logits) - labels) + ridge * fitted

        fitted = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", tol=1e-14).x
        weights = fitted[1:] / spread
        named = dict(zip(names, weights.tolist(), strict=True))
        return cls(intercept=fitted[0] - weights @ centre, weights=named)


@dataclasses.dataclass
class _Watch:
    """What a gate in memory has seen of its file and of its labels. It is no part of its value."""

    file: Path | None = dataclasses.field(default=None, compare=False)
    stamps: list[tuple[int, int] | None] = dataclasses.field(default_factory=list, compare=False)
    void: str = dataclasses.field(default="", compare=False)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class Gate(Record, VersionedFile):
    """Accepts an answer whose score is at most `threshold`.

    Attributes:
        signal: A signal's name, or "combined" for the probability that `error_map` gives.
        risk: With probability 1 - `delta`, at most this share of accepted answers is wrong.
        adaptive: Decide after each round from `from_round` on, and stop at the first acceptance.
        scenario: The settings that the guarantee holds for; empty for a run of `cusp score`.
        lineups: The members and the health that it holds for.
        code: With `models`, what made the calibration's draws.
        served: The versions of the models that it holds for, as their replies named them.
        kinds: The kinds of question that it holds for; empty if that was not stored.
        scores: Some of the calibration's, for `drift`. None is a question that it could not accept.
        fields: The fields of structured answers that it holds for, such as `items[].price`.
        parts: The rules for each of those, and for whole documents. Without them, the fields
            share `threshold`, and no document is accepted whole.
        comparison_rules: The version of the rules that classed and graded the calibration.
        agreement: Some of each member's agreement with the others there, for `drift`.
        basis: The labels that certified it. Correcting one of them makes it void.
        void: Why the guarantee does not hold, if it does not. A void gate accepts nothing.
    """

    kind = "gate"
    made_by = "cusp calibrate RUN --risk 0.1"
    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int = 2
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
    served: list[Served] = []
    kinds: list[Kind] = []
    scores: list[float | None] = []
    fields: list[str] = []
    parts: PartRules | None = None
    comparison_rules: int = RULES_VERSION
    agreement: dict[str, list[float]] = {}
    basis: Basis | None = None
    void: str = ""
    _watch: _Watch = PrivateAttr(default_factory=_Watch)

    @classmethod
    def load(cls, source: Self | str | Path) -> Self:
        """Read a gate's file. The gate follows the file, and stops if that is made void."""
        gate = super().load(source)
        if isinstance(source, str | Path):
            gate._watch.file = Path(source).resolve()
        return gate

    @classmethod
    def migrate(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Bring what an earlier release stored up to date."""
        return migrations.gate_values(values)

    @property
    def digest(self) -> str:
        """A hash that ties a run to this gate."""
        values = self.model_dump(mode="json")
        names = [*_DIGESTED, *(name for name in _DIGESTED_IF_SET if values[name])]
        return fingerprint({name: values[name] for name in names})

    def under(self, scenario: Scenario, prompts: dict[str, str]) -> Self:
        """Return the gate as it holds under a scenario. It is void if a prompt has changed.

        Raises:
            ScenarioError: The settings are not those that the gate was calibrated on.
        """
        if not self.scenario:
            raise ScenarioError(
                "the gate was fitted on samples made elsewhere: calibrate on a run of this scenario"
            )
        now = RunIdentity.of(scenario, prompts).for_team_scores()
        changed = RunIdentity(self.scenario).compare(now)
        if changed.settings:
            raise ScenarioError(
                f"the gate was fitted on another scenario ({changed.setup}): "
                "calibrate again on this one"
            )
        if changed.prompts:
            return self.voided(f"{changed.prompts}: calibrate on a new run")
        return self

    def voided(self, reason: str) -> Self:
        """Return a copy that accepts nothing, and says why."""
        return self.model_copy(update={"void": self.void or reason})

    def why_void(self) -> str:
        """Say why the gate accepts nothing, or return "". It looks again if a file has changed."""
        watch = self._watch
        own = [watch.file] if watch.file else []
        folders = [*(file.parent for file in own), Path(self.basis.run)] if self.basis else []
        stamps = [_stamp(path) for path in [*own, *(Layout(each).labels for each in folders)]]
        if stamps != watch.stamps and not watch.void:
            reasons = [self.basis.correction(each) for each in folders] if self.basis else []
            with suppress(ScenarioError):  # a file that was removed since says nothing
                reasons += [g.void for g in map(Gate.load, own) if g.digest == self.digest]
            watch.void, watch.stamps = next(filter(None, reasons), ""), stamps
        return self.void or watch.void

    def revoke(self, reason: str) -> None:
        """Make the gate void, here and in the file that it was read from."""
        watch = self._watch
        watch.void = watch.void or reason
        if watch.file and Gate.load(watch.file).digest == self.digest:
            self.voided(reason).save(watch.file)

    def changes(self, code: Mapping[str, str], models: Sequence[ModelInfo]) -> list[str]:
        """Say which code and weights are not the calibration's, as far as both are known."""
        then = RunIdentity(code=self.code, models=self.models)
        found = then.compare(RunIdentity(code=code, models=models)).drift
        return [f"since the gate was fitted, {change}" for change in found]

    def outside(self, trace: Trace) -> list[str]:
        """Say how a question's members and health fall outside those of the calibration."""
        if not self.lineups and any(round_.aggregator for round_ in trace.rounds):
            return ["it is not pooled by the default rule"]
        if not self.lineups:
            return migrations.violations_without_profile(trace, self.scenario)
        return profile_violations(TeamRecord.of(trace), self.lineups)

    def assess(self, trace: Trace) -> tuple[float, float] | None:
        """Return the score and the probability of error, or None without an answer or a signal."""
        values = read_signals(trace, [*self.error_map.weights], self.over)
        if any(map(math.isnan, values)):
            return None
        probability = float(self.error_map(np.array(values)))
        if self.signal == COMBINED:
            return probability, probability
        return values[[*self.error_map.weights].index(self.signal)], probability

    def threshold_of(self, field: str | None) -> float | None:
        """Return the threshold of a kind of field, or of a plain answer. None holds it back."""
        if field is None or self.parts is None:
            return self.threshold
        rule = self.parts.kinds.get(field)
        return rule.threshold if rule else None

    def decide(self, trace: Trace | PoolResult, otherwise: Otherwise = "abstain") -> Decision:
        """Accept the answer of a trace, or of `pool`, or else do `otherwise` and say why.

        Each field or claim has a decision of its own. The whole is accepted only if it is valid,
        all of those are accepted, and whole documents have a certificate.
        """
        if isinstance(trace, PoolResult):
            pooled = trace.round
            trace = Trace(question=Question(id=""), rounds=[pooled], answer=pooled.team_answer)
        answer = trace.team_answer
        if answer is None or not answer.fields:
            return self._decide_part(trace, otherwise, None)
        # A claim keeps its members' opinions, but not how many samples those rest on.
        faults = trace.health.faults if answer.claims else []
        fields = {
            name: self._decide_part(part, otherwise, field_kind(name), faults)
            for name, part in field_traces(trace).items()
        }
        held = [name for name, each in fields.items() if each.action != "answer"]
        if len(held) > _NAMED_FIELDS:
            held[_NAMED_FIELDS:] = [f"{len(held) - _NAMED_FIELDS} more"]
        reason = f"it holds back {listed(held)}" if held else answer.error
        scores = [each.score for each in fields.values() if each.score is not None]
        threshold = self.parts.whole_threshold if self.parts else None
        whole = "replies" if answer.claims else "documents"
        if not reason and threshold is None:
            reason = f"whole {whole} have no certificate"
        elif not reason and threshold is not None and max(scores) > threshold:
            reason = f"the score is above the threshold for whole {whole}"
        reason = self._why_unusable(trace) or reason
        return Decision(
            action=otherwise if reason else "answer",
            signal=self.signal,
            score=max(scores) if len(scores) == len(fields) else None,
            threshold=threshold,
            proposed=answer if reason else None,
            reason=reason,
            fields=fields,
        )

    def _decide_part(
        self, trace: Trace, otherwise: Otherwise, field: str | None, faults: Sequence[str] = ()
    ) -> Decision:
        threshold = self.threshold_of(field)
        score, probability = self.assess(trace) or (None, None)
        if reason := self._why_unusable(trace) or self._why_outside(trace, field):
            probability = None
        elif faults:
            reason, probability = f"the check is degraded: {'; '.join(faults)}", None
        elif threshold is None:
            rule = self.parts and self.parts.kinds.get(field or "")
            reason, probability = f"this kind is held back: {rule and rule.held}", None
        elif score is None:
            reason = "there is no score"
        elif score > threshold:
            reason = "the score is above the threshold"
        return Decision(
            action=otherwise if reason else "answer",
            signal=self.signal,
            score=score,
            threshold=threshold,
            error_probability=probability,
            proposed=trace.team_answer if reason else None,
            reason=reason,
        )

    def _why_unusable(self, trace: Trace) -> str | None:
        if reason := self.why_void():
            return f"the gate must be made again, since {reason}"
        then = RunIdentity(models=self.models, served=self.served)
        if swapped := then.compare(RunIdentity(served=trace.served)).drift:
            return f"the gate must be made again, since {listed(swapped)}"
        has_options = trace.question.choices or any(r.multiple_choice for r in trace.rounds)
        if self.comparison_rules != RULES_VERSION and not has_options:
            return f"the gate must be made again, since other rules compared its answers: {REGRADE}"
        return None

    def _why_outside(self, trace: Trace, field: str | None) -> str | None:
        if field is None and self.fields:
            faults = ["it is of fields or claims"]
        elif field is not None and field not in self.fields:
            faults = ["it had no labels of this field"]
        elif field is None and self.kinds and kind_of_question(trace) not in self.kinds:
            faults = [f"it is of questions {_KIND_WORDS[self.kinds[0]]}"]
        else:
            faults = self.outside(trace)
        return f"outside the gate's calibration: {'; '.join(faults)}" if faults else None


def kind_of_question(trace: Trace) -> Kind:
    """Say whether a plain answer was one of the question's options, or free-form."""
    pooled_options = trace.rounds and trace.rounds[0].multiple_choice  # `pool` keeps no question
    return "options" if trace.question.choices or pooled_options else "free-form"


def read_signals(trace: Trace, names: Sequence[str], over: Over) -> list[float]:
    """Read signals as a gate does. Each is NaN if it is missing, or if there is no answer."""
    if not is_answer(trace.team_answer):
        return [math.nan] * len(names)
    values = (find_signal(name).value(trace, over) for name in names)
    return [math.nan if value is None else value for value in values]


def at_each_decision(trace: Trace, rounds: range | None) -> list[Trace]:
    """Cut a trace to what a gate sees each time that it decides: at the end, or after `rounds`."""
    if rounds is None:
        return [trace]
    seen = []
    for index in rounds:
        so_far = [r.model_copy(update={"branches": []}) for r in trace.rounds[: index + 1]]
        probe = so_far[index].probe if index < len(so_far) else None
        error = None if probe else trace.error
        cut = {"rounds": so_far, "answer": probe, "decision": None, "error": error}
        seen.append(trace.model_copy(update=cut))
    return seen
