"""`ask`: one question, one trace."""

from collections.abc import Sequence
from pathlib import Path

from cusp_agents.backends.images import ImageSource, prepare_image
from cusp_agents.datasets import Item
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.graph.nodes.intake import checked_question
from cusp_agents.graph.team import Builder, Overrides, TeamSource
from cusp_agents.records import DataInfo, Trace
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.recording import Recorder
from cusp_agents.runner.resuming import as_it_began
from cusp_agents.runner.running import as_team, local_solver
from cusp_agents.runner.solving import Work
from cusp_agents.scenario.schemas import Schema
from cusp_agents.support.sync import run_sync

Images = ImageSource | list[ImageSource] | None


async def aask(
    question: str,
    image: Images = None,
    *,
    choices: Sequence[str] = (),
    hint: str = "",
    scenario: TeamSource = "demo",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
    schema: Schema | None = None,
) -> Trace:
    """`ask`, for async code."""
    team, observer = as_team(scenario, overrides, graph), observer or Observer()
    team = team if schema is None else team.changed({"output_schema": schema})
    team = team if out is None else as_it_began(team, Path(out), observer)
    sources = image if isinstance(image, list) else [] if image is None else [image]
    checked_question(question, choices, hint, [""] * len(sources))  # before decoding any image
    images = tuple(prepare_image(source, team.scenario.data.max_image_side) for source in sources)
    asked = checked_question(question, choices, hint, [each.sha256 for each in images])
    solver = local_solver(team, observer, outages=True)
    try:
        if out is not None:
            item = Item(asked, tuple(each.data for each in images))  # a stream reads only once
            data = OneQuestion(item, DataInfo(fingerprint=asked.id, total=1))
            stored = await Recorder(team, solver, observer, True).record(data, Path(out))
            return stored.trace(asked.id)
        models = await solver.check(images=bool(images))
        for warning in [*(w for m in models for w in m.warnings), *team.gate_changes(models)]:
            observer.note(warning)
        observer.started(1, 0)
        trace = await solver.solve(Work(asked, images), None)
        observer.finished(trace)
        return trace
    finally:
        await solver.aclose()


def ask(
    question: str,
    image: Images = None,
    *,
    choices: Sequence[str] = (),
    hint: str = "",
    scenario: TeamSource = "demo",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
    schema: Schema | None = None,
) -> Trace:
    """Put one question to a team. If a subagent's provider is down, the trace's health says so.

    Args:
        image: A path, a data URI, bytes, a binary file or a Pillow image, or a list of them.
        choices: The options, for a multiple-choice question.
        scenario: A shipped scenario's name, a TOML file, a `Scenario` or a `Team`.
        overrides: Settings to change, by dotted key.
        out: A folder in which to keep the question as a run. Without one, nothing is stored.
        observer: Told of the progress.
        graph: A function from the team to a compiled graph, in place of the built one.
        schema: A pydantic model or a JSON schema, for a structured answer.
    """
    return run_sync(
        aask(
            question,
            image,
            choices=choices,
            hint=hint,
            scenario=scenario,
            overrides=overrides,
            out=out,
            observer=observer,
            graph=graph,
            schema=schema,
        )
    )
