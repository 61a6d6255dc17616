"""Runs, gates and the cache keep to the precision that embedded models computed in."""

import os
import subprocess
import sys

import pytest

from cusp_agents import Team, load_scenario
from cusp_agents.cache.keys import model_fingerprint
from cusp_agents.records import Manifest, ModelInfo
from cusp_agents.scenario.loading import shipped
from cusp_agents.store.identity import RunIdentity

KEY = "subagents.500m.options.precision"


def stored_run(scenario, *, with_precision):
    table = scenario.model_dump(mode="json")
    for member in () if with_precision else table["subagents"].values():
        del member["options"]["precision"]
    return RunIdentity.of_run(Manifest(scenario=table))


def computing_in(arithmetic):
    return ModelInfo(backend="embedded", model="m", revision="1", arithmetic=arithmetic)


def test_a_run_records_the_default_and_goes_on_under_it():
    scenario = load_scenario("scienceqa")
    then = stored_run(scenario, with_precision=True)
    assert (then.settings[KEY], then.kept_defaults(scenario)) == ("native", {})
    assert not then.compare(RunIdentity.of(scenario))


def test_a_run_or_gate_that_names_no_precision_keeps_auto():
    scenario = load_scenario("scienceqa")
    then = stored_run(scenario, with_precision=False)
    assert KEY not in then.settings  # as in the settings of such a gate
    kept = then.kept_defaults(scenario)
    assert kept[KEY] == "auto"
    assert not then.compare(RunIdentity.of(load_scenario(scenario, kept)))


def test_a_precision_that_the_user_set_is_not_replaced():
    then = stored_run(load_scenario("scienceqa"), with_precision=False)
    scenario = load_scenario("scienceqa", {"subagents.*.options.precision": "native"})
    assert then.kept_defaults(scenario) == {}
    assert "precision was auto and is now native" in then.compare(RunIdentity.of(scenario)).setup


def test_other_arithmetic_on_another_machine_is_a_change():
    then, now = (RunIdentity(models=[computing_in(each)]) for each in ("bfloat16", "float32"))
    assert then.compare(now).drift == ["'m' computes in float32 here, not in bfloat16"]
    assert not RunIdentity(models=[computing_in("")]).compare(now)


def test_the_cache_keeps_other_arithmetic_apart_and_still_finds_earlier_draws():
    spec = load_scenario("scienceqa").subagents["500m"]
    earlier, usual, other = (
        model_fingerprint(spec, computing_in(each), None) for each in ("", "bfloat16", "float32")
    )
    assert earlier == usual != other


def test_native_shares_the_draws_of_auto_where_it_is_the_same():
    native, auto = (
        load_scenario("scienceqa", {KEY: each}).subagents["500m"] for each in ("native", "auto")
    )
    info = computing_in("float32")
    assert model_fingerprint(native, info, None) == model_fingerprint(auto, info, None)


@pytest.mark.parametrize("gpus", [0, 1])
@pytest.mark.parametrize("bfloat", [False, True])
def test_the_demo_computes_as_its_gate_did_on_any_hardware(gpus, bfloat, monkeypatch):
    torch = pytest.importorskip("torch")
    from cusp_agents.backends.embedded import linear, loading, options

    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(linear, "has_bfloat_instructions", lambda: bfloat)
    gate = str(shipped("scenarios") / "demo" / "gate.json")
    team = Team("selective", overrides={"gate.file": gate, "subagents.*.options.device": "cpu"})
    used = {
        loading.place(options.ChatOptions(**member.options)).arithmetic
        for member in team.scenario.subagents.values()
    }
    assert used == {model.arithmetic for model in team.gate.models} - {""} == {"float32"}
    assert not team.gate.void


def test_threads_sleep_while_they_wait_unless_the_user_says_otherwise():
    code = "import os, cusp_agents.backends.embedded; print(os.environ['OMP_WAIT_POLICY'])"
    plain = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    said = [
        subprocess.check_output([sys.executable, "-c", code], env=plain | own, text=True).strip()
        for own in ({}, {"OMP_WAIT_POLICY": "active"})
    ]
    assert said == ["passive", "active"]
