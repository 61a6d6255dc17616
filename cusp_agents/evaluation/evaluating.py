"""`evaluate`: every table and plot of one run."""

from pathlib import Path

from cusp_agents.errors import RunError
from cusp_agents.evaluation import trajectories
from cusp_agents.evaluation.comparing import ablation_table
from cusp_agents.evaluation.curves import curve_plots
from cusp_agents.evaluation.detection import detect
from cusp_agents.evaluation.items import Items, Outcome, traces_by_id
from cusp_agents.evaluation.report import Column, Plot, Report, Table, TableRow
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples, estimate
from cusp_agents.evaluation.static import StaticAnalysis
from cusp_agents.evaluation.systems import Ballot, Systems
from cusp_agents.evaluation.tallies import Tallies
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.store import Run, as_run


def _summary(items: Items, drawn: Resamples) -> Table:
    means = {"Accuracy": items.right, "Mean U": items.scores("uncertainty")}
    means["Mean D"] = items.scores("conflict")
    names = ("accuracy", "uncertainty", "conflict")
    cells = {name: estimate(drawn.mean(v)) for name, v in zip(names, means.values(), strict=True)}
    columns = [
        Column(name=name, label=label, form="share" if name == "accuracy" else "score")
        for name, label in zip(names, means, strict=True)
        if items.labelled or name != "accuracy"
    ]
    row = TableRow(name="team", label="The whole team", cells={**cells})
    return Table(name="summary", title="Summary", columns=columns, rows=[row])


def _static(
    analysis: StaticAnalysis, items: Items, drawn: Resamples, several: bool
) -> tuple[list[Table], list[Plot]]:
    conflict = [analysis.conflict()] if several else []
    if not items.labelled:
        return conflict, []
    found = detect(items, drawn)
    team = trajectories.signal_table(
        "signals",
        "Every signal against the whole team's pooled answer",
        {"auroc": "AUROC", "auarc": "AUARC"},
        {"auroc": found.auroc, "auarc": found.auarc},
    )
    if not several:
        return [analysis.models(), team], []
    tables = [analysis.detection(), analysis.differences(), analysis.models(), analysis.sizes]
    return [*tables, *conflict, analysis.weighting(), team], [analysis.size_plot()]


def evaluate(
    run: Run | str | Path,
    *,
    ablation: Run | str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Report:
    """The report of a run, from its record alone. Intervals are by bootstrap over questions.

    Args:
        ablation: A run of the same questions with the other `hand_back`, for the evidence ablation.
    """
    run = as_run(run)
    manifest, tallies, kept, ballots = run.manifest, Tallies(), [], []
    for trace in traces_by_id(run):
        tallies.add(trace)
        kept.append(Outcome.of(trace))
        if manifest.kind == "static":
            ballots.append(Ballot.of(trace))
    if not kept:
        raise RunError(f"{run.path} has no finished question yet: let it run, or resume it")
    items, drawn = Items(kept), Resamples(len(kept), resamples, seed)
    notes = [*manifest.notes, *run.shortfalls(), *sample_notes(items.right)]
    tables, plots, models = [_summary(items, drawn)], curve_plots(items), manifest.agents
    if manifest.kind == "trajectory":
        tables += trajectories.detection_tables(items, drawn) if items.labelled else []
        tables += [trajectories.rounds_table(items, drawn), tallies.classes()]
        plots.append(trajectories.round_plot(items, drawn))
    elif models := (systems := Systems(ballots, manifest)).models:
        analysis = StaticAnalysis(systems, drawn)
        more_tables, more_plots = _static(analysis, items, drawn, len(models) > 1)
        tables += [*more_tables, analysis.cost(tallies.pooling_seconds)]
        plots += more_plots
        notes += analysis.notes()
    if ablation is not None:
        tables.append(ablation_table(run, as_run(ablation), resamples, seed))
    return Report(
        title=manifest.name or run.path.name,
        kind=manifest.kind,
        models=models,
        questions=len(items),
        labelled=items.labelled,
        resamples=resamples,
        seed=seed,
        notes=notes,
        tables=[*tables, tallies.losses(), *tallies.spending()],
        plots=plots,
    )
