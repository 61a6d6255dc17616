"""A tuned scenario does in a real graph what its test saw."""

import json
import random

import pytest

from cusp_agents import drift, run, tune
from cusp_agents.backends import BACKENDS
from cusp_agents.scenario import Scenario
from cusp_agents.testing import ScriptedBackend
from cusp_agents.tuning.rehearsal import Rehearsal
from tests.calibration.teams import write

ERRORS = {"cheap": 0.12, "dear": 0.02}
SCHEMA = {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}}


@pytest.fixture
def errors(monkeypatch):
    """The share of the questions on which each model wavers."""
    rates = dict(ERRORS)

    def model(spec):
        def reply(request, sampling):
            number = int(request.prompt.partition("#")[2].partition(" ")[0] or 0)
            wavers = random.Random(f"{spec.model} {number}").random() < rates[spec.model]
            slip = random.Random(sampling.seed).randrange(1, 3) * wavers
            if "Fill" in request.prompt:
                return json.dumps({"x": number + slip, "y": number})
            return "ABC"[slip]

        return ScriptedBackend(reply, model=spec.model)

    monkeypatch.setitem(BACKENDS._registered, "scripted", model)
    return rates


def team(**settings):
    members = {
        name: {"backend": "scripted", "model": name, "form": "text", "output_price": price}
        for name, price in (("cheap", 1.0), ("dear", 5.0))
    }
    table = {"kind": "static", "subagents": members, "judge": {"kind": "exact"}}
    return Scenario.model_validate(table | settings)


def questions(path, numbers, fields):
    def row(n):
        if fields:
            return {"id": n, "question": f"Fill in #{n} .", "answer": {"x": n, "y": n}}
        return {"id": n, "question": f"Is #{n} red?", "choices": ["a", "b", "c"], "answer": "A"}

    return write(path, map(row, numbers))


@pytest.mark.parametrize("fields", [False, True])
def test_the_deployed_scenario_answers_as_rehearsed_and_is_watched(errors, tmp_path, fields):
    own = {"samples": 1, "output_schema": json.dumps(SCHEMA)} if fields else {"adaptive": True}
    scenario = team(data={"text_only": "keep"}, **own)
    data = questions(tmp_path / "first.jsonl", range(110), fields)
    first = run(scenario, data=data, out=tmp_path / "first")
    found = tune(first, 0.2, coverage=0.4)
    assert (found.tuning.unit, found.tuning.chosen.members) == ("dollars", ["cheap"])
    found.save(file := tmp_path / "deploy" / "tuned.toml")

    live = run(file, data=data, out=tmp_path / "live")
    rehearsed = Rehearsal(first, found.fit, first)
    heard = []
    for trace in live:
        twin = rehearsed.trace(trace.question.id)
        heard.append([opinion.agent for opinion in trace.rounds[0].opinions])
        assert heard[-1] == [opinion.agent for opinion in twin.rounds[0].opinions]
        assert trace.team_answer.doubt == pytest.approx(twin.team_answer.doubt)
        assert trace.decision.action == found.gate.decide(twin).action
        assert not trace.health.degraded
    assert 0 < heard.count(["cheap", "dear"]) < 15
    decisions = [d for t in live for d in t.decision.fields.values() or [t.decision]]
    assert sum(each.action == "answer" for each in decisions) >= 0.4 * len(decisions)
    assert not drift(found.gate, live).drifted
