"""What scoring gives for each question, and for the file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cusp_agents.calibration.sets import AnswerSets
from cusp_agents.consensus import Policy
from cusp_agents.parts.grading import assess
from cusp_agents.parts.scores import field_scores
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Answer, GradedBy, Question, Round, Trace


@dataclass(frozen=True, slots=True)
class Scored:
    """One question's pooled answer. It and the four scores are None where there is no score."""

    id: str
    answer: str | None
    choice: int | None  # the option's index, from 0
    correct: bool | None  # None if unlabelled; a question without an answer is wrong
    uncertainty: float | None
    conflict: float | None
    entropy_bits: float | None
    jsd_bits: float | None
    samples: dict[str, dict[str, int]]  # for each model, how many samples had each status
    graded_by: GradedBy | None = None
    doubt: float | None = None
    asked: list[str] = field(default_factory=list)  # the members that were needed
    degraded: bool = False  # so much is missing that a low score is no sign of confidence
    faults: list[str] = field(default_factory=list)
    options: list[str] | None = None  # its answer set, if those were asked for
    fields: dict[str, dict[str, Any]] | None = None  # each `FieldScore` of a structured answer

    @classmethod
    def of(cls, trace: Trace, sets: AnswerSets | None = None) -> "Scored":
        """The headline figures of a static trace."""
        [round_] = trace.rounds
        s = round_.scores
        signals = (s.uncertainty, s.conflict, s.entropy_bits, s.jsd_bits) if s else ()
        scored = _scored(trace.question, round_, trace.answer or Answer(), signals, sets)
        fields = {name: each.model_dump(mode="json") for name, each in field_scores(trace).items()}
        return replace(scored, fields=fields) if fields else scored


def _winning(question: Question, round_: Round, winner: int, pool: list[float]) -> Answer:
    if round_.answer or winner < 0:
        return round_.answer or Answer()
    choice = winner if question.choices else None
    return Answer(value=round_.classes[winner], choice=choice, probabilities=pool)


def _scored(
    question: Question,
    round_: Round,
    answer: Answer,
    signals: Sequence[float],
    sets: AnswerSets | None,
) -> Scored:
    value, choice = answer.value, answer.choice
    correct, graded_by = assess(question, choice=choice, value=value)
    u, d, bits, jsd = signals or (None, None, None, None)
    samples: dict[str, dict[str, int]] = {}
    for opinion in round_.opinions:
        statuses: list[str] = [sample.status for sample in opinion.samples]
        samples[opinion.agent] = {s: statuses.count(s) for s in dict.fromkeys(statuses)}
    figures = question.id, value, choice, correct, u, d, bits, jsd, samples, graded_by
    asked, health = answer.asked or [*samples], round_.health
    shares = None if health.degraded else answer.probabilities
    options = sets.among(question.choices, shares) if sets and question.choices else None
    return Scored(*figures, answer.doubt, asked, health.degraded, health.faults, options)


def pool_together(
    batch: Sequence[tuple[Question, Round]], policy: Policy, sets: AnswerSets | None = None
) -> list[Scored]:
    """Pool counted rounds, those of one shape in one array, for their headline figures alone."""
    groups: dict[tuple[int, int, bool], list[int]] = defaultdict(list)
    for index, (question, round_) in enumerate(batch):
        groups[len(round_.opinions), len(round_.classes), bool(question.choices)].append(index)
    results: dict[int, Scored] = {}
    for (models, classes, multiple_choice), members in groups.items():
        mass = [[opinion.mass for opinion in batch[index][1].opinions] for index in members]
        options = classes if multiple_choice and policy.normalize == "options" else None
        p = pool_counts(np.reshape(mass, (len(members), models, classes)), options)
        signals = np.stack([p.uncertainty, p.conflict, p.entropy_bits, p.jsd_bits], axis=1)
        rows = zip(members, p.winner.tolist(), p.pool.tolist(), signals.tolist(), strict=True)
        for index, winner, pool, own in rows:
            answer = _winning(*batch[index], winner, pool)
            results[index] = _scored(*batch[index], answer, own if winner >= 0 else (), sets)
    return [results[index] for index in range(len(batch))]


@dataclass
class Totals:
    """Counts over the results that were added."""

    questions: int = 0
    unscored: int = 0
    labelled: int = 0
    correct: int = 0
    samples: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    degraded: int = 0  # of those with a score

    def add(self, result: Scored) -> None:
        """Count one more question."""
        self.questions += 1
        self.unscored += result.answer is None
        self.degraded += result.degraded and result.uncertainty is not None
        self.labelled += result.correct is not None
        self.correct += bool(result.correct)
        for agent, statuses in result.samples.items():
            for status, number in statuses.items():
                self.samples[agent][status] += number
