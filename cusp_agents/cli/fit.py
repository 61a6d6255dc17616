"""`cusp fit`: weights, the best members or a cascade, from a labelled run."""

import shlex
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from cusp_agents.calibration.fits import Fitted, Quality
    from cusp_agents.scenario.fit import Fit

_COLUMNS = {
    "accuracy": ("Accuracy, %", ".1%", 20),
    "auroc": ("AUROC of doubt", ".3f", 25),
    "auarc": ("AUARC", ".3f", 25),
    "coverage": ("At 5% errors, %", ".0%", 17),
}


def command(
    run: RunPath,
    size: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Keep at most K members.")
    ] = None,
    calls: Annotated[
        float | None,
        typer.Option(metavar="MEAN", min=1, help="A cascade that asks so many members a question."),
    ] = None,
    cost: Annotated[
        float | None,
        typer.Option(metavar="DOLLARS", min=0, help="The best team within this price a question."),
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
    found = fit(run, size=size, calls=calls, cost=cost, seed=seed)
    found.save(path)
    if as_json:
        lean = found.model_dump(mode="json", exclude={"fit": {"fitted_on": {"seen"}}})
        print_json(lean | {"file": str(path)})
    else:
        print(printable("\n".join([*_members(found), "", *_table(found), "", _verdict(found)])))
    note(f"wrote {path}; score, ask and run use it with --fit {shlex.quote(str(path))}")


def describe_team(fit: "Fit") -> Iterator[str]:
    """List a fit's members with their weights, in the order in which they are asked."""
    if len(fit.stages) > 1:
        yield f"A cascade: it asks the next member while doubt is above {fit.stop_at:g}."
    yield "Weight  Member"
    for name, weight in fit.stages[-1].weights.items():
        yield f"{weight:6.3f}  {one_line(name)}"
    if second := fit.second_opinion:
        yield (
            f"{one_line(second.member)} gives a second opinion on {second.share:.1%} of the "
            "answers of one member alone, for `cusp drift`."
        )


def _members(found: "Fitted") -> Iterator[str]:
    fit = found.fit
    yield from describe_team(fit)
    if found.cost is not None:
        yield f"On this run's questions it costs ${1000 * found.cost:,.2f} a thousand."
    for step, weight in fit.updates.items():
        yield f"Round {step} updates the answer, with {weight:.2f} of the direct round's weight."
    for step in found.rounds_off:
        yield f"Round {step} earned no weight in the answer."
    if found.rounds_off and not fit.updates:
        yield "With this fit, no later round is run."


def _row(label: str, figures: "Quality", spent: str = "", sign: str = "") -> str:
    cells = []
    for name, (_, form, width) in _COLUMNS.items():
        value, low, high = (
            "-" if each is None else format(each, sign + form).rstrip("%")
            for each in astuple(getattr(figures, name))
        )
        cells.append(f"{value} [{low}, {high}]".ljust(width))
    return f"{label:16}{''.join(cells)}{spent}".rstrip()


def _table(found: "Fitted") -> Iterator[str]:
    origin = found.fit.fitted_on
    fields = f"the {found.fields:,} fields of " if found.fields else ""
    yield (
        f"Expected on unseen questions, by cross-validation over {fields}{origin.questions:,} "
        f"questions in {origin.groups:,} independent groups, with 95% intervals:"
    )
    titles = "".join(title.ljust(width) for title, _, width in _COLUMNS.values())
    yield f"{'':16}{titles}Calls{'  $ a thousand' if found.dearest_member else ''}"
    for way, expected in found.expected.items():
        price = "" if expected.cost is None else f"{1000 * expected.cost:,.2f}"
        yield _row(way, expected, f"{expected.calls:<7.3g}{price}")
    yield _row("the fit's gain", found.expected["fit"].gain, sign="+")
    yield "The share accepted at 5% errors is a hindsight figure: a certified gate accepts less."
    if found.dearest_member:
        yield f"The dearest member is {one_line(found.dearest_member)}."


def _verdict(found: "Fitted") -> str:
    best = one_line(found.best_member)
    if found.better_buy == "fit":
        return f"The fit beats the best member, {best}, by more than noise."
    remedy = "" if found.fit.members == [found.best_member] else " `--size 1` asks it alone."
    return f"One member alone is the better buy: no gain over {best} is beyond noise.{remedy}"
