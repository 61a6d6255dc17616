"""The results of the main commands on the scripted study, without their prose and timings.

After a change that is meant to alter one, `python -m tests.golden.outputs NAME...` writes it anew.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from cusp_agents import open_run
from cusp_agents.backends import BACKENDS
from tests.golden.study import SCENARIOS, cusp, scripted_model, write_inputs

FOLDER = Path(__file__).resolve().parent
RUNS = [*SCENARIOS, "scored"]
SCORED = ("answer", "correct", "uncertainty", "conflict", "doubt", "asked", "degraded")
TIMED_TABLES = ("cost", "usage")


def trace_figures(trace):
    rounds = [
        [round_.statement, round_.pool, round_.scores.uncertainty, round_.scores.conflict]
        for round_ in trace.rounds
    ]
    return [trace.answer.value, trace.correct, trace.answer.doubt, rounds]


def score_figures(printed):
    lines = [json.loads(line) for line in printed.splitlines()]
    return {line["id"]: [line[key] for key in SCORED] for line in lines[:30]}


def eval_figures(name):
    report = json.loads(cusp(f"eval {name} --json --no-plots --resamples 100"))
    return {
        f"{table['name']}/{row['name']}": {
            column: cell for column, cell in row["cells"].items() if not isinstance(cell, str)
        }
        for table in report["tables"]
        if table["name"] not in TIMED_TABLES
        for row in table["rows"]
    }


def fit_figures(flags):
    report = json.loads(cusp(f"fit scored --json {flags}"))
    fit = {key: report["fit"][key] for key in ("stages", "stop_at")}
    return fit | {"best_member": report["best_member"]} | report["expected"]


def calibrate_figures():
    report = json.loads(cusp("calibrate scored --risk 0.2 --json"))
    sets = json.loads(cusp("calibrate scored --sets --json"))
    return {
        "gate": {key: report["gate"][key] for key in ("signal", "threshold", "error_map")},
        "sets": {"threshold": sets["sets"]["threshold"], "team": sets["team"]},
    }


def outputs():
    """Run the study in the current folder, and give each result by the name of its file."""
    write_inputs()
    found = {"score": score_figures(cusp("score samples.jsonl --out scored --json"))}
    for name in SCENARIOS:
        cusp(f"run {name}.toml --data questions.jsonl --out {name}")
        found[f"run-{name}"] = {trace.question.id: trace_figures(trace) for trace in open_run(name)}
    for name in RUNS:
        found[f"eval-{name}"] = eval_figures(name)
    found["fit"] = fit_figures("")
    found["fit-cascade"] = fit_figures("--calls 1.5 --out cascade.json")
    found["score-cascade"] = score_figures(cusp("score later.jsonl --fit cascade.json --json"))
    found["calibrate"] = calibrate_figures()
    return found


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 5))


if __name__ == "__main__":
    BACKENDS.register("scripted", scripted_model)
    with TemporaryDirectory() as scratch, chdir(scratch):
        results = outputs()
    for name in sys.argv[1:] or results:
        lines = [f'"{key}": {json.dumps(rounded(row))}' for key, row in results[name].items()]
        (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
