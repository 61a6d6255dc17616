"""The gate's node."""

from contextlib import suppress

from cusp_agents.calibration.gate_fields import released
from cusp_agents.errors import BackendUnavailable, ScenarioError
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import TeamState, Update, plan_of, trace_of
from cusp_agents.graph.team import Team


def gate_node(team: Team) -> Node:
    """Accepts the answer or withholds it. An adaptive gate may leave that to a later round."""
    gate, spec = team.gate, team.scenario.gate
    if gate is None or spec is None:
        raise ScenarioError("the scenario has no gate: add a [gate] table")

    unchecked = bool(gate.models)

    async def step(state: TeamState) -> Update:
        nonlocal unchecked
        if unchecked:  # a graph that a user invokes has not looked at the models' digests yet
            with suppress(BackendUnavailable):
                await team.check(images=False, outages=True)
                unchecked = False
        decision = gate.decide(trace_of(state), spec.otherwise)
        if decision.action == "answer":
            return {"decision": decision.model_dump(mode="json")}
        if gate.adaptive and state["step"] < len(plan_of(state).rounds):
            return {"answer": None}
        kept = released(decision)
        return {
            "decision": decision.model_dump(mode="json"),
            "answer": kept and kept.model_dump(mode="json"),
        }

    return Node(step, "gate")
