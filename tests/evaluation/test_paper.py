"""The paper's figures beside a run's."""

from cusp_agents import Team, evaluate, run
from cusp_agents.testing import ScriptedBackend
from tests.evaluation.runs import trajectories
from tests.teams import write_questions


def test_a_trajectory_run_has_its_own_figures_beside_the_papers(store):
    report = evaluate(store(trajectories()), resamples=20, paper=True)
    rounds, accuracy = report["paper_round_auroc"], report["paper_accuracy"]
    assert rounds["uncertainty.r1", "ours"] == report["round_auroc"]["uncertainty", "r1"]
    assert rounds["uncertainty.r1", "paper"] == 0.598
    assert accuracy["probe.0.a", "ours"] == report["rounds"]["0", "probe"]
    assert (accuracy["probe.0.b", "ours"], accuracy["probe.0.b", "paper"]) == (None, 0.49)


def test_a_static_run_leaves_out_the_sizes_that_it_lacks(tmp_path):
    team = Team.of({name: ScriptedBackend(["A", "B", "A"]) for name in "abc"})
    made = run(team, data=write_questions(tmp_path / "data", 6), out=tmp_path / "run")
    report = evaluate(made, resamples=20, paper=True)
    ours = report["systems"]["uncertainty", "auroc"]
    assert report["paper_detection"]["uncertainty.auroc", "ours"] == ours
    assert report["paper_sizes"]["2.uncertainty", "ours"] == report["sizes"]["2", "uncertainty"]
    assert report["paper_sizes"]["8.uncertainty", "ours"] is None
    assert "paper_sizes" not in evaluate(made, resamples=20)
