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
def tab():
    """The one tab of all tests. Each has an origin, and so a storage, of its own: its port."""
    path, own = program("chromium"), ("http://127.0.0.1:", "file:", "data:")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        tab.faults = faults = []
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        yield tab


@pytest.fixture
def page(tab, serve):
    """The tab. It fails its test on a console error, or a request to anywhere but the viewer."""
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.emulate_media(color_scheme="light")
    tab.context.set_offline(False)
    tab.faults.clear()
    yield tab
    tab.goto("about:blank")  # before its server stops
    assert tab.faults == []
