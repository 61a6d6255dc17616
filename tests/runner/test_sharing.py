"""Runs that share a cache."""

import json
import shutil
from functools import partial

import pytest
from langchain_core.runnables import RunnableLambda
from PIL import Image

from cusp_agents import Team, ask, doctor, run
from cusp_agents.errors import NothingUsable
from cusp_agents.records import Draw
from cusp_agents.scenario import Scenario, load_scenario
from cusp_agents.store.bills import bill_of
from cusp_agents.testing import ScriptedBackend
from tests.loopback import Fault, Loopback
from tests.teams import requests_of, scenario_table, scripted_team, timeless, write_questions


@pytest.fixture
def again(tmp_path, server):
    """Runs a static scenario into a new folder; gives the run and the bodies that were sent."""
    data, folders = write_questions(tmp_path / "data", 2), iter(range(99))
    table = scenario_table(server.model("ollama"), kind="static", cache=str(tmp_path / "cache"))

    def go(changes=None, **options):
        server.bodies.clear()
        scenario = load_scenario(Scenario.model_validate(table), changes)
        options.setdefault("out", tmp_path / f"run{next(folders)}")
        return run(scenario, data=data, **options), list(server.bodies)

    return go


def test_a_fourth_member_with_the_same_model_pays_for_its_own_draws_alone(again, server):
    _, before = again()
    fourth = {"subagents.d": {"model": "a", "form": "text", **server.model("ollama")}}
    stored, sent = again(fourth)
    seeds = [{body["options"]["seed"] for body in bodies} for bodies in (before, sent)]
    assert (len(sent), seeds[0] & seeds[1]) == (2 * 5 + 1, set())  # and its trial
    bill = bill_of(stored)
    assert (bill.spent.calls, bill.spent.input_tokens, bill.reused.draws) == (10, 70, 30)
    assert timeless(stored) == timeless(again(fourth | {"cache": None})[0])


def test_more_samples_cost_only_the_new_draws(again):
    again({"samples": 5})
    stored, sent = again({"samples": 10})
    assert len(sent) == 2 * 3 * 5
    assert timeless(stored) == timeless(again({"samples": 10, "cache": None})[0])


@pytest.mark.parametrize(
    ("changes", "draws"),
    [
        ({"subagents.a.timeout": 9, "subagents.a.input_price": 1, "name": "other"}, 0),
        ({"subagents.a.options.keep_alive": "1m"}, 0),
        ({"temperature": 0.5}, 24),
        ({"seed": 1}, 30),
        ({"subagents.a.max_tokens": 50}, 10),
        ({"subagents.a.view": "grey"}, 10),
        ({"subagents.a.options.num_ctx": 9000}, 10),
        ({"subagents.a.family.prefill": False}, 10),
        ({"families.b": {"match": ["b"], "reasoning_room": 9}}, 10),
    ],
)
def test_what_shapes_a_draw_is_in_its_key(again, changes, draws):
    again()
    assert bill_of(again(changes)[0]).spent.draws == draws


def test_other_weights_and_another_picture_are_drawn_anew(again, server, tmp_path):
    again()
    Image.new("RGB", (24, 16), "pink").save(tmp_path / "data" / "red.png")
    assert bill_of(again()[0]).spent.draws == 15
    server.digest = "d2"
    assert bill_of(again()[0]).reused.draws == 0


def test_without_a_digest_a_name_counts_only_at_its_own_server(again, server):
    def at(place):
        return {f"subagents.*.{key}": value for key, value in place.model("openai").items()}

    again(at(server))
    assert again(at(server))[1] == []
    other = Loopback()
    try:
        assert bill_of(again(at(other))[0]).reused.draws == 0
    finally:
        other.stop()


def test_equal_members_and_equal_rows_do_not_share_a_sample(tmp_path, questions):
    rows = [
        json.loads(line) | {"question": "Which?", "image": "red.png"} for line in questions.open()
    ]
    questions.write_text("".join(f"{json.dumps(row)}\n" for row in rows[:2]))
    team = Team.of([ScriptedBackend("A")] * 2, overrides={"cache": str(tmp_path / "cache")})
    assert bill_of(run(team, data=questions, out=tmp_path / "run")).reused.draws == 0


@pytest.mark.parametrize("status", ["failed", "empty", "degenerate"])
def test_no_failure_is_stored(tmp_path, picture, status):
    def asked(script):
        backend = ScriptedBackend(script)
        ask(
            "Which?", picture, scenario=Team.of([backend], overrides={"cache": str(tmp_path / "c")})
        )
        return [sampling.number for request in backend.requests for sampling in request.draws]

    asked(lambda _, sampling: Draw(status=status) if sampling.number == 3 else "red")
    assert (asked("red"), asked("red")) == ([3], [])


def test_a_trajectory_reuses_its_verdicts_too(tmp_path, questions):
    teams = [scripted_team(cache=str(tmp_path / "cache"), rounds=2) for _ in range(2)]
    first, second = (run(t, data=questions, limit=2, out=tmp_path / str(id(t))) for t in teams)
    assert (requests_of(teams[1]), bill_of(second).spent.verdicts) == ([], 0)
    assert bill_of(second).reused.verdicts > 0
    shutil.rmtree(tmp_path / "cache")
    assert timeless(first) == timeless(second)
    assert [len(first.events("q0")) > 0, len(second.events("q0")) > 0] == [True, True]


def test_doctor_asks_whatever_the_cache_holds(again, server):
    stored, _ = again()
    server.always = lambda body: Fault(content="")
    assert {check.status for check in doctor(stored.scenario)} == {"failed"}


def test_a_role_that_stopped_a_run_is_asked_anew_past_the_cache(again, server, tmp_path):
    server.always = lambda body: Fault(content="Hmm.") if body["model"] == "b" else None
    with pytest.raises(NothingUsable):
        again({"patience": 2}, out=tmp_path / "run")
    server.always = lambda body: None
    mended, sent = again({"patience": 2}, out=tmp_path / "run")
    assert {body["model"] for body in sent} == {"b"}
    assert timeless(mended) == timeless(again()[0]) == timeless(again({"cache": None})[0])


def test_retry_failed_goes_past_a_judges_unread_reply(again, server, tmp_path):
    judge = {"kind": "llm", "compare": "members", "model": "m", **server.model("ollama")}
    changes = {"kind": "trajectory", "rounds": 1, "judge": judge, "patience": 0}
    server.always = lambda body: Fault(content="Hmm.") if body["model"] == "m" else None
    assert again(changes, out=tmp_path / "run")[0].trace("q0").rounds[0].failed_verdicts
    server.always = lambda body: None
    mended, _ = again(changes, out=tmp_path / "run", retry_failed=True)
    assert not mended.trace("q0").rounds[0].failed_verdicts


@pytest.mark.parametrize("kind", ["ollama", "openai"])
@pytest.mark.parametrize(
    "changes",
    [
        {"opinions": "both", "judge.kind": "exact"},
        {"kind": "trajectory", "rounds": 2, "judge.kind": "llm"},
    ],
)
def test_a_run_that_is_taken_in_is_not_paid_for_again(again, server, cusp, tmp_path, kind, changes):
    changes = {"judge.model": "m", "judge.compare": "members", **changes}
    for table in ("subagents.*", "judge"):
        changes |= {f"{table}.{key}": value for key, value in server.model(kind).items()}
    old, _ = again(changes | {"cache": None})
    status, out, _ = cusp("cache", tmp_path / "cache", old.path, "--json")
    assert (status, json.loads(out)["draws"]) == (0, bill_of(old).spent.draws)
    assert again(changes)[1] == []


def test_the_command_sizes_up_and_prunes(again, cusp, tmp_path):
    stored, _ = again()
    assert "30 draws and 0 verdicts" in cusp("cache", tmp_path / "cache")[1]
    assert "20 draws" in cusp("cache", tmp_path / "cache", "--remove-model", "a")[1]
    assert "20 draws" in cusp("cache", tmp_path / "cache", "--older-than", "1d")[1]
    for bad in ([stored.path], [tmp_path / "none"], [tmp_path / "cache", "--max-size", "2"]):
        assert cusp("cache", *bad)[0] == 2


def test_a_langchain_models_own_settings_are_in_its_key(server, tmp_path, picture):
    from langchain_ollama import ChatOllama

    def calls(**settings):
        server.bodies.clear()
        model = ChatOllama(model="m", base_url=server.url, **settings).with_retry()
        changes = {"cache": str(tmp_path / "cache"), "samples": 1}
        ask("Which?", picture, scenario=Team.of([model], overrides=changes))
        return len(server.bodies)

    assert [calls(), calls(tags=["x"]), calls(top_k=3)] == [2, 0, 2]


def test_a_function_is_known_by_its_source(again, cusp, tmp_path):
    def spent(word, **changes):
        source = tmp_path / word / "eye.py"
        source.parent.mkdir(exist_ok=True)
        source.write_text(f"def look(image, instruction):\n    return '{word}'\n")
        stored, _ = again({"subagents": {"eye": {"function": f"{source}:look"}}, **changes})
        return stored, bill_of(stored).spent.draws

    cusp("cache", tmp_path / "cache", spent("red", cache=None)[0].path)
    assert [spent(word)[1] for word in ("red", "blue", "blue")] == [0, 10, 0]


def say(image, instruction, word=""):
    return word


class Sayer:
    def __init__(self, word):
        self.word = word

    def __call__(self, image, instruction):
        return self.word


@pytest.mark.parametrize(
    "make",
    [
        lambda word: lambda image, instruction: word,
        lambda word: lambda image, instruction, word=word: word,
        lambda word: partial(say, word=word),
        lambda word: RunnableLambda(lambda _: word),
        Sayer,
    ],
)
def test_one_source_with_other_constants_is_another_function(tmp_path, picture, make):
    settings = {"cache": str(tmp_path / "cache"), "samples": 1}
    for word in ("red", "blue"):
        team = Team.of({"eye": make(word)}, overrides=settings)
        assert ask("Which?", picture, scenario=team).answer.value == word


def test_a_run_that_went_on_under_other_weights_is_not_taken_in(again, server, cusp, tmp_path):
    again({"cache": None}, out=tmp_path / "run", limit=1)
    server.digest = "d2"
    again({"cache": None, "allow_changes": True}, out=tmp_path / "run")
    status, _, error = cusp("cache", tmp_path / "cache", tmp_path / "run")
    assert (status, "before and after a change" in error) == (2, True)
