"""Runs against a loopback server that limits its rate, and that swaps the model behind a name.

python -m benchmarks.hosted limits|swaps [CHECKOUT]

CHECKOUT is another copy of the package to measure, such as an earlier release.
"""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.limited import Bucket, LimitedServer, Window
from benchmarks.measuring import share
from cusp_agents import open_run

QUESTIONS, AFTER_SWAP = 200, 30
LIMITS = [  # what is counted, the limit, and how the server names its wait
    ("requests", Bucket(150, 60), "none"),
    ("requests", Window(150, 60), "seconds"),
    ("requests", Window(150, 60), "none"),
    ("requests", Bucket(4, 1), "seconds"),
    ("requests", Window(4, 1), "seconds"),
    ("requests", Window(20, 1), "seconds"),
    ("tokens", Bucket(60_000, 60), "milliseconds"),
    ("tokens", Window(60_000, 60), "seconds"),
]
COLOURS = ["red", "green", "blue"]
SCENARIO = """
kind = "static"
samples = 2
opinions = "sampled"
data.text_only = "keep"
subagents.a = {{ backend = "{backend}", url = "{url}", model = "a", form = "text" }}
subagents.b = {{ backend = "{backend}", url = "{url}", model = "b", form = "text" }}
"""
SERVING = """
import json, sys
from cusp_agents import Team, build_graph
team = Team(sys.argv[1], overrides=json.loads(sys.argv[2]))
graph = build_graph(team, record=sys.argv[3] or None)
for line in sys.stdin:
    try:
        decision = graph.invoke(json.loads(line)).get("decision")
    except ValueError as refusal:
        decision = {"action": "error", "reason": str(refusal)}
    print(json.dumps(decision), flush=True)
"""


class Study:
    """A team of two on the server at `url`, and its files. Commands use `checkout`."""

    def __init__(self, folder: str, checkout: Path, url: str, backend: str = "openai") -> None:
        self.folder, self._checkout = Path(folder), checkout
        url = f"{url}/v1" if backend == "openai" else url
        self.scenario = self.folder / "team.toml"
        self.scenario.write_text(SCENARIO.format(backend=backend, url=url))
        lengths = random.Random(0).choices(range(10, 400), k=QUESTIONS)
        self.rows = [
            {"id": f"q{n}", "question": f"Which colour is {n}{' so' * words}?", "choices": COLOURS}
            for n, words in enumerate(lengths)
        ]
        self._data = self.folder / "data.jsonl"
        self._data.write_text("".join(json.dumps(r | {"answer": "A"}) + "\n" for r in self.rows))

    def cusp(self, *arguments: object) -> "subprocess.CompletedProcess[str]":
        """Run a command."""
        command = [sys.executable, "-m", "cusp_agents", *map(str, arguments)]
        return subprocess.run(command, cwd=self._checkout, capture_output=True, text=True)

    def run(self, name: str, *arguments: object) -> "subprocess.CompletedProcess[str]":
        """Run the team on the questions, into the folder `name`."""
        out = self.folder / name
        return self.cusp("run", self.scenario, "--data", self._data, "--out", out, *arguments)

    def serve(self, overrides: dict[str, str], record: str = "") -> "subprocess.Popen[str]":
        """Start a process that answers one question for each line that it is given."""
        command = [sys.executable, "-c", SERVING, str(self.scenario), json.dumps(overrides), record]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self._checkout, text=True, **pipes)


def under_limit(checkout: Path, unit: str, limit: Bucket | Window, header: str) -> str:
    """Run under one limit. The pace is the least time that it allows, over the time taken."""
    with TemporaryDirectory() as folder, LimitedServer(limit, unit, header) as limited:
        status = Study(folder, checkout, limited.url).run("run").returncode
        traces = list(open_run(Path(folder, "run")))
    times, costs = zip(*limited.accepted, strict=True)
    pace = f"{limit.least_time(costs) / (times[-1] - times[0]):.1%}" if status == 0 else "stopped"
    return (
        f"{limit.amount:,} {unit} in {limit.seconds} s, {type(limit).__name__}, wait in {header}: "
        f"{len(traces)} finished, {sum(bool(t.health.faults) for t in traces)} degraded, "
        f"pace {pace}, refused {share(limited.refused, limited.refused + len(costs))}"
    )


def _decisions(process: "subprocess.Popen[str]", rows: list[dict[str, Any]]) -> list[Any]:
    assert process.stdin
    assert process.stdout
    found = []
    for row in rows:
        print(json.dumps(row), file=process.stdin, flush=True)
        found.append(json.loads(process.stdout.readline() or "null"))
    return found


def _report(path: str, decisions: list[Any]) -> None:
    accepted = sum(bool(each and each["action"] == "answer") for each in decisions)
    named = sum(bool(each and "v2" in (each["reason"] or "")) for each in decisions)
    print(f"  {path}: {accepted} of {len(decisions)} accepted, the cause named for {named}")


def swaps(study: Study, server: LimitedServer) -> None:
    """Calibrate on one version, swap it for another, and count what gets through by each path."""
    folder, first, later = study.folder, study.rows[:60], study.rows[60 : 60 + AFTER_SWAP]
    cache = ("--set", f"cache={folder / 'cache'}")
    server.version = 1
    study.run("run", "--limit", len(first), *cache)
    with study.serve({}, str(folder / "live")) as recording:
        _decisions(recording, first)
    labels = [json.dumps({"id": row["id"], "answer": "A"}) for row in first]
    (folder / "labels.jsonl").write_text("\n".join(labels))
    study.cusp("label", folder / "live", folder / "labels.jsonl")
    for name in ("run", "live"):
        study.cusp("calibrate", folder / name, "--risk", 0.2, "--out", folder / f"{name}.json")
    for name, source in (("run", "a run"), ("live", "a recorded run")):
        server.version = 1
        with study.serve({"gate.file": str(folder / f"{name}.json")}) as serving:
            _report(f"a gate from {source}, before the swap", _decisions(serving, later))
            server.version = 2
            _report("  after it, in the same process", _decisions(serving, later))
        with study.serve({"gate.file": str(folder / f"{name}.json")}) as serving:
            _report("  in a new process", _decisions(serving, later))
    study.run("cached", "--limit", AFTER_SWAP, *cache)
    stale = sum(bool(trace.correct) for trace in open_run(folder / "cached"))
    print(f"  the cache: {stale} of {AFTER_SWAP} answers are the old version's")
    resumed = study.run("run", "--limit", len(first) + AFTER_SWAP, *cache)
    added = len(open_run(folder / "run")) - len(first)
    print(f"  resuming: {added} of {AFTER_SWAP} added, the cause named: {'v2' in resumed.stderr}")


def main() -> None:
    """The runs under limits mostly wait, so they go side by side."""
    checkout = Path(sys.argv[2] if sys.argv[2:] else ".").resolve()
    if sys.argv[1] == "limits":
        with ThreadPoolExecutor(len(LIMITS)) as pool:
            for line in pool.map(lambda each: under_limit(checkout, *each), LIMITS):
                print(line, flush=True)
        return
    for backend in ("openai", "ollama"):
        print(backend)
        with TemporaryDirectory() as folder, LimitedServer() as server:
            swaps(Study(folder, checkout, server.url, backend), server)


if __name__ == "__main__":
    main()
