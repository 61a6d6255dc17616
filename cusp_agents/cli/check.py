"""`cusp check`: a reply in hand, claim by claim."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.options import AsJson, Models, Overrides, chosen_scenario
from cusp_agents.cli.output import console, print_json
from cusp_agents.errors import CuspError


def command(
    reply: Annotated[
        str, typer.Argument(metavar="REPLY", help="The text to check; - for standard input.")
    ],
    question: Annotated[str, typer.Option(metavar="TEXT", help="What the reply answers.")] = "",
    image: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Its picture. Repeat for more.")
    ] = None,
    hint: Annotated[
        str, typer.Option(metavar="TEXT", help="What the members may go by beside the pictures.")
    ] = "",
    scenario: Annotated[
        str | None, typer.Option(metavar="S", help="A shipped name or a file; by default demo.")
    ] = None,
    model: Models = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Keep it as a run.")] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Check a reply claim by claim, and show which claims not to trust."""
    from cusp_agents import limits
    from cusp_agents.backends.pages import prepare_images
    from cusp_agents.parts.claims import checked_reply

    # Bad input is refused before the seconds that importing LangGraph takes.
    text = checked_reply(sys.stdin.read(limits.TEXT_CHARS + 1) if reply == "-" else reply)
    chosen = chosen_scenario(scenario, model, settings)
    prepared = prepare_images(image or (), chosen.data.max_image_side, chosen.data.pages, question)
    pictures = [page.data for page in prepared]

    from cusp_agents.cli.progress import Display
    from cusp_agents.parts.scores import part_scores
    from cusp_agents.runner import check
    from cusp_agents.viewer.terminal import render_answer

    with Display() as display:
        result = check(
            text, question, [*pictures], hint=hint, scenario=chosen, out=out, observer=display
        )
    trace = result.trace
    if as_json:
        summary = {"reply": result.reply, "doubt": result.doubt, "supported": result.supported}
        summary |= {"kept": result.kept} if trace.decision else {}
        health = {"degraded": result.degraded, "faults": trace.health.faults}
        print_json(summary | health | part_scores(trace))
    else:
        console().print(render_answer(trace))
    if result.doubt is None:
        cause = trace.error or (trace.team_answer and trace.team_answer.error)
        raise CuspError(f"the reply could not be checked: {cause}")
