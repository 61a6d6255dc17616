"""`RunTable`: a run as arrays, read in one pass. Every figure, fit and gate reads it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import RESAMPLES, Resamples, numbered, only
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.plans import Plan
from cusp_agents.records import Usage
from cusp_agents.signals import Over, preferred
from cusp_agents.store.independence import groups_of
from cusp_agents.store.members import BestMember, Indices, Opinions
from cusp_agents.store.reader import Run, as_run
from cusp_agents.store.rows import (
    NO_EXTRAS,
    Extras,
    QuestionRow,
    RoundRow,
    is_answer,
    is_unsettled,
    read_rows,
)

Progress = Callable[[str, int, int], None]  # a stage's name, the steps done, and all its steps
CostUnit = Literal["money", "tokens", "replies"]

FOLDS = 10


def no_progress(stage: str, done: int, total: int) -> None:
    """Show nothing. This is the default `Progress`."""


def _cost(row: QuestionRow, unit: CostUnit) -> float:
    roles = row.usage.values()
    if unit == "replies":
        return sum(role.draws for role in roles) or sum(round_.replies for round_ in row.rounds)
    if unit == "tokens":
        return sum(role.input_tokens + role.output_tokens for role in roles) or np.nan
    cost = sum(roles, Usage()).whole_cost
    return np.nan if cost is None else cost


class RunTable:
    """The questions of a run, with its labels, groups and costs applied.

    Each array has a value for each of `rows`, and NaN where there is none. Answers and grades
    are the team's own, as the run stores them, whatever a gate did.

        table = RunTable.read("runs/demo")
        labelled = table[table.labelled]
        accuracy, doubts = labelled.right.mean(), labelled.scores("doubt")

    Attributes:
        group_names: The least id in each question's independent group.
        right: 1 for a right answer, 0 for a wrong, unsettled or failed one, NaN if unlabelled.
        answered: Whether the answer is neither failed, refused nor unreadable.
        unsettled: Whether nothing could tell if the answer meets its gold.
        degraded: Whether less than the planned team stands behind the question's scores.
        selected: Whether it was picked for labelling, so that its gold is of no random sample.
    """

    def __init__(
        self, run: Run, rows: Sequence[QuestionRow], group_names: Sequence[str] | None = None
    ) -> None:
        """Make a table of rows that were read already. They are grouped, unless that is given."""
        if group_names is None:
            groups = groups_of(list({row.item: row.keys for row in rows}.values()))
            group_names = [groups[row.item] for row in rows]
        self.run, self.rows, self.group_names = run, rows, group_names
        self.ids = [row.id for row in rows]
        self.right: Floats = np.array([row.right for row in rows], np.float64)
        self.labelled: Flags = ~np.isnan(self.right)
        self.answered: Flags = np.array([is_answer(row.answer) for row in rows], np.bool_)
        self.unsettled: Flags = np.array([is_unsettled(row.answer) for row in rows], np.bool_)
        self.degraded: Flags = np.array([row.degraded for row in rows], np.bool_)
        self.selected: Flags = np.array([row.question.selected for row in rows], np.bool_)

    @classmethod
    def read(
        cls,
        run: Run | str | Path,
        *,
        by_field: bool = False,
        extras: Extras = NO_EXTRAS,
        progress: Progress = no_progress,
    ) -> "RunTable":
        """Read a run once. The rows are sorted by id, so that the data's order decides nothing.

        Args:
            by_field: Give each field of a structured answer a row, in its object's group.
            extras: Functions of a trace, by name, whose values `extra` then gives.
        """
        run, rows = as_run(run), list[QuestionRow]()
        summaries, stage = run.summaries(), f"Reading {run.path.name}"
        for done, summary in enumerate(summaries, 1):
            rows += read_rows(run, [summary], by_field=by_field, extras=extras)
            progress(stage, done, len(summaries))
        return cls(run, sorted(rows, key=lambda row: row.id))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Flags | Indices | list[int]) -> "RunTable":
        """Take some of the questions, by a mask or by their places. They keep their groups."""
        places = np.arange(len(self))[chosen]
        rows = [self.rows[place] for place in places]
        return RunTable(self.run, rows, [self.group_names[place] for place in places])

    @property
    def has_fields(self) -> bool:
        """Whether some rows are the fields of structured answers."""
        return any(row.id != row.item for row in self.rows)

    @property
    def has_claims(self) -> bool:
        """Whether some rows are the claims of replies. Such a row is right if its claim is true."""
        return any(row.answer and row.answer.claim for row in self.rows)

    @property
    def damage(self) -> list[str]:
        """What could not be read of the run's files. A damaged question has no row."""
        return self.run.problems

    @cached_property
    def plan(self) -> Plan:
        """The run's protocol."""
        return next((row.plan for row in self.rows if row.rounds), None) or self.run.plan

    @cached_property
    def groups(self) -> Indices:
        """The number of each question's independent group, from 0."""
        return numbered(self.group_names)

    def resamples(self, resamples: int = RESAMPLES, seed: int = 0) -> Resamples:
        """Draw bootstrap resamples of the independent groups."""
        return Resamples(len(self), resamples, seed, self.group_names)

    def folds(self, seed: int = 0, count: int = FOLDS) -> Indices:
        """Deal the independent groups into folds, and return each question's fold."""
        shuffled = np.random.default_rng(seed).permutation(self.groups.max(initial=-1) + 1)
        return np.asarray((shuffled % count)[self.groups])

    def extra(self, name: str) -> list[Any]:
        """Return each question's value of one of the `extras` that the table was read with."""
        return [row.extras[name] for row in self.rows]

    def costs(self, unit: CostUnit) -> Floats:
        """Return what each question cost, and NaN where that is not known in this unit."""
        return np.array([_cost(row, unit) for row in self.rows], np.float64)

    def scores(self, signal: str, over: Over = "mean") -> Floats:
        """Return a signal of each question. One of a round is taken `over` the rounds."""
        return np.array([row.signals[over].get(signal) for row in self.rows], np.float64)

    def team(self, signal: str, over: Over = "mean") -> GradedAnswers:
        """Return the team's answers, scored by a signal."""
        return GradedAnswers(self.right, self.answered, self.unsettled, self.scores(signal, over))

    @cached_property
    def recommended(self) -> str:
        """The best signal under the run's protocol that nearly all scored answers have."""
        names = preferred(self.plan)
        known = {n: np.count_nonzero(~np.isnan(self.scores(n)[self.answered])) for n in names}
        enough = max(0.9 * max(known.values()), 1)
        return next((name for name in names if known[name] >= enough), names[-1])

    @cached_property
    def round_count(self) -> int:
        """The most rounds that any question has."""
        return max((len(row.rounds) for row in self.rows), default=0)

    @cached_property
    def probed_rounds(self) -> list[int]:
        """The rounds in which some question has a probe."""
        return [
            index
            for index in range(self.round_count)
            if any(round_ and round_.probe for round_ in self.round(index))
        ]

    def round(self, index: int) -> list[RoundRow | None]:
        """Return one round of each question, and None where it stopped earlier."""
        return [row.rounds[index] if index < len(row.rounds) else None for row in self.rows]

    def round_scores(self, signal: str, index: int) -> Floats:
        """Return a signal in one round."""
        values = [round_.signals.get(signal) if round_ else None for round_ in self.round(index)]
        return np.array(values, np.float64)

    def probes(self, index: int, *, failures: bool = True) -> Floats:
        """Return the grades of one round's probe, with failures as wrong or else left out."""
        grades = np.array([row.probe_right(index) for row in self.rows], np.float64)
        if failures:
            return grades
        answered = [round_ is not None and is_answer(round_.probe) for round_ in self.round(index)]
        return only(grades, np.array(answered, np.bool_))

    @cached_property
    def members(self) -> list[str]:
        """The run's members, then any others that gave an opinion."""
        seen = (name for row in self.rows for round_ in row.rounds for name in round_.members)
        return list(dict.fromkeys([*self.run.manifest.agents, *seen]))

    def opinions(self, rounds: Iterable[RoundRow | None]) -> Opinions:
        """Lay out one round of each question by question, member and class."""
        by_options = self.run.manifest.setting("normalize") == "options"
        return Opinions(self.rows, list(rounds), self.members, by_options=by_options)

    @cached_property
    def direct(self) -> Opinions:
        """The members' own answers: each question's first round that asks it."""
        return self.opinions(row.direct for row in self.rows)

    def best_member(self, seed: int = 0) -> BestMember:
        """Answer each of `folds(seed)` with the member that is most accurate on the others."""
        return BestMember.of(self.direct, self.right, self.folds(seed))
