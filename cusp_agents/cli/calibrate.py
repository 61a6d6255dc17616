"""`cusp calibrate`: a gate or answer sets, from a labelled run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.text import one_line

if TYPE_CHECKING:
    from cusp_agents.calibration.certify import Calibration, Share
    from cusp_agents.calibration.sets import SetsCalibration

Delta = Annotated[
    float, typer.Option("--delta", metavar="D", help="The probability that the guarantee fails.")
]
SignalName = Annotated[
    str | None,
    typer.Option("--signal", metavar="NAME", help="By default the best that the run has."),
]
OverRounds = Annotated[Literal["mean", "max"], typer.Option("--over", help="Over the rounds.")]
FromRound = Annotated[
    int | None,
    typer.Option("--from-round", metavar="N", help="Decide after round N, and each later one."),
]


def command(
    run: RunPath,
    risk: Annotated[
        float, typer.Option(metavar="A", help="The most errors among accepted answers, as a share.")
    ] = 0.1,
    delta: Delta = 0.1,
    signal: SignalName = None,
    over: OverRounds = "mean",
    from_round: FromRound = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The gate file, by default RUN/gate.json.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the figures of --sets alone.")] = 0,
    as_json: AsJson = False,
    sets: Annotated[
        bool,
        typer.Option("--sets", help="In place of a gate, sets that hold the right option: 1 - A."),
    ] = False,
) -> None:
    """Fit a threshold that keeps the errors among accepted answers below a risk."""
    if sets:
        if signal or from_round is not None:
            raise InputError("answer sets need no --signal or --from-round: leave those out")
        _report_sets(run, risk, seed, out or run / "sets.json", as_json)
        return
    from cusp_agents.calibration.certify import calibrate
    from cusp_agents.calibration.gate import Gate

    path = out or run / "gate.json"
    Gate.check_output(path)
    found = calibrate(run, risk, delta=delta, signal=signal, over=over, from_round=from_round)
    if found.gate:
        found.gate.save(path)
    if as_json:
        lean = found.model_dump(mode="json", exclude={"gate": {"basis", "agreement"}})
        print_json(lean | {"file": str(path) if found.gate else None})
    else:
        print("\n".join(_lines(found, risk)))
    for line in found.notes:
        note(f"note: {line}")
    if found.gate:
        note(f'wrote {path}; a scenario uses it with [gate] file = "{path}"')
    elif path.exists() and path.stat().st_size:
        note_earlier_gate(path, f"{path} is from an earlier calibration, and is unchanged")


def note_earlier_gate(path: Path, otherwise: str = "") -> None:
    """Say whether the gate in `path` has stopped, and if so mark its file, which may be copied."""
    from cusp_agents.calibration.gate import Gate

    gate = Gate.load(path)
    if reason := gate.why_void():
        gate.revoke(reason)
        note(f"note: {path} accepts nothing, since {one_line(reason)}")
    elif otherwise:
        note(f"note: {otherwise}")


def share_text(share: "Share | None") -> str:
    """A count, its share and the interval."""
    if share is None or not share.total:
        return "none to count"
    figure = f"{share.count / share.total:.1%} [{share.low:.1%}, {share.high:.1%}]"
    return f"{share.count:,} of {share.total:,}, {figure}"


def _lines(found: "Calibration", risk: float) -> Iterator[str]:
    how = "picked by `cusp label --next`" if found.aimed else "taken as a random sample"
    yield f"{found.questions:,} labelled questions, {found.independent:,} independent, {how}"
    if found.tries > 1:
        yield (
            f"This is try {found.tries} on these labels. The tries share δ, "
            f"so this one was tested at {found.own_delta:.2g}."
        )
    if found.outside:
        yield f"{found.outside:,} of those lack the usual members or samples: none is accepted."
    if found.selected:
        yield (
            f"{found.selected:,} labelled questions are left out: they were picked for labelling, "
            "and so are no random sample."
        )
    if found.seen:
        yield f"{found.seen:,} questions are left out, as the run's fit was fitted on them."
    if found.superseded:
        yield f"{found.superseded:,} questions are left out, as a model has changed since them."
    if (gate := found.gate) is None:
        yield f"Cannot certify a risk of {risk:g} with {found.signal}, so there is no gate."
        if not found.more_needed:
            yield "No threshold has so few errors here, so more labels are unlikely to help."
        elif found.aimed:
            yield f"If these rates hold, it needs about {found.more_needed:,} more picked labels."
        else:
            yield f"If these rates hold, it needs about {found.more_needed:,} more questions."
            yield f"`cusp label RUN --next 25 --risk {risk:g}` picks the ones that count."
        return
    yield f"Accept when {gate.signal} is at most {gate.threshold:.4f}."
    unit = "fields" if gate.fields else "answers"
    yield f"With {1 - gate.delta:.0%} confidence, at most {risk:.1%} of accepted {unit} are wrong."
    if gate.fields:
        yield "Each question counts once, by one of its labelled fields that was drawn at random."
    yield f"Coverage of the run's questions: {share_text(found.coverage)}"
    yield f"Errors among its accepted labels, in hindsight: {share_text(found.errors)}"
    if found.mean_rounds is not None:
        yield f"Mean rounds: {found.mean_rounds:.2f}"


def _report_sets(run: Path, risk: float, seed: int, path: Path, as_json: bool) -> None:
    """Calibrate, write the file, and say what to expect."""
    from cusp_agents.calibration.sets import AnswerSets, calibrate_sets

    AnswerSets.check_output(path)
    found = calibrate_sets(run, risk, seed=seed)
    found.sets.save(path)
    if as_json:
        print_json(found.model_dump(mode="json") | {"file": str(path)})
    else:
        print("\n".join(_sets_lines(found)))
        note("--json lists the set of each question")
    note(f"wrote {path}; score and ask use it with --sets {shlex.quote(str(path))}")


def _sets_lines(found: "SetsCalibration") -> Iterator[str]:
    from cusp_agents.calibration.sets import SPLITS

    sets = found.sets
    yield f"{found.questions:,} labelled questions in {sets.groups:,} independent groups"
    if found.seen:
        yield f"{found.seen:,} questions are left out, as the run's fit was fitted on them."
    yield f"Keep the likeliest option, and each with a probability from {sets.threshold:.4g}."
    least = f"{100 * (1 - sets.risk):g}%"
    yield f"On questions like these, a set holds the right option at least {least} of the time."
    yield f"Means over {SPLITS} random splits into halves:"
    for label, figures in (("The team", found.team), ("Its best member", found.best_member)):
        if figures:
            yield f"  {label:17}coverage {figures.coverage:.1%}, {figures.size:.2f} options a set"
