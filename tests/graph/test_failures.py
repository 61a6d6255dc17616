"""A member or a role that fails never reads as confidence, and never loses the question."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from cusp_agents import (
    CuspState,
    Fit,
    ask,
    build_graph,
    cusp_node,
    open_run,
    route_on,
    run,
    trace_of,
)
from cusp_agents.errors import BackendError, ServerDown
from cusp_agents.graph import state as graph_state
from cusp_agents.langchain import ChatCusp
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, scripted_team, seeded, write_questions

QUESTION = {"question": "Which?", "choices": COLOURS}


class Down(ScriptedBackend):
    """Answers so many requests, and then its server is down."""

    def __init__(self, after=0):
        super().__init__(seeded)
        self.left = after

    async def draw(self, request):
        self.left -= 1
        if self.left < 0:
            raise ServerDown("the server is down")
        return await super().draw(request)


class NeverUp(Down):
    async def describe(self):
        raise ServerDown("the server is down")


def own_graph(second, checkpointer=None, **routes):
    graph = StateGraph(CuspState)
    graph.add_node("a", lambda state: {"evidence": {"a": ["x", "x"]}}).add_node("b", second)
    graph.add_node("fan", lambda state: {}).add_node("cusp", cusp_node())
    graph.add_node("accept", lambda state: {"statement": "accepted"})
    graph.add_node("review", lambda state: {"statement": "reviewed"})
    graph.add_edge(START, "fan").add_edge("fan", "a").add_edge("fan", "b")
    graph.add_edge(["a", "b"], "cusp")
    router = route_on(above=0.5, otherwise="accept", **routes)
    graph.add_conditional_edges("cusp", router, ["fan", "accept", "review"])
    return graph.compile(checkpointer)


def dead(state):
    return {"evidence": {"b": [None, None]}}


@pytest.mark.parametrize("second", [dead, lambda state: {}, lambda state: None])
def test_a_dead_or_silent_node_leaves_no_score_in_the_state(second):
    state = own_graph(second, then="review").invoke({"rounds": None})
    assert (state["uncertainty"], state["conflict"], state["statement"]) == (None, None, "reviewed")
    assert trace_of(state).health.absent == ["b"]


@pytest.mark.parametrize(("give_up", "statement"), [(None, "x"), ("review", "reviewed")])
def test_a_loop_with_a_dead_member_ends_and_accepts_nothing(give_up, statement):
    state = own_graph(dead, then="fan", give_up=give_up).invoke({"rounds": None})
    assert (len(state["rounds"]), state["statement"], state["uncertainty"]) == (5, statement, None)


def test_the_questions_of_a_thread_are_no_loop():
    graph = own_graph(dead, InMemorySaver(), then="review")
    config = {"configurable": {"thread_id": "1"}}
    assert {graph.invoke({"rounds": []}, config)["statement"] for _ in range(7)} == {"reviewed"}


@pytest.mark.parametrize("name", ["b", "new"])
def test_a_subagents_node_that_returns_nothing_degrades_the_round(name):
    graph = build_graph(scripted_team(kind="static"), nodes={f"subagent_{name}": lambda state: {}})
    assert trace_of(graph.invoke(QUESTION)).health.absent == [name]


def test_a_cascade_goes_on_past_a_node_that_returns_nothing():
    fit = Fit(stages=[{"weights": {"a": 1}}, {"weights": {"a": 1, "b": 1}}], stop_at=0.2)
    team = scripted_team(kind="static", fit=fit)
    trace = trace_of(build_graph(team, nodes={"subagent_a": lambda state: {}}).invoke(QUESTION))
    assert (trace.answer.asked, trace.health.absent) == (["a", "b"], ["a"])


def test_a_chat_model_shows_no_score_without_a_member_and_no_answer_without_half():
    def model(down):
        return ChatCusp(scripted_team({f"subagents.{n}": Down() for n in down}, kind="static"))

    scores = model("c").invoke("Which?", choices=COLOURS).response_metadata["cusp"]
    assert scores["answer"] in COLOURS
    assert (scores["degraded"], scores["doubt"], scores["uncertainty"]) == (True, None, None)
    with pytest.raises(BackendError, match="no reply from b and c"):
        model("bc").invoke("Which?", choices=COLOURS)


@pytest.mark.parametrize("role", ["orchestrator", "captioner"])
@pytest.mark.parametrize("backend", [Down, NeverUp])
def test_ask_records_the_outage_of_a_role(role, backend, picture, tmp_path):
    team = scripted_team({role: backend()})
    trace = ask("Which?", picture, choices=COLOURS, scenario=team, out=tmp_path / "run")
    assert (trace.failed_role, trace.answer, trace.health.degraded) == (role, None, True)
    assert "the server is down" in trace.error
    assert [stored.error for stored in open_run(tmp_path / "run")] == [trace.error]


def test_an_outage_before_the_answer_keeps_the_rounds(picture):
    team = scripted_team({"orchestrator": Down(after=1)}, rounds=1)
    trace = ask("Which?", picture, choices=COLOURS, scenario=team)
    assert trace.rounds[0].scores is not None
    assert (trace.answer.status, trace.answer.error) == ("failed", "the server is down")


def test_an_outage_of_the_orchestrator_stops_a_run(tmp_path):
    team = scripted_team({"orchestrator": Down(after=4)})
    with pytest.raises(ServerDown):
        run(team, data=write_questions(tmp_path, 9), out=tmp_path / "run")


def test_an_ensemble_parses_its_round_only_to_answer_and_to_finish(monkeypatch):
    parsed, rounds_of = [], graph_state.rounds_of
    monkeypatch.setattr(graph_state, "rounds_of", lambda s: parsed.append(s) or rounds_of(s))
    ask("Which?", choices=COLOURS, scenario=scripted_team(kind="static"))
    assert len(parsed) == 2
