"""What an exported page holds of a run, and what it leaves out."""

import gzip
import json
import re
from base64 import b64decode

import pytest

from tests.loopback import Fault
from tests.teams import write_scenario


def unpacked(page):
    blocks = re.findall(r'<script type="text/plain" id="[^"]*">(H4sI[^<]*)<', page.read_text())
    return "\n".join(gzip.decompress(b64decode(block)).decode() for block in blocks)


@pytest.fixture
def run(cusp, server, picture, tmp_path):
    row = {"image": picture.name, "answer": "x", "ward": "maternity"}
    rows = (
        row
        | {"id": f"q{n}", "question": f"What is on https://example.org/menu{n}?"}
        | {"patient": f"case-77{n}", "group": f"bed-9{n}"}
        for n in range(3)
    )
    data = picture.with_name("private.jsonl")
    data.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    server.always = lambda body: Fault(400) if body["model"] == "b" and "1?" in str(body) else None
    members = {"a": server.model("openai", model="m"), "b": server.model("openai", model="b")}
    table = {"kind": "static", "samples": 2, "subagents": members, "judge": {"kind": "exact"}}
    scenario = write_scenario(tmp_path / "s.toml", table)
    assert cusp("run", scenario, "--data", data, "--out", tmp_path / "run")[0] == 0
    assert "127.0.0.1" in (tmp_path / "run" / "traces.jsonl").read_text()
    return tmp_path / "run"


@pytest.mark.parametrize("copies", [1, 2])
def test_a_page_holds_no_column_and_no_server(cusp, run, tmp_path, copies):
    assert cusp("export", *[run] * copies, "--html", tmp_path / "page.html")[0] == 0
    held = unpacked(tmp_path / "page.html")
    private = ["maternity", "case-77", "bed-9", "127.0.0.1"]
    assert [text for text in private if text in held] == []
    assert "https://example.org/menu" in held
    assert "[server] answered 400" in held


def test_a_page_holds_the_columns_that_are_named(cusp, run, tmp_path):
    assert cusp("export", run, "--html", tmp_path / "page.html", "--column", "ward")[0] == 0
    held = unpacked(tmp_path / "page.html")
    assert ("maternity" in held, "case-77" in held) == (True, False)
    status, _, error = cusp("export", run, "--html", tmp_path / "page.html", "--column", "wart")
    assert (status, "did you mean 'ward'" in error) == (2, True)
