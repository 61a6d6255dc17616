"""What a report opens with: the team's figures, beside those of its members alone."""

from collections.abc import Iterator

import numpy as np

from cusp_agents.evaluation.formats import written
from cusp_agents.evaluation.report import (
    ACCURACY,
    AREAS,
    AREAS_WITH_FAILURES,
    VERDICT,
    Column,
    Form,
    Table,
    TableRow,
    measure_columns,
    named_columns,
    nonzero_columns,
)
from cusp_agents.evaluation.verdicts import too_few_flips, too_small, verdict
from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Measure, Resamples, only
from cusp_agents.metrics.ranking import Flags
from cusp_agents.signals import SIGNALS
from cusp_agents.store import RunTable
from cusp_agents.store.members import BestMember, Opinions


def summary_table(table: RunTable, drawn: Resamples, risk: float) -> Table:
    """Measure the whole team, going by the recommended signal."""
    team, title = table.team(table.recommended), "Summary"
    measures, columns = dict[str, Measure](), list[Column]()
    if table.labelled.any():
        measures, columns = team.measures(drawn, risk), measure_columns(risk)
        title += f", going by {SIGNALS[table.recommended].label}"
    if (table.labelled & ~table.answered).any():
        measures["accuracy_answered"] = drawn.mean(team.right_if_answered)
        columns.append(Column(name="accuracy_answered", label="Right if answered", form="share"))
    for name in ("uncertainty", "conflict"):
        measures[name] = drawn.mean(table.scores(name))
        columns.append(Column(name=name, label=f"Mean {SIGNALS[name].label}"))
    failed, degraded = int((~table.answered).sum()), int((table.answered & table.degraded).sum())
    row = TableRow.of(
        "team", "The whole team", measures, **team.counts(), failed=failed, degraded=degraded
    )
    if table.unsettled.any():
        columns += named_columns("wrong", "unsettled")
    columns += [*named_columns("failed"), *nonzero_columns([row], "degraded")]
    return Table(name="summary", title=title, columns=columns, rows=[row])


def _areas(answers: GradedAnswers, drawn: Resamples, *, failures: bool) -> dict[str, Measure]:
    ranking, suffix = answers.ranking(failures=failures), "_with_failures" if failures else ""
    return {f"auroc{suffix}": drawn.auroc(ranking), f"auarc{suffix}": drawn.auarc(ranking)}


def members_table(opinions: Opinions, drawn: Resamples) -> Table:
    """Measure each member alone, going by the entropy of its own opinion."""
    members = [opinions.member(index, "uncertainty") for index in range(len(opinions.members))]
    has_mains = not np.isnan(opinions.main_right).all()
    has_failures = any(((member.right == 0) & ~member.answered).any() for member in members)
    rows = []
    for index, (name, member) in enumerate(zip(opinions.members, members, strict=True)):
        asked = opinions.asked[:, index]
        measures = {"accuracy": drawn.mean(member.right), **_areas(member, drawn, failures=False)}
        if not np.isnan(opinions.main_right[:, index]).all():
            main_right = np.nan_to_num(opinions.main_right[:, index])
            measures["main"] = drawn.mean(only(main_right, asked & opinions.labelled))
        if has_failures:
            measures |= _areas(member, drawn, failures=True)
        failed, absent = int((asked & ~member.answered).sum()), int((~asked).sum())
        rows.append(
            TableRow.of(name, name, measures, **member.counts(), failed=failed, absent=absent)
        )
    columns = [ACCURACY, *AREAS]
    if has_mains:
        columns.append(Column(name="main", label="Main answer", form="share"))
    columns += nonzero_columns(rows, "unsettled", "failed", "absent")
    if has_failures:
        columns += AREAS_WITH_FAILURES
    return Table(name="models", title="Each model alone", columns=columns, rows=rows)


def _picks_in_words(best: BestMember) -> str:
    (first, count), *others = best.picks.items()
    if not others:
        return first
    rest = "".join(f", {name} in {count}" for name, count in others)
    return f"{first} in {count} of {sum(best.picks.values())} folds{rest}"


def _paired_measures(
    answers: GradedAnswers, both: Flags, drawn: Resamples, risk: float, failures: bool
) -> dict[str, Measure]:
    """Measure one of two sides. After `failures`, the areas are of what `both` answered."""
    measures = answers.measures(drawn, risk)
    if failures:
        measures |= _areas(answers.on(both), drawn, failures=False)
        measures["accuracy_answered"] = drawn.mean(only(answers.right, both))
        measures |= _areas(answers, drawn, failures=True)
    return measures


def _best_member_notes(table: RunTable, best: BestMember, failures: bool) -> Iterator[str]:
    asked = ~np.isnan(best.answers.right)
    yield (
        f"The member is {_picks_in_words(best)}: for each fold of the questions, the most accurate "
        "on the other folds. It goes by its own doubt, and the team by "
        f"{SIGNALS[table.recommended].label}."
    )
    if failures:
        both = np.count_nonzero(asked & table.answered & best.answers.answered)
        yield f"AUROC and AUARC are on the {both:,} questions that both answered."
    if absent := np.count_nonzero(table.labelled & ~asked):
        yield f"Left out, as the member was not asked them: {absent:,} questions."
    if best.seldom_asked:
        yield (
            f"Members that were asked too few questions to be picked: {best.seldom_asked}. "
            "One of them may be better."
        )
    if not np.nan_to_num(best.with_doubts.scores).any():
        yield "The member has no doubt on any question, which leaves its AUROC at chance."


def best_member_table(table: RunTable, best: BestMember, drawn: Resamples, risk: float) -> Table:
    """Set the team beside its best member, on the labelled questions that the member was asked."""
    member, asked = best.answers, ~np.isnan(best.answers.right)
    team = table.team(table.recommended).on(asked)
    sides, both = {"team": team, "member": member}, team.answered & member.answered
    failed = {name: int((asked & ~side.answered).sum()) for name, side in sides.items()}
    unsettled = {name: int(side.unsettled.sum()) for name, side in sides.items()}
    failures = any(failed.values())
    ours, theirs = (_paired_measures(side, both, drawn, risk, failures) for side in sides.values())
    few_flips = too_few_flips(team.right, member.right, drawn)
    few_grades = any(too_small(only(side.right, both), drawn) for side in sides.values())
    labels = {each.name: each.label for each in [*measure_columns(risk), *AREAS_WITH_FAILURES]}
    labels["accuracy_answered"] = "Accuracy where both answered"
    rows = []
    for name in ours:
        gain = ours[name] - theirs[name]
        small = few_flips if name in ("accuracy", "accuracy_answered") else few_grades
        measures = {"team": ours[name], "member": theirs[name], "difference": gain}
        rows.append(TableRow.of(name, labels[name], measures, verdict=verdict(gain, small=small)))
    if any(unsettled.values()):
        rows.append(TableRow.of("unsettled", "Unsettled", {}, **unsettled))
    return Table(
        name="best_member",
        title="The team against its best single member",
        columns=[
            Column(name="team", label="The team"),
            Column(name="member", label="Best member"),
            Column(name="difference", label="The team's gain", form="difference"),
            VERDICT,
        ],
        rows=[*rows, TableRow.of("failed", "Failed", {}, **failed)],
        notes=list(_best_member_notes(table, best, failures)),
    )


def _headline(name: str, form: Form, summary: Table, versus: Table | None) -> str:
    ours = written(summary["team", name], form)
    if versus is None or versus[name, "verdict"] == "undefined":
        return f"{ours}."
    gain = written(versus[name, "difference"], "points" if form == "share" else "difference")
    if (shared := written(versus[name, "team"], form)) != ours:
        ours += f". On the questions that they share, {shared}"
    theirs = written(versus[name, "member"], form)
    return (
        f"{ours} against the best member's {theirs}. Difference {gain} ({versus[name, 'verdict']})."
    )


def figure_headlines(
    table: RunTable, summary: Table, best: BestMember | None, versus: Table | None, risk: float
) -> Iterator[str]:
    """Quote the main figures of the summary, each against the best member's in `versus`."""
    if table.labelled.any():
        signal = SIGNALS[table.recommended].label
        yield f"Accuracy: {_headline('accuracy', 'share', summary, versus)}"
        auroc = _headline("auroc", "score", summary, versus)
        yield f"AUROC of {signal}, the recommended signal: {auroc}"
        coverage = _headline("coverage", "share", summary, versus)
        yield f"Answered at {100 * risk:g}% risk, in hindsight: {coverage}"
    if best:
        yield f"The best single member: {_picks_in_words(best)}."


def unsettled_warning(table: RunTable) -> Iterator[str]:
    """Say how many grades are unsettled, and how far they could move the accuracy."""
    if unsettled := int(table.unsettled.sum()):
        highest = (np.nansum(table.right) + unsettled) / table.labelled.sum()
        yield (
            f"The grades of {unsettled:,} of {table.labelled.sum():,} answers are unsettled: rules "
            "cannot tell whether they meet their golds. No figure counts them as right. Were they "
            f"all right, the accuracy would be {highest:.1%}. `cusp label RUN --unsettled` lists "
            "them for you to grade."
        )


def health_warnings(table: RunTable) -> Iterator[str]:
    """Say how many questions failed, and how many answers have a degraded score."""
    if failed := np.count_nonzero(~table.answered):
        yield (
            f"{failed:,} of {len(table):,} questions got no usable answer. They count against "
            "accuracy and coverage, and are in no AUROC or AUARC unless it says 'with failures'."
        )
    if degraded := np.count_nonzero(table.answered & table.degraded):
        yield (
            f"{degraded:,} answers have a degraded score, from less than the planned team. "
            "They are in these figures, though a gate may refuse them."
        )


def seen_warning(seen: Flags) -> Iterator[str]:
    """Say so if the run's fit was fitted on some of these questions."""
    if seen.any():
        remedy = (
            "score other questions" if seen.all() else "the table by fit has the new ones alone"
        )
        yield (
            f"The fit has seen the labels of {seen.sum():,} of these {len(seen):,} questions, "
            f"which flatters the team: {remedy}."
        )
