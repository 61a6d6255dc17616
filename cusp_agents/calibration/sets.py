"""Answer sets, which hold the right option with a stated probability: conformal prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import not_
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from cusp_agents.calibration.questions import randomly_labelled, read_intact, seen_by_fit
from cusp_agents.errors import InputError, ScenarioError
from cusp_agents.metrics.ranking import Flags, Floats, ratio
from cusp_agents.parts.grading import grade
from cusp_agents.records import Answer, Record, Served, StoredSettings, Trace
from cusp_agents.store import Run
from cusp_agents.store.identity import FlatSettings, RunIdentity
from cusp_agents.store.members import Indices
from cusp_agents.store.table import RunTable
from cusp_agents.support.versioned import VersionedFile

SPLITS = 200


def _option_shares(answer: Answer | None, degraded: bool) -> list[float] | None:
    """Return the options' probabilities in the team's answer, unless failures degrade them."""
    if answer is None or answer.choice is None or degraded:
        return None
    return answer.probabilities


class AnswerSets(Record, VersionedFile):
    """Keeps the likeliest option, and each whose probability is at least `threshold`.

    Attributes:
        risk: The most that the right option is missed, on average over questions like these.
        settings: What shaped the probabilities that it was calibrated on.
        served: The versions of the models that gave them. Another's answer rules nothing out.
    """

    kind = "file of answer sets"
    made_by = "cusp calibrate RUN --sets"

    format_version: Literal[1] = 1
    threshold: float = Field(ge=0, le=1)
    risk: float = Field(gt=0, lt=1)
    groups: int
    data: str = ""
    settings: StoredSettings
    served: list[Served] = Field([], exclude_if=not_)

    def check(self, settings: FlatSettings) -> None:
        """Refuse settings other than those that the guarantee holds for."""
        if changed := RunIdentity(self.settings).compare(RunIdentity(settings)).setup:
            raise ScenarioError(
                f"the answer sets were calibrated under other settings ({changed}): calibrate again"
            )

    def among(self, options: Sequence[str], shares: Sequence[float] | None) -> list[str]:
        """Return the set, likeliest first. Without probabilities no option is ruled out."""
        if not shares:
            return list(options)
        order = sorted(range(len(options)), key=lambda option: -shares[option])
        least = min(self.threshold, max(shares))
        return [options[option] for option in order if shares[option] >= least]

    def __call__(self, trace: Trace) -> list[str]:
        """Return the set of a question."""
        swapped = RunIdentity(served=self.served).compare(RunIdentity(served=trace.served))
        shares = _option_shares(trace.team_answer, trace.health.degraded or bool(swapped))
        return self.among(trace.question.choices, shares)


class SetFigures(Record):
    """Means over random splits, each calibrated on half of the groups and tried on the rest."""

    coverage: float
    size: float


class SetsCalibration(Record):
    """What `calibrate_sets` found.

    Attributes:
        seen: Questions that are left out because the run's fit was fitted on them.
        best_member: The figures of the best member's own sets, if the members answered directly.
        options: The set of each multiple-choice question of the run, by its id.
    """

    sets: AnswerSets
    questions: int
    seen: int
    team: SetFigures
    best_member: SetFigures | None
    options: dict[str, list[str]]


@dataclass(frozen=True)
class _Scores:
    """For each option, the highest threshold that keeps it: -1 if there is no such option."""

    kept_until: Floats
    gold: Floats
    groups: Indices

    @classmethod
    def of(cls, shares: Floats, options: Flags, right: Flags, groups: Indices) -> "_Scores":
        """The likeliest option is always kept, as is each of a question with all `shares` 0."""
        kept = np.where(options, np.where(shares == shares.max(1, keepdims=True), 1.0, shares), -1)
        return cls(kept, np.where(right, kept, -1).max(1), groups)

    def threshold(self, rows: Flags, risk: float) -> float:
        """Find the highest at which the misses are within `risk`, were one more group missed.

        That must hold with each group counted once, and with each question counted once.
        """
        order = np.argsort(self.gold[rows])
        gold, sizes = self.gold[rows][order], np.bincount(self.groups)[self.groups[rows]][order]
        allowed = len(gold) - 1
        for weights, next_group in ((1 / sizes, 1), (np.ones(len(gold)), sizes.mean())):
            spare = risk * (weights.sum() + next_group) - next_group + 1e-9
            allowed = min(allowed, int((weights.cumsum() <= spare).sum()) if spare >= 0 else -1)
        return max(float(gold[allowed]), 0.0) if allowed >= 0 else 0.0

    def figures(self, risk: float, seed: int) -> SetFigures:
        random, count, found = np.random.default_rng(seed), self.groups.max() + 1, []
        for _ in range(SPLITS):
            held = (random.permutation(count) < count // 2)[self.groups]
            threshold = self.threshold(~held, risk)
            sizes = (self.kept_until[held] >= threshold).sum(1)
            found.append([(self.gold[held] >= threshold).mean(), sizes.mean()])
        coverage, size = np.mean(found, 0)
        return SetFigures(coverage=coverage, size=size)


def _settings(run: Run) -> FlatSettings:
    identity = RunIdentity.of_run(run.manifest)
    if run.manifest.asked_team:
        return identity.for_team_scores().settings
    return identity.for_sample_scores(run.manifest.agents).settings


def _arrays(table: RunTable) -> tuple[Floats, Flags, Flags]:
    """Return the team's probabilities, which options there are, and which of them are right."""
    shape = len(table), max(len(row.question.choices) for row in table.rows)
    shares, options, right = np.zeros(shape), np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
    for place, row in enumerate(table.rows):
        count = len(row.question.choices)
        shares[place, :count] = _option_shares(row.answer, row.degraded) or 0
        options[place, :count] = True
        right[place, :count] = [grade(row.question, choice=c, value=None) for c in range(count)]
    return shares, options, right


def _best_member_shares(table: RunTable, shape: tuple[int, ...]) -> Floats:
    """Return the best member's own probabilities of the options; all 0 where it gave none."""
    shares = np.zeros(shape)
    if table.members:
        own = table.direct.own[np.arange(len(table)), table.best_member().picked, : shape[1]]
        own = own * (table.direct.options > 0)[:, None]
        shares[:, : own.shape[1]] = np.nan_to_num(ratio(own, own.sum(1, keepdims=True)))
    return shares


def calibrate_sets(run: Run | str | Path, risk: float = 0.1, *, seed: int = 0) -> SetsCalibration:
    """Find sets of options that miss the right one at most `risk` of the time.

    Args:
        seed: Of the splits that the figures come from. The threshold does not depend on it.
    """
    if not 0 < risk < 1 or seed < 0:
        raise InputError("risk must lie between 0 and 1, and the seed must be 0 or more")
    whole = read_intact(run)
    run, whole = whole.run, whole[np.array([bool(r.question.choices) for r in whole.rows], bool)]
    labelled, seen = randomly_labelled(whole), seen_by_fit(whole)
    table = whole[labelled & ~seen]
    groups, needed = len(set(table.group_names)), max(2, math.ceil(1 / risk - 1 - 1e-9))
    if groups < needed:
        unseen = " that its fit was not fitted on" if seen.any() else ""
        raise InputError(
            f"{run.path} has {groups} independent labelled questions with options{unseen}, "
            f"and sets at a risk of {risk:g} need {needed:,}: run more"
        )
    shares, options, right = _arrays(table)
    if not shares.any():
        raise InputError(
            f"the answers in {run.path} have no probabilities: use a scenario such as selective"
        )
    team = _Scores.of(shares, options, right, table.groups)
    sets = AnswerSets(
        threshold=team.threshold(np.ones(len(table), bool), risk),
        risk=risk,
        groups=groups,
        data=Path(run.manifest.data.source).name,
        settings=_settings(run),
        served=run.manifest.served,
    )
    best_member = None
    if (own := _best_member_shares(table, shares.shape)).any():
        best_member = _Scores.of(own, options, right, table.groups).figures(risk, seed)
    return SetsCalibration(
        sets=sets,
        questions=len(table),
        seen=int((labelled & seen).sum()),
        team=team.figures(risk, seed),
        best_member=best_member,
        options={
            row.id: sets.among(row.question.choices, _option_shares(row.answer, row.degraded))
            for row in sorted(whole.rows, key=lambda row: row.position)
        },
    )
