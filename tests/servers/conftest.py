import pytest

from tests.servers import programs


@pytest.fixture(scope="session")
def ollama():
    server = programs.Ollama()
    with server.serving():
        yield server


@pytest.fixture(scope="session")
def llama_url():
    with programs.llama_server("smolvlm-256m", slots=4) as url:
        yield url
