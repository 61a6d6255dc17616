"""Write one of each file that a release stores. Run it in that release's checkout."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from cusp_agents import Team, build_graph, open_run
from cusp_agents.backends import BACKENDS
from tests.golden.study import COLOURS, cusp, sampled_rows, scripted_model, write_inputs
from tests.golden.study import write_lines as write

SCHEMA = {"type": "object", "properties": {"shop": {"type": "string"}, "total": {"type": "number"}}}
KEPT = ("static", "trajectory", "weighted", "gated", "fitted", "scored", "replayed", "fields")
KEPT += ("live", "draws", "calibrated")


def receipts(count):
    for number in range(count):
        gold = {"shop": f"Shop {number}", "total": number + 0.5}
        misread = gold | {"total": number + 0.5 + number % 2}
        samples = {"a": [gold], "b": [gold], "c": [misread]}
        yield {"id": f"r{number}", "group": f"r{number}", "answer": gold, "samples": samples}


def free_form(count):
    for row in sampled_rows("f", count):
        samples = {
            member: [COLOURS["ABC".index(letter)] for letter in letters]
            for member, letters in row["samples"].items()
        }
        yield {"id": row["id"], "question": row["question"], "answer": "red", "samples": samples}


def calibrate():
    Path("calibrated").mkdir()
    cusp("run static.toml --data questions.jsonl --out whole")
    cusp("calibrate whole --risk 0.5 --out calibrated/gate.json")
    cusp("calibrate whole --sets --out calibrated/sets.json")
    cusp("fit whole --calls 2 --out calibrated/fit.json")
    write("receipts.jsonl", receipts(60))
    cusp("score receipts.jsonl --schema schema.json --out all-fields")
    cusp("calibrate all-fields --risk 0.3 --out calibrated/fields-gate.json")
    write("free.jsonl", free_form(60))
    cusp("score free.jsonl --out all-free")
    cusp("calibrate all-free --risk 0.5 --out calibrated/free-form-gate.json")


def record_runs():
    few = "--data questions.jsonl --limit 2"
    cusp(f"run static.toml {few} --set cache=draws --out static")
    write("labels.jsonl", [{"id": "q1", "answer": "B", "subject": "art"}])
    cusp("label static labels.jsonl")
    cusp(f"run weighted.toml {few} --out weighted")
    cusp("run trajectory.toml --data questions.jsonl --limit 4 --out trajectory")
    cusp("counterfactuals trajectory")
    cusp("replay trajectory --set normalize=options --out replayed")
    gate = "--set gate.file=calibrated/gate.json"
    cusp(f"run static.toml --data questions.jsonl --limit 4 {gate} --out gated")
    cusp(f"run static.toml {few} --fit calibrated/fit.json --out fitted")
    write("few.jsonl", sampled_rows("s", 3))
    cusp("score few.jsonl --out scored")
    write("few-receipts.jsonl", receipts(2))
    cusp("score few-receipts.jsonl --schema schema.json --out fields")
    graph = build_graph(Team("static.toml"), record="live")
    graph.invoke({"id": "q0", "question": "Which?", "choices": COLOURS, "images": ["red.png"]})


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    BACKENDS.register("scripted", scripted_model)
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        Path("schema.json").write_text(json.dumps(SCHEMA))
        calibrate()
        record_runs()
        assert len(open_run("live")) == 1
        for name in KEPT:
            shutil.copytree(name, out / name, ignore=shutil.ignore_patterns("*lock"))
