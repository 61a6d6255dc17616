import pytest
from langgraph.graph import END, START, StateGraph
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from cusp_agents import CuspState, ask, cusp_node, route_on, telemetry
from cusp_agents.errors import InputError
from tests.teams import COLOURS, scripted_team


class State(CuspState):
    question: str


def looping(second):
    graph = StateGraph(State)
    graph.add_node("a10", lambda state: {"evidence": {"a10": ["x", "x"]}})
    graph.add_node("a2", lambda state: {"evidence": {"a2": second(state)}})
    graph.add_node("fan", lambda state: {}).add_node("cusp", cusp_node())
    graph.add_edge(START, "fan").add_edge("fan", "a10").add_edge("fan", "a2")
    graph.add_edge(["a10", "a2"], "cusp")
    graph.add_conditional_edges("cusp", route_on("conflict", above=0.5, then="fan", otherwise=END))
    return graph.compile()


async def test_the_node_logs_rounds_and_the_router_acts_on_them():
    graph = looping(lambda state: "x" if state["rounds"] else "y")
    for state in (graph.invoke({"question": "?"}), await graph.ainvoke({"question": "?"})):
        assert [round_["scores"]["conflict"] for round_ in state["rounds"]] == [1, 0]
        assert (state["statement"], state["uncertainty"], state["evidence"]) == ("x", 0, {})


def test_evidence_of_the_wrong_type_fails_its_subagent_alone():
    round_, _ = looping(lambda state: ["x"] if state["rounds"] else 7).invoke({"question": "?"})[
        "rounds"
    ]
    assert [(o["agent"], o["counted"]) for o in round_["opinions"]] == [
        ("a10", True),
        ("a2", False),
    ]


def test_a_state_without_the_fragment_gets_a_clear_error():
    with pytest.raises(InputError, match="derive its schema from CuspState"):
        cusp_node().invoke({"question": "?"})


def test_spans_carry_the_scores_and_no_text_and_are_off_until_enabled(picture):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    telemetry.enable(provider)
    try:
        trace = ask("A secret?", picture, choices=COLOURS, scenario=scripted_team(rounds=1))
    finally:
        telemetry.disable()
    spans = {span.name: dict(span.attributes) for span in exporter.get_finished_spans()}
    assert spans["cusp"]["cusp.uncertainty"] == trace.rounds[0].scores.uncertainty
    assert spans["chat a"]["gen_ai.request.choice.count"] == 5
    assert {"invoke_agent a", "invoke_workflow scripted"} <= set(spans)
    assert "secret" not in str(spans)
    exporter.clear()
    ask("Again?", picture, choices=COLOURS, scenario=scripted_team(rounds=1))
    assert not exporter.get_finished_spans()
