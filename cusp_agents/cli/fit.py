"""`cusp fit`: weights, the best members or a cascade, from a labelled run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from cusp_agents.calibration.fits import Fitted, Quality


def command(
    run: RunPath,
    size: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Keep at most K members.")
    ] = None,
    calls: Annotated[
        float | None,
        typer.Option(metavar="MEAN", min=1, help="A cascade that asks so many members a question."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The fit's file, by default RUN/fit.json.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the folds.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Learn whom to ask and how much each member weighs, and see whether a team is worth it."""
    from cusp_agents.calibration.fits import fit
    from cusp_agents.scenario.fit import Fit

    path = out or run / "fit.json"
    Fit.check_output(path)
    found = fit(run, size=size, calls=calls, seed=seed)
    found.save(path)
    if as_json:
        lean = found.model_dump(mode="json", exclude={"fit": {"fitted_on": {"seen"}}})
        print_json(lean | {"file": str(path)})
    else:
        print(printable("\n".join([*_members(found), "", *_table(found), "", _verdict(found)])))
    note(f"wrote {path}; score, ask and run use it with --fit {shlex.quote(str(path))}")


def _members(found: "Fitted") -> Iterator[str]:
    fit = found.fit
    if len(fit.stages) > 1:
        yield f"A cascade: it asks the next member while doubt is above {fit.stop_at:g}."
    yield "Weight  Member"
    for name, weight in fit.stages[-1].weights.items():
        yield f"{weight:6.3f}  {one_line(name)}"
    for step, weight in fit.updates.items():
        yield f"Round {step} updates the answer, with {weight:.2f} of the direct round's weight."
    for step in found.rounds_off:
        yield f"Round {step} earned no weight in the answer."
    if found.rounds_off and not fit.updates:
        yield "With this fit, no later round is run."


def _row(label: str, figures: "Quality", calls: str, sign: str = "") -> str:
    cells = []
    for cell, form in ((figures.accuracy, ".1%"), (figures.auroc, ".3f"), (figures.auarc, ".3f")):
        value, low, high = (
            "-" if each is None else format(each, sign + form).rstrip("%")
            for each in (cell.value, cell.low, cell.high)
        )
        cells.append(f"{value} [{low}, {high}]")
    return f"{label:16}{cells[0]:21}{cells[1]:25}{cells[2]:25}{calls}".rstrip()


def _table(found: "Fitted") -> Iterator[str]:
    origin = found.fit.fitted_on
    yield (
        f"Expected on unseen questions, by cross-validation over {origin.questions:,} questions "
        f"in {origin.groups:,} independent groups, with 95% intervals:"
    )
    yield f"{'':16}{'Accuracy, %':21}{'AUROC of doubt':25}{'AUARC':25}Calls"
    for way, expected in found.expected.items():
        yield _row(way, expected, f"{expected.calls:.3g}")
    yield _row("the fit's gain", found.expected["fit"].gain, "", "+")


def _verdict(found: "Fitted") -> str:
    best = one_line(found.best_member)
    if found.better_buy == "fit":
        return f"The fit beats the best member, {best}, by more than noise."
    remedy = "" if found.fit.members == [found.best_member] else " `--size 1` asks it alone."
    return f"One member alone is the better buy: no gain over {best} is beyond noise.{remedy}"
