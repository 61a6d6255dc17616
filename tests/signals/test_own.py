import csv
import io
import json

import pytest

from cusp_agents import calibrate, open_run, route_on, run, signal
from cusp_agents.errors import InputError
from cusp_agents.records import Answer, Branch, Change, Counterfactual, Question, Round, Trace
from cusp_agents.signals import SIGNALS, load_signals
from cusp_agents.viewer.payloads import page_of
from tests.teams import scripted_team, write_questions

MINE = """
from cusp_agents import signal

@signal("round", label="Stray classes")
def strays(round_):
    return round_.scores.classes - 1

@signal("question")
def peeking(trace):
    return len(trace.rounds) + bool(trace.question.answer is not None or trace.answer.correct)
"""


@pytest.mark.parametrize("settings", [{"kind": "static"}, {"rounds": 1}])
def test_a_signal_appears_everywhere_on_a_stored_run(settings, tmp_path, cusp):
    out = run(
        scripted_team(**settings), data=write_questions(tmp_path, 30), out=tmp_path / "run"
    ).path
    (file := tmp_path / "mine.py").write_text(MINE)
    report = cusp("--signals", file, "eval", out, "--no-plots", "--resamples", 100, "--json")[1]
    assert {"strays", "peeking"} <= {
        r["name"] for t in json.loads(report)["tables"] for r in t["rows"]
    }
    assert calibrate(out, 0.9, signal="strays").gate.signal == "strays"
    trace = open_run(out).trace("q0")
    row = next(csv.DictReader(io.StringIO(cusp("export", out, "--csv", "-")[1])))
    assert (float(row["strays"]), row["peeking"]) == (trace.rounds[0].scores.classes - 1, "1.0")
    page = page_of(trace, open_run(out))
    assert (page.signals, page.rounds[0].setting[0][0]) == ([("peeking", "1.00")], "Stray classes")
    state = {"rounds": [round_.model_dump() for round_ in trace.rounds]}
    routers = [route_on("peeking", above=limit, then="up", otherwise="down") for limit in (0, 1)]
    assert [router(state) for router in routers] == ["up", "down"]


def test_a_package_registers_signals_through_an_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cusp_agents.signals]\nstrays = my_signals:strays\n")
    (tmp_path / "my_signals.py").write_text(MINE)
    monkeypatch.syspath_prepend(tmp_path)
    load_signals()
    assert SIGNALS["strays"].label == "Stray classes"


def test_a_signal_that_fails_or_takes_a_built_in_name_is_named():
    with pytest.raises(InputError, match="built-in"):
        signal("round", "conflict")(len)
    signal("question", "broken")(lambda trace: 1 / 0)
    with pytest.raises(InputError, match="'broken' failed"):
        route_on("broken", above=0, then="a", otherwise="b")({"rounds": [{"index": 0}]})


def test_no_label_reaches_a_signal():
    seen = []
    signal("question", "spy")(lambda trace: seen.append(trace.model_dump_json()))
    graded = Answer(value="cat", correct=False, graded_by="words")
    trace = Trace(
        question=Question(id="q", answer="okapi", judged={"okapi": True}, settled={"okapi": True}),
        rounds=[Round(probe=graded, branches=[Branch(class_index=0, answer=graded)])],
        answer=graded,
        counterfactuals=[Counterfactual(change=Change(kind="direct"), answer=graded)],
    )
    SIGNALS["spy"].value(trace)
    for label in ("okapi", "counterfactuals", "words", '"correct":false'):
        assert label not in seen[0]
