"""What the built graphs take in, and give back."""

import io
import json
import operator
import os
from typing import Annotated

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from PIL import Image
from typing_extensions import TypedDict

from cusp_agents import ask, build_graph, open_run, replay, trace_of
from cusp_agents.errors import ImageError, InputError, RunError
from cusp_agents.judges.base import ExactJudge
from tests.langchain.models import QUESTION, asking, colours_seen, encoded, gated, png, team_saying
from tests.teams import scripted_team

RED, BLUE = (255, 0, 0), (0, 0, 255)
URI = f"data:image/png;base64,{encoded()}"
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": encoded(), "mime_type": "image/png"},
        {"type": "image", "source_type": "base64", "data": encoded(), "mime_type": "image/png"},
        {"type": "image", "source": {"type": "base64", "data": encoded()}},
        {"type": "image_url", "image_url": {"url": URI}},
        {"type": "image_url", "image_url": URI},
        {"type": "file", "base64": encoded(), "mime_type": "image/png"},
    ],
)
def test_a_picture_in_a_message_is_seen_and_answered_with_a_message(block):
    graph = build_graph(team := team_saying())
    _, reply = graph.invoke({"messages": [HumanMessage([block, QUESTION])]})["messages"]
    scores = reply.response_metadata["cusp"]
    assert (reply.type, reply.text, scores["choice"], scores["doubt"]) == ("ai", "red", 0, 0.25)
    assert colours_seen(team.requests[0]) == [RED]
    assert json.loads(json.dumps(scores)) == scores


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"image": URI},
        lambda: {"image": io.BytesIO(png())},
        lambda: {"images": [Image.new("RGB", (4, 4), "red")]},
        lambda: {"images": [URI + "\n" * 200_000]},
        lambda: {"messages": [asking("")]},
        lambda: {"question": None, "messages": ["Which colour?", asking("")]},
    ],
)
def test_a_picture_beside_a_question_is_seen(given):
    graph = build_graph(team := team_saying(), checkpointer=InMemorySaver())
    graph.invoke({"question": "Which colour?", **given()}, THREAD)
    assert colours_seen(team.requests[0]) == [RED]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"question": "Which?", "imges": []}, "no key 'imges'; did you mean 'images'"),
        ({"messages": [("ai", "Hello")]}, "no message from the user"),
        ({"messages": [HumanMessage([{"type": "audio", "base64": "AA"}, "What?"])]}, "only text"),
        ("Which?", "no dict"),
    ],
)
async def test_bad_input_is_refused(given, said):
    with pytest.raises(InputError, match=said):
        await build_graph(team_saying()).ainvoke(given)


def test_earlier_turns_are_context_and_a_refused_picture_does_not_end_the_thread():
    graph = build_graph(team := team_saying(), checkpointer=InMemorySaver())
    with pytest.raises(ImageError):
        graph.invoke({"messages": [HumanMessage([{"type": "image", "url": "x"}, "It?"])]}, THREAD)
    graph.invoke({"messages": [("system", "Be brief."), asking("Which colour?")]}, THREAD)
    graph.invoke({"messages": [("user", "Sure?")]}, THREAD)
    state = graph.invoke({"messages": [asking("And this?", "blue")]}, THREAD)
    assert [colours_seen(request) for request in team.requests] == [[RED], [RED], [RED, BLUE]]
    assert trace_of(graph.get_state(THREAD)).question.hint.splitlines() == [
        "User: [an attachment that is not shown] It?",
        "Instructions: Be brief.",
        "User: [picture 1] Which colour?",
        "Assistant: red",
        "User: Sure?",
        "Assistant: red",
        "The question comes with [picture 2]",
    ]
    assert state["messages"][-1].usage_metadata["output_tokens"] == 10


def test_a_parent_graph_keeps_its_own_keys(picture):
    class State(TypedDict):
        question: str
        id: int
        images: list
        user: str
        messages: Annotated[list, operator.add]
        uncertainty: float

    def parent(state):
        graph = StateGraph(state).add_node("team", build_graph(team_saying()))
        return graph.add_edge(START, "team").compile()

    given = {"question": "Which?", "id": 7, "images": [picture], "user": "u", "messages": [3]}
    assert parent(State).invoke(given) == given | {"uncertainty": pytest.approx(0.811, abs=1e-3)}
    _, reply = parent(MessagesState).invoke({"messages": [asking()]})["messages"]
    assert reply.text == "red"


def test_a_gate_interrupts_a_parent_graph_and_the_recorded_run_is_a_study(cusp, tmp_path):
    team = build_graph(gated(team_saying(), tmp_path, 0.1), record=(live := tmp_path / "live"))
    parent = StateGraph(MessagesState).add_node("team", team).add_edge(START, "team")
    graph = parent.compile(InMemorySaver())
    assert len(graph.invoke({"messages": [asking()]}, THREAD)["messages"]) == 1
    _, reply = graph.invoke(Command(resume=HumanMessage("green")), THREAD)["messages"]
    assert (reply.text, reply.response_metadata["cusp"]["answered_by"]) == ("green", "person")
    status, shown, _ = cusp("show", live, reply.response_metadata["cusp"]["id"])
    assert (status, "left to a person" in shown) == (0, True)


def test_settings_hold_for_one_call_and_cannot_void_a_gate(tmp_path):
    graph, given = build_graph(team := team_saying()), {"question": "Which?"}
    state = graph.invoke(given, context={"samples": 2, "seed": 5, "choices": ["green", "red"]})
    graph.invoke(given)
    changed, usual = (request.draws for request in team.requests)
    assert (len(changed), len(usual), state["answer"]["choice"]) == (3, 5, 1)
    assert changed[0].seed != usual[0].seed
    with pytest.raises(InputError, match="the gate holds for one value of 'samples'"):
        build_graph(gated(team, tmp_path, 1)).invoke(given, context={"samples": 2})


def test_a_failed_trajectory_ends_with_a_message_and_no_score():
    team = scripted_team()
    team.scripts["orchestrator"]._script = ValueError("broken")
    reply = build_graph(team).invoke({"messages": [asking()]})["messages"][-1]
    assert reply.text.startswith("There is no answer: the orchestrator gave no instruction")
    assert reply.response_metadata["cusp"]["doubt"] is None


def test_served_or_given_a_folder_a_graph_reads_nothing_outside_it(picture, tmp_path):
    (folder := tmp_path / "uploads").mkdir()
    (folder / "in.png").write_bytes(png())
    (folder / "link.png").symlink_to(picture)
    served = {"configurable": {"graph_id": "team", "thread_id": "1"}}
    bare = build_graph(team_saying(), checkpointer=InMemorySaver())
    assert bare.invoke({"question": "?", "images": [str(picture)]}, THREAD)["answer"]
    forged = {"asked": {"id": "1", "images": [str(picture)]}, "step": 0}
    for given in {"question": "?", "image": picture}, Command(update=forged, goto="subagent_a"):
        with pytest.raises(ImageError, match=r"is not in images\.folder"):
            bare.invoke(given, served)
    graph = build_graph(team_saying(**{"images.folder": str(folder)}))
    assert graph.invoke({"question": "?", "images": ["in.png"]}, served)["answer"]
    for path in str(picture), "../data/red.png", "link.png", "../missing.png", "a\0":
        with pytest.raises(ImageError, match=r"is not in images\.folder"):
            graph.invoke({"question": "?", "images": [path]})


def test_a_recorded_trace_is_whole_and_a_repeat_replaces_nothing(picture, tmp_path):
    graph = build_graph(team := scripted_team(judge=ExactJudge()), record=tmp_path / "live")
    graph.invoke({"question": "Which?", "images": [str(picture)]})
    graph.invoke({"question": "Which?", "images": [str(picture)]})
    first, _ = run = open_run(tmp_path / "live")
    alone = ask("Which?", picture, scenario=team)
    assert run.image(first.question.images[0]).open().size == (24, 16)
    assert first.usage["subagent"].draws == alone.usage["subagent"].draws == 45
    assert len(replay(run, out=tmp_path / "again")) == 2
    with pytest.raises(RunError, match="samples was 4 and is now 3"):
        build_graph(scripted_team(samples=3), record=run.path).invoke({"question": "Which?"})


def test_ask_reads_a_stream_once(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, png())
    os.close(writing)
    with os.fdopen(reading, "rb") as stream:
        trace = ask(QUESTION, stream, scenario=team_saying(), out=tmp_path / "run")
    assert (trace.error, trace.answer.value) == (None, "red")
