import pytest

from tests.evaluation.runs import write_run


@pytest.fixture
def store(tmp_path):
    """Write traces as a run, and give its folder."""

    def write(traces, name="run", **manifest):
        return write_run(tmp_path / name, traces, **manifest)

    return write
