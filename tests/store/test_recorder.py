import json
import subprocess
import sys

import pytest

from cusp_agents import build_graph, open_run, replay, run
from cusp_agents.errors import InputError, RunError, ScenarioError
from cusp_agents.records import Manifest, Verdict
from cusp_agents.scenario import ModelSpec, load_scenario
from cusp_agents.store import Label, add_labels
from cusp_agents.store.identity import RunIdentity
from tests.teams import scripted_team, write_questions, write_scenario

TOKEN = "q7Zr-lantern-0042"
RULE = """
from cusp_agents import Aggregator

class Surest(Aggregator):
    def combine(self, opinions):
        return max(opinions.values(), key=max)
"""


@pytest.fixture
def samples(tmp_path):
    given = {"a": ["A", "A", "A", "B"], "b": ["A", "A", "A", "B"], "c": ["B"] * 4}
    given["d"] = given["a"]
    row = {"choices": ["cat", "dog"], "answer": "B", "samples": given}
    path = tmp_path / "samples.jsonl"
    path.write_text("".join(json.dumps({"id": f"q{n}", **row}) + "\n" for n in range(3)))
    return path


def test_a_reused_id_keeps_a_label_only_for_the_same_question(tmp_path):
    graph = build_graph(scripted_team(kind="static"), record=tmp_path)

    def asked(text):
        graph.invoke({"id": "x", "question": text, "choices": ["red", "green"]})
        return open_run(tmp_path).trace("x").question

    asked("Which square?")
    add_labels(tmp_path, [Label(id="x", answer=1, fields={"site": "north"})])
    assert asked("Which square?").answer == 1
    other = asked("Which circle?")
    assert (other.answer, other.metadata) == (None, {})
    add_labels(tmp_path, [Label(id="x", answer=0)])
    assert open_run(tmp_path).trace("x").question.answer == 0


@pytest.mark.parametrize("place", [0, 200])
def test_damaged_traces_are_refused_until_a_resume_replaces_them(tmp_path, place):
    data, out = write_questions(tmp_path / "data", 3), tmp_path / "run"
    run(scripted_team(kind="static"), data=data, out=out).require_intact()
    with (out / "traces.jsonl").open("r+b") as file:
        file.seek(place)
        file.write(b"\0")
    with pytest.raises(RunError, match="is damaged"):
        open_run(out).require_intact()
    with pytest.raises(RunError, match="is damaged"):
        replay(out, tmp_path / "laundered")
    run(scripted_team(kind="static"), data=data, out=out).require_intact()
    (out / "index.jsonl").unlink()
    mended = open_run(out)
    assert (len(list(mended)), mended.problems) == (3, [])


def test_a_token_in_a_urls_path_reaches_no_stored_file(cusp, server, tmp_path):
    data, out = write_questions(tmp_path / "data", 2), tmp_path / "run"
    model = server.model("openai", model="m")
    model["url"] = model["url"].replace("/v1", f"/{TOKEN}/v1")
    table = {"kind": "static", "samples": 2, "subagents": {"a": model}}
    scenario = write_scenario(tmp_path / "s.toml", table)
    cusp("run", scenario, "--data", data, "--out", out, "--set", "patience=0")
    assert len(open_run(out)) == 2
    stored = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored


@pytest.mark.parametrize("form", ["h/{}/v1", "h/v1?sig={}", "{}@h/v1", "h/v1#{}"])
def test_a_url_that_may_hold_a_token_is_withheld(form):
    urls = [f"https://{form.format(TOKEN)}", "http://localhost:8000/v1"]
    stored = Manifest(scenario={"judge": {"url": urls}}).model_dump()
    assert stored["scenario"]["judge"]["url"] == ["[withheld]", urls[1]]


def test_an_error_does_not_repeat_a_urls_token(monkeypatch):
    url = ModelSpec(url="https://h/amber-finch-0017/v1").url[0]
    monkeypatch.setenv("OLLAMA_HOST", "h:11434/copper-otter-0018")
    said = f"{url} answered 500; no route /copper-otter-0018/api/chat"
    error = Verdict(premise="a", hypothesis="b", entails=None, error=said).error
    assert ("finch" in error, "otter" in error, "answered 500" in error) == (False, False, True)


def test_a_users_aggregator_pools_alike_in_score_and_replay(cusp, samples, tmp_path):
    (tmp_path / "rule.py").write_text(RULE)
    rule = f"{tmp_path / 'rule.py'}:Surest"
    assert cusp("score", samples, "--out", tmp_path / "uniform")[0] == 0
    assert {trace.answer.value for trace in open_run(tmp_path / "uniform")} == {"cat"}
    replayed = replay(tmp_path / "uniform", tmp_path / "surest", overrides={"aggregator": rule})
    assert [(trace.answer.value, trace.correct) for trace in replayed] == [("dog", True)] * 3
    printed = cusp("score", samples, "--aggregator", rule, "--json")[1]
    assert [json.loads(line)["answer"] for line in printed.splitlines()] == ["dog"] * 3
    with pytest.raises(InputError, match="code of its own"):
        replay(replayed, tmp_path / "again")
    with pytest.raises(RunError, match="aggregator was"):
        replay(tmp_path / "uniform", replayed.path)


def test_score_prints_the_same_with_a_run_without_one_and_on_resuming(cusp, samples, tmp_path):
    keeping = ["--out", tmp_path / "run"]
    alone, kept, resumed = (cusp("score", samples, "--json", *f)[1] for f in ([], keeping, keeping))
    assert alone == kept == resumed != ""
    status, _, error = cusp("score", samples, *keeping, "--set", "min_valid=2")
    assert (status, "min_valid was 1 and is now 2" in error) == (2, True)
    with pytest.raises(RunError, match="holds a run of `cusp score`"):
        replay(tmp_path / "run", tmp_path / "run")


@pytest.mark.parametrize("change", [{"rounds": 2}, {"rounds": 3}, {"carry": 2}])
def test_a_static_scenario_refuses_what_it_would_ignore(change):
    with pytest.raises(ScenarioError, match=f"remove '{next(iter(change))}'"):
        load_scenario("scienceqa", change)
    assert load_scenario("demo", {"kind": "static"}).carry == 0


def test_a_replay_of_multiple_choice_needs_no_judge_and_has_the_identity_of_its_changes(tmp_path):
    data = write_questions(tmp_path / "data", 2)
    source = run(scripted_team(kind="static"), data=data, out=tmp_path / "run")
    fewer = replay(replay(source, tmp_path / "fewer", samples=2), tmp_path / "again")
    changes = RunIdentity.of_run(source.manifest).compare(RunIdentity.of_run(fewer.manifest))
    assert (len(fewer), changes.settings) == (2, "samples was 4 and is now 2")


def test_scoring_imports_no_langchain():
    code = "import sys, cusp_agents.scoring; sys.exit('langchain_core' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
