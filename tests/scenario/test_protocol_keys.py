"""Overrides and sweeps that reach into a protocol's rounds."""

import pytest

from cusp_agents import load_scenario
from cusp_agents.errors import ScenarioError
from cusp_agents.scenario.sweeps import arms_of, is_swept, parse_sweep


def test_a_sweep_changes_one_key_of_one_round():
    arms = arms_of(dict([parse_sweep("protocol.1.only_if.above=0.2,0.5")]), {})
    plans = [load_scenario("second-look", arm).plan for arm in arms.values()]
    assert [[each.only_if.above for each in plan.rounds[1:]] for plan in plans] == [
        [0.2, 0.25],
        [0.5, 0.25],
    ]


def test_a_star_stands_for_every_round_of_a_loaded_scenario_too():
    changed = load_scenario(load_scenario("second-look"), {"protocol.*.samples": 4})
    assert [each.samples for each in changed.plan.rounds] == [4, 4, 4]


def test_a_rounds_list_is_one_value():
    assert not is_swept("protocol.0.waves", [4, 10])
    assert is_swept("protocol.0.samples", [4, 10])


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("second-look", "protocol.3.samples", "from 0 to 2"),
        ("second-look", "protocol.-1.samples", "from 0 to 2"),
        ("second-look", "protocol.samples", "a round's number"),
        ("second-look", "protocol.1.sample", "did you mean 'samples'"),
        ("demo", "protocol.0.samples", r"no \[\[protocol\]\] tables"),
    ],
)
def test_a_key_that_names_no_round_is_refused(name, key, message):
    with pytest.raises(ScenarioError, match=message):
        load_scenario(name, {key: 4})
