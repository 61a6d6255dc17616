import os
import random
import signal
import subprocess
import sys

import pytest

from cusp_agents.errors import RunError
from cusp_agents.records import Manifest, Question, Trace
from cusp_agents.scenario import Scenario
from cusp_agents.store import open_run
from cusp_agents.store.recorder import SharedRecorder
from cusp_agents.viewer.source import ShownRun
from tests.servers.programs import REPOSITORY

MANIFEST = Manifest(made_by="record", scenario=Scenario(kind="static").model_dump(mode="json"))
WORKERS = """
import multiprocessing, os, sys
from cusp_agents.records import Manifest, Question, Trace
from cusp_agents.store.recorder import SharedRecorder

def work():
    run = SharedRecorder(sys.argv[1], Manifest.model_validate_json(sys.argv[2]))
    for number in range(334):
        id = f"{os.getpid()}-{number}"
        run.record(Trace(question=Question(id=id, text=id * 1500)))
        os.write(1, f"{id}\\n".encode())

for _ in range(4):
    multiprocessing.get_context("fork").Process(target=work).start()
"""


def test_four_processes_append_while_one_is_killed_and_nothing_acknowledged_is_lost(tmp_path):
    command = [sys.executable, "-c", WORKERS, tmp_path, MANIFEST.model_dump_json()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=REPOSITORY) as workers:
        acknowledged = [workers.stdout.readline().strip() for _ in range(random.randrange(1, 200))]
        os.kill(int(acknowledged[-1].partition("-")[0]), signal.SIGKILL)
        following = open_run(tmp_path)
        assert len(following) >= len(acknowledged)
        acknowledged += workers.stdout.read().split()
    assert sum(id.endswith("-333") for id in acknowledged) >= 3
    following.refresh()
    for run in following, open_run(tmp_path):
        stored = {trace.question.id: trace.question.text for trace in run}
        assert len(stored) >= len(acknowledged) > 1000
        assert all(stored[id] == id * 1500 for id in acknowledged)
        assert run.problems == []


@pytest.mark.parametrize("torn", ["traces.jsonl", "index.jsonl"])
def test_a_line_that_a_death_left_unfinished_harms_nothing_and_the_viewer_follows(tmp_path, torn):
    SharedRecorder(tmp_path, MANIFEST).record(Trace(question=Question(id="first")))
    before = (shown := ShownRun(tmp_path)).listing()
    with (tmp_path / torn).open("ab") as file:
        file.write(b'{"question": {"id": "lo')
    SharedRecorder(tmp_path, MANIFEST).record(Trace(question=Question(id="second")))
    after = shown.listing(before.epoch, before.cursor)
    assert ([row.id for row in after.rows], after.shortfalls) == (["second"], [])


def test_a_study_and_a_folder_of_other_files_are_refused(store, tmp_path):
    trace = Trace(question=Question(id="1"))
    for folder, said in (store([trace]), "holds another run"), (tmp_path, "holds other files"):
        with pytest.raises(RunError, match=said):
            SharedRecorder(folder, MANIFEST).record(trace)
