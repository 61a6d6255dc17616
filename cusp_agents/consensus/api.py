"""`pool`: the method in one call, for samples that you already have."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from cusp_agents.consensus.aggregation import FittedPool, Rule, UniformPool, create_aggregator
from cusp_agents.consensus.objects import object_round
from cusp_agents.consensus.opinions import (
    Samples,
    holds_objects,
    read_objects,
    read_opinion,
    unwrap,
)
from cusp_agents.consensus.rounds import Policy, form_round
from cusp_agents.errors import InputError
from cusp_agents.judges import Judge, create_judge, wrap_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.parts.schemas import ANY_OBJECT
from cusp_agents.parts.scores import FieldScore, field_scores
from cusp_agents.records import Answer, Health, Opinion, Question, Round, Trace
from cusp_agents.scenario.fit import Fit
from cusp_agents.scenario.schemas import Schema, schema_text
from cusp_agents.support.sync import run_sync
from cusp_agents.support.validation import describe

Weighting = Literal["uniform", "uncertainty"]


@dataclass(frozen=True)
class PoolResult:
    """A pooled answer and its scores. All are None when no model has a valid sample.

    Attributes:
        doubt: The probability that the pool leaves to other answers.
        degraded: Whether so much failed that a low score is no sign of confidence.
        round: The classes, each model's counts, the baseline signals and the explanation.
        value: A structured answer's validated object; `answer` is its JSON.
    """

    answer: str | None
    uncertainty: float | None
    conflict: float | None
    entropy_bits: float | None
    jsd_bits: float | None
    round: Round = field(repr=False)
    doubt: float | None = None
    value: Any = field(default=None, repr=False)
    degraded: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "degraded", self.round.health.degraded)

    @classmethod
    def of(cls, round_: Round) -> "PoolResult":
        """Take the headline figures from a round."""
        if (s := round_.scores) is None:
            return cls(None, None, None, None, None, round_)
        answer = round_.team_answer
        signals = s.uncertainty, s.conflict, s.entropy_bits, s.jsd_bits
        return cls(answer.value, *signals, round_, answer.doubt, answer.data)

    @property
    def fields(self) -> dict[str, FieldScore]:
        """The value, scores and dissenters of each field of a structured answer."""
        round_ = self.round
        return field_scores(Trace(question=Question(id=""), rounds=[round_], answer=round_.answer))

    @property
    def error(self) -> str | None:
        """Why there is no answer."""
        return self.round.team_answer.error

    @property
    def asked(self) -> list[str]:
        """The members that the answer needed: without a fit, all of them."""
        return self.round.team_answer.asked or [opinion.agent for opinion in self.round.opinions]

    @property
    def health(self) -> Health:
        """How much of the team and of its samples stands behind the scores."""
        return self.round.health

    @property
    def explanation(self) -> str:
        """Why the scores are what they are."""
        return self.round.explanation.text if self.round.explanation else ""


def _among_answers(samples: Mapping[str, Samples]) -> tuple[list[Opinion], list[str]]:
    """Distributions, and samples beside them, with every answer that was given as an option."""
    drawn = {
        a: read_opinion(a, given) for a, given in samples.items() if not isinstance(given, Mapping)
    }
    valid = {a: [s.text for s in o.samples if s.status == "ok"] for a, o in drawn.items()}
    choices = [*dict.fromkeys(str(each) for a in samples for each in valid.get(a, samples[a]))]
    for agent, opinion in drawn.items():
        placed = [
            s.model_copy(update={"class_index": choices.index(s.text)}) if s.status == "ok" else s
            for s in opinion.samples
        ]
        drawn[agent] = opinion.model_copy(update={"samples": placed})
    return [drawn.get(a) or read_opinion(a, samples[a], choices) for a in samples], choices


@asynccontextmanager
async def _judging(judge: Judge | str | None) -> AsyncIterator[Judge | None]:
    chosen = create_judge(judge) if isinstance(judge, str) else judge
    try:
        yield wrap_judge(chosen)
    finally:
        await close_judge(chosen)


def _as_model(round_: Round, schema: Schema | None) -> PoolResult:
    """The result with an instance of a pydantic `schema`, whose own validators may refuse it."""
    result = PoolResult.of(round_)
    if not (result.answer and isinstance(schema, type) and issubclass(schema, BaseModel)):
        return result
    try:
        return replace(result, value=schema.model_validate_json(result.answer))
    except ValidationError as error:
        refused = Answer(status="unreadable", error=describe(error))
        kept = {"text": round_.team_answer.text, "fields": round_.team_answer.fields}
        answer = refused.model_copy(update=kept)
        return PoolResult.of(round_.model_copy(update={"answer": answer}))


async def apool(
    samples: Mapping[str, Any],
    *,
    choices: Sequence[str] = (),
    judge: Judge | str | None = None,
    question: str = "",
    aggregator: Rule | None = None,
    weighting: Weighting = "uniform",
    policy: Policy = Policy(),  # noqa: B008 - frozen
    members: Sequence[str] = (),
    fit: Fit | str | Path | None = None,
    schema: Schema | None = None,
) -> PoolResult:
    """Pool several models' samples as `pool` does, in async code."""
    if not isinstance(samples, Mapping):
        raise InputError('samples must map each model to its samples, as in {"a": ["x", "y"]}')
    fitted, choices = Fit.load(fit) if fit else None, unwrap(choices)
    rule = create_aggregator(aggregator or weighting, fitted)
    if fitted and not samples.keys() & set(fitted.members):
        fitted.check(dict.fromkeys(samples, ""))
    if schema is not None or (not choices and holds_objects(samples)):
        if choices or type(rule) not in (UniformPool, FittedPool):
            raise InputError("objects are pooled by field: leave out choices and aggregator")
        text = ANY_OBJECT if schema is None else schema_text(schema)
        objects = [read_objects(agent, given) for agent, given in samples.items()]
        async with _judging(judge) as memory:
            round_ = await object_round(
                objects,
                text,
                fitted,
                judge=memory,
                context=question,
                policy=policy,
                planned=members,
            )
        return _as_model(round_, schema)
    samples = {agent: unwrap(given) for agent, given in samples.items()}
    if not choices and any(isinstance(given, Mapping) for given in samples.values()):
        opinions, choices = _among_answers(samples)
    else:
        opinions = [read_opinion(agent, given, choices) for agent, given in samples.items()]
    async with _judging(judge) as memory:
        round_ = await form_round(
            opinions,
            choices=choices,
            judge=memory,
            context=question,
            policy=policy,
            planned=members,
        )
    return PoolResult.of(rule.conclude(round_))


def pool(
    samples: Mapping[str, Any],
    *,
    choices: Sequence[str] = (),
    judge: Judge | str | None = None,
    question: str = "",
    aggregator: Rule | None = None,
    weighting: Weighting = "uniform",
    policy: Policy = Policy(),  # noqa: B008 - frozen
    members: Sequence[str] = (),
    fit: Fit | str | Path | None = None,
    schema: Schema | None = None,
) -> PoolResult:
    """Pool several models' samples.

    Args:
        samples: For each model, its replies (None for a failed draw), or a distribution that maps
            answers to probabilities or counts.
        choices: The options, if the replies answer a multiple-choice question.
        judge: What decides that two free-form replies mean the same, or its kind, such as "nli".
            Without one, only plainly equal ones do, such as "0.5" and "1/2".
        question: What the replies answer, for the judge.
        aggregator: The rule that gives the answer and the doubt, but not U or D: an `Aggregator`,
            its class, or a name as in a scenario. By default it is the one that `weighting` names.
        weighting: "uniform", or "uncertainty" to weigh each model by the inverse of its entropy.
        policy: See `Policy`.
        members: The whole team. One that `samples` lacks degrades the result.
        fit: A fit or its file, which then gives the answer and the doubt, but not U or D.
        schema: A pydantic model or a JSON schema. The samples are then objects or their JSON, and
            each field is pooled by itself. Lists of objects are so pooled without one too.

    >>> result = pool({"a": ["x", "x", "y"], "b": ["y", "y", "y"]})
    >>> result.answer, round(result.doubt, 2), result.round.explanation.dissenters
    ('y', 0.33, ['a'])
    """
    return run_sync(
        apool(
            samples,
            choices=choices,
            judge=judge,
            question=question,
            aggregator=aggregator,
            weighting=weighting,
            policy=policy,
            members=members,
            fit=fit,
            schema=schema,
        )
    )
