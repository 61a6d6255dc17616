import pytest

from cusp_agents import Team, load_scenario
from cusp_agents.datasets import load_dataset
from cusp_agents.errors import ScenarioError
from cusp_agents.scenario import shipped_scenarios


@pytest.mark.parametrize("name", shipped_scenarios())
def test_every_shipped_scenario_makes_a_team(name):
    assert len(Team(name).scenario.subagents) == (2 if name in ("selective", "second-look") else 3)


def test_paper_has_the_papers_models_and_settings():
    paper = load_scenario("paper")
    assert (paper.rounds, paper.samples, paper.temperature, paper.judge.model) == (
        3,
        10,
        0.9,
        "lfm2:24b",
    )
    assert [spec.model for spec in paper.subagents.values()] == [
        "gemma4:e2b-it-q4_K_M",
        "ministral-3:3b",
        "qwen3.5:2b",
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"smaples": 3}, "did you mean 'samples'"),
        ({"subagents.qwen.modle": "x"}, "did you mean 'model'"),
        ({"captioner.backend": "olama"}, "did you mean 'ollama'"),
        ({"rounds": 0}, "rounds"),
        ({"captioner.options.api_key": "hunter2hunter2"}, "looks like a secret"),
        ({"captioner.url": "http://me:hunter2hunter2@box"}, "no credentials"),
    ],
)
def test_a_bad_setting_is_named_with_a_remedy(changes, words):
    with pytest.raises(ScenarioError, match=words) as raised:
        Team("paper", overrides=changes)
    assert "hunter2" not in str(raised.value)


def test_a_file_extends_another_and_its_paths_start_at_its_folder(tmp_path):
    text = 'extends = "paper"\nsubagents.qwen = false\ndata.path = "quiz.csv"\n'
    (tmp_path / "mine.toml").write_text(text, "utf-16")
    mine = load_scenario(tmp_path / "mine.toml", {"subagents.*.timeout": 5})
    assert {name: spec.timeout for name, spec in mine.subagents.items()} == {
        "gemma": 5,
        "ministral": 5,
    }
    assert (mine.name, mine.data.path) == ("mine", str(tmp_path / "quiz.csv"))


def test_a_package_registers_parts_through_entry_points(tmp_path, monkeypatch):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(
        "[cusp_agents.backends]\nmine = cusp_agents.backends.ollama:OllamaBackend\n"
        "[cusp_agents.judges]\nmine = cusp_agents.judges.base:ExactJudge\n"
        "[cusp_agents.datasets]\nmine = cusp_agents.datasets.tables:read_csv\n"
    )
    (tmp_path / "quiz.mine").write_text("question\nWhy?\n")
    monkeypatch.syspath_prepend(tmp_path)
    data = {"format": "mine", "path": str(tmp_path / "quiz.mine"), "text_only": "keep"}
    team = Team(
        "paper", overrides={"captioner.backend": "mine", "judge.kind": "mine", "data": data}
    )
    assert (team.judge, team.backends["captioner"].concurrency) == (None, 2)
    assert load_dataset(team.scenario.data).info.total == 1
