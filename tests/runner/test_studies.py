"""Sweeps, estimates and limits."""

import json
import time
from types import SimpleNamespace

import pytest

from cusp_agents import estimate, open_run, run, sweep
from cusp_agents.errors import BudgetSpent, InputError
from cusp_agents.judges import JUDGES
from cusp_agents.runner import Observer, budgets
from cusp_agents.scenario.sweeps import arms_of, grid_of, parse_sweep
from cusp_agents.store.bills import bill_of
from cusp_agents.testing import ScriptedJudge
from tests.loopback import Fault
from tests.teams import (
    requests_of,
    same_colour,
    scenario_table,
    scripted_team,
    timeless,
    write_questions,
    write_scenario,
)


@pytest.fixture
def priced(tmp_path, server):
    """A scenario's file. A question takes 15 draws, and costs 15 x (7 x 0.01 + 3 x 0.01) = 1.5."""
    model = server.model("ollama", input_price=10**4, output_price=10**4)
    data = {"path": str(write_questions(tmp_path / "data", 12))}
    return write_scenario(tmp_path / "s.toml", scenario_table(model, kind="static", data=data))


@pytest.mark.parametrize(
    ("key", "value", "swept"),
    [
        ("samples", [5, 10], True),
        ("judge.kind", "[exact,nli]", True),
        ("judge", [{"kind": "exact"}, {"kind": "nli"}], True),
        ("subagents.*.max_tokens", [8, 16], True),
        ("waves", [4, 10], False),
        ("waves", [[4, 10], []], True),
        ("subagents.a.url", ["http://a", "http://b"], False),
        ("subagents", ["ollama:a", "ollama:b"], False),
        ("subagents", [["ollama:a"], ["ollama:a", "ollama:b"]], True),
        ("subagents.a.options.stop", ["x", "y"], False),
        ("protocol", [{"asks": "question"}], False),
        ("data.choices", ["yes", "no"], False),
        ("data.columns.choices", ["a", "b"], False),
        ("families.x.wrappers", [["<a>", "</a>"]], False),
        ("data.question", "[Q] What is [this, here]", False),
    ],
)
def test_a_list_is_a_sweep_only_where_it_is_no_value(key, value, swept):
    assert list(grid_of("demo", {key: value})) == [key] * swept


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("samples=5,10", [5, 10]),
        ("samples=[5,10]", [5, 10]),
        ("waves=[4,10],[10]", [[4, 10], [10]]),
        ("waves=[4,10]", [[4, 10]]),
        ("judge.options.precision=half, int8", ["half", "int8"]),
    ],
)
def test_the_flag_names_values_outright(text, values):
    assert parse_sweep(text)[1] == values


def test_labels_are_distinct_folder_names_without_secrets():
    values = ["../A", "../a", "é" * 300, ""]
    labels = [*arms_of({"description": values}, {}), *arms_of({"judge.options.x": ["hidden"]}, {})]
    assert len({label.casefold() for label in labels}) == 5
    assert not [x for x in labels if "/" in x or "hidden" in x or len(x.encode()) > 200]


@pytest.mark.parametrize("bad", ["samples=[]", "samples=[5,5]", "samples=[5,0]", "sample=[5,6]"])
def test_a_bad_sweep_is_refused_before_any_run(cusp, priced, server, tmp_path, bad):
    assert cusp("run", priced, "--set", bad, "--out", tmp_path / "out")[0] == 2
    assert (server.bodies, (tmp_path / "out").exists()) == ([], False)


def test_a_files_lists_make_a_run_each_over_one_cache(cusp, priced, tmp_path):
    priced.write_text(priced.read_text().replace("samples = 4", "samples = [2, 4]"))
    out = tmp_path / "out"
    status, printed, _ = cusp(
        "run", priced, "--limit", 1, "--sweep", "seed=0,1", "--out", out, "--json"
    )
    draws = {line["run"]: line["spent"]["draws"] for line in map(json.loads, printed.splitlines())}
    names = [f"{out}/samples={n},seed={seed}" for n in (2, 4) for seed in (0, 1)]
    assert (status, draws) == (0, dict(zip(names, [9, 9, 6, 6], strict=True)))
    assert "--set samples=VALUE" in cusp("doctor", priced)[2]
    assert cusp("doctor", priced, "--set", "samples=2")[0] == 0


def test_a_sweep_over_three_judges_calls_no_subagent(priced, server, tmp_path, monkeypatch):
    monkeypatch.setitem(JUDGES._registered, "nli", lambda spec: ScriptedJudge(same_colour))
    said = ["a dog that runs", "a running hound", "some kind of cat"]
    server.always = lambda body: (
        None if body["model"] == "m" else Fault(content=said[body["options"]["seed"] % 3])
    )
    data = write_questions(tmp_path / "open", 2, choices=[], answer="red")
    changes = {"cache": str(tmp_path / "cache"), "judge": server.model("ollama", model="m")}
    run(priced, data=data, out=tmp_path / "run", overrides=changes | {"judge.kind": "exact"})
    server.bodies.clear()
    grid = {"judge.kind": ["exact", "nli", "llm"]}
    runs = sweep(priced, grid, data=data, out=tmp_path / "out", overrides=changes)
    assert [len(each) for each in runs.values()] == [2, 2, 2]
    assert {body["model"] for body in server.bodies} == {"m"}


def test_an_estimate_meets_the_bill_and_its_trial_is_not_repeated(tmp_path):
    data, out = write_questions(tmp_path / "data", 30), tmp_path / "run"
    rows = [json.loads(line) | {"hint": "word " * 4 * n} for n, line in enumerate(data.open())]
    data.write_text("".join(f"{json.dumps(row)}\n" for row in rows))  # the first are the shortest
    found = estimate(scripted_team(kind="static"), data=data, out=out)
    bill = bill_of(run(team := scripted_team(kind="static"), data=data, out=out)).spent
    assert (found.tried, found.remaining, len(requests_of(team))) == (6, 24, 24 * 3)
    assert found.amounts["calls"].total == bill.calls
    assert found.amounts["input_tokens"].total == pytest.approx(bill.input_tokens, rel=0.05)
    assert timeless(open_run(out)) == timeless(run(team, data=data, out=tmp_path / "fresh"))
    assert estimate(team, data=data, out=out).amounts["calls"].to_come == 0


def test_a_sweeps_estimate_counts_what_the_cache_will_save(cusp, priced, tmp_path):
    options = ["--set", "samples=[4,6]", "--estimate", "--trial", 2, "--out", tmp_path / "out"]
    _, printed, _ = cusp("run", priced, *options, "--json")
    costs = [json.loads(line)["amounts"]["cost"]["total"] for line in printed.splitlines()]
    assert costs == pytest.approx([12 * 1.5, 12 * 0.6])
    assert "to come for all 2 runs: 168 calls, cost 16.8000" in cusp("run", priced, *options)[1]


@pytest.mark.parametrize("in_flight", [1, 8])
def test_a_limit_on_cost_is_kept_and_a_higher_one_goes_on(
    cusp, priced, server, tmp_path, in_flight
):
    command = ["run", priced, "--set", f"in_flight={in_flight}", "--out", tmp_path / "run"]
    for _ in range(2):
        status, printed, error = cusp(*command, "--max-cost", 7)
        assert (status, "4 questions" in printed, "6.0000 of 7 spent" in error) == (1, True, True)
        assert len(server.bodies) == 4 * 15 + 3
    assert cusp(*command, "--max-cost", 18)[0] == 0
    assert bill_of(open_run(tmp_path / "run")).spent.calls == 12 * 15


def test_a_sweep_has_one_budget(priced, tmp_path):
    with pytest.raises(BudgetSpent):
        sweep(priced, {"seed": [0, 1]}, limit=2, out=tmp_path / "out", max_cost=5)
    assert [len(open_run(path)) for path in sorted(tmp_path.glob("out/seed*"))] == [2, 1]


def test_a_limit_on_time_stops_between_questions(tmp_path, questions, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(budgets, "time", SimpleNamespace(monotonic=lambda: now[0]))

    class Slow(Observer):
        def finished(self, trace):
            now[0] += 40

    options = {"data": questions, "out": tmp_path / "run", "max_seconds": 100, "observer": Slow()}
    with pytest.raises(BudgetSpent, match="limit on time"):
        run(scripted_team(kind="static"), **options)
    assert len(open_run(tmp_path / "run")) == 3
    assert len(run(team := scripted_team(kind="static"), **options)) == 6
    assert len(requests_of(team)) == 3 * 3


@pytest.mark.parametrize("limit", [{"max_cost": 1}, {"max_seconds": 0}, {"max_cost": float("nan")}])
def test_a_limit_that_cannot_be_kept_is_refused(tmp_path, questions, limit):
    with pytest.raises(InputError, match="a limit on cost"):
        run(scripted_team(), data=questions, out=tmp_path / "run", **limit)
