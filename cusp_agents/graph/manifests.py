"""What a run says of the team that made it."""

from cusp_agents.graph.team import Team
from cusp_agents.records import DataInfo, Manifest
from cusp_agents.records.manifest import COMPARISON_RULES


def manifest_of(team: Team, data: DataInfo) -> Manifest:
    """The manifest of a new run, but for its models."""
    return Manifest(
        made_by="run",
        comparison_rules=COMPARISON_RULES,
        name=team.scenario.name,
        kind="static" if team.plan.is_static and not team.scenario.graph else "trajectory",
        agents=list(team.scenario.subagents),
        scenario=team.scenario.model_dump(mode="json"),
        prompts=team.prompts.hashes,
        gate=team.gate.digest if team.gate else "",
        code=team.code,
        data=data,
    )
