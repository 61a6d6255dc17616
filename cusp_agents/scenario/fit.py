"""A fit: whom to ask, and how much each member weighs. `docs/fit.md` describes the file."""

from collections.abc import Mapping, Sequence
from operator import not_
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.plans import Plan
from cusp_agents.records import Question
from cusp_agents.support.seeds import derive_seed
from cusp_agents.support.validation import NotInIdentity, Settings
from cusp_agents.support.versioned import VersionedFile

Weight = Annotated[float, Field(gt=0, le=1e3)]
Term = Annotated[float, Field(ge=-100, le=100)]

ANY_FIELD = "*"


class Provenance(Settings):
    """What a fit was fitted on.

    Attributes:
        models: The model behind each member, where the run says.
        seen: Short hashes of the questions, which a gate or answer sets must leave out.
    """

    run: str = ""
    data: str = ""
    fingerprint: str = ""
    questions: int = 0
    groups: int = 0
    models: dict[str, str] = {}
    seen: str = Field("", repr=False)


class FieldTerms(Settings):
    """How a kind of field departs from the plain pool.

    Attributes:
        empty: Added to the log odds of a null or absent value.
        unseen: Added to those of a value that no member gave.
        weights: Added to each member's weight.
    """

    empty: Term = 0.0
    unseen: Term = 0.0
    weights: dict[str, Term] = Field({}, exclude_if=not_)


class Stage(Settings):
    """The weight of each member that has been asked so far.

    Attributes:
        fields: The terms of each kind of field, such as `items[].price`. "*" is any other.
    """

    weights: dict[str, Weight] = Field(min_length=1, max_length=limits.SUBAGENTS)
    fields: dict[str, FieldTerms] = Field({}, exclude_if=not_)

    def terms(self, kind: str) -> FieldTerms:
        """Return the terms of a kind of field."""
        return self.fields.get(kind) or self.fields.get(ANY_FIELD) or FieldTerms()


class SecondOpinion(Settings):
    """Who is also asked a random `share` of the questions that one member answers alone."""

    member: str
    share: float = Field(gt=0, le=1)


class Fit(Settings, VersionedFile):
    """A log-linear pool. With several stages it is a cascade.

    Attributes:
        stop_at: A cascade asks no further once doubt is at most this.
        updates: The weight of each later round beside the direct one, by its place in the plan.
        second_opinion: It has no say in the answer. `drift` compares the lone member with it.
    """

    kind = "fit"
    made_by = "cusp fit RUN --out FILE"

    format_version: Literal[1] = 1
    stages: list[Stage] = Field(min_length=1, max_length=limits.SUBAGENTS)
    stop_at: float = Field(0.0, ge=0, le=1)
    updates: dict[int, Annotated[float, Field(gt=0, le=1)]] = {}
    second_opinion: SecondOpinion | None = Field(None, exclude_if=not_)
    fitted_on: Annotated[Provenance, NotInIdentity] = Provenance()

    @model_validator(mode="after")
    def _growing(self) -> Self:
        for before, after in zip(self.stages, self.stages[1:], strict=False):
            if not before.weights.keys() < after.weights.keys():
                raise ValueError("each stage must keep the members of the one before, and add some")
        return self

    @property
    def members(self) -> list[str]:
        """All who may be asked."""
        watching = [self.second_opinion.member] if self.second_opinion else []
        return list(dict.fromkeys([*self.stages[-1].weights, *watching]))

    def watchers(self, asked: Sequence[str], question: Question) -> list[str]:
        """Name who gives a second opinion on the answer of `asked`. A hash draws the questions."""
        if (second := self.second_opinion) is None or len(asked) != 1:
            return []
        draw = derive_seed("second opinion", question.id, question.text, question.images) / 2**31
        return [second.member] if draw < second.share else []

    def check(self, models: Mapping[str, str]) -> None:
        """Refuse a team that lacks a member, or has another model under its name."""
        for name in self.members:
            if name not in models:
                raise ScenarioError(
                    f"the fit needs '{name}', and the members are {', '.join(models) or 'none'}: "
                    "use the team that it was fitted on, or fit again"
                )
            was = self.fitted_on.models.get(name)
            if was and models[name] and was != models[name]:
                raise ScenarioError(
                    f"in the fit '{name}' is {was}, and here it is {models[name]}: fit again"
                )

    def trimmed(self, plan: Plan) -> Plan:
        """`plan` without the rounds that have no weight here, or the members that have none."""
        if plan.direct is None or plan.answer_by != "pool":
            raise ScenarioError(
                "a fit weighs the members' answers to the question itself, and here an "
                "orchestrator answers: use a scenario such as selective"
            )
        last = max([plan.direct, *(step for step in self.updates if step < len(plan.rounds))])
        rounds = [
            each.model_copy(
                update={
                    "members": [name for name in self.members if each.has(name)] or each.members
                }
            )
            for each in plan.rounds[: last + 1]
        ]
        return plan.model_copy(update={"rounds": rounds})


def _from_file(value: object) -> object:
    return Fit.load(value) if isinstance(value, str | Path) else value


# Given as a file's name, and stored whole, so that a run does not depend on the file.
FitSetting = Annotated[Fit | None, BeforeValidator(_from_file)]
