import json
import re

import pytest

from cusp_agents import evaluate, open_run, replay, run
from cusp_agents.causes import cause_of
from cusp_agents.errors import RunError
from cusp_agents.evaluation import tabulate
from cusp_agents.records import Draw
from cusp_agents.runner import ask_counterfactuals
from cusp_agents.store import Label, RunWriter, add_labels
from cusp_agents.testing import ScriptedBackend
from tests.evaluation.runs import static_traces
from tests.teams import (
    COLOURS,
    requests_of,
    scenario_table,
    scripted_team,
    write_questions,
    write_scenario,
)


def member(request, _):
    """Right if it is asked about colour, and else of no use."""
    if "Answer with the letter" not in request.prompt:
        return "A plain square."
    return "Answer: A" if "colour" in request.prompt else "Answer: B"


def orchestrator(request, _):
    """Passes the question on, and repeats the last evidence."""
    if "Answer with the letter" in request.prompt:
        heard = re.findall(r"Their answer: (red|green|blue)", request.prompt) or ["green"]
        return f"Answer: {'ABC'[COLOURS.index(heard[-1])]}"
    asked = re.search(r"in one sentence: (.+)", request.prompt)
    return asked[1] if asked else f"What is in part {request.slot.round}?"


def team_of(orchestrate=orchestrator, see=member, **settings):
    models = {f"subagents.{name}": ScriptedBackend(see) for name in "abc"}
    models["orchestrator"] = ScriptedBackend(orchestrate)
    return scripted_team(models, **{"profile": "small", "last_round": "choice", **settings})


def credulous(request, sampling):
    answering = "Answer with the letter" in request.prompt and "Picture:" in request.prompt
    return "Answer: C" if answering else orchestrator(request, sampling)


def vague(request, sampling):
    last = "in one sentence" in request.prompt
    return "Which is the largest?" if last else orchestrator(request, sampling)


def kinds(stored):
    return [cause_of(trace).kind for trace in open_run(stored)]


@pytest.fixture
def data(tmp_path):
    return write_questions(tmp_path / "data", 2)


@pytest.fixture
def misled(data, tmp_path):
    return run(team_of(credulous), data=data, out=tmp_path / "misled").path


def test_a_counterfactual_is_asked_once_and_changes_the_cause(misled, cusp):
    watching, before = open_run(misled), (misled / "traces.jsonl").read_bytes()
    assert kinds(misled) == ["overruled"] * 2 == [cause_of(trace).kind for trace in watching]
    team = team_of(credulous)
    assert ask_counterfactuals(misled, team, limit=1) == 1
    assert kinds(misled) == ["caption", "overruled"]
    assert [summary.id for summary in watching.refresh()] == ["q0"]
    assert [ask_counterfactuals(misled, team) for _ in range(2)] == [1, 0]
    assert [("Picture:" in r.prompt, r.slot.role) for r in requests_of(team)] == [
        (False, "answer")
    ] * 2
    assert (misled / "traces.jsonl").read_bytes() == before
    shown = " ".join(cusp("show", misled, "q0")[1].split())
    assert "Cause Without the caption “A plain square”, the same evidence" in shown
    assert "What if the answer is given without the caption: (A) red" in shown


def test_rounds_are_run_again_without_the_caption_and_on_the_question(data, tmp_path):
    stored = run(team_of(vague), data=data, out=tmp_path / "run", limit=1)
    assert ask_counterfactuals(stored, team := team_of(vague)) == 2
    again, direct = (trace := stored.trace("q0")).counterfactuals
    assert (again.change.kind, again.answer.value) == ("no_captioner", "green")
    assert (direct.change.kind, direct.answer.value) == ("direct", "red")
    assert cause_of(trace).sentence.endswith("but given the question they are right.")
    assert not team.scripts["captioner"].requests
    # The instructions came out the same, so the members' replies to them are in the record.
    assert len(team.scripts["subagents.a"].requests) == 1


def test_the_answer_is_asked_under_a_minority_statement(data, tmp_path):
    def see(request, _):
        return "Like blood." if request.slot.agent == "a" else "Like grass."

    def reason(request, _):
        if "Answer with the letter" not in request.prompt:
            return "What is the colour like?"
        return "Answer: A" if "blood" in request.prompt else "Answer: B"

    team = team_of(reason, see, rounds=1, last_round="open")
    stored = run(team, data=data, out=tmp_path / "run", limit=1)
    assert kinds(stored.path) == ["unknown"]
    ask_counterfactuals(stored, team)
    assert cause_of(stored.trace("q0")).members == ("b", "c")


def test_a_failed_counterfactual_is_not_kept(misled):
    broken = team_of(lambda *_: Draw(status="failed", error="overloaded"))
    assert ask_counterfactuals(misled, broken) == 0
    assert ask_counterfactuals(misled, team_of(credulous)) == 2


def test_counterfactuals_follow_their_trace_and_its_gold(misled, tmp_path):
    ask_counterfactuals(misled, team_of(credulous))
    add_labels(misled, [Label(id="q1", answer=1)])
    assert open_run(misled).trace("q1").counterfactuals[0].answer.correct is None
    replayed = replay(misled, tmp_path / "replayed", overrides={"judge.kind": "exact"})
    assert not replayed.trace("q0").counterfactuals
    with RunWriter(misled) as writer:
        writer.add_trace(open_run(misled).trace("q0"))
    assert not open_run(misled).trace("q0").counterfactuals


def test_a_damaged_line_is_reported_and_a_later_version_refused(misled):
    ask_counterfactuals(misled, team_of(credulous))
    first, second = (file := misled / "counterfactuals.jsonl").read_text().splitlines()
    file.write_text(f"{first[:40]}\n{second}\n")
    stored = open_run(misled)
    assert [len(trace.counterfactuals) for trace in stored] == [0, 1]
    assert "counterfactuals.jsonl has a damaged line" in stored.problems[0]
    file.write_text(json.dumps(json.loads(first) | {"version": 2}) + "\n")
    with pytest.raises(RunError, match="upgrade cusp-agents"):
        open_run(misled).trace("q0")


def test_another_team_is_refused_and_a_runs_code_is_not_loaded(misled):
    with pytest.raises(RunError, match="samples was 4 and is now 5"):
        ask_counterfactuals(misled, team_of(credulous, samples=5))
    manifest = json.loads((misled / "run.json").read_text())
    manifest["scenario"]["graph"] = "elsewhere.py:build"
    (misled / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(RunError, match="code of its own: name its --scenario"):
        ask_counterfactuals(misled)


def test_the_command_makes_the_team_from_the_run(data, tmp_path, server, cusp):
    table = scenario_table({"url": server.url}, judge={"kind": "exact"}, rounds=2, carry=2)
    scenario, out = write_scenario(tmp_path / "team.toml", table), tmp_path / "run"
    write_questions(data.parent, 2, answer="C")
    assert cusp("run", scenario, "--data", data, "--out", out)[0] == 0
    status, printed, _ = cusp("counterfactuals", out, "--limit", 1, "--json")
    assert (status, json.loads(printed)["stored"] > 0) == (0, True)
    assert "Before" in cusp("counterfactuals", out, "--scenario", scenario)[1]
    calls = len(server.bodies)
    assert json.loads(cusp("counterfactuals", out, "--json")[1])["unsettled"] == 0
    assert len(server.bodies) == calls


def test_eval_show_and_the_frames_count_alike(store, cusp):
    folder = store(static_traces(30), kind="static")
    table = evaluate(folder, resamples=20)["causes"]
    counts = {row.name: row.cells["wrong"] for row in table.rows}
    frame = open_run(folder).to_pandas()
    assert counts == frame.cause.value_counts().to_dict()
    assert sum(counts.values()) == (~frame.correct).sum() > counts["outvoted"] > 0
    assert table["outvoted", "share"].value == counts["outvoted"] / sum(counts.values())
    listed = cusp("show", folder, "--cause", "outvoted", "--json")[1].splitlines()
    assert [json.loads(line)["id"] for line in listed] == [*frame.id[frame.cause == "outvoted"]]
    one = json.loads(listed[0])
    assert json.loads(cusp("show", folder, one["id"], "--json")[1])["cause"] == one["cause"]
    assert cusp("show", folder, "--cause", "luck")[0] == 2
    by = tabulate([folder, store(static_traces(30), "twin")], by="cause", resamples=20)["by_cause"]
    assert by["outvoted: twin", "questions"] == counts["outvoted"]
    assert json.loads(cusp("counterfactuals", folder, "--json")[1])["after"] == counts
