"""The shipped scenario, fits in a live graph, and members that see other things."""

import pytest
from langgraph.graph import START, StateGraph
from PIL import Image, ImageDraw, ImageFont

from cusp_agents import CuspState, Fit, Team, ask, cusp_node, fit, replay, route_on, run
from cusp_agents.backends.messages import NO_PROBABILITIES
from cusp_agents.errors import ScenarioError
from cusp_agents.records import Draw
from cusp_agents.testing import ScriptedBackend
from tests.conftest import program
from tests.teams import COLOURS, write_questions

CASCADE = Fit(stages=[{"weights": {"a": 1}}, {"weights": {"a": 1, "b": 1}}], stop_at=0.2)


def member(direct, informed=None, exact=True):
    """Believes `direct`, and `informed` once it is told the evidence, in any order of options."""

    def script(request, sampling):
        if "Choices:" not in request.prompt:
            return '{"claim": "It has a stripe"}'
        belief = informed if "stripe" in request.prompt else direct
        lines = [line.split(". ") for line in request.prompt.splitlines() if line[1:3] == ". "]
        if request.labels and not exact:
            return Draw(status="failed", **NO_PROBABILITIES)
        return {letter: belief.get(option, 0) for letter, option in lines}

    return ScriptedBackend(script)


def team_of(members, overrides=None, **models):
    models |= {f"subagents.{name}": backend for name, backend in members.items()}
    tables = {"subagents": {name: {"model": name} for name in members}}
    return Team("second-look", overrides=tables | (overrides or {}), models=models)


def asked(team, picture, **more):
    return ask("Which colour?", picture, choices=COLOURS, scenario=team, **more)


def test_a_sure_answer_takes_one_round_and_samples_only_where_it_must(picture):
    members = {"a": member({"red": 9, "blue": 1}), "b": member({"red": 1}, exact=False)}
    trace = asked(team_of(members), picture)
    assert (len(trace.rounds), trace.answer.value, trace.health.degraded) == (1, "red", False)
    assert trace.answer.doubt == pytest.approx(0.05)
    assert [len(opinion.samples) for opinion in trace.rounds[0].opinions] == [0, 4]
    assert [sum(bool(r.labels) for r in m.requests) for m in members.values()] == [3, 1]


@pytest.mark.parametrize(
    ("direct", "informed", "answer", "doubt"),
    [
        ({"red": 0.55, "blue": 0.45}, {"blue": 1}, "blue", 0.55 / 1.5),
        ({"red": 0.7, "blue": 0.3}, {"green": 1}, "red", 1 - 0.7 / 1.5),
    ],
)
def test_evidence_tips_a_close_call_but_does_not_replace_the_direct_opinion(
    picture, tmp_path, direct, informed, answer, doubt
):
    trace = asked(
        team_of({"a": (model := member(direct, informed))}), picture, out=tmp_path / "run"
    )
    assert (len(trace.rounds), trace.answer.value) == (3, answer)
    assert trace.answer.doubt == pytest.approx(doubt)
    assert model.requests[-1].prompt.count("Their answer") == 1  # its own first answer is not told
    assert next(iter(replay(tmp_path / "run", tmp_path / "again"))).answer == trace.answer


def test_free_form_answers_are_updated_by_value(picture):
    def script(request, sampling):
        if "Answer with a number" not in request.prompt:
            return '{"claim": "It has a stripe"}'
        return "1/2" if "stripe" in request.prompt else ["3", "0.5"][sampling.number > 6]

    team = team_of({"a": ScriptedBackend(script)}, {"samples": 10})
    answer = ask("How much?", picture, scenario=team).answer
    assert (answer.value, answer.doubt) == ("0.5", pytest.approx(0.6 / 1.5))


@pytest.mark.parametrize(
    ("first", "exact", "needed"),
    [({"red": 9, "blue": 1}, True, "a"), ({"red": 6, "blue": 4}, True, "ab"), ({}, False, "ab")],
)
def test_a_cascade_calls_only_those_it_needs(picture, tmp_path, first, exact, needed):
    members = {"c": member({"green": 1}), "b": member({"blue": 1}, exact=exact), "a": member(first)}
    team = team_of(
        members,
        {"fit": CASCADE, "protocol": [{"asks": "question", "opinions": "auto", "waves": [1, 2]}]},
    )
    trace = asked(team, picture, out=tmp_path / "run")
    assert trace.answer.asked == [*needed] == [name for name in "abc" if members[name].requests]
    assert trace.answer.value == {"a": "red", "ab": "blue"}[needed]
    assert trace.health.degraded is False or not first
    assert next(iter(replay(tmp_path / "run", tmp_path / "again"))).answer == trace.answer


@pytest.mark.parametrize(("informed", "rounds"), [({"red": 1}, 3), ({"blue": 1}, 1)])
def test_a_fit_keeps_rounds_that_help_and_switches_off_others(picture, tmp_path, informed, rounds):
    members = {"a": member({"red": 1.2, "green": 1, "blue": 1}, informed)}
    found = fit(run(team_of(members), data=write_questions(tmp_path, 20), out=tmp_path / "run"))
    assert (found.rounds_off, bool(found.fit.updates)) == ([2] * (rounds == 1), rounds == 3)
    assert len(asked(team_of(members, {"fit": found.fit}), picture).rounds) == rounds
    with pytest.raises(ScenarioError, match="here it is other"):
        team_of({"a": ScriptedBackend("A", model="other")}, {"fit": found.fit})


def test_the_cusp_node_takes_a_fit_and_routes_on_its_doubt():
    class State(CuspState):
        choices: list[str]

    graph = StateGraph(State).add_node("cusp", cusp_node(fit=CASCADE)).add_edge(START, "cusp")
    evidence = {"a": {"red": 0.95, "blue": 0.05}, "b": {"blue": 1.0}}
    state = graph.compile().invoke({"evidence": evidence, "choices": COLOURS})
    assert state["statement"] == "red"
    assert route_on("doubt", above=0.1, then="check", otherwise="done")(state) == "done"


def test_members_can_be_shown_other_things(picture):
    members = {name: member({"red": 1}) for name in ("blind", "unhinted", "part")}
    settings = {
        "subagents.blind.without": ["picture"],
        "subagents.blind.reads": ["caption"],
        "subagents.unhinted.without": ["hint"],
        "subagents.part.crop": [0, 0, 0.5, 1],
        "captioner": {"model": "captioner"},
    }
    asked(team_of(members, settings, captioner=ScriptedBackend("A flag.")), picture, hint="Warm")
    blind, unhinted, part = (each.requests[0] for each in members.values())
    assert (blind.images, "A flag." in blind.prompt, "A flag." in part.prompt) == ((), True, False)
    assert ["Warm" in request.prompt for request in (blind, unhinted)] == [True, False]
    assert 2 * part.images[0].open().width == unhinted.images[0].open().width


def test_a_member_reads_the_printed_words():
    program("tesseract")
    sign = Image.new("RGB", (400, 120), "white")
    ImageDraw.Draw(sign).text((20, 20), "DANGER", "black", ImageFont.load_default(64))
    asked(team_of({"a": (model := member({"red": 1}))}, {"subagents.a.reads": ["ocr"]}), sign)
    assert "Text in the picture: DANGER" in model.requests[0].prompt


def test_a_contrast_divides_out_what_is_said_without_the_picture(picture):
    model = ScriptedBackend(lambda r, _: {"A": 0.6, "B": 0.4} if r.images else {"A": 0.9, "B": 0.1})
    settings = {"protocol": [{"asks": "question", "opinions": "exact"}], "subagents.a.contrast": 1}
    answer = asked(team_of({"a": model}, settings), picture).answer
    red, green = 0.6 / 0.91, 0.4 / 0.11
    assert (answer.value, answer.doubt) == ("green", pytest.approx(red / (red + green)))
