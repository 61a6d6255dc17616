"""The paper's two studies, and those of `selective` and `examined`, on the embedded models.

    python -m benchmarks.study selective|static|trajectories|open|examined SCIENCEQA_DIR [--limit N]

Each finished question adds a line to benchmarks/results/NAME.csv, which holds scores and no text,
and the same command goes on from there. The runs themselves are kept under runs/.
`python -m benchmarks.tables` makes the tables from the CSV files.
"""

import argparse
import asyncio
import csv
import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from cusp_agents import Team, load_scenario
from cusp_agents.datasets import load_dataset
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.graph.roles import answer_from
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Trace
from cusp_agents.runner import Observer
from cusp_agents.runner.jobs import RunJob
from cusp_agents.signals import recommended, signal_values
from cusp_agents.store.identity import RunIdentity

RESULTS = Path(__file__).with_name("results")
# Under "separate" the orchestrator is told the main responses alone, so samples would be wasted.
ABLATION = {"hand_back": "separate", "samples": 1, "carry": 0, "judge": {"kind": "exact"}}
# The protocol of `examined`, on the models of `demo`.
EXAMINED = {"protocol": load_scenario("examined").protocol, "carry": 0}

Line = dict[str, object]


async def _trace(team: Team, data: OneQuestion, name: str) -> Trace:
    job = RunJob(team, data, Path("runs", name), retry_failed=True)
    return (await job.finish(Observer())).trace(data.item.question.id)


def _signals(trace: Trace) -> Line:
    values = signal_values(trace)
    return {
        "id": trace.question.id,
        "wrong": int(not trace.correct),
        "uncertainty": values["uncertainty"],
        "best": (best := recommended(trace)) and best[1],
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


async def _selective(team: Team, data: OneQuestion) -> Line:
    trace = await _trace(team, data, "study-selective")
    direct, gold = trace.rounds[0], trace.question.answer
    line = _signals(trace) | {"rounds": len(trace.rounds)}
    for name, shares in {
        "direct": direct.pool,
        **{o.agent: o.mass for o in direct.opinions},
    }.items():
        line[f"wrong_{name}"] = int(not any(shares) or shares.index(max(shares)) != gold)
        line[f"doubt_{name}"] = 1 - max(shares, default=0)
    return line


def _probes(trace: Trace, rounds: int, prefix: str) -> Line:
    probes = {round_.index: round_.probe for round_ in trace.rounds}
    return {
        f"wrong_{prefix}{index}": int(not ((probe := probes.get(index)) and probe.correct))
        for index in range(rounds)
    }


def _rounds(team: Team, trace: Trace) -> Line:
    line = _signals(trace) | _probes(trace, team.scenario.rounds, "r")
    for index in range(team.scenario.rounds):
        scores = trace.rounds[index].scores if index < len(trace.rounds) else None
        line[f"uncertainty_r{index}"] = scores and scores.uncertainty
        line[f"classes_r{index}"] = scores and scores.classes
    return line


async def _open_rounds(team: Team, data: OneQuestion, run: str) -> Line:
    return _rounds(team, await _trace(team, data, run))


async def _trajectory(team: Team, data: OneQuestion) -> Line:
    trace = await _trace(team, data, "study-trajectories")
    separate = await _trace(Team("demo", overrides=ABLATION), data, "study-ablation")
    line = _rounds(team, trace) | _probes(separate, team.scenario.rounds, "separate_r")
    for name, caption in {"caption": trace.caption, "blind": None}.items():
        answer = await answer_from(team, Trace(question=trace.question, caption=caption))
        line[f"wrong_{name}"] = int(answer.choice != trace.question.answer)
    return line


@dataclass(frozen=True)
class Study:
    """A scenario, how a question becomes a line, and which of the image questions are asked."""

    scenario: str
    line: Callable[[Team, OneQuestion], Coroutine[Any, Any, Line]]
    questions: range
    overrides: dict[str, object] = field(default_factory=dict)


# The first round of `second-look` is `selective`, so one run measures both.
# The prompts were chosen on the first and the last hundred questions of `scienceqa`, so
# `trajectories` asks others. `open` and `examined` ask those of `scienceqa_fresh`.
STUDIES = {
    "selective": Study("second-look", _selective, range(300)),
    "static": Study("scienceqa", _static, range(400)),
    "trajectories": Study("demo", _trajectory, range(100, 200)),
    "open": Study(
        "demo", partial(_open_rounds, run="study-open"), range(200), {"last_round": "open"}
    ),
    "examined": Study("demo", partial(_open_rounds, run="study-examined"), range(200), EXAMINED),
}


def _finished(name: str, team: Team) -> set[str]:
    """The ids in the CSV file, which must have been made with these settings."""
    table, stamp = RESULTS / f"{name}.csv", RESULTS / f"{name}.settings.json"
    now = RunIdentity.of(team.scenario, team.prompts.hashes).for_team_scores()
    if not table.exists():
        RESULTS.mkdir(exist_ok=True)
        stamp.write_text(json.dumps(now.settings, indent=2) + "\n")
        return set()
    if changed := RunIdentity(json.loads(stamp.read_text())).compare(now).setup:
        raise SystemExit(f"{table} was made with other settings ({changed}): remove it and runs/")
    with table.open(newline="") as file:
        return {row["id"] for row in csv.DictReader(file)}


def _append(table: Path, line: Line) -> None:
    """Add a line under the file's own columns, whichever signals have come or gone since."""
    with table.open("a+", newline="") as file:
        file.seek(0)
        columns = next(csv.reader([file.readline()]))
        writer = csv.DictWriter(
            file, columns or [*line], extrasaction="ignore", lineterminator="\n"
        )
        if not columns:
            writer.writeheader()
        writer.writerow({k: round(v, 9) if isinstance(v, float) else v for k, v in line.items()})


def study(name: str, path: str, limit: int | None = None) -> None:
    """Add the lines that the study's questions, or the first `limit` of them, lack."""
    plan = STUDIES[name]
    team, questions = Team(plan.scenario, overrides=plan.overrides), plan.questions[:limit]
    dataset = load_dataset(team.scenario.data.at(path), plan.questions.stop)
    if (stamp := RESULTS / f"{name}.settings.json").exists():
        team = team.changed(RunIdentity(json.loads(stamp.read_text())).kept_defaults(team.scenario))
    finished = _finished(name, team)
    for item in islice(dataset, questions.start, questions.stop):
        if item.question.id in finished:
            continue
        line = asyncio.run(plan.line(team, OneQuestion(item, dataset.info)))
        _append(RESULTS / f"{name}.csv", line)
        finished.add(item.question.id)
        print(f"{len(finished)} of {len(plan.questions)} done", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(STUDIES))
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    study(arguments.name, arguments.data, arguments.limit)
