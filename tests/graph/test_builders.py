import json
import time

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from cusp_agents import Subagent, ask, build_graph, trace_of
from cusp_agents.backends.images import prepare_image
from cusp_agents.errors import RequestRejected
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, requests_of, scripted_team, timeless

QUESTION = "Which colour has the secret square?"


def asked(team, picture, **more):
    return ask(QUESTION, picture, choices=["crimson", "lime", "navy"], scenario=team, **more)


def test_the_scenario_sets_rounds_subagents_and_samples(picture):
    trace = asked(scripted_team(rounds=2, samples=7), picture)
    assert [[len(o.samples) for o in r.opinions] for r in trace.rounds] == [[7] * 3] * 2
    assert all(r.probe and r.handed_back == [r.statement] for r in trace.rounds)
    assert (trace.caption, trace.answer.status) == ("A plain square.", "ok")


def test_each_role_sees_only_what_it_should(picture):
    team = scripted_team()
    trace = asked(team, picture, hint="a private hint")
    for name in "abc":
        for request, round_ in zip(
            team.scripts[f"subagents.{name}"].requests, trace.rounds, strict=True
        ):
            alone = team.prompts.render("evidence", instruction=round_.instruction, form="text")
            assert (request.prompt, request.system) == (alone.text, "")
            assert request.images == (prepare_image(picture),)
            assert [draw.temperature for draw in request.draws] == [0.1] + [0.9] * 4
    told = team.scripts["orchestrator"].requests
    assert not any(request.images for request in told)
    assert all(text in told[-1].prompt for text in (QUESTION, "a private hint", trace.caption))
    assert all(f"reported: {round_.statement}" in told[-1].prompt for round_ in trace.rounds)
    assert "secret" not in team.scripts["captioner"].requests[0].prompt
    seeds = [draw.seed for request in requests_of(team) for draw in request.draws]
    assert len(set(seeds)) == len(seeds)


def test_the_probe_changes_nothing(picture):
    teams = scripted_team(), scripted_team(probe=False)
    with_probe, without = (asked(team, picture) for team in teams)
    sent = [[r for r in requests_of(team) if r.slot.role != "probe"] for team in teams]
    assert sent[0] == sent[1]
    assert with_probe.answer == without.answer
    assert [r.probe for r in without.rounds] == [None] * 3


def test_the_ablation_hands_back_the_main_responses(picture):
    team = scripted_team(hand_back="separate")
    first = asked(team, picture).rounds[0]
    assert first.handed_back == [opinion.main.claim for opinion in first.opinions]
    probe = next(r for r in requests_of(team) if r.slot.role == "probe")
    assert " / ".join(first.handed_back) in probe.prompt


def test_a_failed_subagent_lowers_k_and_all_failing_gives_no_score(picture):
    broken = ScriptedBackend(RequestRejected("too long"))
    trace = asked(scripted_team({"subagents.b": broken}), picture)
    assert [r.scores.models for r in trace.rounds] == [2] * 3
    assert trace.rounds[0].opinions[1].error == "too long"
    trace = asked(scripted_team({f"subagents.{name}": broken for name in "abc"}), picture)
    assert [r.scores for r in trace.rounds] == [None] * 3


def test_evidence_in_json_is_validated(picture):
    replies = ["main", '{"claim": "It is red."}', "It is red", '{"claim": ""}', '{"claim": 3}']
    team = scripted_team({"subagents.a": ScriptedBackend(replies)}, model={})
    team.scenario.subagents["a"] = team.scenario.subagents["a"].model_copy(update={"form": "json"})
    samples = asked(team, picture).rounds[0].opinions[0].samples
    assert [sample.status for sample in samples] == ["ok", "unreadable", "unreadable", "ok"]
    assert team.scripts["subagents.a"].requests[0].schema["required"] == ["claim"]


def react_graph():
    graph = StateGraph(MessagesState)
    graph.add_node("look", lambda state: {"messages": [("ai", "It is red")]})
    return graph.add_edge(START, "look").compile()


async def coroutine(image, instruction):
    return f"{image.width} wide, it is red"


@pytest.mark.parametrize(
    "target",
    [
        lambda image, instruction: "It is red",
        coroutine,
        RunnableLambda(lambda given: {"claim": f"{given['instruction'][:4]} is red"}),
        FakeListChatModel(responses=["It is red"]),
        react_graph(),
    ],
    ids=["function", "coroutine", "runnable", "chat model", "subgraph"],
)
def test_anything_that_returns_evidence_is_a_subagent(picture, target):
    round_ = asked(scripted_team(subagents={"mine": target}, rounds=1), picture).rounds[0]
    assert round_.scores.models == 4
    assert [sample.claim[-3:] for sample in round_.opinions[3].samples] == ["red"] * 4


def test_a_deterministic_subagent_gives_one_draw_and_weighs_as_much(picture):
    tool = Subagent(lambda image, instruction: "It is mauve", deterministic=True)
    round_ = asked(scripted_team(subagents={"tool": tool}, rounds=1), picture).rounds[0]
    assert len(round_.opinions[3].samples) == 1
    assert round_.pool[round_.classes.index("It is mauve")] == 0.25


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (lambda image, instruction: 1 / 0, "ZeroDivisionError"),
        (lambda image, instruction: time.sleep(600), "no result in 1 s"),
        (lambda image, instruction: 7, "returned int"),
    ],
)
def test_a_subagent_that_raises_hangs_or_returns_nonsense_is_failed_by_name(picture, target, cause):
    team = scripted_team(subagents={"mine": Subagent(target, timeout=1)}, rounds=1)
    round_ = asked(team, picture).rounds[0]
    mine = round_.opinions[3]
    assert (mine.agent, mine.counted, round_.scores.models) == ("mine", False, 3)
    assert cause in mine.error


def test_waves_stop_once_the_winner_is_settled(picture):
    def drawn(script):
        models = {f"subagents.{name}": ScriptedBackend(script) for name in "abc"}
        trace = asked(scripted_team(models, rounds=1, samples=10, waves=[4, 7, 10]), picture)
        return len(trace.rounds[0].opinions[0].samples)

    assert (drawn("It is red"), drawn(["It is red", "It is blue"])) == (4, 10)


def test_a_static_ensemble_pools_options_or_free_answers(picture):
    models = {f"subagents.{name}": ScriptedBackend(["Answer: B", "(B)", "?"]) for name in "abc"}
    trace = asked(scripted_team(models, kind="static"), picture)
    assert (trace.answer.value, trace.rounds[0].opinions[0].counts) == ("lime", [0, 3, 0])
    models = {f"subagents.{name}": ScriptedBackend("The answer is red.") for name in "abc"}
    assert (
        ask(QUESTION, picture, scenario=scripted_team(models, kind="static")).answer.value == "red"
    )


def test_rotations_cancel_a_liking_for_one_letter(picture):
    models = {f"subagents.{name}": ScriptedBackend({"A": 8, "B": 1, "C": 1}) for name in "abc"}
    pools = [
        asked(scripted_team(models, kind="static", opinions="exact", rotations=on), picture)
        .rounds[0]
        .pool
        for on in (False, True)
    ]
    assert pools == [pytest.approx([0.8, 0.1, 0.1]), pytest.approx([1 / 3] * 3)]


def test_the_graph_is_ordinary_langgraph_with_plain_state(picture):
    graph = build_graph(scripted_team(), checkpointer=InMemorySaver())
    given = {"question": QUESTION, "images": [str(picture)], "choices": COLOURS}
    thread = {"configurable": {"thread_id": "1"}}
    streamed = list(graph.stream(given, thread, stream_mode="custom"))
    assert [chunk["cusp_round"]["index"] for chunk in streamed] == [0, 1, 2]
    first = graph.get_state(thread).values
    assert json.loads(json.dumps(first)) == first
    assert timeless(trace_of(graph.invoke(given, thread))) == timeless(trace_of(first))
    assert {"subagent_a", "subagent_b", "subagent_c", "cusp", "probe"} <= set(graph.nodes)


async def test_ask_works_inside_a_running_loop_and_runs_no_text_as_a_template(picture):
    team = scripted_team(rounds=1)
    assert ask("{{ 7 * 7 }}{% if %}", picture, choices=COLOURS, scenario=team).answer.value
    assert "{{ 7 * 7 }}{% if %}" in team.scripts["orchestrator"].requests[0].prompt
