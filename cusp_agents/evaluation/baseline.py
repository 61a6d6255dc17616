"""The baseline that a sceptic asks for: the best single member, with its own doubt."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from cusp_agents.evaluation.detection import Answerer, measure_columns
from cusp_agents.evaluation.report import Column, Table, TableRow
from cusp_agents.evaluation.resampling import Measure, Resamples, estimate, only
from cusp_agents.evaluation.systems import Systems
from cusp_agents.evaluation.verdicts import too_few_flips, too_small, verdict
from cusp_agents.metrics.ranking import Flags, Floats, ratio, tie_groups
from cusp_agents.signals import SIGNALS

FOLDS = 10


def _quantiles(scores: Floats) -> Floats:
    """Each score's place among them all, from 0 to 1. It takes no label to know."""
    known, places = ~np.isnan(scores), np.full(len(scores), np.nan)
    ties = tie_groups(scores[known])
    sizes = np.bincount(ties)
    places[known] = (sizes.cumsum() - sizes / 2)[ties] / max(len(ties), 1)
    return places


def _pick(gains: Floats, seen: Flags) -> int:
    """The member that gains most on the team over the questions `seen`, where it was asked.

    One that was asked under half as many as another is passed over: it could lead by luck.
    """
    asked = np.count_nonzero(~np.isnan(gains[:, seen]), axis=1)
    means = np.nan_to_num(ratio(np.nansum(gains[:, seen], 1), asked), nan=-np.inf)
    return int(np.where(2 * asked >= asked.max(), means, -np.inf).round(12).argmax())


@dataclass(frozen=True)
class BestMember:
    """For each question, the answer of the member that is most accurate on the other folds.

    Attributes:
        answers: Scored by the doubt's place among that member's own, so that members compare.
        doubts: The doubts themselves.
        picks: How many folds picked each member, the commonest first.
        seldom_asked: How many members were asked too few questions to be picked.
    """

    answers: Answerer
    doubts: Floats
    picks: dict[str, int]
    seldom_asked: int

    @classmethod
    def of(cls, systems: Systems, team: Answerer, drawn: Resamples) -> "BestMember":
        members = [systems.member(index) for index in range(len(systems.models))]
        gains = np.array([member.right - team.right for member in members])
        shuffled = np.random.default_rng(drawn.seed).permutation(drawn.independent)
        folds, picked = (shuffled % FOLDS)[drawn.groups], np.zeros(drawn.size, np.intp)
        picks: Counter[str] = Counter()
        for fold in np.unique(folds):
            picked[folds == fold] = choice = _pick(gains, folds != fold)
            picks[systems.models[choice]] += 1
        place = picked, np.arange(drawn.size)
        answers = Answerer(
            np.array([member.right for member in members])[place],
            np.array([member.answered for member in members])[place],
            np.array([_quantiles(member.scores) for member in members])[place],
        )
        doubts = np.array([member.scores for member in members])[place]
        asked = np.count_nonzero(~np.isnan(gains), axis=1)
        seldom = int(np.count_nonzero(2 * asked < asked.max()))
        return cls(answers, doubts, dict(picks.most_common()), seldom)

    @property
    def name(self) -> str:
        """The member, or those that the folds picked."""
        if len(self.picks) == 1:
            return next(iter(self.picks))
        (first, count), *others = self.picks.items()
        rest = "".join(f", {name} in {count}" for name, count in others)
        return f"{first} in {count} of {sum(self.picks.values())} folds{rest}"

    @property
    def with_doubts(self) -> Answerer:
        return replace(self.answers, scores=self.doubts)

    @property
    def is_always_sure(self) -> bool:
        """Whether it has no doubt to rank its answers by, as with one reply a question."""
        return not np.nan_to_num(self.doubts).any()

    def table(self, team: Answerer, signal: str, drawn: Resamples, risk: float) -> Table:
        """The team beside it, on the labelled questions that it was asked."""
        asked = ~np.isnan(self.answers.right)
        pair = team.on(asked), self.answers
        both = team.answered & self.answers.answered
        failed = [int(np.count_nonzero(asked & ~each.answered)) for each in pair]
        few = too_few_flips(pair[0].right, pair[1].right, drawn)
        small = any(too_small(only(each.right, both), drawn) for each in pair)
        ours, theirs = (_measures(each, both, drawn, risk, any(failed)) for each in pair)
        columns = {column.name: column for column in [*measure_columns(risk), *_AROUND_FAILURES]}
        rows = [
            TableRow(
                name=name,
                label=columns[name].label,
                cells={
                    "team": estimate(ours[name]),
                    "member": estimate(theirs[name]),
                    "difference": estimate(gain := ours[name] - theirs[name]),
                    "verdict": verdict(gain, small=few if name.startswith("accuracy") else small),
                },
            )
            for name in ours
        ]
        counts = {"team": failed[0], "member": failed[1]}
        rows.append(TableRow(name="failed", label="Failed", cells={**counts}))
        notes = [
            f"The member is {self.name}: for each fold of the questions, the most accurate on the "
            f"other folds. It goes by its own doubt, and the team by {SIGNALS[signal].label}."
        ]
        if any(failed):
            notes.append(
                f"AUROC and AUARC are on the {np.count_nonzero(asked & both):,} questions that "
                "both answered."
            )
        if absent := np.count_nonzero(~asked & ~np.isnan(team.right)):
            notes.append(f"Left out, as the member was not asked them: {absent:,} questions.")
        if self.seldom_asked:
            notes.append(
                f"Members that were asked too few questions to be picked: {self.seldom_asked}. "
                "One of them may be better."
            )
        if self.is_always_sure:
            notes.append(
                "The member has no doubt on any question, which leaves its AUROC at chance."
            )
        return Table(
            name="best_member",
            title="The team against its best single member",
            columns=[
                Column(name="team", label="The team"),
                Column(name="member", label="Best member"),
                Column(name="difference", label="The team's gain", form="difference"),
                Column(name="verdict", label="Verdict", form="text"),
            ],
            rows=rows,
            notes=notes,
        )


_AROUND_FAILURES = [
    Column(name="accuracy_answered", label="Accuracy where both answered"),
    Column(name="auroc_with_failures", label="AUROC with failures"),
    Column(name="auarc_with_failures", label="AUARC with failures"),
]


def _measures(
    answerer: Answerer, both: Flags, drawn: Resamples, risk: float, failures: bool
) -> dict[str, Measure]:
    found = answerer.measures(drawn, risk)
    if not failures:
        return found
    shared, everything = answerer.on(both).ranking(), answerer.ranking(failures=True)
    return found | {
        "auroc": drawn.auroc(shared),
        "auarc": drawn.auarc(shared),
        "accuracy_answered": drawn.mean(only(answerer.right, both)),
        "auroc_with_failures": drawn.auroc(everything),
        "auarc_with_failures": drawn.auarc(everything),
    }
