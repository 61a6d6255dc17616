import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.providers import Providers
from cusp_agents.backends import BACKENDS, batches, pacing, retry
from cusp_agents.cli import main
from cusp_agents.judges import JUDGES
from cusp_agents.signals import SIGNALS
from cusp_agents.testing import ScriptedBackend, ScriptedJudge
from tests.evaluation.runs import write_run
from tests.loopback import KEY, Loopback
from tests.teams import same_colour, seeded, write_questions

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def _forget_own_signals():
    before = dict(SIGNALS)
    yield
    SIGNALS.clear()
    SIGNALS.update(before)


@pytest.fixture
def cusp(capsys):
    """Run the command line in this process; gives (status, stdout, stderr)."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def server(monkeypatch):
    """A model server on loopback. Retries wait for no time unless it asks them to."""
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.01)
    monkeypatch.setenv("LOOPBACK_KEY", KEY)
    started = Loopback()
    yield started
    started.stop()


@pytest.fixture
def providers(monkeypatch):
    """OpenAI and Anthropic on loopback, with their prices. A batch is asked about without pause."""
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(batches, "FIRST_POLL", 0.001)
    started = Providers()
    yield started
    started.stop()


@pytest.fixture
def scripted(monkeypatch):
    """Scripted models in place of the shipped scenarios' real ones."""

    def script(request, sampling):
        return {"A": 1, "B": 1, "C": 1} if request.labels else seeded(request, sampling)

    monkeypatch.setattr(BACKENDS, "_registered", {"embedded": lambda _: ScriptedBackend(script)})
    monkeypatch.setitem(JUDGES._registered, "nli", lambda spec: ScriptedJudge(same_colour))


@pytest.fixture
def questions(tmp_path):
    return write_questions(tmp_path / "data", 6)


@pytest.fixture
def picture(questions):
    return questions.with_name("red.png")


def program(name):
    """The path of a program that the test needs. CI may not go without it."""
    if found := shutil.which(name):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on the PATH")


@pytest.fixture
def store(tmp_path):
    """Write traces as a run, and give its folder."""

    def write(traces, name="run", **manifest):
        return write_run(tmp_path / name, traces, **manifest)

    return write
