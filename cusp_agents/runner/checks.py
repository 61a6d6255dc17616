"""`doctor`: checking a scenario's servers, models and data before a run."""

from typing import Literal

from cusp_agents.datasets import load_dataset
from cusp_agents.datasets.preview import first_question
from cusp_agents.errors import (
    AccessDenied,
    CuspError,
    ModelMissing,
    NoVision,
    ServerDown,
)
from cusp_agents.graph import Team
from cusp_agents.graph.team import Overrides, TeamSource
from cusp_agents.records import Record
from cusp_agents.runner.running import as_team
from cusp_agents.runner.trial import Shape, try_role
from cusp_agents.support.sync import run_sync

Status = Literal["ok", "no server", "no model", "no vision", "no access", "failed"]

_STATUSES: dict[type[CuspError], Status] = {
    ServerDown: "no server",
    ModelMissing: "no model",
    NoVision: "no vision",
    AccessDenied: "no access",
}


class Check(Record):
    """What was found of one part of a scenario. A failure's `detail` ends with its remedy."""

    part: str
    status: Status = "ok"
    detail: str = ""
    warnings: list[str] = []


async def _check_model(team: Team, table: str, shape: Shape) -> Check:
    try:
        info = await team.describe(table, images=shape.images)
        fault = await try_role(team, table, shape)
    except CuspError as error:
        return Check(part=table, status=_STATUSES.get(type(error), "failed"), detail=str(error))
    if fault:
        return Check(part=table, status="failed", detail=fault.cause)
    server = " ".join(filter(None, [info.backend, info.server_version]))
    return Check(part=table, detail=f"{info.model} ({server})", warnings=info.warnings)


def _check_data(team: Team) -> tuple[Check, Shape]:
    try:
        dataset = load_dataset(team.scenario.data)
        first = first_question(dataset)
    except CuspError as error:
        return Check(part="data", status="failed", detail=str(error)), Shape()
    detail = f"{dataset.info.total:,} questions ({dataset.info.format}){first}"
    return Check(part="data", detail=detail, warnings=dataset.notes), Shape.of(dataset)


async def adoctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """`doctor`, for async code."""
    team = as_team(scenario, overrides)
    data, shape = _check_data(team) if team.scenario.data.path else (None, Shape())
    try:
        checks = [await _check_model(team, table, shape) for table in team.tables()]
    finally:
        await team.aclose()
    return [*checks, data] if data else checks


def doctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """Check a scenario's data, and try each model on one request. Embedded ones are loaded."""
    return run_sync(adoctor(scenario, overrides=overrides))
