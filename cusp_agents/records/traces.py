"""A question and all that became of it: a line of `traces.jsonl`."""

from operator import not_
from typing import Literal

from pydantic import Field, JsonValue, computed_field

from cusp_agents.health import Health
from cusp_agents.plans import Plan
from cusp_agents.records.base import Record
from cusp_agents.records.calls import Role, Served, Usage
from cusp_agents.records.rounds import Answer, Round
from cusp_agents.support import display

GoldKind = Literal["set", "sequence", "box"]


class Question(Record):
    """A question. `answer` is the gold option's 0-based index, gold text, or None if unlabelled."""

    id: str
    text: str = ""
    choices: list[str] = []
    hint: str = ""
    reply: str = Field("", exclude_if=not_)  # a reply that was given to be checked
    images: list[str] = Field(default_factory=list)  # SHA-256 of each prepared image
    image_names: list[str] = []  # a hash of each that a row of `cusp score` names; none is read
    # a hash of each image's file as a run read it, if it was one
    image_files: list[str] = Field(default_factory=list)
    answer: int | str | None = None
    accepted: list[str] = []  # further golds of a free-form question, beside `answer`
    # How a gold of several items is met: a "set" in any order, a "sequence" in its own order,
    # and a "box" (left, top, right, bottom) by overlap. `answer` holds the items between commas.
    gold_kind: GoldKind | None = Field(None, exclude_if=not_)
    # the judge's grade of each answer that rules could not settle
    judged: dict[str, bool] = Field(default_factory=dict)
    # a person's grade of some answers
    settled: dict[str, bool] = Field(default_factory=dict, exclude_if=not_)
    # a person's values for fields of the team's object
    corrections: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=not_)
    metadata: dict[str, JsonValue] = {}  # subject, topic and the like; never put in a prompt
    group: str | None = None  # shared by questions that are not independent
    selected: bool = False  # it was picked for labelling, so its gold is of no random sample

    @property
    def gold_text(self) -> str | None:
        """The gold option's text, or the gold text."""
        if isinstance(self.answer, int):
            return dict(enumerate(self.choices)).get(self.answer, str(self.answer))
        return self.answer


class Change(Record):
    """What a counterfactual does otherwise. `docs/evaluation.md` describes each kind."""

    kind: Literal["no_caption", "no_captioner", "class", "direct"]
    round: int | None = None  # with `class_index`, the class that is handed back instead
    class_index: int | None = None


class Counterfactual(Record):
    """The answer that the team gives under a change."""

    change: Change
    answer: Answer
    instructions: list[str] = []  # of the rounds, if they were run again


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
    # What a person or the stronger model gave for the fields that were held back.
    corrections: dict[str, JsonValue] = Field({}, exclude_if=not_)


class Trace(Record):
    """All that became of one question. A failed one stays in the record, and counts as wrong.

    Attributes:
        answer: What the user is given. It is None where a gate withheld the team's answer, and a
            person's or a stronger model's where the gate asked one. See also `team_answer`.
    """

    question: Question
    position: int = 0  # in the data set's order
    part: str | None = Field(None, exclude_if=not_)  # the field or claim, in a trace of just one
    plan: Plan | None = None  # a run supplies it for the traces that were stored without one
    caption: str | None = None
    rounds: list[Round] = []
    direct: Round | None = Field(None, exclude_if=not_)  # the members alone, with `ask_directly`
    answer: Answer | None = None
    decision: Decision | None = None
    error: str | None = None  # why the question could not be finished
    failed_role: Role | None = Field(None, exclude_if=not_)  # whose failure that was
    served: list[Served] = Field([], exclude_if=not_)  # the versions that answered
    usage: dict[str, Usage] = Field(default_factory=dict)  # by role
    seconds: float = 0.0
    # a run's reader adds them
    counterfactuals: list[Counterfactual] = Field(default_factory=list, exclude_if=not_)
    recorded: str = Field("", exclude_if=not_)  # when, in a run that is recorded as it is served

    @property
    def correct(self) -> bool | None:
        """Whether the final answer is right: None if unlabelled, False if there is no answer."""
        if self.question.answer is None:
            return None
        return self.answer is not None and bool(self.answer.correct)

    @property
    def team_answer(self) -> Answer | None:
        """The team's own answer, whatever a gate did with it. Every signal and figure judges it."""
        if self.decision is not None and self.decision.proposed is not None:
            return self.decision.proposed
        return self.answer

    @property
    def team_correct(self) -> bool | None:
        """Whether the team's own answer is right: None if unlabelled, False if it has none."""
        if self.question.answer is None:
            return None
        answer = self.team_answer
        return answer is not None and bool(answer.correct)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Health:
        """The health of all rounds together, and of the branches that carry their doubt."""
        answers = [branch.answer for round_ in self.rounds for branch in round_.branches]
        failed = sum(answer.status != "ok" for answer in answers)
        faults = [f"{failed} of {len(answers)} branches gave no answer"] if failed else []
        if self.error:
            faults.append("the question was not finished")
        rounds = Health.of_rounds([round_.health for round_ in self.rounds])
        return rounds.with_faults(faults, branches=len(answers), failed_branches=failed)

    def _repr_html_(self) -> str:
        """Show the trace in a notebook."""
        return display.renderers["html"](self)
