"""`evaluate`: every table and plot of one run."""

from collections.abc import Sequence
from pathlib import Path

from cusp_agents.calibration.seen import fit_of, seen_by_fit
from cusp_agents.evaluation import trajectories
from cusp_agents.evaluation.baseline import BestMember
from cusp_agents.evaluation.breakdown import breakdown, values_of
from cusp_agents.evaluation.causes import cause_tables
from cusp_agents.evaluation.comparing import ablation_table
from cusp_agents.evaluation.costs import run_cost_plot
from cusp_agents.evaluation.curves import curve_plots, reliability_plots
from cusp_agents.evaluation.detection import Answerer, check_risk, detect
from cusp_agents.evaluation.headlines import headlines, seen_warning, summary
from cusp_agents.evaluation.items import Items, Outcome
from cusp_agents.evaluation.reading import Progress, read, silent
from cusp_agents.evaluation.report import Plot, Report, Table
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples
from cusp_agents.evaluation.static import StaticAnalysis
from cusp_agents.evaluation.systems import Ballot, Systems, asking_round
from cusp_agents.evaluation.tallies import Tallies
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.metrics.bootstrap import check_resampling
from cusp_agents.records import Round, Trace
from cusp_agents.store import Run, as_run
from cusp_agents.store.fields import FieldRun, is_structured


class _Kept:
    """What is kept of a run's traces."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.tallies, self.outcomes, self.ballots = Tallies(), list[Outcome](), list[Ballot]()
        self._selected = self._helped = 0

    def add(self, trace: Trace) -> None:
        self.tallies.add(trace)
        self.outcomes.append(Outcome.of(trace))
        self._selected += trace.question.selected
        if self._run.manifest.kind == "static":
            self.ballots.append(Ballot.of(trace))
            return
        round_ = asking_round(trace)
        self._helped += round_ is not None and round_.index > 0
        self.ballots.append(Ballot.of(trace, round_ or Round()))

    def notes(self) -> list[str]:
        selected = (
            f"{self._selected:,} golds are of questions that were picked for labelling, so these "
            "figures are not those of a random sample."
        )
        helped = (
            "The members first answer the question after other rounds, so the best member's "
            "figures may owe something to the team."
        )
        fitted = "The team's answers are a fit's. The tables of systems are of the plain pool."
        with_fit = self._run.manifest.kind == "static" and fit_of(self._run)
        found = {selected: self._selected, helped: self._helped, fitted: with_fit}
        return [note for note, holds in found.items() if holds]


def _no_baseline(items: Items, systems: Systems, static: bool, drawn: Resamples) -> str:
    """Why the team cannot be compared with its best member, if it cannot."""
    if not items.labelled:
        return "no question has a gold answer"
    if not any(ballot.mass for ballot in systems.ballots):
        return "no member answered" if static else "no round asks the members the question itself"
    if static and len(systems.models) == 1:
        return "the team is one model"
    return "it takes two independent questions to pick one" if drawn.independent == 1 else ""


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
    by: str | Sequence[str] = (),
    risk: float = 0.1,
    progress: Progress = silent,
) -> Report:
    """The report of a run, from its record alone. Intervals resample its independent questions.

    Args:
        ablation: A run of the same questions with the other `hand_back`, for the evidence ablation.
        by: Fields of the questions, each of which gets a table of the main figures by its values.
        risk: The share of wrong answers at which coverage is given.
        progress: Called with a stage's name, the steps done and all its steps.
    """
    check_resampling(resamples, seed)
    check_risk(risk)
    run, by, counted = as_run(run), [by] if isinstance(by, str) else by, []
    if is_structured(run):
        run = FieldRun(run)
        by, counted = ["field", *by], [run.headline]
    manifest, kept, static = run.manifest, _Kept(run), run.manifest.kind == "static"
    groups = read(run, kept.add, progress)
    items, drawn = Items(kept.outcomes), Resamples(len(groups), resamples, seed, groups)
    signal, systems = items.recommended(run.plan), Systems(kept.ballots, manifest)
    team, lacking = Answerer.of(items, signal), _no_baseline(items, systems, static, drawn)
    best = None if lacking else BestMember.of(systems, team, drawn)
    own = summary(items, signal, drawn, risk)
    versus = best.table(team, signal, drawn, risk) if best else None
    member = best.with_doubts if best else None
    tables = [own, *filter(None, [versus]), *cause_tables(items, signal, drawn)]
    fields = {name: values_of([items], name) for name in by}
    if (seen := seen_by_fit(run)) and len(seen) < len(items):
        fields["fit"] = ["seen" if item.id in seen else "new" for item in items]
    for field, values in fields.items():
        tables.append(breakdown(items, field, values, signal, member, drawn, risk))
    notes = [*manifest.notes, *run.shortfalls(), *sample_notes(items.right, drawn), *kept.notes()]
    plots = curve_plots(items) + reliability_plots(signal, team, member, drawn)
    smaller = []
    if not static:
        tables += trajectories.detection_tables(items, drawn) if items.labelled else []
        tables += [trajectories.rounds_table(items, drawn), kept.tallies.classes()]
        plots.append(trajectories.round_plot(items, drawn))
    elif systems.models:
        analysis = StaticAnalysis(systems, drawn, progress)
        more_tables, more_plots = _static(analysis, items, drawn, len(systems.models) > 1)
        tables += [*more_tables, analysis.cost(kept.tallies.pooling_seconds)]
        plots += more_plots
        notes += analysis.notes()
        smaller.append(analysis.pool_by_replies())
    if items.labelled:
        plots.append(run_cost_plot(items, systems if best else None, smaller, drawn))
    if ablation is not None:
        tables.append(ablation_table(run, as_run(ablation), resamples, seed))
    tables += trajectories.failure_tables(items, drawn)
    return Report(
        title=manifest.name or run.path.name,
        kind=manifest.kind,
        models=systems.models if static else manifest.agents,
        questions=len(items),
        independent=drawn.independent,
        labelled=items.labelled,
        resamples=resamples,
        seed=seed,
        signal=signal,
        risk=risk,
        best_members=[*best.picks] if best else [],
        headlines=[
            *counted,
            *seen_warning(len(seen), len(items)),
            *headlines(items, own, versus, best.name if best else lacking, signal, risk),
        ],
        notes=notes,
        tables=[*tables, kept.tallies.losses(), *kept.tallies.spending()],
        plots=plots,
    )
