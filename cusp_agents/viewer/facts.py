"""The few numbers of each trace that a run's figures need, so that a trace is read only once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from cusp_agents.evaluation.items import is_answer
from cusp_agents.records import Manifest, Question, Record, Round, Trace
from cusp_agents.replies.grading import grade
from cusp_agents.signals import SIGNALS, team_trace
from cusp_agents.signals.table import BUILT_IN
from cusp_agents.viewer.influence import Votes, Without, leave_each_out
from cusp_agents.viewer.wording import class_names

SHOWN = (
    "uncertainty",
    "conflict",
    "vote_entropy",
    "vote_conflict",
    "mean_se",
    "max_se",
    "doubt",
    "carried_doubt",
)


def shown() -> list[str]:
    """The signals that the overview lists: ours that matter most, and all of the user's."""
    return [*SHOWN, *(name for name in SIGNALS if name not in BUILT_IN)]


_NAME_CHARS = 160


class Swing(Record):
    """A round whose winner is another without some subagent."""

    id: str
    round: int
    with_it: str
    without_it: str


@dataclass(slots=True)
class Conduct:
    """One subagent on one question, summed over the rounds."""

    draws: int = 0
    lost_draws: int = 0
    counted: int = 0
    dissents: int = 0
    compared: int = 0  # rounds that have a pool without it
    uncertainty_shift: float = 0.0
    conflict_shift: float = 0.0
    swings: list[Swing] = field(default_factory=list)
    graded: int = 0  # rounds whose classes are answers to a labelled question
    right_alone: int = 0
    gain_without: int = 0  # right pools without it, less right pools with it


@dataclass(slots=True)
class Facts:
    """One question. A signal is its mean over the rounds, and infinite without a score."""

    correct: bool | None
    signals: list[float]
    rounds: list[tuple[float, bool | None]]  # U, and the probe's grade
    agents: dict[str, Conduct]
    answered: bool = True
    failed_probes: tuple[int, ...] = ()
    group: str | None = None


@dataclass(frozen=True)
class _Pending:
    """A scored round that waits for its pools without each subagent."""

    facts: Facts
    item: str
    index: int
    winner: int
    uncertainty: float
    conflict: float
    names: list[str]
    grades: list[bool] | None
    panel: Votes


def _own_facts(trace: Trace) -> Facts:
    values = [SIGNALS[name].value(trace) for name in shown()]
    agents: dict[str, Conduct] = {}
    for round_ in trace.rounds:
        dissenters = round_.explanation.dissenters if round_.explanation else []
        for opinion in round_.opinions:
            conduct = agents.setdefault(opinion.agent, Conduct())
            conduct.draws += len(opinion.samples)
            conduct.lost_draws += sum(sample.status != "ok" for sample in opinion.samples)
            conduct.counted += opinion.counted
            conduct.dissents += opinion.agent in dissenters
    return Facts(
        correct=trace.correct,
        signals=[math.inf if value is None else value for value in values],
        rounds=[
            (r.scores.uncertainty if r.scores else math.inf, r.probe.correct if r.probe else None)
            for r in trace.rounds
        ],
        agents=agents,
        answered=is_answer(trace.answer),
        failed_probes=tuple(i for i, r in enumerate(trace.rounds) if not is_answer(r.probe)),
        group=trace.question.group,
    )


def _grades(round_: Round, question: Question, manifest: Manifest) -> list[bool] | None:
    """Whether each class is the right answer. A trajectory's classes are evidence, not answers."""
    if manifest.kind != "static" or question.answer is None:
        return None
    options = round_.classes == question.choices
    return [
        bool(grade(question, choice=index if options else None, value=value))
        for index, value in enumerate(round_.classes)
    ]


def _add_influence(pending: _Pending, without: Without, mass: list[float]) -> None:
    if without.winner is None:
        return
    conduct = pending.facts.agents[without.agent]
    conduct.compared += 1
    conduct.uncertainty_shift += without.uncertainty - pending.uncertainty
    conduct.conflict_shift += without.conflict - pending.conflict
    if without.winner != pending.winner:
        conduct.swings.append(
            Swing(
                id=pending.item,
                round=pending.index,
                with_it=pending.names[pending.winner][:_NAME_CHARS],
                without_it=pending.names[without.winner][:_NAME_CHARS],
            )
        )
    if grades := pending.grades:
        conduct.graded += 1
        conduct.right_alone += grades[mass.index(max(mass))]
        conduct.gain_without += grades[without.winner] - grades[pending.winner]


def facts_of(traces: Iterable[Trace], manifest: Manifest) -> dict[str, Facts]:
    """The facts of a batch of traces, by question id."""
    found: dict[str, Facts] = {}
    waiting: list[_Pending] = []
    for trace in traces:
        question = trace.question
        facts = found[question.id] = _own_facts(team_trace(trace))
        waiting.extend(
            _Pending(
                facts=facts,
                item=question.id,
                index=round_.index,
                winner=round_.winner,
                uncertainty=round_.scores.uncertainty,
                conflict=round_.scores.conflict,
                names=class_names(round_, question),
                grades=_grades(round_, question, manifest),
                panel=Votes.of(round_, question, manifest),
            )
            for round_ in trace.rounds
            if round_.scores and round_.winner in range(len(round_.classes))
            if round_.winner is not None
        )
    for pending, pools in zip(waiting, leave_each_out([p.panel for p in waiting]), strict=True):
        for without, mass in zip(pools, pending.panel.mass, strict=True):
            _add_influence(pending, without, mass)
    return found
