"""`cusp ask`: one question, one trajectory."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.options import AsJson, Overrides, parse_overrides
from cusp_agents.cli.output import console, print_json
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
    scenario: Annotated[str, typer.Option(metavar="S", help="A shipped name or a file.")] = "demo",
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Keep it as a run.")] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Put one question to a team, and watch its rounds."""
    from cusp_agents.backends.images import prepare_image
    from cusp_agents.scenario import load_scenario

    # Bad input is refused before the seconds that importing LangGraph takes.
    chosen = load_scenario(scenario, parse_overrides(settings))
    pictures = [prepare_image(path, chosen.data.max_image_side).data for path in image or ()]

    from cusp_agents.cli.progress import Display, Watching
    from cusp_agents.runner import ask

    with Display() if as_json else Watching(console(), probes=chosen.probe) as display:
        trace = ask(
            question,
            [*pictures],
            choices=choice or (),
            hint=hint,
            scenario=chosen,
            out=out,
            observer=display,
        )
    if as_json:
        print_json(trace.model_dump(mode="json"))
    if trace.error:
        raise typer.Exit(1)  # the display has said why
    if trace.answer and trace.answer.status == "failed":
        raise CuspError(f"there is no answer: {trace.answer.error}")
