"""A round: its samples, opinions, scores and answers."""

import json
from operator import not_
from statistics import fmean
from typing import Any, Literal

from pydantic import Field, computed_field

from cusp_agents.health import Contribution, Health
from cusp_agents.records.base import Record
from cusp_agents.records.calls import DrawStatus

SampleStatus = Literal[DrawStatus, "unreadable", "unjudged"]
ClassRule = Literal["values", "literal"]
Comparing = Literal["together", "members", "representatives"]
GradedBy = Literal["option", "value", "words", "judge", "person", "unsettled", "no_answer"]
Pattern = Literal["agree", "unsure", "conflict", "wording", "saturated", "no_score"]


class Sample(Record):
    """A draw read as evidence or as an answer. Only an "ok" sample is in a class."""

    status: SampleStatus = "ok"
    text: str = ""  # the reply as it came
    claim: str | None = None  # the statement, or the option, read from it
    class_index: int | None = None
    joined_by: str | None = None  # the earlier member that the judge found equivalent
    error: str | None = None
    # In a round on claims, for each claim: how far it is true, false and not shown.
    support: tuple[tuple[float, ...], ...] = Field((), exclude_if=not_)


class Opinion(Record):
    """What one subagent gave in one round."""

    agent: str
    instruction: str | None = None  # its own, where that is not the round's
    main: Sample | None = None
    samples: list[Sample] = []
    counts: list[int] = Field(default_factory=list)  # valid samples in each class
    distribution: list[float] | None = None  # an exact opinion, in place of samples
    probabilities: list[float] | None = None  # of the options, recorded beside the samples
    counted: bool = True  # False with too few valid samples: the subagent is not among the K
    error: str | None = None
    seconds: float | None = None  # sampling time; None where it was not recorded
    # in dollars, where a row of `cusp score` states it
    cost: float | None = Field(None, exclude_if=lambda cost: cost is None)

    @property
    def mass(self) -> list[float]:
        """The weight on each class, ready for pooling: all zeros when not counted."""
        mass = self.distribution if self.distribution is not None else self.counts
        return [*map(float, mass)] if self.counted else [0.0] * len(mass)

    @property
    def shares(self) -> list[float]:
        """Its probability of each class: the model's own if recorded, or else its samples'."""
        mass = self.probabilities or self.mass
        total = sum(mass) or 1.0
        return [weight / total for weight in mass]

    @property
    def contribution(self) -> Contribution:
        """Its valid samples among those drawn."""
        if self.distribution is not None and not self.samples:
            return Contribution(1, 1, exact=True)
        valid = sum(sample.status == "ok" for sample in self.samples) or sum(self.counts)
        is_exact = self.probabilities is not None or self.distribution is not None
        return Contribution(valid, len(self.samples) or valid, is_exact)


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
        """Lead the text with whatever degrades the score that it explains."""
        if self.pattern == "no_score" or self.text.startswith(health.mark):
            return self
        return self.model_copy(update={"text": f"{health.mark} {self.text}"})


class Claim(Record):
    """One thing that a reply says, at `reply[start:end]`.

    Attributes:
        text: A model's sentence for it, or the reply's own words where rules split the reply.
        statement: What members are asked about, if that is not `text`.
        opposite: A statement that is true exactly when the claim is false.
    """

    text: str
    start: int
    end: int
    statement: str = Field("", exclude_if=not_)
    opposite: str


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
    asked: list[str] = Field(default_factory=list)  # the members that a fit needed for it
    # its parts, by name
    fields: dict[str, "Answer"] = Field(default_factory=dict, exclude_if=not_)
    claim: Claim | None = Field(None, exclude_if=not_)  # if it is a part of a reply

    @property
    def claims(self) -> list[Claim]:
        """The claims of a reply that was checked, which are its parts; none for other answers."""
        return [part.claim for part in self.fields.values() if part.claim]

    @property
    def is_supported(self) -> bool:
        """Whether the team holds it more likely true than not. An even split is no support."""
        return self.status == "ok" and self.doubt is not None and self.doubt < 0.5 - 1e-9

    @property
    def data(self) -> Any:
        """A structured answer's object, as plain JSON values; None for any other, or for none."""
        return json.loads(self.value) if self.fields and self.value and not self.claims else None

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
    pool: list[float] = Field(default_factory=list)
    winner: int | None = None
    scores: Scores | None = None  # None when no subagent has enough valid samples
    explanation: Explanation | None = None
    handed_back: list[str] = Field(default_factory=list)  # what the orchestrator was told
    verdicts: int = 0  # how many the judge was asked for, where that was recorded
    failed_verdicts: int = 0
    judge_error: str | None = Field(None, exclude_if=not_)  # why it could not group the answers
    pooling_seconds: float = 0.0
    answer: Answer | None = None  # stored where it is not the uniform pool's; see `team_answer`
    aggregator: str = Field("", exclude_if=not_)  # the rule, if not the uniform pool or a fit
    probe: Answer | None = None
    # for the leading classes, where the scenario asks for them
    branches: list[Branch] = Field(default_factory=list)
    # of the objects that were sampled
    fields: dict[str, "Round"] = Field(default_factory=dict, exclude_if=not_)
    # the rounds on claims that cross-examined its evidence, and then the leading answer
    examination: "Round | None" = Field(None, exclude_if=not_)
    answer_examination: "Round | None" = Field(None, exclude_if=not_)

    @property
    def examinations(self) -> list["Round"]:
        """Those of its two examinations that were made."""
        return [each for each in (self.examination, self.answer_examination) if each]

    @property
    def claim_doubts(self) -> dict[str, float]:
        """In a round on claims, the doubt of each claim that has one, by its text."""
        doubts = {part.instruction: part.team_answer.doubt for part in self.fields.values()}
        return {text: doubt for text, doubt in doubts.items() if doubt is not None}

    @property
    def statement(self) -> str | None:
        """The representative of the winning class."""
        return None if self.winner is None else self.classes[self.winner]

    @property
    def team_answer(self) -> Answer:
        """The team's answer after this round, by whichever rule it was pooled."""
        return self.answer or self.uniform_answer

    @property
    def uniform_answer(self) -> Answer:
        """The winner of this round's uniform pool as an answer, or why there is none."""
        if (value := self.statement) is None:
            return self._no_answer()
        shares: list[float] | None = self.pool
        if self.is_single_draw:
            shares = None
        elif any(opinion.probabilities for opinion in self.opinions):
            heard = [o.shares for o in self.opinions if o.counted or o.probabilities]
            shares = [fmean(column) for column in zip(*heard, strict=True)]
        choice = self.winner if self.multiple_choice else None
        return Answer(text=value, value=value, choice=choice, probabilities=shares)

    def _no_answer(self) -> Answer:
        if {s.status for o in self.opinions for s in o.samples} == {"refused"}:
            return Answer(status="refused", error="every model declined, or saw no image")
        failed = any(o.main and o.main.status == "failed" for o in self.opinions)
        causes = [f"{o.agent}: {o.error}" for o in self.opinions if o.error][:1]
        error = "; ".join(["no model gave a valid sample", *causes])
        return Answer(status="failed" if failed else "unreadable", error=error)

    @property
    def needed_opinions(self) -> list[Opinion]:
        """The opinions that its answer rests on: all, but for those that a fit did not ask for."""
        if self.answer is None or not self.answer.asked:
            return self.opinions
        return [o for o in self.opinions if o.agent in (*self.answer.asked, *self.planned)]

    @property
    def is_single_draw(self) -> bool:
        """Whether the pool is one sample, which agrees with itself and so measures no doubt.

        A fit has learnt how often such a sample is right, so its answer does have a doubt.
        """
        counted = [opinion for opinion in self.opinions if opinion.counted]
        if len(counted) != 1 or (self.answer is not None and self.answer.asked):
            return False
        given = counted[0].contribution
        return given.valid == 1 and not given.exact

    @property
    def unjudged(self) -> int:
        """The samples that a failed verdict left without a class."""
        samples = (sample for opinion in self.opinions for sample in opinion.samples)
        return sum(sample.status == "unjudged" for sample in samples) if self.failed_verdicts else 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Health:
        """How much of the plan stands behind the scores. It is written out, but never read back."""
        needed = self.needed_opinions
        counted = {o.agent: o.contribution for o in needed if o.counted}
        drawn = dict.fromkeys(self.planned, 0) | {o.agent: len(o.samples) for o in needed}
        team = Health.of_team(counted, {a: n for a, n in drawn.items() if a not in counted})
        unweighed = (o.agent for o in needed if o.counted and o.error)
        faults = [f"no probabilities from {a}" for a in unweighed if not counted[a].exact]
        if self.unjudged:
            faults.append(f"the judge failed, and left {self.unjudged} of the samples unplaced")
        if self.is_single_draw and not team.faults:
            faults.append("a single draw cannot show doubt")
        known = {*team.faults, *faults}
        if self.judge_error:
            faults.append("the judge failed, so wordings of one answer may be apart")
        for name, field in self.fields.items():
            faults += [f"{name}: {fault}" for fault in field.health.faults if fault not in known]
        for each in self.examinations:
            faults += [f"in its examination, {fault}" for fault in each.health.faults]
        verdicts = max(self.verdicts, self.failed_verdicts)
        return team.with_faults(faults, verdicts=verdicts, failed_verdicts=self.failed_verdicts)
