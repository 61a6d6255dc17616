import json
import shutil
from pathlib import Path

import pytest

from cusp_agents import Gate, open_run
from cusp_agents.errors import RunError
from cusp_agents.store import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMATS / "1", tmp_path / "run")


def holds(new, old, roughly=()):
    """Whether all that was stored is still there. Later releases may add fields.

    The numbers named in `roughly` may differ in their last bits, as sums in another order do.
    """
    if isinstance(old, dict):
        old = old | {key: pytest.approx(old[key], abs=1e-15) for key in roughly if key in old}
        return all(key in new and holds(new[key], value, roughly) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(
            holds(n, o, roughly) for n, o in zip(new, old, strict=True)
        )
    return new == old


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_every_format_opens_whole(version, tmp_path, cusp):
    folder = shutil.copytree(FORMATS / str(version), tmp_path / "run")
    run = open_run(folder)
    assert holds(
        run.manifest.model_dump(mode="json"), json.loads((folder / "run.json").read_text())
    )
    lines = (folder / "traces.jsonl").read_text().splitlines()
    assert holds([trace.model_dump(mode="json") for trace in run], [json.loads(x) for x in lines])
    assert all(run.events(t.question.id) and run.image(t.question.images[0]) for t in run)
    assert Gate.load(folder / "gate.json").decide(run.trace("q0")).score is not None
    for command in (
        ["show", "q0"],
        ["eval", "--no-plots"],
        ["export", "--html", tmp_path / "x.html"],
    ):
        assert cusp(command[0], folder, *command[1:])[0] == 0
    assert run.problems == []


def test_a_later_format_is_refused_with_the_remedy(stored):
    (stored / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(RunError, match="upgrade"):
        open_run(stored)


def test_the_index_only_saves_time_and_a_torn_line_is_passed_over(stored):
    whole = open_run(stored).summaries()
    (stored / "index.jsonl").write_text("nonsense\n")
    with (stored / "traces.jsonl").open("a") as file:
        file.write('{"question": {"id"')
    assert open_run(stored).summaries() == whole


def test_damage_is_skipped_and_named(stored):
    path = stored / "traces.jsonl"
    path.write_bytes(b"#" + path.read_bytes()[1:])
    run = open_run(stored)
    assert [trace.question.id for trace in run] == ["q1"]
    assert run.problems == ["traces.jsonl has a damaged line at byte 0"]
