"""The main job on real embedded models, from a built wheel in another folder."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from cusp_agents import open_run
from tests.servers.programs import REPOSITORY

SMALL = [
    "rounds=2",
    "samples=4",
    "subagents.500m=false",
    *(f"{t}.model=HuggingFaceTB/SmolVLM-256M-Instruct" for t in ("captioner", "subagents.*")),
    "orchestrator.model=HuggingFaceTB/SmolLM2-135M-Instruct",
]


@pytest.mark.models
def test_a_wheel_runs_a_short_trajectory_of_the_demo(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [entry.name for entry in site.iterdir() if "dist-info" not in entry.name] == [
        "cusp_agents"
    ]
    assert (site / "cusp_agents" / "py.typed").exists()
    command = [sys.executable, "-m", "cusp_agents", "run", "demo", "--limit", "1", "--json"]
    command += [part for setting in SMALL for part in ("--set", setting)]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    )
    run = open_run(tmp_path / json.loads(printed)["run"])
    assert run.manifest.data.source.startswith(str(site))
    (trace,) = run
    assert (trace.error, trace.answer.status, len(trace.rounds)) == (None, "ok", 2)
    assert any(word in trace.caption.lower() for word in ("rain", "chart", "graph"))
    assert all(round_.scores.models == 2 and round_.probe for round_ in trace.rounds)
