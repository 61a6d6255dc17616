"""LangChain's models, chains and agents as subagents, and its messages as evidence."""

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from cusp_agents import (
    CuspState,
    Subagent,
    Team,
    ask,
    build_graph,
    cusp_node,
    pool,
    route_on,
    trace_of,
)
from tests.langchain.models import Scripted, asking, calling
from tests.loopback import Fault


def opinion_of(member):
    team = Team.of({"mine": member}, overrides={"samples": 2})
    (opinion,) = ask("Which?", choices=["red", "green"], scenario=team).rounds[0].opinions
    return opinion


WRAPPERS = {
    "retry": lambda model: model.with_retry(),
    "bind": lambda model: model.bind(temperature=0),
    "config": lambda model: model.with_config(tags=["mine"]).with_retry(),
    "fallback": lambda model: Scripted(replies=[OSError("down")]).with_fallbacks([model]),
    "chain": lambda model: model.bind(temperature=0) | StrOutputParser(),
    "subagent": Subagent,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapped_model_is_sampled_at_each_draws_temperature(wrap):
    model = Scripted(replies=["green"])
    assert opinion_of(wrap(model)).counts == [0, 2]
    assert sorted(call["temperature"] for call in model.calls) == [0.1, 1, 1]


def test_a_providers_model_keeps_its_name_and_its_bound_arguments(server):
    server.always = lambda body: Fault(content="B")
    model = ChatOpenAI(model="m", base_url=f"{server.url}/v1", api_key="none")
    assert list(Team.of([model.with_retry()]).scenario.subagents) == ["m"]
    assert opinion_of(model.bind(top_p=0.5).with_retry()).counts == [0, 2]
    assert {body["top_p"] for body in server.bodies} == {0.5}


def test_an_agents_structured_response_is_its_evidence_and_its_calls_are_seen():
    class Found(BaseModel):
        reason: str
        answer: str

    llm = Scripted(replies=[calling("Found", reason="not red", answer="green")])
    agent = create_agent(llm, response_format=ToolStrategy(Found), checkpointer=InMemorySaver())
    with get_usage_metadata_callback() as usage:
        assert [sample.text for sample in opinion_of(agent).samples] == ["green"] * 2
    assert usage.usage_metadata["scripted-chat"]["output_tokens"] == 3


@pytest.mark.parametrize("node", [lambda state: interrupt("May I?"), lambda state: {}])
def test_an_agent_that_never_replies_gives_no_evidence(node):
    graph = StateGraph(MessagesState).add_node("wait", node).add_edge(START, "wait")
    assert {sample.status for sample in opinion_of(graph.compile()).samples} == {"failed"}


def test_only_the_reply_is_streamed_as_a_message():
    llm = Scripted(replies=["red"])
    members = [llm, create_agent(llm), lambda image, instruction: llm.invoke(instruction)]
    graph = build_graph(Team.of(members, overrides={"samples": 1}))
    ((message, _),) = graph.stream({"messages": [asking()]}, stream_mode="messages")
    assert (message.text, len(llm.calls)) == ("red", 6)


def test_messages_are_evidence_in_a_state_with_keys_of_its_own():
    class State(CuspState):
        plan: list
        step: str
        decision: str
        error: dict

    blocks = [{"type": "reasoning", "reasoning": "Lyon?"}, {"type": "text", "text": "Paris"}]
    evidence = {"a": AIMessage("Paris"), "b": [AIMessage(blocks), AIMessage("Lyon").model_dump()]}
    graph = StateGraph(State).add_node("cusp", cusp_node()).add_edge(START, "cusp").compile()
    own = {"plan": ["look"], "step": "first", "decision": "approve", "error": {}}
    state = graph.invoke({"evidence": evidence, **own})
    assert state.items() >= own.items()
    assert trace_of(state).rounds[0].pool == pool(evidence).round.pool == [0.75, 0.25]
    routes = [route_on("doubt", above=at, then="review", otherwise="end") for at in (0.2, 0.3)]
    assert [route(state) for route in routes] == ["review", "end"]
    assert trace_of({**state, "answer": AIMessage("Nice")}).answer.value == "Nice"
