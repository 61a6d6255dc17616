import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from cusp_agents.viewer.server import Viewer
from cusp_agents.viewer.source import ShownRun
from tests.conftest import program
from tests.viewer.runs import Runs

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("viewer"))


@pytest.fixture
def stored(runs):
    return runs.stored


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*paths, port=0):
            viewer = stack.enter_context(Viewer([ShownRun(path) for path in paths], port))
            threading.Thread(target=viewer.serve_forever, daemon=True).start()
            start.stop = viewer.shutdown
            return viewer.url

        yield start


# Playwright keeps an event loop running in this thread, so it must end with this package.
@pytest.fixture(scope="package")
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
    tab.faults = faults
    yield tab
    tab.close()
    assert faults == []
