"""`evaluate`: every table and plot of one run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cusp_agents.calibration.questions import seen_by_fit
from cusp_agents.datasets.selection import NO_IMAGE
from cusp_agents.evaluation import summary, tallies, trajectories
from cusp_agents.evaluation.breakdown import breakdown_table, cause_tables, values_of
from cusp_agents.evaluation.comparing import ablation_table
from cusp_agents.evaluation.pairing import read_table
from cusp_agents.evaluation.paper import paper_tables
from cusp_agents.evaluation.plots import curve_plots, reliability_plots, run_cost_plot
from cusp_agents.evaluation.report import Report
from cusp_agents.evaluation.standing import describe_standing, next_command
from cusp_agents.evaluation.static import StaticAnalysis
from cusp_agents.evaluation.verdicts import check_risk, sample_notes
from cusp_agents.metrics.bootstrap import RESAMPLES, check_resampling
from cusp_agents.store import Run, RunTable, as_run
from cusp_agents.store.rows import QuestionRow
from cusp_agents.store.table import Progress, no_progress


def _was_aided(row: QuestionRow) -> bool:
    """Tell whether the members were told other rounds' results when they first answered."""
    if row.beside or row.direct is None or row.plan is None or row.direct.index == 0:
        return False
    return row.direct.step is not None and bool({*row.plan.at(row.direct.step).sees} - {"caption"})


def why_no_baseline(table: RunTable) -> str | None:
    """Say why the team cannot be compared with its best member, if it cannot."""
    static = table.run.manifest.kind == "static"
    has_orchestrator = table.plan is not None and table.plan.answer_by == "orchestrator"
    remedy = " (run with --set ask_directly=true)" if has_orchestrator else ""
    if table.has_claims:
        return "the members only checked the claims"
    if not table.labelled.any():
        return "no question has a gold answer"
    if table.direct.empty:
        return "no member answered" if static else f"no member was asked directly{remedy}"
    if any(map(_was_aided, table.rows)):
        return f"the members answered only after they had seen the team's evidence{remedy}"
    if static and len(table.members) == 1:
        return "the team is one model"
    if not table.groups.any():
        return "it takes two independent questions to pick one"
    return None


def _fields_headline(table: RunTable) -> str:
    """Say what is counted in a run of structured answers, and how the whole objects fared."""
    objects = list({row.item: row.whole_right for row in table.rows}.values())
    part, wholes = ("claim", "replies") if table.has_claims else ("field", "objects")
    line = (
        f"Each of the {len(table):,} {part}s of {len(objects):,} {wholes} counts as a question "
        f"here, and intervals resample the {wholes}."
    )
    if labelled := len(objects) - objects.count(None):
        line += (
            f" {objects.count(True):,} of {labelled:,} labelled {wholes} are right in every {part}."
        )
    return line


def _run_notes(table: RunTable) -> Iterator[str]:
    manifest = table.run.manifest
    yield from manifest.notes
    if skipped := manifest.data.skipped.get(NO_IMAGE):
        yield (
            f"Rows of the data that have no picture were skipped, and are in no figure: "
            f"{skipped:,}. To ask them too, run with --set data.text_only=keep."
        )
    yield from table.run.shortfalls()
    if selected := table.selected.sum():
        yield (
            f"{selected:,} golds are of questions that were picked for labelling, so these "
            "figures are not those of a random sample."
        )
    if any(row.direct and row.direct.index > 0 for row in table.rows):
        yield (
            "The members first answer the question after other rounds, so the best member's "
            "figures may owe something to the team."
        )
    own_rule = manifest.setting("aggregator") not in (None, "uniform")
    if manifest.kind == "static" and (manifest.setting("fit") or own_rule):
        rule = "its aggregator's" if own_rule else "a fit's"
        yield f"The team's answers are {rule}. The tables of systems are of the plain pool."


def evaluate(
    run: Run | str | Path,
    *,
    ablation: Run | str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    by: str | Sequence[str] = (),
    risk: float = 0.1,
    paper: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Report on a run, from its record alone. Intervals resample its independent questions.

    Args:
        ablation: A run of the same questions with the other `hand_back`, for the evidence ablation.
        by: Fields of the questions, each of which gets a table of the main figures by its values.
        risk: The share of wrong answers at which coverage is given.
        paper: Add the paper's tables, named `paper_…`, with its figures beside the run's.
        progress: Called with a stage's name, the steps done and all its steps.
    """
    check_resampling(resamples, seed)
    check_risk(risk)
    run = as_run(run)
    table = read_table(run, progress, by_field=True)
    drawn, seen = table.resamples(resamples, seed), seen_by_fit(table)
    static, labelled = run.manifest.kind == "static", int(table.labelled.sum())

    no_baseline = why_no_baseline(table)
    best = None if no_baseline else table.best_member(seed)
    own = summary.summary_table(table, drawn, risk)
    versus = summary.best_member_table(table, best, drawn, risk) if best else None
    warnings = [*summary.unsettled_warning(table), *summary.health_warnings(table)]
    if no_baseline and not table.has_claims:
        warnings.insert(0, f"There is no baseline of a best single member: {no_baseline}.")
    preface = [*summary.seen_warning(seen)]
    figures = summary.figure_headlines(table, own, best, versus, risk)
    notes = [*_run_notes(table), *sample_notes(table.right, drawn)]
    plots = [*curve_plots(table), *reliability_plots(table, best, drawn)]
    tables = [own, versus] if versus else [own]
    tables += cause_tables(table, drawn)

    fields = [by] if isinstance(by, str) else list(by)
    if table.has_fields:
        fields = fields if table.has_claims else ["field", *fields]
        preface.insert(0, _fields_headline(table))
    values = {field: values_of([table], field) for field in fields}
    if seen.any() and not seen.all():
        values["fit"] = ["seen" if was_seen else "new" for was_seen in seen]
    tables += [breakdown_table(table, *each, best, drawn, risk) for each in values.items()]

    systems = []
    if not static and not table.has_claims:
        if labelled and not table.direct.empty:
            tables.append(summary.members_table(table.direct, drawn))
        if labelled:
            tables += trajectories.detection_tables(table, drawn)
        tables += [trajectories.rounds_table(table, drawn), trajectories.classes_table(table)]
        plots.append(trajectories.round_plot(table, drawn))
    elif table.members and not table.has_claims:
        analysis = StaticAnalysis(table, drawn, progress)
        tables += analysis.tables()
        plots += analysis.plots()
        notes += analysis.notes()
        systems.append(analysis.accuracy_by_replies())
    if labelled:
        plots.append(run_cost_plot(table, best is not None, systems, drawn))
    if ablation is not None:
        tables.append(ablation_table(run, as_run(ablation), resamples, seed))
    tables += trajectories.failure_tables(table, drawn)
    tables += [
        tallies.losses_table(table),
        *tallies.usage_tables(table),
        *tallies.gate_tables(table),
    ]
    if paper:
        separate = run.manifest.setting("hand_back") == "separate"
        tables += paper_tables([*tables], static=static, separate=separate)
    return Report(
        title=run.manifest.name or run.path.name,
        kind=run.manifest.kind,
        models=table.members if static else run.manifest.agents,
        questions=len(table),
        independent=drawn.independent,
        labelled=labelled,
        resamples=resamples,
        seed=seed,
        signal=table.recommended,
        risk=risk,
        best_members=list(best.picks) if best else [],
        verdict=describe_standing(table, own, versus, risk),
        next_command=next_command(table, risk),
        headlines=[*preface, *figures, *warnings],
        warnings=[*preface, *warnings],
        notes=notes,
        tables=tables,
        plots=plots,
    )
