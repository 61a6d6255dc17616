import json

import pytest

from cusp_agents import open_run, run
from cusp_agents.errors import RunError
from cusp_agents.scenario import Scenario
from cusp_agents.store import migrations
from cusp_agents.store.identity import RunIdentity
from tests.teams import scripted_team, write_questions


@pytest.fixture
def resume(tmp_path):
    data = write_questions(tmp_path / "data", 4)
    return lambda: run(scripted_team(kind="static"), data=data, out=tmp_path / "run")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "run.json").read_text())
    change(manifest)
    (folder / "run.json").write_text(json.dumps(manifest))


def test_unknown_keys_hide_no_trace_and_stop_only_a_resume(resume):
    folder = resume().path
    traces = folder / "traces.jsonl"
    traces.write_text(
        traces.read_text().replace('"plan":{"rounds":[{', '"plan":{"x":1,"rounds":[{"y":2,')
    )
    edit_manifest(folder, lambda manifest: manifest["scenario"]["judge"].update(novel=3))
    stored = open_run(folder)
    assert (len(list(stored)), stored.problems, stored.scenario.kind) == (4, [], "static")
    with pytest.raises(RunError, match="novel was 3 and is now unset"):
        resume()


def test_a_removed_or_renamed_setting_resumes_through_its_migration(resume, monkeypatch):
    monkeypatch.setitem(migrations.REMOVED, Scenario, {"gone": 1})
    monkeypatch.setitem(migrations.RENAMED, Scenario, {"draws": "samples"})

    def as_stored_earlier(manifest):
        scenario = manifest["scenario"]
        scenario.update(gone=1, draws=scenario.pop("samples"))
        del manifest["made_by"]

    edit_manifest(resume().path, as_stored_earlier)
    assert resume().manifest.made_by == "run"
    edit_manifest(resume().path, lambda manifest: manifest["scenario"].update(gone=2))
    with pytest.raises(RunError, match="gone was 2"):
        resume()


def test_a_new_setting_voids_nothing_unless_it_is_used(monkeypatch):
    class Later(Scenario):
        harmless: int = 1
        improved: bool = True

    monkeypatch.setitem(migrations.EARLIER_DEFAULTS, Later, {"improved": False})
    table = {"kind": "static", "subagents": {"a": "ollama:a"}}
    stored = RunIdentity.of(Scenario(**table))
    assert stored.kept_defaults(Later(**table)) == {"improved": False}
    assert not stored.compare(RunIdentity.of(Later(**table, improved=False)))
    changed = RunIdentity.of(Later(**table, improved=False, harmless=2))
    assert stored.compare(changed).settings == "harmless was 1 and is now 2"
