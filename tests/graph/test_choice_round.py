"""A last round in which the subagents choose among the options."""

import pytest

from cusp_agents import ask, replay, run
from cusp_agents.calibration.gate import gate_identity
from cusp_agents.records import Draw
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, scripted_team, timeless

OPTIONS = ["crimson", "lime", "navy"]


def choosing(*letters):
    def script(request, sampling):
        chooses = "Choices:" in request.prompt
        return letters[sampling.number % len(letters)] if chooses else "It is red."

    return ScriptedBackend(script)


def obedient(request, sampling):
    """Always asks the same, and answers with the option that it was told last."""
    if not request.labels:
        return "What colour is it?"
    told = request.prompt.rpartition("Their answer: ")[2].partition("\n")[0]
    return {
        letter: 13 if option == told else 1 for letter, option in zip("ABC", OPTIONS, strict=True)
    }


@pytest.fixture
def team():
    models = {"subagents.a": choosing("B"), "subagents.b": choosing("B", "C")}
    models |= {"subagents.c": choosing("no idea"), "orchestrator": ScriptedBackend(obedient)}
    orchestrator = {"model": "orchestrator", "answers": "exact"}
    settings = {"last_round": "choice", "rounds": 2, "carry": 3, "profile": "small"}
    return scripted_team(models, orchestrator=orchestrator, **settings)


def test_the_options_are_the_last_rounds_classes(team, picture):
    trace = ask("Which is secret?", picture, choices=OPTIONS, hint="private", scenario=team)
    first, last = trace.rounds
    assert (first.multiple_choice, first.classes) == (False, ["It is red"])
    assert (last.multiple_choice, last.classes, last.pool) == (True, OPTIONS, [0, 0.75, 0.25])
    assert (last.scores.models, last.handed_back, trace.answer.value) == (2, ["lime"], "lime")
    assert [(b.class_index, b.answer.value) for b in last.branches] == [(1, "lime"), (2, "navy")]


def test_subagents_get_the_options_last_and_nothing_but_the_instruction(team, picture):
    ask("Which is secret?", picture, choices=OPTIONS, hint="private", scenario=team)
    assert [(r.system, r.prompt) for r in team.scripts["subagents.a"].requests] == [
        ("", "What colour is it?\nAnswer the question using a single word or phrase."),
        (
            "",
            "Question: What colour is it?\nChoices:\nA. crimson\nB. lime\nC. navy\n"
            "Answer with the letter.",
        ),
    ]
    instructions = [r for r in team.scripts["orchestrator"].requests if not r.labels]
    assert len(instructions) == 2  # the same words beside the options are not drawn again


def test_the_orchestrator_of_a_choice_round_can_pass_the_question_on(picture):
    def continues(request, sampling):
        return f"{request.reply_start} secret?"

    models = {"orchestrator": ScriptedBackend(continues)}
    team = scripted_team(models, last_round="choice", rounds=1, profile="small")
    ask("Which one is secret?", picture, choices=OPTIONS, hint="private", scenario=team)
    (told,) = team.scripts["subagents.a"].requests
    assert ("Which one is secret?" in told.prompt, "private" in told.prompt) == (True, False)


def test_a_question_without_options_has_an_open_last_round(team, picture):
    trace = ask("Which is secret?", picture, scenario=team)
    assert [round_.multiple_choice for round_ in trace.rounds] == [False, False]
    assert trace.rounds[1].statement == "It is red"


def test_a_replay_keeps_the_options_as_classes(questions, tmp_path):
    stored = run(scripted_team(last_round="choice"), data=questions, out=tmp_path / "run")
    for old, new in zip(
        stored, replay(stored, tmp_path / "again", overrides={"judge.kind": "exact"}), strict=True
    ):
        assert new.rounds[2].classes == COLOURS
        assert timeless(new.rounds[2]) == timeless(old.rounds[2])


def test_a_gate_is_tied_to_the_setting_only_where_it_is_on():
    plain, choice = scripted_team(), scripted_team(last_round="choice")
    assert "last_round" not in gate_identity(plain.scenario, {})
    assert gate_identity(choice.scenario, {})["last_round"] == "choice"


def test_the_terminal_shows_the_recommended_signal(team, picture, tmp_path, cusp):
    shown = {}
    for last in ("choice", "open"):
        changed, out = team.changed({"last_round": last}), tmp_path / last
        trace = ask("Which?", picture, choices=OPTIONS, scenario=changed, out=out)
        shown[last] = cusp("show", out, trace.question.id)[1]
    assert "carried from" not in shown["choice"]  # there it is U, which every trace shows
    assert "0.67 carried from" in shown["open"]


def test_a_forced_start_to_which_nothing_is_added_is_the_instruction(picture):
    def terse(request, sampling):
        return Draw(status="empty", text=request.reply_start)

    models = {"orchestrator": ScriptedBackend(terse)}
    team = scripted_team(models, last_round="choice", rounds=1, profile="small")
    trace = ask("Name the colour. It is ___.", picture, choices=OPTIONS, scenario=team)
    assert trace.rounds[0].instruction == "Name the colour."
    bare = ask("Colour?", picture, choices=OPTIONS, scenario=team)
    assert bare.error == "the orchestrator gave no instruction for R0: its reply is empty"
