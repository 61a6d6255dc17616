import json
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest

from cusp_agents import ask, open_run
from cusp_agents.store import Label, add_labels
from cusp_agents.viewer.source import ShownRun
from tests.evaluation.runs import static_traces
from tests.teams import COLOURS, scripted_team


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/api/0/listing", {}, 200),
        ("/api/0/listing", {"Host": "rebound.example"}, 403),
        ("/", {"Host": "127.0.0.1.rebound.example"}, 403),
        ("/api/0/listing", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/../questions.jsonl", {}, 404),
        ("/run.json", {}, 404),
        ("/api/0/image?id=../../../red", {}, 404),
        ("/api/1/listing", {}, 404),
    ],
)
def test_only_the_run_is_served_and_only_to_loopback_names(serve, stored, path, headers, status):
    address = urlsplit(serve(stored.path))
    assert address.hostname == "127.0.0.1"
    connection = HTTPConnection(address.netloc)
    connection.request("GET", path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()


@pytest.mark.parametrize(
    ("method", "headers", "stamp", "is_stored"),
    [
        ("POST", {"Origin": "own"}, "own", True),
        ("POST", {"Origin": "own"}, "of another run", False),
        ("POST", {"Origin": "http://127.0.0.1:1"}, "own", False),
        ("POST", {"Origin": "null"}, "own", False),
        ("POST", {"Origin": "own", "Sec-Fetch-Site": "same-site"}, "own", False),
        ("POST", {}, "own", False),
        ("GET", {"Origin": "own"}, "own", False),
    ],
)
def test_only_the_own_page_can_write(serve, store, method, headers, stamp, is_stored):
    path = store(static_traces(2), kind="static")
    url = serve(path)
    headers = {
        name: url.rstrip("/") if value == "own" else value for name, value in headers.items()
    }
    query = urlencode({"stamp": ShownRun(path).stamp if stamp == "own" else stamp})
    edit = {"key": "12345678", "id": "q000", "action": "gold", "answer": 1}
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(method, f"/api/0/edit?{query}", json.dumps(edit), headers)
    connection.getresponse()
    connection.close()
    assert bool(open_run(path).labels) == is_stored


def test_a_new_label_makes_the_viewer_read_only_its_own_question(store):
    shown = ShownRun(path := store(static_traces(5), kind="static"))
    first = shown.listing()
    add_labels(path, [Label(id="q002", answer=1)])
    later = shown.listing(first.epoch, first.cursor)
    assert (later.epoch, [row.id for row in later.rows]) == (first.epoch, ["q002"])
    assert later.rows[0].correct == open_run(path).trace("q002").correct


def test_a_trace_shows_itself_in_a_notebook(picture):
    trace = ask("<script>x</script>", picture, choices=COLOURS, scenario=scripted_team())
    html = trace._repr_html_()
    assert ("<script>" in html, "&lt;script&gt;" in html) == (False, True)
    assert all(round_.instruction in html for round_ in trace.rounds)


def test_an_export_replaces_no_other_file(cusp, stored, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    assert cusp("export", stored.path, "--html", tmp_path / "notes.html")[0] == 2
    assert (tmp_path / "notes.html").read_text() == "mine"
