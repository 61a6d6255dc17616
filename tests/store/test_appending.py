import random
import subprocess
import sys

import pytest

from cusp_agents.errors import RunError
from cusp_agents.records import Manifest, Question, Trace
from cusp_agents.scenario import Scenario
from cusp_agents.store import open_run
from cusp_agents.store.appending import RunAppender
from cusp_agents.viewer.source import ShownRun
from tests.servers.programs import REPOSITORY

MANIFEST = Manifest(scenario=Scenario(kind="static").model_dump(mode="json"))
WORKER = """
import sys
from cusp_agents.records import Manifest, Question, Trace
from cusp_agents.store.appending import RunAppender

folder, name, manifest = sys.argv[1:]
run = RunAppender(folder, Manifest.model_validate_json(manifest))
print("ready", flush=True)
for line in sys.stdin:
    id = f"{name}-{line.strip()}"
    run.add(Trace(question=Question(id=id, text=id * 3000)))
    print(id, flush=True)
"""


def test_four_processes_append_while_one_is_killed_and_nothing_acknowledged_is_lost(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": REPOSITORY}
    command = [sys.executable, "-c", WORKER, tmp_path]
    workers = [subprocess.Popen([*command, n, MANIFEST.model_dump_json()], **pipes) for n in "abcd"]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 4
    for worker in workers:
        worker.stdin.write("".join(f"{number}\n" for number in range(334)))
        worker.stdin.close()
    victim, after = random.choice(workers), random.randrange(1, 200)
    acknowledged = [victim.stdout.readline().strip() for _ in range(after)]
    victim.kill()
    following = open_run(tmp_path)
    assert len(following) >= after
    for worker in workers:
        with worker:
            acknowledged += worker.stdout.read().split()
        assert worker is victim or worker.returncode == 0
    following.refresh()
    for run in following, open_run(tmp_path):
        stored = {trace.question.id: trace.question.text for trace in run}
        assert len(stored) >= len(acknowledged) > 1000
        assert all(stored[id] == id * 3000 for id in acknowledged)
        assert run.problems == []


@pytest.mark.parametrize("torn", ["traces.jsonl", "index.jsonl"])
def test_a_line_that_a_death_left_unfinished_harms_nothing_and_the_viewer_follows(tmp_path, torn):
    RunAppender(tmp_path, MANIFEST).add(Trace(question=Question(id="first")))
    before = (shown := ShownRun(tmp_path)).listing()
    with (tmp_path / torn).open("ab") as file:
        file.write(b'{"question": {"id": "lo')
    RunAppender(tmp_path, MANIFEST).add(Trace(question=Question(id="second")))
    after = shown.listing(before.epoch, before.cursor)
    assert ([row.id for row in after.rows], after.shortfalls) == (["second"], [])


def test_a_study_and_a_folder_of_other_files_are_refused(store, tmp_path):
    trace = Trace(question=Question(id="1"))
    for folder, said in (store([trace]), "the run of a data set"), (tmp_path, "holds other files"):
        with pytest.raises(RunError, match=said):
            RunAppender(folder, MANIFEST).add(trace)
