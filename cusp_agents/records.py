"""What a run stores, as typed records. `docs/run-format.md` describes them.

Stored runs must open in every later release, so a field is only ever added, with a default.
"""

import json
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    computed_field,
    field_validator,
)

from cusp_agents.health import Contribution
from cusp_agents.health import Health as Health
from cusp_agents.plans import Plan
from cusp_agents.support import display
from cusp_agents.support.secrecy import scrubbed, storable

DrawStatus = Literal["ok", "failed", "empty", "cut_off", "degenerate", "refused"]
SampleStatus = Literal[DrawStatus, "unreadable", "unjudged"]
ClassRule = Literal["values", "literal"]
GradedBy = Literal["option", "value", "words", "judge", "unsettled", "no_answer"]
Role = Literal["captioner", "orchestrator", "subagent", "judge", "probe", "answer", "escalation"]
Pattern = Literal["agree", "unsure", "conflict", "saturated", "no_score"]
# Settings that are written out with only the harmless values of their options.
StoredSettings = Annotated[dict[str, JsonValue], PlainSerializer(lambda table: storable(table))]


class Record(BaseModel):
    """An immutable record that round-trips through JSON."""

    model_config = ConfigDict(frozen=True)

    @field_validator("error", check_fields=False)
    @classmethod
    def _without_secrets(cls, error: object) -> object:
        return scrubbed(error) if isinstance(error, str) else error


class Question(Record):
    """A question. `answer` is the gold option's 0-based index, gold text, or None if unlabelled."""

    id: str
    text: str = ""
    choices: list[str] = []
    hint: str = ""
    images: list[str] = []  # SHA-256 of each prepared image
    image_names: list[str] = []  # a hash of each that a row of `cusp score` names; none is read
    image_files: list[str] = []  # a hash of each image's file as a run read it, if it was one
    answer: int | str | None = None
    accepted: list[str] = []  # further golds of a free-form question, beside `answer`
    judged: dict[str, bool] = {}  # the judge's grade of each answer that rules could not settle
    metadata: dict[str, JsonValue] = {}  # subject, topic and the like; never put in a prompt
    group: str | None = None  # shared by questions that are not independent
    selected: bool = False  # it was picked for labelling, so its gold is of no random sample


class Draw(Record):
    """One reply of a model. Only a draw whose status is "ok" can be read."""

    status: DrawStatus = "ok"
    text: str = ""
    error: str | None = None
    probabilities: dict[str, float] | None = None  # of each label, if the request had labels
    input_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=not_)  # of those, read from the server's cache
    output_tokens: int = 0
    seconds: float = 0.0  # the draws of one batch share its time and its input tokens
    sent: dict[str, JsonValue] = {}  # the sampler settings that really reached the model


class Slot(Record):
    """The place in a trajectory that a call fills."""

    item: str
    role: Role
    agent: str = ""
    round: int | None = None

    @property
    def table(self) -> str:
        """The name of the scenario's table whose model fills it."""
        own = {"subagent": f"subagents.{self.agent}", "escalation": "gate.escalation"}
        return "orchestrator" if self.role in ("probe", "answer") else own.get(self.role, self.role)


class Call(Record):
    """A request and the draws that arrived for it together, by draw number (0 is the main one)."""

    type: Literal["call"] = "call"
    key: str  # hash of all that shapes the reply, but for the draw's number
    slot: Slot
    model: str
    system: str = ""
    prompt: str
    reply_start: str = ""
    images: list[str] = []
    draws: dict[int, Draw]
    reused: bool = False  # they came from the cache, and no model was called


class Verdict(Record):
    """Whether `premise` entails `hypothesis`. `entails` is None when the judge failed."""

    premise: str
    hypothesis: str
    entails: bool | None
    score: float | None = None
    error: str | None = None


class Judging(Record):
    """Verdicts that arrived together."""

    type: Literal["judging"] = "judging"
    slot: Slot
    judge: str
    context: str = ""
    verdicts: list[Verdict]
    seconds: float = 0.0
    reused: bool = False  # they came from the cache


Event = Call | Judging


class Sample(Record):
    """A draw read as evidence or as an answer. Only an "ok" sample is in a class."""

    status: SampleStatus = "ok"
    text: str = ""  # the reply as it came
    claim: str | None = None  # the statement, or the option, read from it
    class_index: int | None = None
    joined_by: str | None = None  # the earlier member that the judge found equivalent
    error: str | None = None


class Opinion(Record):
    """What one subagent gave in one round."""

    agent: str
    instruction: str | None = None  # its own, where that is not the round's
    main: Sample | None = None
    samples: list[Sample] = []
    counts: list[int] = []  # valid samples in each class
    distribution: list[float] | None = None  # an exact opinion, in place of samples
    probabilities: list[float] | None = None  # of the options, recorded beside the samples
    counted: bool = True  # False with too few valid samples: the subagent is not among the K
    error: str | None = None
    seconds: float | None = None  # sampling time; None where it was not recorded

    @property
    def mass(self) -> list[float]:
        """The weight on each class, ready for pooling: all zeros when not counted."""
        mass = self.distribution if self.distribution is not None else self.counts
        return [*map(float, mass)] if self.counted else [0.0] * len(mass)

    @property
    def contribution(self) -> Contribution:
        """Its valid samples among those drawn."""
        if self.distribution is not None:
            return Contribution(1, 1, exact=True)
        valid = sum(sample.status == "ok" for sample in self.samples) or sum(self.counts)
        return Contribution(valid, len(self.samples) or valid, self.probabilities is not None)


class Scores(Record):
    """The signals of one round. `docs/method.md` defines them."""

    uncertainty: float
    conflict: float
    entropy_bits: float
    jsd_bits: float
    vote_entropy: float
    vote_conflict: float
    naive: float
    mean_se: float
    max_se: float
    weighted_uncertainty: float
    models: int  # K
    classes: int  # J
    conflict_floor: float | None = None  # mean D when samples are shuffled among the models
    conflict_p: float | None = None


class Explanation(Record):
    """Why a round scored as it did."""

    pattern: Pattern
    text: str
    dissenters: list[str] = []

    def marked(self, health: Health) -> "Explanation":
        """This explanation, led by what degrades the score that it explains."""
        if self.pattern == "no_score" or self.text.startswith(health.mark):
            return self
        return self.model_copy(update={"text": f"{health.mark} {self.text}"})


class Answer(Record):
    """An answer to the question. `value` is the option's text or the free-form answer."""

    status: SampleStatus = "ok"
    text: str = ""
    value: str | None = None
    choice: int | None = None
    probabilities: list[float] | None = None  # of the options, or of a pool's classes
    correct: bool | None = None  # None if unlabelled; an unread answer is wrong
    graded_by: GradedBy | None = None
    error: str | None = None
    asked: list[str] = []  # the members that a fit needed for it
    fields: dict[str, "Answer"] = Field({}, exclude_if=not_)  # of a structured answer, by name

    @property
    def data(self) -> Any:
        """A structured answer's object, as plain JSON values; None for any other, or for none."""
        return json.loads(self.value) if self.fields and self.value else None

    @property
    def doubt(self) -> float | None:
        """The probability that its own distribution leaves to other answers."""
        if not (shares := self.probabilities):
            return None
        return max(0.0, 1 - (max(shares) if self.choice is None else shares[self.choice]))


class Branch(Record):
    """The orchestrator's answer, had this class been handed back."""

    class_index: int
    answer: Answer


class Change(Record):
    """What a counterfactual does otherwise. `docs/causes.md` describes each kind."""

    kind: Literal["no_caption", "no_captioner", "class", "direct"]
    round: int | None = None  # with `class_index`, the class that is handed back instead
    class_index: int | None = None


class Counterfactual(Record):
    """The answer that the team gives under a change."""

    change: Change
    answer: Answer
    instructions: list[str] = []  # of the rounds, if they were run again


class Round(Record):
    """One instruction, its evidence and its scores. A static ensemble has one round."""

    index: int = 0
    step: int | None = None  # its place in the trace's plan, where that has one for it
    instruction: str = ""
    crop: list[float] | None = None  # the part of the pictures that it saw, as in `TeamState`
    multiple_choice: bool = False  # the subagents chose among the question's options
    classes: list[str] = []  # each class's representative; for multiple choice, every option
    planned: list[str] = []  # the members that were to give an opinion, whether or not they did
    opinions: list[Opinion] = []
    pool: list[float] = []
    winner: int | None = None
    scores: Scores | None = None  # None when no subagent has enough valid samples
    explanation: Explanation | None = None
    handed_back: list[str] = []  # what the orchestrator was told
    verdicts: int = 0  # how many the judge was asked for, where that was recorded
    failed_verdicts: int = 0
    pooling_seconds: float = 0.0
    answer: Answer | None = None  # the team's so far, where weights or a fit give it
    probe: Answer | None = None
    branches: list[Branch] = []  # for the leading classes, where the scenario asks for them
    fields: dict[str, "Round"] = Field({}, exclude_if=not_)  # of the objects that were sampled

    @property
    def statement(self) -> str | None:
        """The representative of the winning class."""
        return None if self.winner is None else self.classes[self.winner]

    @property
    def unjudged(self) -> int:
        """The samples that a failed verdict left without a class."""
        samples = (sample for opinion in self.opinions for sample in opinion.samples)
        return sum(sample.status == "unjudged" for sample in samples) if self.failed_verdicts else 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Health:
        """How much of the plan stands behind the scores. It is written out, but never read back."""
        counted = {o.agent: o.contribution for o in self.opinions if o.counted}
        drawn = dict.fromkeys(self.planned, 0) | {o.agent: len(o.samples) for o in self.opinions}
        team = Health.of_team(counted, {a: n for a, n in drawn.items() if a not in counted})
        unweighed = (o.agent for o in self.opinions if o.counted and o.error)
        faults = [f"no probabilities from {a}" for a in unweighed if not counted[a].exact]
        if self.unjudged:
            faults.append(f"the judge failed, and left {self.unjudged} of the samples unplaced")
        for name, field in self.fields.items():
            faults += [f"{name}: {f}" for f in field.health.faults if f not in team.faults]
        verdicts = max(self.verdicts, self.failed_verdicts)
        return team.adding(faults, verdicts=verdicts, failed_verdicts=self.failed_verdicts)


class Decision(Record):
    """What a gate did with a question."""

    action: Literal["answer", "abstain", "ask", "escalate"]
    signal: str
    score: float | None
    threshold: float | None
    error_probability: float | None = None
    proposed: Answer | None = None  # the team's own answer, when the gate replaced or withheld it
    reason: str | None = None  # why the answer was not accepted
    fields: dict[str, "Decision"] = Field({}, exclude_if=not_)  # of a structured answer


class Usage(Record):
    """What one role spent on one question. `cost` is None where the scenario gives no prices."""

    draws: int = 0
    verdicts: int = 0
    input_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=not_)
    output_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = None


class Trace(Record):
    """All that became of one question. A failed one stays in the record, and counts as wrong."""

    question: Question
    position: int = 0  # in the data set's order
    plan: Plan | None = None  # a run supplies it for the traces that were stored without one
    caption: str | None = None
    rounds: list[Round] = []
    answer: Answer | None = None
    decision: Decision | None = None
    error: str | None = None  # why the question could not be finished
    usage: dict[str, Usage] = {}  # by role
    seconds: float = 0.0
    counterfactuals: list[Counterfactual] = Field([], exclude_if=not_)  # a run's reader adds them

    @property
    def correct(self) -> bool | None:
        """Whether the final answer is right: None if unlabelled, False if there is no answer."""
        if self.question.answer is None:
            return None
        return self.answer is not None and bool(self.answer.correct)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Health:
        """The health of all rounds together, and of the branches that carry their doubt."""
        answers = [branch.answer for round_ in self.rounds for branch in round_.branches]
        failed = sum(answer.status != "ok" for answer in answers)
        faults = [f"{failed} of {len(answers)} branches gave no answer"] * bool(failed)
        faults += ["the question was not finished"] * bool(self.error)
        rounds = Health.of_rounds([round_.health for round_ in self.rounds])
        return rounds.adding(faults, branches=len(answers), failed_branches=failed)

    def _repr_html_(self) -> str:
        """Show the trace in a notebook."""
        return display.renderers["html"](self)


class ModelInfo(Record):
    """What a backend knows of its model. `vision` is None where the server does not say."""

    backend: str
    model: str
    revision: str | None = None  # a digest or a commit
    server_version: str | None = None
    vision: bool | None = None
    warnings: list[str] = []


class DataInfo(Record):
    """Where a run's questions came from, and which were chosen."""

    source: str = ""
    format: str = ""
    fingerprint: str = ""  # of the data file's content
    total: int | None = None  # questions selected for the run
    skipped: dict[str, int] = {}  # questions left out, by reason
    seed: int | None = None  # of a random subset
    sample: int | None = None


class Manifest(Record):
    """What made a run."""

    format_version: int = 1
    package_version: str = ""
    created: str = ""
    name: str = ""
    kind: Literal["trajectory", "static"] = "trajectory"
    agents: list[str] = []
    scenario: StoredSettings = Field(default_factory=dict)  # resolved; empty for `cusp score`
    scoring: StoredSettings = {}  # the settings of `cusp score`; empty for `cusp run`
    prompts: dict[str, str] = {}  # SHA-256 of each template
    gate: str = ""  # hash of the gate file, if the scenario has one
    replay: StoredSettings = {}  # what `cusp replay` changed; empty for any other run
    models: list[ModelInfo] = []
    code: dict[str, str] = {}  # by table, a hash of the user's own code in it
    data: DataInfo = DataInfo()
    notes: list[str] = []  # shown with every report of the run
    unusable: dict[str, list[str]] = {}  # by table, the questions on which it stopped the run

    def setting(self, key: str) -> JsonValue:
        """A top-level setting, from whichever command made the run; None if it has none."""
        replayed = self.replay.get("settings")
        return (
            self.scoring | self.scenario | (replayed if isinstance(replayed, dict) else {})
        ).get(key)
