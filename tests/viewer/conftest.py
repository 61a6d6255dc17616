import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from cusp_agents import run
from cusp_agents.viewer.server import Viewer
from cusp_agents.viewer.source import ShownRun
from tests.conftest import program
from tests.teams import scripted_team, write_questions

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    return run(scripted_team(), data=write_questions(folder, 60), out=folder / "run")


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*paths):
            viewer = stack.enter_context(Viewer([ShownRun(path) for path in paths], 0))
            threading.Thread(target=viewer.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(viewer.shutdown)
            return viewer.url

        yield start


# Playwright keeps an event loop running in this thread, so it must end with its module.
@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, serve):
    """A tab that fails its test on a console error, or a request to anywhere but the viewer."""
    tab, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    own = ("http://127.0.0.1:", "file:", "data:")
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield tab
    tab.close()
    assert faults == []
