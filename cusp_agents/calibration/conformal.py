"""`calibrate_sets`: split conformal prediction over independent groups of questions."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cusp_agents.calibration.examples import Examples, labelled_traces
from cusp_agents.calibration.seen import seen_by_fit
from cusp_agents.calibration.sets import AnswerSets, option_shares
from cusp_agents.consensus.fitted import Indices
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.records import Record, Trace
from cusp_agents.replies.grading import grade
from cusp_agents.store import Run, as_run
from cusp_agents.store.identity import FlatSettings, RunIdentity

SPLITS = 200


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
        """The highest at which the misses are within `risk`, were one more group missed whole.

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
    manifest = run.manifest
    if manifest.replay:
        return {"replay of": manifest.name}
    identity = RunIdentity.of_run(manifest)
    if manifest.asked_team:
        return identity.for_team_scores().settings
    return identity.for_sample_scores(manifest.agents).settings


def _tables(traces: list[Trace]) -> tuple[Floats, Flags, Flags]:
    """The team's probabilities, which options there are, and which of them are right."""
    shares, options, right = np.zeros(
        (3, len(traces), max(len(t.question.choices) for t in traces))
    )
    for row, trace in enumerate(traces):
        question, count = trace.question, len(trace.question.choices)
        shares[row, :count], options[row, :count] = option_shares(trace) or 0, 1
        right[row, :count] = [grade(question, choice=c, value=None) for c in range(count)]
    return shares, options > 0, right > 0


def calibrate_sets(run: Run | str | Path, risk: float = 0.1, *, seed: int = 0) -> SetsCalibration:
    """Find sets of options that miss the right one at most `risk` of the time.

    Args:
        seed: Of the splits that the figures come from. The threshold does not depend on it.
    """
    if not 0 < risk < 1 or seed < 0:
        raise InputError("risk must lie between 0 and 1, and the seed must be 0 or more")
    run = as_run(run)
    labelled, groups = labelled_traces(run)
    labelled, seen = [t for t in labelled if t.question.choices], seen_by_fit(run)
    traces = [trace for trace in labelled if trace.question.id not in seen]
    labels = [groups[trace.question.id] for trace in traces]
    if len(set(labels)) < (needed := max(2, math.ceil(1 / risk - 1 - 1e-9))):
        unseen = " that its fit was not fitted on" * bool(seen)
        raise InputError(
            f"{run.path} has {len(set(labels))} independent labelled questions with options"
            f"{unseen}, and sets at a risk of {risk:g} need {needed:,}: run more"
        )
    shares, options, right = _tables(traces)
    if not shares.any():
        raise InputError(
            f"the answers in {run.path} have no probabilities: use a scenario such as selective"
        )
    data = Examples.of(traces, run.manifest.agents, labels)
    team = _Scores.of(shares, options, right, data.groups)
    sets = AnswerSets(
        threshold=team.threshold(np.ones(len(traces), bool), risk),
        risk=risk,
        groups=len(set(labels)),
        data=Path(run.manifest.data.source).name,
        settings=_settings(run),
    )
    own = data.opinions[:, data.best_member()]
    return SetsCalibration(
        sets=sets,
        questions=len(traces),
        seen=len(labelled) - len(traces),
        team=team.figures(risk, seed),
        best_member=_Scores.of(own, options, right, data.groups).figures(risk, seed)
        if own.any()
        else None,
        options={trace.question.id: sets(trace) for trace in run if trace.question.choices},
    )
