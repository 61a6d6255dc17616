"""A static run through the providers' batch APIs."""

import pytest

from benchmarks.providers import CLAUDE, GPT, Refusal
from cusp_agents import Team, run
from cusp_agents.backends import batches
from cusp_agents.errors import BackendUnavailable, BudgetSpent, InputError
from cusp_agents.runner.budgets import BudgetKeeper
from cusp_agents.store.bills import bill_of
from tests.teams import scripted_team, write_scenario

TRIALS = 2  # requests before a run, which are answered at once


@pytest.fixture
def team(providers):
    """Makes a team whose members disagree on the first question alone."""
    providers.answer = lambda model, prompt: (
        "Answer: B" if model == GPT and "square 0" in prompt else "Answer: A"
    )
    members = {"gpt": providers.model(GPT), "claude": providers.model(CLAUDE)}
    return lambda **changes: Team([], overrides={"subagents": members, **changes})


def outcomes(stored):
    return {
        trace.question.id: ([o.counts for o in trace.rounds[0].opinions], trace.health.degraded)
        for trace in stored
    }


@pytest.mark.parametrize("changes", [{}, {"samples": 2}, {"opinions": "auto"}])
def test_it_gives_the_same_run_at_half_the_price(team, providers, questions, tmp_path, changes):
    direct = run(team(**changes), data=questions, out=tmp_path / "direct")
    batched = run(team(**changes), data=questions, out=tmp_path / "batched", batch=True)
    assert outcomes(batched) == outcomes(direct)
    assert bill_of(batched).spent.cost == pytest.approx(bill_of(direct).spent.cost / 2)
    assert providers.requests["batch"] == bill_of(batched).spent.draws
    assert not (batched.path / "batches").exists()


@pytest.mark.parametrize("again", [True, False])
def test_a_stopped_run_pays_for_nothing_twice(
    team, providers, questions, tmp_path, monkeypatch, again
):
    def stop(keeper):
        if providers.batches:
            raise BudgetSpent("stopped")

    providers.ending = False
    with monkeypatch.context() as patch:
        patch.setattr(BudgetKeeper, "check_room", stop)
        with pytest.raises(BudgetSpent):
            run(team(), data=questions, out=tmp_path / "run", batch=True)
    assert (providers.requests["batch"], len(providers.batches)) == (6 * 8, 2)
    providers.ending = True
    stored = run(team(), data=questions, out=tmp_path / "run", batch=again)
    assert providers.requests.total() - 2 * TRIALS == bill_of(stored).spent.draws == 5 * 8 + 20
    assert providers.requests["batch"] == (60 if again else 48)


def test_what_expired_is_queued_again(team, providers, questions, tmp_path):
    providers.expiring = 20
    stored = run(team(), data=questions, out=tmp_path / "run", batch=True)
    assert not any(trace.health.degraded for trace in stored)
    assert providers.requests["batch"] == bill_of(stored).spent.draws == 60


def test_batches_that_bring_nothing_stop_the_run(team, providers, questions, tmp_path):
    providers.expiring = 48
    with pytest.raises(BackendUnavailable, match="brought no reply"):
        run(team(), data=questions, out=tmp_path / "run", batch=True)
    assert len(run(team(), data=questions, out=tmp_path / "run", batch=True)) == 6


def test_a_refused_request_is_a_failed_draw(team, providers, questions, tmp_path):
    def check(body):
        if body["model"] == CLAUDE and "square 1" in str(body):
            raise Refusal("prompt is too long")

    providers.check = check
    stored = run(team(), data=questions, out=tmp_path / "run", batch=True)
    assert [trace.question.id for trace in stored if trace.health.degraded] == ["q1"]
    assert "too long" in stored.trace("q1").rounds[0].opinions[1].error
    providers.check, before = lambda body: None, providers.requests["batch"]
    stored = run(team(), data=questions, out=tmp_path / "run", batch=True, retry_failed=True)
    assert not stored.trace("q1").health.degraded
    assert providers.requests["batch"] == before + 4


def test_a_long_queue_is_sent_in_parts(team, providers, questions, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_REQUESTS", 5)
    run(team(samples=2, in_flight=1), data=questions, out=tmp_path / "run", batch=True)
    assert (len(providers.batches), providers.requests["batch"]) == (6, 36)


def test_a_member_without_batches_is_asked_once(cusp, providers, server, questions, tmp_path):
    members = {"claude": providers.model(CLAUDE), "own": server.model("openai", model="a")}
    table = {"kind": "static", "samples": 2, "subagents": members}
    scenario = write_scenario(tmp_path / "team.toml", table)
    status, _, notes = cusp(
        "run", scenario, "--data", questions, "--out", tmp_path / "r", "--batch"
    )
    assert (status, "no batch API for a" in notes) == (0, True)
    assert (len(server.bodies), providers.requests["batch"]) == (1 + 18, 18)


def test_what_cannot_be_batched_is_refused(team, questions, tmp_path):
    options = {"data": questions, "out": tmp_path / "run", "batch": True}
    with pytest.raises(InputError, match="one round"):
        run(scripted_team(), **options)
    with pytest.raises(InputError, match="no member has"):
        run(scripted_team(kind="static"), **options)
    with pytest.raises(InputError, match="--max-cost"):
        run(team(), max_cost=1, **options)
