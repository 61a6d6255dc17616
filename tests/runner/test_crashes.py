import errno
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cusp_agents import open_run, run
from cusp_agents.backends import retry
from cusp_agents.errors import StorageError, TransientError
from cusp_agents.testing import ScriptedBackend
from tests.loopback import KEY, Fault, Loopback
from tests.runner import killing
from tests.servers.programs import REPOSITORY
from tests.teams import (
    scenario_table,
    scripted_team,
    seeded,
    stored_draws,
    timeless,
    write_questions,
    write_scenario,
)


def test_fifty_kills_leave_the_record_of_an_undisturbed_run(tmp_path):
    command = [sys.executable, "-m", "tests.runner.killing", tmp_path]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["killed"] * 50
    killed, undisturbed = open_run(tmp_path / "killed"), open_run(tmp_path / "undisturbed")
    assert timeless(killed) == timeless(undisturbed)
    assert sorted(stored_draws(killed, killing.IDS)) == sorted(
        stored_draws(undisturbed, killing.IDS)
    )
    assert (len(killed), killed.problems) == (killing.QUESTIONS, [])


def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path, questions, monkeypatch):
    opening, room = Path.open, [60]

    def filling(path, mode="r", *arguments, **more):
        room[0] -= mode == "a+b"
        if room[0] < 0 and mode == "a+b":
            with opening(path, mode) as file:
                file.write(b'{"half a li')
            raise OSError(errno.ENOSPC, "No space left on device")
        return opening(path, mode, *arguments, **more)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", filling)
        with pytest.raises(StorageError, match="No space left"):
            run(scripted_team(), data=questions, out=tmp_path / "run")
    resumed = run(scripted_team(), data=questions, out=tmp_path / "run")
    assert timeless(resumed) == timeless(
        run(scripted_team(), data=questions, out=tmp_path / "whole")
    )


def test_ctrl_c_gives_one_line_and_the_same_command_finishes(tmp_path, questions, server, cusp):
    scenario = write_scenario(tmp_path / "s.toml", scenario_table(server.model("ollama")))
    arguments = ["run", scenario, "--data", questions, "--out", tmp_path / "run"]
    server.always = lambda body: Fault(stall=60) if len(server.bodies) > 80 else None
    child = subprocess.Popen(
        [sys.executable, "-m", "cusp_agents", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(server.bodies) <= 80 and child.poll() is None:
        time.sleep(0.05)
    child.send_signal(signal.SIGINT)
    errors = child.communicate()[1]
    assert (child.returncode, "Traceback" in errors, "resumes" in errors) == (1, False, True)
    server.always = lambda body: None
    assert cusp(*arguments)[0] == 0
    assert len(open_run(tmp_path / "run")) == 6


@pytest.mark.parametrize("kind", ["ollama", "openai"])
@pytest.mark.parametrize("fault", [Fault(401, {"error": f"bad key {KEY}"}), Fault(cut=True)])
def test_a_bad_key_or_a_dying_server_stops_the_run_resumably(
    tmp_path, questions, server, cusp, kind, fault
):
    model = server.model(kind, api_key_env="LOOPBACK_KEY", input_price=1e6, output_price=0)
    scenario = write_scenario(tmp_path / "s.toml", scenario_table(model))
    arguments = ["run", scenario, "--data", questions, "--out", tmp_path / "run"]
    server.always = lambda body: fault if len(server.bodies) > 130 else None
    status, _, errors = cusp(*arguments)
    assert (status, errors.count("\n"), KEY in errors) == (1, 1, False)
    assert len(open_run(tmp_path / "run")) == 2
    server.stop()
    restarted = Loopback(server.server_address[1])
    assert cusp(*arguments)[0] == cusp(*arguments[:-1], tmp_path / "whole")[0] == 0
    restarted.stop()
    resumed = open_run(tmp_path / "run")
    assert timeless(resumed) == timeless(open_run(tmp_path / "whole"))
    assert resumed.trace("q0").usage["subagent"].cost == 45 * 7
    files = filter(Path.is_file, resumed.path.rglob("*"))
    assert not any(KEY.encode() in file.read_bytes() for file in files)


def test_a_thousand_trajectories_complete_when_a_fifth_of_requests_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0)
    chance, failures = random.Random(0), []

    class Flaky(ScriptedBackend):
        async def draw(self, request):
            failures.append(chance.random() < 0.2)
            if failures[-1]:
                raise TransientError("503")
            return [self._draw(request, sampling) for sampling in request.draws]

    models = {table: Flaky(seeded) for table in scripted_team().scripts}
    data = write_questions(tmp_path / "data", 1000)
    stored = run(scripted_team(models, samples=10, in_flight=8), data=data, out=tmp_path / "run")
    assert sum(failures) / len(failures) == pytest.approx(0.2, abs=0.02)
    assert len(stored) == 1000
    for trace in stored:
        assert (trace.error, trace.answer.status, trace.usage["subagent"].draws) == (None, "ok", 99)
        for opinion in (opinion for round_ in trace.rounds for opinion in round_.opinions):
            assert sum(opinion.counts) + sum(s.status == "failed" for s in opinion.samples) == 10


@pytest.mark.parametrize("kind", ["ollama", "openai"])
def test_passing_faults_at_the_wire_change_no_result(tmp_path, questions, server, kind):
    table = scenario_table(server.model(kind, retries=12), in_flight=3)
    scenario = write_scenario(tmp_path / "s.toml", table)
    whole = run(scenario, data=questions, out=tmp_path / "whole")
    chance = random.Random(0)
    faults = [Fault(429, {"error": "wait"}), Fault(502, b""), Fault(cut=True), Fault(body=b" ")]
    server.always = lambda body: chance.choice(faults) if chance.random() < 0.2 else None
    assert timeless(run(scenario, data=questions, out=tmp_path / "run")) == timeless(whole)
