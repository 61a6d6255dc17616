"""`cusp tune`: the cheapest certified policy, as a scenario file."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.calibrate import Delta, note_earlier_gate, share_text
from cusp_agents.cli.fit import describe_team
from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.support.outputs import replacing
from cusp_agents.support.secrecy import withheld_option
from cusp_agents.support.text import counted, one_line, printable

if TYPE_CHECKING:
    from cusp_agents.tuning.results import Point, Tuned, Tuning


def command(
    run: RunPath,
    risk: Annotated[
        float, typer.Option(metavar="A", help="The most errors among accepted answers, as a share.")
    ] = 0.1,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Find the cheapest policy that accepts this share."),
    ] = None,
    cost: Annotated[
        float | None,
        typer.Option(metavar="DOLLARS", help="Find the best policy within this price a question."),
    ] = None,
    delta: Delta = 0.1,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scenario, by default RUN/tuned.toml.")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option("--next", metavar="N", min=1, help="Ask for N labels, if any are needed."),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Their sheet, by default RUN/to-label.csv.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the cheapest policy that the labels certify, and write it as a scenario to deploy."""
    from cusp_agents.evaluation.files import plot_png
    from cusp_agents.evaluation.sheets import check_sheet_output, write_sheet
    from cusp_agents.store import open_run
    from cusp_agents.store.files import replace_file
    from cusp_agents.tuning.api import tune
    from cusp_agents.tuning.results import check_scenario_output, scenario_files

    source, path, sheet = open_run(run), out or run / "tuned.toml", sheet or run / "to-label.csv"
    check_scenario_output(path)
    check_sheet_output(source, sheet)
    found = tune(source, risk, coverage=coverage, cost=cost, delta=delta, count=count)
    written: dict[str, Path | None] = dict.fromkeys(["file", "plot", "sheet"])
    if found.gate:
        found.save(path)
        written["file"] = path
    if found.fit:
        written["plot"] = run / "tuning.png"
        replace_file(run / "tuning.png", plot_png(found.tuning.plot()))
    if found.to_label:
        written["sheet"] = sheet
        with replacing(sheet) as file:
            write_sheet(source, found.to_label, file)

    if as_json:
        print_json(_as_json(found) | {name: file and str(file) for name, file in written.items()})
    else:
        print(printable("\n".join(_lines(found, coverage))))
    if found.fit:
        note(f"wrote {written['plot']}")
    if found.gate:
        _note_scenario(found, path)
    elif (earlier := scenario_files(path)[1]).exists() and earlier.stat().st_size:
        note_earlier_gate(earlier, f"{path} is from an earlier tuning, and is unchanged")
    if found.to_label:
        label = shlex.join(["cusp", "label", str(run), str(sheet)])
        step = "optional" if found.gate else "next"
        answers = counted(len(found.to_label), "answer")
        note(f"{step}: fill in the {answers} of {sheet}, then `{label}`, and tune again")


def _note_scenario(found: "Tuned", path: Path) -> None:
    file = shlex.quote(str(path))
    if not found.settings:
        note(f"wrote {path}, its fit and its gate; it names no models, as the run knows none")
        return
    note(f"wrote {path}, its fit and its gate; deploy it with `cusp run {file} --data FILE`")
    if key := withheld_option(found.settings):
        note(f"note: the run does not hold {one_line(key)}: write its value into {path}")


def _as_json(found: "Tuned") -> dict[str, object]:
    tuning, lean_gate = found.tuning, {"basis", "agreement", "scores"}
    share = tuning.certified
    return tuning.model_dump(mode="json", exclude={"design"}) | {
        "certified": found.gate is not None,
        "coverage": share and share.model_dump() | {"value": share.count / share.total},
        "price": tuning.chosen and tuning.chosen.price,
        "fit": found.fit and found.fit.model_dump(mode="json", exclude={"fitted_on": {"seen"}}),
        "gate": found.gate and found.gate.model_dump(mode="json", exclude=lean_gate),
        "tries": found.tries,
        "more_needed": found.more_needed,
        "to_label": [question.id for question in found.to_label],
    }


def _price(tuning: "Tuning", point: "Point") -> str:
    return f"{1000 * point.price:,.2f}" if tuning.unit == "dollars" else f"{point.price:.2f}"


def _table(tuning: "Tuning", chosen: "Point") -> Iterator[str]:
    unit = "$ a thousand" if tuning.unit == "dollars" else "Calls"
    yield f"{unit:>12}  Accuracy  Coverage  Estimated in hindsight, at a risk of {tuning.risk:g}"
    teams = [each for each in tuning.policies if each.members[1:] and each != chosen]
    for point in sorted([*tuning.alone, *teams, chosen], key=lambda each: each.price):
        figures = f"{_price(tuning, point):>12}  {point.accuracy:8.1%}  {point.coverage:8.0%}"
        yield f"{figures}  {one_line(point.name)}{'  <- chosen' if point is chosen else ''}"
    if tuning.unit == "calls":
        yield "Not every member has a price, so a policy's price is its number of calls."


def _lines(found: "Tuned", wanted: float | None) -> Iterator[str]:
    tuning, fit = found.tuning, found.fit
    if fit is None or tuning.chosen is None:
        yield f"Nothing is certified yet: it needs labels for {len(found.to_label):,} questions."
        return
    yield f"{tuning.design_labels:,} labels chose the policies; {tuning.test_labels:,} test them."
    yield from ["", *_table(tuning, tuning.chosen), "", *describe_team(fit), ""]
    if found.tries > 1:
        yield f"This is try {found.tries} on these labels, so it had a smaller share of δ."
    if found.gate and (share := tuning.certified):
        yield from _certificate(found)
        if wanted and share.count < wanted * share.total:
            yield f"That is less than the {wanted:.0%} that you asked for."
        if found.more_needed:
            yield f"About {counted(found.more_needed, 'more label')} may certify something better."
        return
    yield f"Nothing is certified yet at a risk of {tuning.risk:g}, so there is no scenario."
    if found.more_needed:
        yield f"If these rates hold, it needs about {counted(found.more_needed, 'more label')}."
    elif tuning.test_labels:
        yield "More labels are unlikely to help: raise --risk or --cost, or lower --coverage."


def _certificate(found: "Tuned") -> Iterator[str]:
    tuning, gate = found.tuning, found.gate
    if gate is None or tuning.chosen is None:
        return
    noun, unit = "field" if gate.parts else "answer", "dollars a thousand questions"
    yield (
        f"Certified: with {1 - gate.delta:.0%} confidence, "
        f"at most {gate.risk:.1%} of accepted {noun}s are wrong."
    )
    if gate.parts and gate.parts.whole_threshold is None:
        yield "Whole documents have no certificate, so each is held with its doubtful fields."
    yield f"Price: {_price(tuning, tuning.chosen)} {unit if tuning.unit == 'dollars' else 'calls'}"
    yield f"Accepted {noun}s: {share_text(tuning.certified)}"
