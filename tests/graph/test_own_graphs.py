"""Anyone's graph gets the whole tool."""

import json

import pytest
from langgraph.graph import START, StateGraph
from PIL import Image

from cusp_agents import CuspState, ask, build_graph, calibrate, cusp_node, evaluate, replay, run
from cusp_agents.errors import RunError, ScenarioError
from cusp_agents.testing import ScriptedBackend
from tests.servers.programs import REPOSITORY
from tests.teams import COLOURS, requests_of, scripted_team, write_questions


def team_for(name, models=None, **settings):
    return scripted_team(models, graph=f"{REPOSITORY}/graphs/{name}.py:build", **settings)


class State(CuspState):
    question: str
    choices: list[str]
    images: list[str]


def pixels(team):
    def look(state):
        values = Image.open(state["images"][0]).getpixel((0, 0))
        return {"evidence": {"eye": [COLOURS[values.index(max(values))]], "guess": ["red"]}}

    graph = StateGraph(State).add_node(look).add_node("cusp", cusp_node())
    return graph.add_edge(START, "look").add_edge("look", "cusp").compile()


@pytest.mark.parametrize("name", ["debate", "specialists", "zoom"])
def test_a_shipped_protocol_is_stored_resumed_shown_and_evaluated(name, questions, tmp_path, cusp):
    assert len((REPOSITORY / "graphs" / f"{name}.py").read_text().splitlines()) < 80
    out = run(team_for(name), data=questions, out=tmp_path / "run", limit=2).path
    (out / "traces.jsonl").write_text("")
    (out / "index.jsonl").unlink()
    stored = run(again := team_for(name), data=questions, out=out, limit=3)
    assert {request.slot.item for request in requests_of(again)} == {"q2"}
    assert all(trace.answer.status == "ok" and trace.plan != again.plan for trace in stored)
    for command in (["show", "q0"], ["eval", "--no-plots", "--resamples", 100]):
        assert cusp(command[0], out, *command[1:])[0] == 0
    replayed = replay(stored, tmp_path / "replay", overrides={"judge.kind": "exact"})
    assert [t.answer.value for t in replayed] == [t.answer.value for t in stored]
    with pytest.raises(RunError, match="graph was"):
        run(scripted_team(), data=questions, out=out)


def test_in_a_debate_a_subagent_sees_the_vote_and_can_change_its_mind(picture):
    waverer = ScriptedBackend(lambda request, _: "A" if "red (67%)" in request.prompt else "B")
    models = {f"subagents.{name}": ScriptedBackend("A") for name in "ab"} | {"subagents.c": waverer}
    trace = ask("Which?", picture, choices=COLOURS, scenario=team_for("debate", models))
    assert [round_.explanation.pattern for round_ in trace.rounds] == ["conflict", "agree"]


def test_each_specialist_gets_its_own_instruction(picture, tmp_path, cusp):
    team = team_for("specialists")
    trace = ask("Which?", picture, choices=COLOURS, scenario=team, out=tmp_path / "run")
    own = {opinion.agent: opinion.instruction for opinion in trace.rounds[1].opinions}
    assert len(set(own.values())) == 3
    assert all(own[n] in team.scripts[f"subagents.{n}"].requests[1].prompt for n in "abc")
    assert "To b" in cusp("show", tmp_path / "run", trace.question.id)[1]


def test_zoom_shows_the_second_round_the_crop(picture):
    team = team_for("zoom", {"orchestrator": ScriptedBackend("Answer: B")})
    trace = ask("Which?", picture, choices=COLOURS, scenario=team)
    sizes = [request.images[0].open().size for request in team.scripts["subagents.a"].requests]
    assert (sizes, [r.crop for r in trace.rounds]) == ([(24, 16), (15, 16)], [None, [0, 0, 0.6, 1]])


def test_a_graph_with_its_own_state_is_run_calibrated_and_gated(tmp_path):
    data = write_questions(tmp_path / "data", 60)
    stored = run([], graph=pixels, data=data, out=tmp_path / "run")
    assert (stored.manifest.agents, stored.trace("q1").rounds[0].pool) == (
        ["eye", "guess"],
        [0.5, 0.5, 0],
    )
    assert evaluate(stored, resamples=100).labelled == 60
    gate = calibrate(stored, 0.9).gate.model_copy(update={"threshold": 0.1})
    gate.save(file := tmp_path / "gate.json")
    gated = run(
        [],
        graph=pixels,
        overrides={"gate.file": str(file)},
        data=data,
        out=tmp_path / "gated",
        limit=2,
    )
    assert [(t.decision.action, bool(t.answer)) for t in gated] == [
        ("answer", True),
        ("abstain", False),
    ]


def test_a_subagent_may_be_any_node_that_reads_the_state(picture):
    def echo(state):
        return {"evidence": {"echo": [state["statement"] or state["caption"]]}}

    graph = build_graph(scripted_team(rounds=2), nodes={"subagent_echo": echo})
    first, second = graph.invoke({"question": "Which?", "images": [str(picture)]})["rounds"]
    assert first["opinions"][3]["samples"][0]["claim"] == "A plain square."
    assert second["opinions"][3]["samples"][0]["claim"] == first["handed_back"][0]


def test_a_builder_that_gives_no_graph_is_named(picture, cusp, tmp_path):
    with pytest.raises(ScenarioError, match=r"graph\.compile"):
        ask("Which?", picture, scenario=[], graph=lambda team: StateGraph(State))
    (tmp_path / "s.toml").write_text(f'kind = "static"\ngraph = "{__file__}:pixels"\n')
    _, out, _ = cusp(
        "ask", "Which?", "--image", picture, "--scenario", tmp_path / "s.toml", "--json"
    )
    assert (json.loads(out)["answer"]["value"], json.loads(out)["doubt"]) == ("red", 0)
