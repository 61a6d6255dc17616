"""The rows of a `RunTable`: what is kept of each trace once its samples' texts are dropped."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from types import MappingProxyType
from typing import Any

import numpy as np

from cusp_agents.metrics.ranking import Floats
from cusp_agents.parts.grading import assess, grade
from cusp_agents.parts.scores import field_traces
from cusp_agents.plans import Plan
from cusp_agents.records import Answer, Explanation, Opinion, Question, Round, Scores, Trace, Usage
from cusp_agents.signals import SIGNALS, Over
from cusp_agents.store.independence import QuestionKeys
from cusp_agents.store.reader import Run
from cusp_agents.store.summary import Summary

Extras = Mapping[str, Callable[[Trace], Any]]
NO_EXTRAS: Extras = MappingProxyType({})


def is_answer(answer: Answer | None) -> bool:
    """Tell whether an answer was really given, and was not failed, refused or unreadable."""
    return answer is not None and answer.status == "ok"


def is_unsettled(answer: Answer | None) -> bool:
    """Tell whether nothing could say if an answer meets its gold."""
    return answer is not None and answer.graded_by == "unsettled"


@dataclass(frozen=True, slots=True)
class MemberRow:
    """One member's opinion in one round.

    Attributes:
        mass: Its weight on each class, as it was pooled. All zeros if it was not counted.
        probabilities: Its exact probabilities of the classes, if it has them and was counted.
        main_right: The grade of its main response, if it has one and the question is labelled.
        statuses: Of each sample, or of the one reply of an opinion that has no samples.
        replies: How many replies it took. Exact probabilities take one.
    """

    mass: Floats
    probabilities: Floats | None
    counted: bool
    main_right: bool | None
    statuses: tuple[str, ...]
    replies: int
    seconds: float | None

    @classmethod
    def of(cls, opinion: Opinion, question: Question | None) -> "MemberRow":
        """Keep an opinion. Its main response is graded if it answers a `question`."""
        main, mass = opinion.main, np.array(opinion.mass)
        exact = (opinion.probabilities or opinion.distribution) if opinion.counted else None
        drawn = opinion.samples or ([main] if main else [])
        replies = len(opinion.samples)
        if main is not None or opinion.distribution is not None:
            replies += 1
        if opinion.probabilities:
            replies += 1
        main_right = None
        if main and question:
            main_right = grade(question, choice=main.class_index, value=main.claim)
        return cls(
            mass=mass,
            probabilities=np.array(exact) if exact and len(exact) == len(mass) else None,
            counted=opinion.counted,
            main_right=main_right,
            statuses=tuple(sample.status for sample in drawn),
            replies=replies,
            seconds=opinion.seconds,
        )


def _asks_outright(trace: Trace, round_: Round, static: bool) -> bool:
    if static:
        return True
    if trace.question.choices and not round_.multiple_choice:
        return False  # its classes are no options, so none can be graded
    if trace.plan is None or round_.step is None:
        return round_.instruction.strip() == trace.question.text.strip()
    return trace.plan.at(round_.step).asks == "question"


def _grade_classes(trace: Trace, round_: Round) -> list[tuple[bool | None, str | None]]:
    """Grade each class. One that the trace holds a grade for keeps that grade."""
    question = trace.question
    if question.choices:
        options = enumerate(round_.classes[: len(question.choices)])
        return [assess(question, choice=choice, value=text) for choice, text in options]
    answers = [*(each.probe for each in trace.rounds), trace.team_answer]
    stored = {
        answer.value: (answer.correct, answer.graded_by)
        for answer in answers
        if answer and answer.status == "ok" and answer.correct is not None
    }
    return [
        stored.get(text) or assess(question, choice=None, value=text) for text in round_.classes
    ]


@dataclass(frozen=True, slots=True)
class RoundRow:
    """One round of one question. A field that `Round` has too means the same.

    Attributes:
        outright: Whether the members were asked the question itself.
        right: Whether each class is a right answer. Empty if the classes are only evidence, or
            the question is unlabelled.
        unsettled: The same for whether nothing could tell.
        members: The opinion of each member that was asked, by its name.
        signals: Each signal of a round that it has a value of.
        replies: Those that its answer needed. A fit needs only the members that it asked.
    """

    index: int
    step: int | None
    instruction: str
    multiple_choice: bool
    outright: bool
    classes: list[str]
    right: list[bool]
    unsettled: list[bool]
    members: dict[str, MemberRow]
    winner: int | None
    scores: Scores | None
    signals: dict[str, float]
    explanation: Explanation | None
    probe: Answer | None
    replies: int
    pooling_seconds: float

    @classmethod
    def of(cls, trace: Trace, round_: Round, static: bool = False) -> "RoundRow":
        """Keep a round of `trace`. In a `static` run, every round asks the question."""
        outright = _asks_outright(trace, round_, static)
        gradable = (outright or round_.multiple_choice) and trace.question.answer is not None
        grades = _grade_classes(trace, round_) if gradable else []
        question = trace.question if gradable else None
        members = {opinion.agent: MemberRow.of(opinion, question) for opinion in round_.opinions}
        needed = round_.planned if round_.answer and round_.answer.asked else members
        return cls(
            index=round_.index,
            step=round_.step,
            instruction=round_.instruction,
            multiple_choice=round_.multiple_choice or (static and bool(trace.question.choices)),
            outright=outright,
            classes=round_.classes,
            right=[bool(right) for right, _ in grades],
            unsettled=[graded_by == "unsettled" for _, graded_by in grades],
            members=members,
            winner=round_.winner,
            scores=round_.scores,
            signals=_known({name: each.in_round(round_) for name, each in SIGNALS.items()}),
            explanation=round_.explanation,
            probe=round_.probe,
            replies=sum(member.replies for name, member in members.items() if name in needed),
            pooling_seconds=round_.pooling_seconds,
        )

    @property
    def statement(self) -> str | None:
        """The representative of the winning class."""
        return None if self.winner is None else self.classes[self.winner]

    @property
    def failed_draws(self) -> int:
        """The draws that are in no class."""
        return sum(status != "ok" for member in self.members.values() for status in member.statuses)

    @property
    def dissenters(self) -> list[str]:
        """The members whose top class is not the team's."""
        return self.explanation.dissenters if self.explanation else []


def _known(signals: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in signals.items() if value is not None}


def _signals_of(trace: Trace, rounds: list[RoundRow]) -> dict[Over, dict[str, float]]:
    """Take every signal over the rounds, as `Signal.value` does, from the values at hand."""
    whole = _known({name: each.value(trace) for name, each in SIGNALS.items() if each.of_trace})
    by_round = defaultdict(list)
    for round_ in rounds:
        for name, value in round_.signals.items():
            by_round[name].append(value)
    return {
        "mean": whole | {name: fmean(values) for name, values in by_round.items()},
        "max": whole | {name: max(values) for name, values in by_round.items()},
    }


@dataclass(frozen=True, slots=True)
class QuestionRow:
    """One question, or one field of a structured answer.

    Attributes:
        keys: Of the stored question, which all its fields share.
        answer: The team's own, whatever a gate did with it.
        right: Its grade: None if the question is unlabelled, and False if there is no answer.
        whole_right: The same for the whole object, where this is a field of one.
        released: What the user was given, after a gate's `action`.
        faults: What is missing from the planned team.
        signals: Those that have a value, by "mean" or "max" over the rounds and then by name.
        beside: The round in which the members were asked directly, outside the trajectory.
        extras: What each of the reader's own functions gave for the trace.
    """

    question: Question
    position: int
    plan: Plan | None
    keys: QuestionKeys
    answer: Answer | None
    right: bool | None
    whole_right: bool | None
    released: Answer | None
    action: str | None
    error: str | None
    degraded: bool
    faults: tuple[str, ...]
    signals: dict[Over, dict[str, float]]
    rounds: list[RoundRow]
    beside: RoundRow | None
    usage: dict[str, Usage]
    seconds: float
    extras: dict[str, Any]

    @property
    def id(self) -> str:
        """The id of the question, or `question/field`."""
        return self.question.id

    @property
    def item(self) -> str:
        """The id of the stored question."""
        return self.keys.id

    @property
    def released_right(self) -> bool | None:
        """The grade of what the user was given. An answer that was withheld is not right."""
        if self.right is None:
            return None
        return self.released is not None and bool(self.released.correct)

    @property
    def direct(self) -> RoundRow | None:
        """The members' answers to the question itself: beside the rounds, or else in the first."""
        return self.beside or next((round_ for round_ in self.rounds if round_.outright), None)

    def probe_right(self, index: int) -> bool | None:
        """Grade a round's probe. A failure makes it wrong, and stopping early leaves it out."""
        if self.right is None:
            return None
        if index < len(self.rounds) and (probe := self.rounds[index].probe):
            return bool(probe.correct)
        return False if self.error else None


def rows_of(
    whole: Trace, run: Run, by_field: bool = False, extras: Extras = NO_EXTRAS
) -> Iterator[QuestionRow]:
    """Make the row of one of a run's traces, or with `by_field` those of its fields."""
    keys = QuestionKeys.of(whole, shown=run.manifest.asked_team)
    static = run.manifest.kind == "static"
    fields = field_traces(whole) if by_field else {}
    for number, trace in enumerate(fields.values() or [whole]):
        health = trace.health
        rounds = [RoundRow.of(trace, round_, static) for round_ in trace.rounds]
        bears_cost = number == 0  # of all the object's fields
        yield QuestionRow(
            question=trace.question,
            position=whole.position,
            plan=trace.plan,
            keys=keys,
            answer=trace.team_answer,
            right=trace.team_correct,
            whole_right=whole.team_correct,
            released=trace.answer,
            action=trace.decision.action if trace.decision else None,
            error=trace.error,
            degraded=health.degraded,
            faults=tuple(health.faults),
            signals=_signals_of(trace, rounds),
            rounds=rounds,
            beside=RoundRow.of(trace, trace.direct, static=True) if trace.direct else None,
            usage=whole.usage if bears_cost else {},
            seconds=whole.seconds if bears_cost else 0.0,
            extras={name: function(trace) for name, function in extras.items()},
        )


def read_rows(
    run: Run,
    summaries: Iterable[Summary] | None = None,
    *,
    by_field: bool = False,
    extras: Extras = NO_EXTRAS,
) -> Iterator[QuestionRow]:
    """Stream the rows of a run, or of some of its questions. A damaged trace has none.

    Args:
        by_field: Give each field of a structured answer a row, in place of the whole object's.
        extras: Functions of a trace, by name, whose values each row keeps in its `extras`.
    """
    for summary in run.summaries() if summaries is None else summaries:
        if trace := run.read(summary):
            yield from rows_of(trace, run, by_field, extras)
