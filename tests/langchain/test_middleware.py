import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from cusp_agents import open_run
from cusp_agents.graph.reply import WITHHELD
from cusp_agents.langchain import CuspMiddleware
from tests.langchain.models import QUESTION, Scripted, asking, calling, gated, team_saying

THREAD = {"configurable": {"thread_id": "1"}}


def checked(said, team=None, question=QUESTION, **options):
    middleware = CuspMiddleware(team or team_saying(), **options)
    agent = create_agent(Scripted(replies=[said]), middleware=[middleware])
    return agent.invoke({"messages": [asking(question)]})


@pytest.mark.parametrize(
    ("question", "said", "doubt"),
    [
        (QUESTION, "The answer is A.", 0.25),
        (QUESTION, "(B) green", 0.75),
        ("Which colour?", "Red.", 0.25),
        ("Which colour?", "A", 1),
        ("Which colour?", "Blue", 1),
        ("Which colour?", "", 1),
    ],
)
def test_the_doubt_of_a_short_answer_is_the_pools(question, said, doubt):
    state = checked(said, question=question)
    _, last = state["messages"]
    assert state["cusp"]["doubt"] == last.response_metadata["cusp"]["doubt"] == doubt
    assert last.text == (said if doubt < 0.5 else WITHHELD)


def test_a_failed_team_passes_nothing_and_a_gate_replaces_the_threshold(tmp_path):
    state = checked("red", team_saying(ValueError("no"), ValueError("no")), above=1)
    assert (state["cusp"]["doubt"], state["messages"][-1].text) == (None, WITHHELD)
    state = checked("red", team_saying("red", ValueError("no")))
    assert (state["cusp"]["degraded"], state["messages"][-1].text) == (True, WITHHELD)
    for said, limit, action in [
        ("A", 0.3, "answer"),
        ("A", 0.1, "abstain"),
        ("B", 1, "abstain"),
    ]:
        team = gated(team_saying(), tmp_path, limit)
        assert checked(said, team, above=1)["cusp"]["action"] == action


def test_a_stronger_model_answers_without_seeing_the_doubted_answer():
    stronger = Scripted(replies=["Crimson."])
    state = checked("green", otherwise="escalate", escalate_to=stronger)
    assert [message.text for message in state["messages"][1:]] == ["Crimson."]
    assert [message.type for message in stronger.calls[0]["messages"]] == ["human"]


@pytest.mark.parametrize(("colour", "kept"), [("red", True), ("green", False)])
def test_the_team_sees_the_tools_results_but_not_a_structured_answer(colour, kept):
    class Found(BaseModel):
        answer: str

    def meter() -> str:
        """Measures the light."""
        return "700 nm"

    llm, team = Scripted(replies=[calling("meter"), calling("Found", answer=colour)]), team_saying()
    llm.replies[1].tool_calls[0]["id"] = "call-2"
    agent = create_agent(
        llm, [meter], response_format=ToolStrategy(Found), middleware=[CuspMiddleware(team)]
    )
    state = agent.invoke({"messages": [asking("Which colour?")]})
    assert (state["structured_response"] is not None) == kept
    assert "700 nm" in team.requests[0].prompt
    assert f"'{colour}'" not in team.requests[0].prompt


@pytest.mark.parametrize("sync", [True, False])
async def test_a_person_answers_with_no_further_call_and_gives_a_label(sync, tmp_path):
    middleware = CuspMiddleware(team := team_saying(), otherwise="ask", record=tmp_path / "run")
    agent = create_agent(
        Scripted(replies=["green"]), middleware=[middleware], checkpointer=InMemorySaver()
    )

    async def send(given):
        return agent.invoke(given, THREAD) if sync else await agent.ainvoke(given, THREAD)

    (paused,) = (await send({"messages": [asking()]}))["__interrupt__"]
    assert (paused.value["proposed"], paused.value["team_answer"]) == ("green", "red")
    assert "problem" in (await send(Command(resume="mauve")))["__interrupt__"][0].value
    assert (await send(Command(resume={"answer": "A"})))["messages"][-1].text == "red"
    (trace,) = open_run(tmp_path / "run")
    assert (len(team.requests), trace.question.answer, trace.question.selected) == (1, 0, True)
