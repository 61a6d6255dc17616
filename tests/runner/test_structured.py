import json
import random

import pytest
from pydantic import BaseModel

from cusp_agents import Team, ask, calibrate, evaluate, field_scores, open_run, pool, replay, run
from cusp_agents.calibration.monitor import drift
from cusp_agents.testing import ScriptedBackend
from tests.teams import write_questions


class Receipt(BaseModel):
    shop: str
    paid: bool
    prices: list[float]
    total: float


GOLD = {"shop": "<b>Deli</b>", "paid": True, "prices": [2, 3], "total": 5}


def reading(request, sampling):
    """The total of every other question is a guess."""
    guessed = request.slot.item[-1] in "02468"
    total = random.Random(sampling.seed).randrange(10, 99) if guessed else 5
    return f"```json\n{json.dumps(GOLD | {'total': total})}\n```"


def team_of(a=reading, b=reading, **overrides):
    members = {"a": ScriptedBackend(a, model="a"), "b": ScriptedBackend(b, model="b")}
    return Team.of(members, overrides={"samples": 3, "output_schema": Receipt, **overrides})


@pytest.fixture(scope="module")
def receipts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("receipts")
    data = write_questions(folder, 50, choices=None, answer=GOLD)
    return run(team_of(), data=data, out=folder / "run")


def test_a_run_is_graded_and_evaluated_by_field(receipts, cusp, tmp_path):
    fields = field_scores(receipts.trace("q0"))
    assert [name for name, each in fields.items() if not each.correct] == ["total"]
    assert (fields["total"].expected, receipts.trace("q1").answer.data) == ("5", GOLD)
    report = evaluate(receipts, resamples=20)
    assert (report.questions, report.independent) == (300, 50)
    assert "25 of 50 labelled objects are right" in report.headlines[0]
    [by_field] = (table for table in report.tables if table.name == "by_field")
    assert {row.name: row.cells["accuracy"].value for row in by_field.rows}["total"] == 0.5
    assert "wrong: expected 5" in " ".join(cusp("show", receipts.path, "q0")[1].split())
    again = replay(receipts, tmp_path / "again", models=["a"]).trace("q1")
    assert (again.correct, again.rounds[0].fields["total"].scores.models) == (True, 1)


def test_a_gate_counts_questions_and_holds_back_single_fields(receipts, tmp_path):
    found = calibrate(receipts, 0.15)
    assert found.independent == 50
    assert not calibrate(receipts, 0.05).certified  # as it would be, if 300 fields counted
    assert not drift(found.gate, receipts).drifted
    found.gate.model_copy(update={"threshold": 0.1}).save(file := tmp_path / "gate.json")
    gated = team_of(gate={"file": str(file)})
    data = write_questions(tmp_path, 2, choices=None, answer=GOLD)
    unsure, sure = run(gated, data=data, out=tmp_path / "gated")
    assert (sure.decision.action, sure.answer.data) == ("answer", GOLD)
    assert (unsure.decision.action, unsure.decision.reason) == ("abstain", "it holds back total")
    assert unsure.answer.data == {key: GOLD[key] for key in ("shop", "paid", "prices")}
    assert field_scores(unsure)["total"].withheld == "the score is above the threshold"

    def held(samples):
        fields = found.gate.decide(pool(samples)).fields
        return [name for name, each in fields.items() if each.action != "answer"]

    assert held({"a": [GOLD | {"tip": 1}] * 3, "b": [GOLD | {"tip": 1}] * 3}) == ["tip"]
    assert len(held({"a": [GOLD] * 3, "b": [None] * 3})) == 6
    assert found.gate.decide(pool({"a": ["x"] * 3, "b": ["x"] * 3})).action == "abstain"


def test_a_member_may_write_json_or_text_or_be_a_function():
    def by_field(request, _):
        said = {"shop": "<b>Deli</b>", "paid": "A", "prices": "2, 3", "total": "$6"}
        return next(text for name, text in said.items() if f'"{name}"' in request.prompt)

    members = {"a": ScriptedBackend(json.dumps(GOLD)), "b": ScriptedBackend(by_field)}
    team = Team.of(members | {"c": lambda image, text: Receipt(**GOLD)})
    team = team.changed({"subagents.b.profile": "small"})
    trace = ask("Read it.", scenario=team, schema=Receipt)
    assert (trace.answer.data, trace.health.degraded) == (GOLD, False)
    assert {n: f.dissenters for n, f in field_scores(trace).items() if f.doubt} == {"total": ["b"]}
    assert members["a"].requests[0].schema["required"] == [*GOLD]


@pytest.mark.parametrize("kept", [False, True])
def test_score_pools_objects_beside_distributions(cusp, tmp_path, kept):
    rows = [
        {"id": "1", "answer": "cat", "samples": {"a": {"cat": 0.7, "dog": 0.3}}},
        {"id": "2", "answer": {"total": 6}, "samples": {"a": [GOLD, GOLD]}},
    ]
    rows[0]["choices"] = ["cat", "dog"]
    (file := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, printed, _ = cusp("score", file, "--json", *["--out", tmp_path / "run"] * kept)
    plain, filled = map(json.loads, printed.splitlines())
    assert (status, plain["answer"], "fields" in plain) == (0, "cat", False)
    assert [filled["fields"][name]["correct"] for name in ("shop", "total")] == [None, False]
    if kept:
        assert open_run(tmp_path / "run").trace("2").answer.data == GOLD
