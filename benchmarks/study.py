"""The paper's two studies, on the embedded models.

    python -m benchmarks.study static|trajectories SCIENCEQA_DIR [--limit N]

Each finished question adds a line to benchmarks/results/NAME.csv, which holds scores and no text,
and the same command goes on from there. The runs themselves are kept under runs/.
`python -m benchmarks.tables` makes the tables from the CSV files.
"""

import argparse
import asyncio
import csv
import json
from pathlib import Path

from cusp_agents import Team
from cusp_agents.datasets import load_dataset
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.gate.calibration import RECOMMENDED
from cusp_agents.gate.policy import gate_identity
from cusp_agents.graph.orchestrator import answer_from
from cusp_agents.graph.state import TeamState
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Trace
from cusp_agents.runner import Observer
from cusp_agents.runner.recording import Recorder
from cusp_agents.runner.solving import LocalSolver
from cusp_agents.scenario.identity import differences
from cusp_agents.signals import signal_values

RESULTS = Path(__file__).with_name("results")
SIZES = {"static": 400, "trajectories": 100}
# Under "separate" the orchestrator is told the main responses alone, so samples would be wasted.
ABLATION = {"hand_back": "separate", "samples": 1, "judge": {"kind": "exact"}}

Line = dict[str, object]


async def _trace(team: Team, data: OneQuestion, name: str) -> Trace:
    recorder = Recorder(team, LocalSolver(team), Observer(), retry_failed=True)
    return (await recorder.record(data, Path("runs", name))).trace(data.item.question.id)


def _signals(trace: Trace) -> Line:
    values = signal_values(trace)
    return {
        "id": trace.question.id,
        "wrong": int(not trace.correct),
        "uncertainty": values["uncertainty"],
        "best": values[RECOMMENDED[0]],
        **values,
        "options": len(trace.question.choices),
    }


async def _static(team: Team, data: OneQuestion) -> Line:
    trace = await _trace(team, data, "study-static")
    opinions, gold = trace.rounds[0].opinions, trace.question.answer
    pooled = pool_counts([opinion.mass for opinion in opinions])
    answers = {"vote": pooled.vote_winner, "naive": pooled.naive_winner}
    answers |= dict(zip((o.agent for o in opinions), pooled.model_winners, strict=True))
    return _signals(trace) | {f"wrong_{name}": int(top != gold) for name, top in answers.items()}


async def _trajectory(team: Team, data: OneQuestion) -> Line:
    trace = await _trace(team, data, "study-trajectories")
    separate = await _trace(Team("demo", overrides=ABLATION), data, "study-ablation")
    line, gold = _signals(trace), trace.question.answer
    for index in range(team.scenario.rounds):
        for name, rounds in {"r": trace.rounds, "separate_r": separate.rounds}.items():
            probe = rounds[index].probe if index < len(rounds) else None
            line[f"wrong_{name}{index}"] = int(not (probe and probe.correct))
        scores = trace.rounds[index].scores if index < len(trace.rounds) else None
        line[f"uncertainty_r{index}"] = scores and scores.uncertainty
        line[f"classes_r{index}"] = scores and scores.classes
    for name, caption in {"caption": trace.caption, "blind": None}.items():
        state = TeamState(asked=trace.question.model_dump(), caption=caption)
        line[f"wrong_{name}"] = int((await answer_from(team, state, [], "answer")).choice != gold)
    return line


def _finished(name: str, team: Team) -> set[str]:
    """The ids in the CSV file, which must have been made with these settings."""
    table, stamp = RESULTS / f"{name}.csv", RESULTS / f"{name}.settings.json"
    settings = gate_identity(team.scenario, team.prompts.hashes)
    if not table.exists():
        RESULTS.mkdir(exist_ok=True)
        stamp.write_text(json.dumps(settings, indent=2) + "\n")
        return set()
    if changed := differences(json.loads(stamp.read_text()), settings):
        raise SystemExit(f"{table} was made with other settings ({changed}): remove it and runs/")
    with table.open(newline="") as file:
        return {row["id"] for row in csv.DictReader(file)}


def study(name: str, path: str, limit: int) -> None:
    """Add the lines that the first `limit` questions lack."""
    team = Team("scienceqa") if name == "static" else Team("demo", overrides={"carry": 3})
    dataset = load_dataset(team.scenario.data.at(path), limit)
    finished = _finished(name, team)
    for item in dataset:
        if item.question.id in finished:
            continue
        step = _static if name == "static" else _trajectory
        line = asyncio.run(step(team, OneQuestion(item, dataset.info)))
        with (RESULTS / f"{name}.csv").open("a", newline="") as file:
            writer = csv.DictWriter(file, list(line), lineterminator="\n")
            if not finished:
                writer.writeheader()
            writer.writerow(
                {k: round(v, 9) if isinstance(v, float) else v for k, v in line.items()}
            )
        finished.add(item.question.id)
        print(f"{len(finished)} of {limit} done", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(SIZES))
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    study(arguments.name, arguments.data, arguments.limit or SIZES[arguments.name])
