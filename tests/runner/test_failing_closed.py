import json
import shutil

import pytest
from PIL import Image

from cusp_agents import Team, ask, build_graph, calibrate, open_run, pool, route_on, run, trace_of
from cusp_agents.errors import RunError, ScenarioError, ServerDown
from cusp_agents.records import Answer, Branch, Draw, ModelInfo
from cusp_agents.signals import signal_values
from cusp_agents.support.plugins import load_object
from cusp_agents.support.sources import source_digest
from cusp_agents.testing import ScriptedBackend, ScriptedJudge
from tests.teams import COLOURS, scripted_team, write_questions

SOURCE = """
COLOUR = "red"
UNUSED = 1

def helper():
    return COLOUR

def reply(image, instruction):
    return helper()  # a comment

class Judge:
    def entails(self):
        return helper()

judge, short = Judge(), lambda image, instruction: COLOUR
"""


class Pulled(ScriptedBackend):
    def __init__(self, script="red", revision="one"):
        super().__init__(script)
        self.revision = revision

    async def describe(self):
        if isinstance(self._script, Exception):
            raise self._script
        return ModelInfo(backend="scripted", model="m", revision=self.revision)


@pytest.fixture
def team(tmp_path):
    def make(colour="red", model=None, **overrides):
        (tmp_path / "own.py").write_text(SOURCE.replace('"red"', repr(colour)))
        members = {"own": load_object(f"{tmp_path}/own.py:reply"), "model": model or Pulled()}
        return Team.of(members, overrides={"samples": 2, **overrides})

    return make


@pytest.mark.parametrize("name", ["reply", "judge", "short"])
@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ('"red"', '"blue"', True),
        ("UNUSED = 1", "UNUSED = 2\n\n", False),
        ("a comment", "more", False),
    ],
)
def test_code_is_known_by_what_it_uses(name, old, new, differs, tmp_path):
    digests = set()
    for number, text in enumerate([SOURCE, SOURCE.replace(old, new)]):
        (tmp_path / f"{number}.py").write_text(text)
        digests.add(source_digest(load_object(f"{tmp_path}/{number}.py:{name}")))
    assert len(digests) == 1 + differs


@pytest.mark.parametrize(
    "change", ["code of subagents.own", "another revision", "image was replaced"]
)
def test_a_resumed_run_names_what_has_changed_and_notes_an_override(change, team, tmp_path):
    data, out = write_questions(tmp_path / "data", 4), tmp_path / "run"
    old = run(team(), data=data, out=out, limit=2).trace("q0")
    changed = {"colour": "Red"} if "code" in change else {}
    changed |= {"model": Pulled(revision="two")} if "revision" in change else {}
    if "image" in change:
        Image.new("RGB", (24, 16), "black").save(data.with_name("red.png"))
    with pytest.raises(RunError, match=f"{change}.*--allow-changes"):
        run(team(**changed), data=data, out=out)
    run(team(**changed, allow_changes=True), data=data, out=out, limit=3)
    resumed = run(team(**changed), data=data, out=out)
    assert sum(change in note for note in resumed.manifest.notes) == 1
    assert (resumed.trace("q0").question.images != old.question.images) == ("image" in change)


def test_a_gate_knows_its_code_its_weights_and_its_members(team, tmp_path):
    data = write_questions(tmp_path / "data", 12)
    calibrate(run(team(), data=data, out=tmp_path / "run"), 0.5).gate.save(tmp_path / "gate.json")
    gate, question = (
        {"file": str(tmp_path / "gate.json")},
        {"question": "Which?", "choices": COLOURS},
    )
    assert ask(**question, scenario=team(gate=gate)).decision.action == "answer"
    with pytest.raises(ScenarioError, match=r"code of subagents\.own was edited"):
        team("Red", gate=gate)
    with pytest.raises(ScenarioError, match="another revision"):
        build_graph(team(model=Pulled(revision="two"), gate=gate)).invoke(question)
    kept = run(team("Red", gate=gate, allow_changes=True), data=data, out=tmp_path / "b", limit=1)
    assert "since the gate was fitted" in kept.manifest.notes[0]
    down = ask(**question, scenario=team(model=Pulled(Draw(status="failed")), gate=gate))
    assert (down.answer, down.decision.score) == (None, 0)
    assert down.decision.reason.endswith("no opinion from model")


def test_an_outage_marks_an_answer_everywhere_and_stops_a_run(team, tmp_path, cusp):
    down = team(model=Pulled(ServerDown("it is down")), **{"subagents.model.retries": 0})
    state = build_graph(down).invoke({"question": "Which?", "choices": COLOURS})
    assert (trace_of(state).answer.value, trace_of(state).health.absent) == ("red", ["model"])
    assert route_on("doubt", above=0.5, then="high", otherwise="low")(state) == "high"
    trace = ask("Which?", choices=COLOURS, scenario=down, out=(out := tmp_path / "asked"))
    cusp("export", out, "--csv", tmp_path / "x.csv")
    shown = [
        trace._repr_html_(),
        trace.rounds[0].explanation.text,
        (tmp_path / "x.csv").read_text(),
    ]
    shown += [cusp("show", out, trace.question.id, *flag)[1] for flag in ([], ["--json"])]
    assert all("no opinion from model" in text for text in shown)
    assert "degraded" in cusp("show", out)[1]
    with pytest.raises(ServerDown):
        run(down, data=write_questions(tmp_path / "data", 2), out=tmp_path / "run")


def test_what_the_plan_leaves_out_is_no_fault():
    steps = [{"asks": "question", "members": ["a"], "waves": [3]}]
    sure = {f"subagents.{name}": ScriptedBackend("red") for name in "abc"}
    health = ask("Which?", choices=COLOURS, scenario=scripted_team(sure, protocol=steps)).health
    assert (health.degraded, health.planned_members, health.planned_samples) == (False, 1, 3)


def test_a_dead_judge_and_a_cut_off_branch_give_no_score():
    result = pool({"a": ["a cat"] * 9, "b": ["a dog"]}, judge=ScriptedJudge(lambda a, b: None))
    assert (result.uncertainty, result.degraded, result.explanation) == (
        None,
        True,
        "The judge failed.",
    )
    trace = ask("Which?", choices=COLOURS, scenario=scripted_team(rounds=1, carry=2))
    [round_] = trace.rounds
    cut = [round_.branches[0], Branch(class_index=1, answer=Answer(status="cut_off"))]
    trace = trace.model_copy(update={"rounds": [round_.model_copy(update={"branches": cut})]})
    assert (signal_values(trace)["carried_doubt"], trace.health.degraded) == (None, True)


@pytest.mark.parametrize("keep", [False, True])
def test_a_model_that_a_row_lacks_degrades_it(keep, tmp_path, cusp):
    rows = [{"id": n, "samples": dict.fromkeys(team, "x")} for n, team in enumerate(["a", "ab"])]
    (tmp_path / "s.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    printed = cusp("score", tmp_path / "s.jsonl", "--json", *["--out", tmp_path / "run"] * keep)[1]
    assert [json.loads(line)["degraded"] for line in printed.splitlines()] == [True, False]
    assert pool({"a": ["x"]}, members=["a", "b"]).health.absent == ["b"]
    assert pool({"a": {"x": 1.0}, "b": ["x", None, None]}).degraded


@pytest.mark.parametrize("damage", ["CRLF", "another run's index", "a trace removed"])
def test_a_run_resumes_past_a_stale_index(damage, team, tmp_path):
    data, out = write_questions(tmp_path / "data", 4), tmp_path / "run"
    run(team(), data=data, out=out, limit=3)
    if damage == "CRLF":
        for file in out.rglob("*.json*"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    elif damage == "a trace removed":
        (out / "traces.jsonl").write_bytes((out / "traces.jsonl").read_bytes().split(b"\n", 1)[1])
    else:
        shutil.copy(run(team(samples=3), data=data, out=tmp_path / "b").path / "index.jsonl", out)
    run(team(model=(model := Pulled())), data=data, out=out)
    assert {r.slot.item for r in model.requests if r.slot} & {"q0", "q1", "q2", "q3"} == {"q3"}
    assert [t.question.id for t in open_run(out)] == ["q0", "q1", "q2", "q3"]
    assert open_run(out).shortfalls() == []
