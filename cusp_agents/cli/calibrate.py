"""`cusp calibrate`: a gate or answer sets, from a labelled run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from cusp_agents.calibration.certify import Calibration
    from cusp_agents.calibration.documents import PartErrors
    from cusp_agents.calibration.gate import Gate
    from cusp_agents.calibration.sets import SetsCalibration
    from cusp_agents.calibration.shares import Share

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
FieldRisks = Annotated[
    list[str] | None,
    typer.Option("--field-risk", metavar="NAME=A", help="A field's own risk; 0 holds it back."),
]
DocumentRisk = Annotated[
    float | None,
    typer.Option(
        "--document-risk", metavar="A", help="For documents accepted whole; by default --risk."
    ),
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
    field_risk: FieldRisks = None,
    document_risk: DocumentRisk = None,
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
        if signal or from_round is not None or field_risk or document_risk is not None:
            raise InputError("answer sets need no --signal or --from-round, and only one risk")
        _report_sets(run, risk, seed, out or run / "sets.json", as_json)
        return
    from cusp_agents.calibration.certify import calibrate
    from cusp_agents.calibration.gate import Gate

    path = out or run / "gate.json"
    Gate.check_output(path)
    found = calibrate(
        run,
        risk,
        delta=delta,
        signal=signal,
        over=over,
        from_round=from_round,
        field_risks=read_field_risks(field_risk),
        document_risk=document_risk,
    )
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


def read_field_risks(given: list[str] | None) -> dict[str, float]:
    """Read each NAME=A of `--field-risk`."""
    risks = {}
    for each in given or ():
        name, _, risk = each.rpartition("=")
        try:
            risks[name] = float(risk)
        except ValueError:
            raise InputError(f"--field-risk {each[:80]}: write it as in total=0.01") from None
    return risks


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
    if found.parts:
        yield from _errors_by_part(found.parts)
    if (gate := found.gate) is None:
        yield f"Cannot certify a risk of {risk:g} with {found.signal}, so there is no gate."
        if not found.more_needed:
            yield "No threshold has so few errors here, so more labels are unlikely to help."
        elif found.aimed:
            yield f"If these rates hold, it needs about {found.more_needed:,} more picked labels."
        else:
            yield f"If these rates hold, it needs about {found.more_needed:,} more questions."
            if not found.parts:
                yield f"`cusp label RUN --next 25 --risk {risk:g}` picks the ones that count."
        return
    if found.parts:
        yield from _promises_on_parts(gate, found.parts.noun)
    else:
        yield f"Accept when {gate.signal} is at most {gate.threshold:.4f}."
        confidence = f"With {1 - gate.delta:.0%} confidence"
        yield f"{confidence}, at most {risk:.1%} of accepted answers are wrong."
    unit = found.parts.noun if found.parts else "question"
    yield f"Coverage of the run's {unit}s: {share_text(found.coverage)}"
    yield f"Errors among its accepted labels, in hindsight: {share_text(found.errors)}"
    if found.mean_rounds is not None:
        yield f"Mean rounds: {found.mean_rounds:.2f}"


def _errors_by_part(parts: "PartErrors") -> Iterator[str]:
    def wrong(share: "Share") -> str:
        return f"{share.count:,} of {share.total:,} ({share.count / max(share.total, 1):.1%})"

    rows = [("Kind", "Wrong", "Wrong among accepted")]
    for kind, each in parts.kinds.items():
        accepted = f"held back: {each.held}" if each.held else wrong(each.accepted_errors)
        rows.append((printable(one_line(kind)), wrong(each.errors), accepted))
    whole = "replies" if parts.noun == "claim" else "documents"
    accepted = wrong(parts.whole) if parts.whole.total else "none is accepted whole"
    rows.append((f"Whole {whole}", wrong(parts.documents), accepted))
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    yield ""
    yield from (f"{name:{widths[0]}}  {errors:{widths[1]}}  {rest}" for name, errors, rest in rows)
    yield ""
    if parts.complete.total > parts.whole.total:
        yield f"Wrong among {whole} whose {parts.noun}s all pass: {share_text(parts.complete)}"


def _promises_on_parts(gate: "Gate", noun: str) -> Iterator[str]:
    if (rules := gate.parts) is None:
        return
    yield f"With {1 - gate.delta:.0%} confidence, each of these holds:"
    for kind, rule in rules.kinds.items():
        if kind in rules.own_risks and rule.threshold is not None:
            yield (
                f"  {printable(one_line(kind))}: at most {rule.risk:.1%} are wrong "
                f"where {gate.signal} is at most {rule.threshold:.4f}."
            )
    if any(not rule.held for kind, rule in rules.kinds.items() if kind not in rules.own_risks):
        yield (
            f"  {'Other ' + noun if rules.own_risks else noun.title()}s: at most {gate.risk:.1%} "
            f"are wrong where {gate.signal} is at most {gate.threshold:.4f}."
        )
    whole = "replies" if noun == "claim" else "documents"
    if rules.whole_threshold is None:
        yield f"Whole {whole} have no certificate at a risk of {rules.whole_risk:g}."
    elif rules.whole_risk == 1:
        yield f"Whole {whole} are accepted if all their {noun}s are, with no guarantee."
    else:
        yield (
            f"  Whole {whole}: at most {rules.whole_risk:.1%} are wrong where each {noun} "
            f"is accepted, with {gate.signal} at most {rules.whole_threshold:.4f}."
        )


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
