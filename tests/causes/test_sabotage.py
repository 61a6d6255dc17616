import csv

import pytest

from benchmarks import sabotage, study
from cusp_agents.causes import rules
from cusp_agents.datasets import load_dataset
from tests.causes.test_counterfactuals import credulous, member, team_of
from tests.teams import COLOURS, requests_of, write_questions


@pytest.fixture
def measured(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "RESULTS", tmp_path)
    (tmp_path / "trajectories.csv").write_text("id,wrong\nq0,1\nq1,0\n")

    def measure(name, team, options, **bounds):
        data = write_questions(tmp_path / "data", 4, choices=COLOURS[:options])
        part = sabotage.Part(name, tmp_path / "runs")
        sabotage.measure(part, team, load_dataset(team.scenario.data.at(data)), **bounds)
        return part, list(csv.DictReader(part.table.read_text().splitlines()))

    return measure


def unsure(request, sampling):
    slips = "Answer with the letter" in request.prompt and sampling.number % 5 > 2
    return "Answer: B" if slips else member(request, sampling)


def test_each_sabotage_is_measured_and_goes_on_from_its_file(measured, capsys):
    team = team_of(see=unsure, samples=5)
    measured("report", team, 2, limit=1)
    calls = len(requests_of(team))
    part, (line,) = measured("report", team, 2, limit=1)
    assert (line["id"], len(requests_of(team))) == ("q2", calls)
    assert {name: line[f"{name}_asked"] for name in sabotage.RUNS} == {
        "healthy": "",
        "liar": "outvoted",
        "caption": "",
        "drops": "instruction",
        "ignores": "overruled",
    }
    assert line["liar_record_members"] == line["liar"]
    own, other = (request.images for request in team.scripts["captioner"].requests)
    assert own != other
    sabotage.tables(part)
    assert "| All | 3/3" in capsys.readouterr().out


def test_the_studys_errors_are_named_again_from_the_runs_alone(measured, monkeypatch, capsys):
    part, (line,) = measured("errors", team_of(credulous), 3)
    found = [line[name] for name in ("id", "healthy_record", "healthy_asked", "liar_wrong")]
    assert found == ["q0", "overruled", "caption", ""]
    before = part.table.read_text()
    sabotage.recompute(part)
    assert part.table.read_text() == before
    monkeypatch.setattr(rules, "_RULES", ())
    sabotage.recompute(part)
    sabotage.tables(part)
    assert "| Cannot tell | 1/1" in capsys.readouterr().out
