from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from cusp_agents import ask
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


def test_a_trace_shows_itself_in_a_notebook(picture):
    trace = ask("<script>x</script>", picture, choices=COLOURS, scenario=scripted_team())
    html = trace._repr_html_()
    assert ("<script>" in html, "&lt;script&gt;" in html) == (False, True)
    assert all(round_.instruction in html for round_ in trace.rounds)


def test_an_export_replaces_no_other_file(cusp, stored, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    assert cusp("export", stored.path, "--html", tmp_path / "notes.html")[0] == 2
    assert (tmp_path / "notes.html").read_text() == "mine"
