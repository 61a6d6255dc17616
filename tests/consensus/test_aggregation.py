import re
from pathlib import Path

import numpy as np
import pytest

from cusp_agents import Aggregator, Fit, Subagent, Team, ask, calibrate, open_run, pool, run
from cusp_agents.errors import InputError
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, scripted_team, seeded, write_questions

SAMPLES = {"a": list("xxxy"), "b": list("xxxy"), "c": list("zzzz")}


class Trusting(Aggregator):
    def combine(self, opinions):
        return opinions["c"]


class OneAtATime(Aggregator):
    def next_members(self, round_):
        doubt = round_.team_answer.doubt
        if doubt is not None and doubt < 0.1:
            return []
        return round_.planned[len(round_.opinions) :][:1]


def rule(combine):
    return type("Mine", (Aggregator,), {"combine": lambda self, opinions: combine(opinions)})


@pytest.mark.parametrize("given", [Trusting, Trusting(), f"{__file__}:Trusting"])
def test_a_rule_gives_the_answer_the_doubt_and_the_dissenters_but_not_u(given):
    own, uniform = pool(SAMPLES, aggregator=given), pool(SAMPLES)
    assert (own.answer, own.doubt, own.round.explanation.dissenters) == ("z", 0, ["a", "b"])
    assert (own.uncertainty, own.conflict) == (uniform.uncertainty, uniform.conflict)


@pytest.mark.parametrize(
    "combine",
    [lambda o: [1], lambda o: [1, -1, 1], lambda o: [np.nan] * 3, lambda o: 1 / 0, lambda o: "x"],
)
def test_a_rule_that_gives_no_weights_is_named(combine):
    with pytest.raises(InputError, match="the aggregator Mine"):
        pool(SAMPLES, aggregator=rule(combine))


def test_a_rule_that_rules_out_every_class_gives_no_answer():
    result = pool(SAMPLES, aggregator=rule(lambda o: np.prod(list(o.values()), axis=0)))
    assert (result.answer, result.doubt) == (None, None)
    assert "no class any weight" in result.error


@pytest.mark.parametrize("given", ["unifrom", "json:loads", 3, Aggregator])
def test_what_is_no_aggregator_is_refused(given):
    with pytest.raises(InputError, match="no aggregator"):
        pool(SAMPLES, aggregator=given)


def test_a_scenario_names_a_rule_and_an_orchestrator_takes_none():
    name = f"{__file__}:Trusting"
    says = {"a": "A", "b": "A", "c": "B"}
    models = {f"subagents.{member}": ScriptedBackend(text) for member, text in says.items()}
    team = scripted_team(models, kind="static", aggregator=name)
    trace = ask("Which?", choices=COLOURS, scenario=team)
    assert (trace.answer.value, trace.rounds[0].aggregator) == ("green", "Trusting")
    assert "aggregator" in team.code
    with pytest.raises(ValueError, match="an orchestrator answers"):
        scripted_team(aggregator=name)


@pytest.mark.parametrize(("first", "asked"), [("A", "a"), ("nonsense", "ab")])
def test_a_rule_says_whom_to_ask_next(first, asked):
    models = {f"subagents.{n}": ScriptedBackend(first if n == "a" else "A") for n in "abc"}
    team = scripted_team(models, kind="static", aggregator=f"{__file__}:OneAtATime")
    trace = ask("Which?", choices=COLOURS, scenario=team)
    assert "".join(n for n in "abc" if models[f"subagents.{n}"].requests) == asked
    assert (trace.answer.value, trace.health.degraded) == ("red", first != "A")


@pytest.mark.parametrize("weight", [0, 1])
def test_functions_count_beside_a_models_own_probabilities(weight):
    dog = Subagent(lambda image, instruction: "dog", deterministic=True)
    protocol = [{"asks": "question", "opinions": "both", "weight": weight}]
    members = {"model": ScriptedBackend("A"), "one": dog, "two": dog}
    team = Team.of(members, overrides={"protocol": protocol})
    trace = ask("Which?", choices=["cat", "dog"], scenario=team)
    assert trace.rounds[0].opinions[0].probabilities[0] > 0.9
    assert (trace.answer.value, trace.answer.doubt) == ("dog", pytest.approx(1 / 3, abs=0.04))


def test_with_a_fit_those_dissent_who_differ_from_its_answer():
    fit = Fit(stages=[{"weights": {"a": 5, "b": 0.1, "c": 0.1}}])
    result = pool({"a": ["x"] * 9, "b": ["y"] * 9, "c": ["y"] * 9}, fit=fit)
    assert (result.answer, result.round.explanation.dissenters) == ("x", ["b", "c"])
    assert "b and c dissent" in result.explanation


@pytest.mark.parametrize("calibrated", ["uniform", "uncertainty"])
def test_a_gate_judges_the_doubt_that_is_shown_and_only_of_its_own_rule(calibrated, tmp_path):
    team = scripted_team(kind="static", aggregator=calibrated)
    stored = run(team, data=write_questions(tmp_path, 30), out=tmp_path / "run")
    gate = calibrate(stored, 0.9, signal="doubt").gate.model_copy(update={"threshold": 1.0})
    samples = {"a": list("AAAA"), "b": list("AABC"), "c": list("AAAB")}
    for weighting in ("uniform", "uncertainty"):
        result = pool(samples, choices=COLOURS, weighting=weighting)
        decision = gate.decide(result)
        assert decision.score == result.doubt
        assert (decision.action == "answer") == (weighting == calibrated)


@pytest.mark.parametrize("how", [{}, {"choices": ["x", "y"]}, {"weighting": "uncertainty"}])
def test_one_draw_of_one_member_is_not_sure(how):
    result = pool({"a": ["x"]}, **how)
    assert (result.answer, result.doubt, result.degraded) == ("x", None, True)
    assert "is sure" not in result.explanation


def test_one_draw_has_a_doubt_where_a_fit_or_the_model_gives_one():
    fitted = pool({"a": ["x"]}, fit=Fit(stages=[{"weights": {"a": 1}}]))
    exact = pool({"a": {"x": 0.9, "y": 0.1}})
    assert [(r.doubt > 0, r.degraded) for r in (fitted, exact)] == [(True, False)] * 2


@pytest.mark.parametrize("number", [np.float32, np.float64, np.int64, np.uint8])
def test_numpy_numbers_and_arrays_are_pooled(number):
    samples = {"a": {"x": number(200), "y": number(100)}, "b": np.array(["x", "x", "y"])}
    result = pool(samples, choices=np.array(["x", "y"]))
    assert (result.answer, result.doubt) == ("x", pytest.approx(1 / 3))


def test_the_recipe_in_the_docs_compares_a_rule_with_the_uniform_pool(tmp_path, monkeypatch, cusp):
    page = (Path(__file__).parents[2] / "docs/protocols.md").read_text()
    section = page.partition("## Your own pooling rule")[2]
    code, commands = re.findall(r"```(?:python|sh)\n(.*?)```", section, re.DOTALL)[:2]
    assert len(code.splitlines()) < 25
    monkeypatch.chdir(tmp_path)
    Path("median.py").write_text(code)
    team = Team.of({name: ScriptedBackend(seeded, model=name) for name in "abc"})
    run(team, data=write_questions(tmp_path, 30), out="runs/mine")
    replayed, compared = (cusp(*line.split()[1:]) for line in commands.splitlines())
    assert (replayed[0], compared[0]) == (0, 0)
    assert "median" in compared[1]
    pairs = zip(open_run("runs/mine"), open_run("runs/median"), strict=True)
    assert any(a.answer.doubt != b.answer.doubt for a, b in pairs)
