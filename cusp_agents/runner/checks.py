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
from cusp_agents.records import Record
from cusp_agents.runner.running import Overrides, TeamSource, as_team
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


async def _check_model(team: Team, table: str) -> Check:
    try:
        info = await team.describe(table, images=team.scenario.data.text_only == "skip")
    except CuspError as error:
        return Check(part=table, status=_STATUSES.get(type(error), "failed"), detail=str(error))
    server = " ".join(filter(None, [info.backend, info.server_version]))
    return Check(part=table, detail=f"{info.model} ({server})", warnings=info.warnings)


def _check_data(team: Team) -> Check:
    try:
        dataset = load_dataset(team.scenario.data)
        first = first_question(dataset)
    except CuspError as error:
        return Check(part="data", status="failed", detail=str(error))
    detail = f"{dataset.info.total:,} questions ({dataset.info.format}){first}"
    return Check(part="data", detail=detail, warnings=dataset.notes)


async def adoctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """`doctor`, for async code."""
    team = as_team(scenario, overrides)
    try:
        checks = [await _check_model(team, table) for table in team.tables()]
    finally:
        await team.aclose()
    return [*checks, _check_data(team)] if team.scenario.data.path else checks


def doctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """Check each model of a scenario, and its data. Embedded models are downloaded."""
    return run_sync(adoctor(scenario, overrides=overrides))
