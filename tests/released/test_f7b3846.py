"""What release f7b3846 stored goes on working, under the prompts that it was made with."""

import shutil
from pathlib import Path

import pytest

from cusp_agents import evaluate, open_run, run
from cusp_agents.errors import RunError
from tests.released.protocols import PROTOCOLS, team
from tests.teams import requests_of, write_questions

pytestmark = pytest.mark.parametrize("name", PROTOCOLS)


@pytest.fixture
def stored(name, tmp_path):
    return open_run(shutil.copytree(Path(__file__).with_name("f7b3846") / name, tmp_path / "old"))


@pytest.fixture
def data(tmp_path):
    return write_questions(tmp_path / "data", 40)


def test_a_run_is_evaluated_and_resumed_with_its_own_prompts(name, stored, data):
    assert evaluate(stored, resamples=100).questions == 2
    with pytest.raises(RunError, match="profile was small and is now capable"):
        run(team(name, profile="capable"), data=data, out=stored.path, limit=3)
    resumed = run(going_on := team(name), data=data, out=stored.path, limit=3)
    assert {request.slot.item for request in requests_of(going_on)} == {"q2"}
    assert (len(resumed), resumed.manifest.scenario["profile"]) == (3, "small")


def test_a_gate_is_used_with_its_own_prompts(name, stored, data, tmp_path):
    gated = team(name, gate={"file": str(stored.path / "gate.json")})
    assert gated.scenario.profile == "small"
    for old, new in zip(stored, run(gated, data=data, out=tmp_path / "new", limit=2), strict=True):
        assert new.decision.score == pytest.approx(gated.gate.decide(old).score)
