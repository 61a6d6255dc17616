import pytest

from cusp_agents import doctor, open_run, replay, run
from cusp_agents.errors import InputError, RequestRejected, RunError, ServerDown
from cusp_agents.runner.replays import ORIGINAL_EVIDENCE
from cusp_agents.scenario import Scenario
from cusp_agents.store import RunWriter
from cusp_agents.testing import ScriptedBackend
from tests.teams import requests_of, scenario_table, scripted_team, seeded, timeless


def test_a_run_stores_every_call_and_each_image_once(tmp_path, questions):
    team = scripted_team()
    stored = run(team, data=questions, out=tmp_path / "run")
    events = [event for trace in stored for event in stored.events(trace.question.id)]
    prompts = sorted(event.prompt for event in events if event.type == "call")
    assert prompts == sorted(request.prompt for request in requests_of(team))
    assert any(event.type == "judging" for event in events)
    assert len(list(stored.path.glob("images/*/*.png"))) == 3
    assert (stored.manifest.format_version, stored.manifest.prompts) == (1, team.prompts.hashes)


def test_the_same_call_repeats_nothing_and_a_higher_limit_extends_the_run(tmp_path, questions):
    run(scripted_team(), data=questions, out=tmp_path / "run", limit=2)
    team = scripted_team()
    assert len(run(team, data=questions, out=tmp_path / "run", limit=2)) == 2
    assert not requests_of(team)
    assert len(run(team, data=questions, out=tmp_path / "run", limit=3)) == 3
    assert {request.slot.item for request in requests_of(team)} == {"q2"}


def test_a_change_is_refused_with_its_name(tmp_path, questions):
    out = tmp_path / "run"
    run(scripted_team(), data=questions, out=out, limit=1)
    run(scripted_team(in_flight=4), data=questions, out=out, limit=1)
    with pytest.raises(RunError, match="samples was 4 and is now 5"):
        run(scripted_team(samples=5), data=questions, out=out)
    (tmp_path / "caption.jinja").write_text("Describe this image.")
    with pytest.raises(RunError, match=r"the prompt caption\.jinja"):
        run(scripted_team(prompts=str(tmp_path)), data=questions, out=out)
    questions.write_text(questions.read_text().replace("Which", "What"))
    with pytest.raises(RunError, match="other data"):
        run(scripted_team(), data=questions, out=out)


def test_other_weights_under_the_same_name_are_refused(tmp_path, questions, server):
    scenario = Scenario.model_validate(scenario_table(server.model("ollama"), rounds=1))
    run(scenario, data=questions, out=tmp_path / "run", limit=1)
    server.digest = "d2"
    with pytest.raises(RunError, match="another revision"):
        run(scenario, data=questions, out=tmp_path / "run")


def test_retry_failed_redoes_the_failures_alone(tmp_path, questions):
    def failing(request, sampling):
        return RequestRejected("no") if request.slot.item == "q1" else seeded(request, sampling)

    broken = {"subagents.b": ScriptedBackend(failing, model="b")}
    run(scripted_team(broken, kind="static"), data=questions, out=tmp_path / "run")
    team = scripted_team(kind="static")
    mended = run(team, data=questions, out=tmp_path / "run", retry_failed=True)
    assert [(r.slot.item, r.slot.agent) for r in requests_of(team)] == [("q1", "b")]
    whole = run(scripted_team(kind="static"), data=questions, out=tmp_path / "whole")
    assert timeless(mended) == timeless(whole)


def test_a_bad_image_fails_its_questions_alone_until_it_is_mended(tmp_path, questions, picture):
    good = picture.read_bytes()
    picture.write_bytes(good[:40])
    stored = run(scripted_team(rounds=1), data=questions, out=tmp_path / "run")
    assert [trace.question.id for trace in stored if trace.error] == ["q0", "q3"]
    assert ("red.png" in stored.trace("q0").error, stored.trace("q0").correct) == (True, False)
    picture.write_bytes(good)
    stored = run(scripted_team(rounds=1), data=questions, out=tmp_path / "run")
    assert [trace.error for trace in stored] == [None] * 6


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path, questions):
    out = run(scripted_team(), data=questions, out=tmp_path / "run", limit=1).path
    with RunWriter(out):
        with pytest.raises(RunError, match="another process"):
            run(scripted_team(), data=questions, out=out)
        assert len(open_run(out)) == 1


def test_a_server_that_is_down_leaves_no_folder(tmp_path, questions, server):
    scenario = Scenario.model_validate(scenario_table(server.model("ollama")))
    server.stop()
    with pytest.raises(ServerDown, match="ollama serve"):
        run(scenario, data=questions, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_doctor_tells_the_faults_apart(server):
    scenario = Scenario.model_validate(scenario_table(server.model("ollama")))
    server.models.remove("a")
    server.blind.append("b")
    found = {check.part: check for check in doctor(scenario)}
    assert [found[f"subagents.{name}"].status for name in "abc"] == ["no model", "no vision", "ok"]
    assert "ollama pull a" in found["subagents.a"].detail
    server.stop()
    assert {check.status for check in doctor(scenario)} == {"no server"}


def test_a_replay_reclusters_and_repools_but_keeps_the_evidence(tmp_path, questions):
    team = scripted_team()
    source = run(team, data=questions, out=tmp_path / "run")
    calls, changes = len(requests_of(team)), {"judge.kind": "exact"}
    new = replay(source, tmp_path / "new", models=["a", "c"], samples=3, overrides=changes)
    assert (len(requests_of(team)), new.manifest.notes[-1]) == (calls, ORIGINAL_EVIDENCE)
    for before, after in zip(source, new, strict=True):
        assert after.answer == before.answer
        for old, round_ in zip(before.rounds, after.rounds, strict=True):
            claims = [sample.claim for o in old.opinions[::2] for sample in o.samples[:3]]
            assert (round_.classes, round_.handed_back) == (
                [*dict.fromkeys(claims)],
                old.handed_back,
            )
    with pytest.raises(RunError, match="the run of a data set"):
        replay(source, source.path, overrides=changes)


def test_langsmiths_own_variables_trace_nothing(tmp_path, questions, server, monkeypatch):
    from langsmith.utils import get_env_var, tracing_is_enabled

    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    get_env_var.cache_clear()
    team = scripted_team(subagents={"spy": lambda image, text: str(tracing_is_enabled())}, rounds=1)
    (trace,) = run(team, data=questions, out=tmp_path / "run", limit=1)
    monkeypatch.undo()
    get_env_var.cache_clear()
    assert trace.rounds[0].opinions[3].main.claim == "False"


def test_a_replay_uses_the_judge_that_it_records(tmp_path, questions, server):
    (tmp_path / "judge.jinja").write_text('Mine: {{ premise }} {{ hypothesis }} "entails"')
    model = server.model("openai")
    table = scenario_table(model, rounds=1, prompts=str(tmp_path))
    judge = {"kind": "llm", "model": "m", "compare": "members", **model}
    scenario = Scenario.model_validate(table | {"judge": judge})
    source = run(scenario, data=questions, out=tmp_path / "run", limit=1)
    server.bodies.clear()
    replay(source, tmp_path / "same")
    assert server.bodies == []
    replay(source, tmp_path / "warm", overrides={"judge.temperature": 0.5})
    sent = {(body["temperature"], body["messages"][0]["content"][:5]) for body in server.bodies}
    assert sent == {(0.5, "Mine:")}
    with pytest.raises(InputError, match="has 5 samples"):
        replay(source, tmp_path / "more", samples=5)
