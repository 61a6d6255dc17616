"""`cusp ask`: one question, one trajectory."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.options import (
    AllowChanges,
    AsJson,
    FitFile,
    Long,
    Models,
    Overrides,
    SchemaFile,
    SetsFile,
    chosen_scenario,
    with_flags,
)
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.cli.totals import print_cost
from cusp_agents.errors import CuspError


def command(
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="The question's text.")],
    image: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Its picture. Repeat for more.")
    ] = None,
    choice: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="An option. Repeat for each.")
    ] = None,
    hint: Annotated[str, typer.Option(metavar="TEXT", help="Context for the question.")] = "",
    scenario: Annotated[
        str | None,
        typer.Option(metavar="S", help="A shipped name or a file; by default selective."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Keep it as a run.")] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
    model: Models = None,
    fit: FitFile = None,
    sets: SetsFile = None,
    allow_changes: AllowChanges = False,
    schema: SchemaFile = None,
    long: Long = False,
) -> None:
    """Put one question to a team, and watch its rounds."""
    from cusp_agents.backends.pages import prepare_images

    # Bad input is refused before the seconds that importing LangGraph takes.
    settings = with_flags(settings, schema, allow_changes, long)
    scenario = scenario or (None if model else "selective")
    chosen = chosen_scenario(scenario, model, settings, fit)
    prepared = prepare_images(image or (), chosen.data.max_image_side, chosen.data.pages, question)
    pictures = [page.data for page in prepared]

    from cusp_agents.calibration.gate import gate_identity
    from cusp_agents.calibration.sets import AnswerSets
    from cusp_agents.cli.progress import Display, Watching
    from cusp_agents.parts.scores import part_scores
    from cusp_agents.protocol.roles import RolePrompts
    from cusp_agents.runner import ask
    from cusp_agents.scenario import load_scenario
    from cusp_agents.signals import find_signal
    from cusp_agents.store.identity import RunIdentity
    from cusp_agents.viewer.wording import unanswered

    if answer_sets := sets and AnswerSets.load(sets):
        chosen = load_scenario(chosen, RunIdentity(answer_sets.settings).kept_defaults(chosen))
        answer_sets.check(gate_identity(chosen, RolePrompts(chosen).hashes))
    with Display() if as_json else Watching(console()) as display:
        trace = ask(
            question,
            [*pictures],
            choices=choice or (),
            hint=hint,
            scenario=chosen,
            out=out,
            observer=display,
        )
    kept = {"options": answer_sets(trace)} if answer_sets and choice else {}
    if as_json:
        doubt = find_signal("doubt").value(trace)
        scores = {"doubt": doubt} | part_scores(trace)
        print_json(trace.model_dump(mode="json") | scores | kept)
    elif kept:
        console().print(plain(f"Answer set  {' | '.join(kept['options'])}"))
    if not as_json:
        print_cost(trace, chosen)
    if not (choice or chosen.plan.is_long or chosen.output_schema or chosen.graph):
        note("The team was asked for a number or a few words. For a full reply, add --long.")
    if trace.error:
        raise typer.Exit(1)  # the display has said why
    if cause := unanswered(trace):
        raise CuspError(f"there is no answer: {cause}")
