"""A protocol as data: a list of round plans, and who gives the final answer."""

from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cusp_agents import limits
from cusp_agents.support.validation import Settings

Samples = Annotated[int, Field(ge=1, le=limits.SAMPLES)]
Opinions = Literal["sampled", "exact", "both", "auto"]
HandBack = Literal["representative", "separate", "nothing"]
SupportKind = Literal["examination", "replies"]
Examined = Literal["reply", "handed_back", "answer"]
Answerer = Literal["orchestrator", "pool"]

# A scenario's keys that stand for a list of round plans.
SHORTHAND = ("kind", "rounds", "last_round", "opinions", "rotations", "waves", "hand_back", "probe")


# Gates hold for the rule that their run stopped by, so another rule needs a setting of its own.
ADAPTIVE_WAVES = [4, 6, 8]


class Condition(Settings):
    """Holds while `signal` is above a threshold, or has no value."""

    signal: str = "doubt"
    above: float


class RoundPlan(Settings):
    """What happens in one round. `docs/protocols.md` describes each key."""

    asks: Literal["instruction", "question", "evidence", "claims"] = "instruction"
    sees: list[Literal["caption", "evidence", "classes"]] = []
    members: list[str] = []  # all of them, if empty
    classes: Literal["meaning", "options"] = "meaning"  # "options" where it asks the question
    opinions: Opinions = "sampled"
    rotations: bool = False
    samples: Samples | None = None  # in place of the scenario's
    waves: list[Samples] = []
    adaptive: bool = Field(False, exclude_if=not_)
    hand_back: HandBack = "representative"
    probe: bool = False
    only_if: Condition | None = None
    weight: float = Field(0.0, ge=0, le=1e6)  # of its pool in the answer
    # The keys of a round that asks about claims.
    examines: Examined = Field("reply", exclude_if="reply".__eq__)
    support: SupportKind = Field("examination", exclude_if="examination".__eq__)
    opposites: bool = Field(True, exclude_if=bool)

    @model_validator(mode="before")
    @classmethod
    def _options_with_the_question(cls, values: Any) -> Any:
        direct = isinstance(values, Mapping) and values.get("asks") == "question"
        return {"classes": "options", **values} if direct else values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.waves != sorted(set(self.waves)):
            raise ValueError("waves must rise, as in [4, 7, 10]")
        if self.opinions != "sampled" and self.classes != "options":
            raise ValueError(
                'exact opinions need options to weigh: use kind = "static", or classes = "options"'
            )
        if self.asks == "claims" and (self.waves or self.adaptive or self.classes == "options"):
            raise ValueError("a round on claims has no waves and no options: remove them")
        if self.is_examination and self.asks != "claims":
            raise ValueError('only a round with asks = "claims" examines anything')
        if self.is_examination and self.support == "replies":
            raise ValueError("evidence and answers can only be examined: remove support")
        if self.is_examination and self.probe:
            raise ValueError("an examination has no probe: set it in the round before")
        if self.weight and self.asks != "question":
            raise ValueError('only a round with asks = "question" can have a weight in the answer')
        return self

    @property
    def needs_caption(self) -> bool:
        """Whether anyone in this round is told the caption."""
        return self.asks == "instruction" or "caption" in self.sees

    @property
    def checks_reply(self) -> bool:
        """Whether this round checks a whole reply, claim by claim."""
        return self.asks == "claims" and self.examines == "reply"

    @property
    def is_examination(self) -> bool:
        """Whether it cross-examines the outcome of the round before, and is recorded there."""
        return self.examines != "reply"

    @property
    def stops(self) -> list[int]:
        """The numbers of samples at which this round may stop, if it is settled."""
        return self.waves or (ADAPTIVE_WAVES if self.adaptive else [])

    @property
    def draws_main(self) -> bool:
        """Whether members give a main response. An adaptive round skips one that is not read."""
        return not self.adaptive or self.hand_back == "separate"

    def has(self, member: str) -> bool:
        """Say whether this subagent takes part."""
        return member in self.members or not self.members

    def options(self, choices: list[str]) -> list[str]:
        """Pick those of a question's `choices` that the subagents are shown: all, or none."""
        return choices if self.classes == "options" else []


def _made_adaptive(round_: RoundPlan) -> RoundPlan:
    is_free = round_.asks == "question" and not (round_.samples or round_.waves)
    return round_.model_copy(update={"adaptive": True}) if is_free else round_


class Plan(Settings):
    """A whole protocol.

    Attributes:
        answer_by: "pool" takes the last round's winner, or if rounds have weights, their mean's.
        carry: The orchestrator also answers under so many leading classes of the last round.
        output_schema: The JSON schema of the objects with which the question itself is answered.
    """

    rounds: list[RoundPlan] = Field(min_length=1, max_length=limits.ROUNDS)
    answer_by: Answerer = "orchestrator"
    carry: int = Field(0, ge=0, le=32)
    output_schema: str | None = Field(None, exclude_if=not_)

    @model_validator(mode="after")
    def _begins(self) -> Self:
        if self.rounds[0].only_if:
            raise ValueError("the first round has no score to go by: remove its only_if")
        if self.rounds[0].is_examination:
            raise ValueError("the first round has nothing to examine: remove its examines")
        if self.answer_by == "pool" and self.examines_answer:
            raise ValueError('examines = "answer" needs answer_by = "orchestrator"')
        if self.answer_by != "pool" and any(each.weight for each in self.rounds):
            raise ValueError('rounds with a weight need answer_by = "pool"')
        return self

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        """Make the plan that a scenario's keys describe: its `protocol`, or else the shorthand."""
        shared = {key: keys[key] for key in ("opinions", "rotations", "waves") if key in keys}
        if keys.get("protocol"):
            rounds = [RoundPlan.model_validate(each) for each in keys["protocol"]]
        elif keys.get("kind") == "static":
            rounds = [RoundPlan(asks="question", **shared)]
        else:
            shared |= {key: keys[key] for key in ("hand_back", "probe") if key in keys}
            *earlier, last = [RoundPlan(**shared)] * keys.get("rounds", 1)
            choice = keys.get("last_round") == "choice"
            rounds = [*earlier, RoundPlan(classes="options", **shared) if choice else last]
        if keys.get("adaptive"):
            rounds = [_made_adaptive(each) for each in rounds]
        if keys.get("long"):
            if not rounds[-1].checks_reply:
                rounds = [RoundPlan(asks="claims", support=keys.get("support", "examination"))]
            return cls(rounds=rounds, answer_by="pool")
        instructed = any(each.asks == "instruction" for each in rounds)
        pooled = not instructed or any(each.weight for each in rounds)
        answer_by = keys.get("answer_by") or ("pool" if pooled else "orchestrator")
        plan = cls(rounds=rounds, answer_by=answer_by, carry=keys.get("carry", 0))
        return plan.for_schema(keys.get("output_schema"))

    def for_schema(self, schema: str | None) -> Self:
        """Adapt this plan to objects of `schema`, which only a last round's pool can assemble.

        A plan that ends otherwise is cut down to one round that asks the question.
        """
        if schema is None:
            return self
        rounds, last = self.rounds, self.rounds[-1]
        if self.answer_by != "pool" or last.asks != "question" or any(r.weight for r in rounds):
            direct = RoundPlan(asks="question") if self.direct is None else rounds[self.direct]
            rounds = [direct.model_copy(update={"weight": 0.0, "only_if": None, "sees": []})]
        return type(self)(rounds=rounds, answer_by="pool", output_schema=schema)

    def with_fixed_counts(self) -> Self:
        """Make every adaptive round draw all its samples."""
        rounds = [each.model_copy(update={"adaptive": False}) for each in self.rounds]
        return self.model_copy(update={"rounds": rounds})

    def schema_of(self, round_: RoundPlan) -> str | None:
        """Give the schema of a round's replies, if they are objects."""
        return self.output_schema if round_.asks == "question" else None

    @property
    def is_long(self) -> bool:
        """Whether the answer is a whole reply, with its claims checked."""
        return self.answer_by == "pool" and self.rounds[-1].checks_reply

    @property
    def needs_orchestrator(self) -> bool:
        """Whether an orchestrator writes instructions or the answer."""
        return self.answer_by == "orchestrator" or any(r.asks == "instruction" for r in self.rounds)

    @property
    def examines_answer(self) -> bool:
        """Whether the orchestrator's leading answer is set against its runner-up."""
        return any(each.examines == "answer" for each in self.rounds)

    @property
    def direct(self) -> int | None:
        """The place of the first round that asks the question itself, if one does."""
        return next((n for n, each in enumerate(self.rounds) if each.asks == "question"), None)

    @property
    def is_static(self) -> bool:
        """Whether this is an ensemble: one round on the question itself, and its winner."""
        return len(self.rounds) == 1 and not self.needs_orchestrator

    def at(self, step: int) -> RoundPlan:
        """Give the plan of a round. A graph that goes on past the last one repeats that."""
        return self.rounds[min(step, len(self.rounds) - 1)]


ONE_ROUND = Plan.of({"kind": "static"})
DIRECT = Plan.of({"kind": "static", "opinions": "auto", "rotations": True})  # a member at its best
AGAINST_REPLIES = Plan.of({"long": True, "support": "replies"})
