"""Free-form and structured answers: how well each signal finds the wrong ones.

    python -m benchmarks.freeform tabmwp|receipts|mathvista DATA_DIR [--limit N]
    python -m benchmarks.freeform tables

As in `benchmarks.study`, each question adds its scores to benchmarks/results/NAME.csv, and the same
command goes on from there. `tabmwp` needs uqlm: pip install --no-deps uqlm.
"""

import argparse
import asyncio
import csv
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy

from benchmarks import study
from benchmarks.clustering import peer
from benchmarks.grading import rows
from benchmarks.receipts import Receipt, receipt
from benchmarks.tables import _cell, _table
from cusp_agents import Team
from cusp_agents.consensus import form_round
from cusp_agents.consensus.opinions import read_short_answer
from cusp_agents.datasets import Dataset, Item, load_dataset
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.metrics.bootstrap import RESAMPLES, Resamples, only, rank
from cusp_agents.parts.grading import graded
from cusp_agents.parts.scores import field_traces
from cusp_agents.records import Opinion, Question, Round, Trace
from cusp_agents.signals import signal_values
from cusp_agents.store.rows import RoundRow

TEAM = Path(__file__).with_suffix(".toml")
TUNING, REPORTED, RECEIPTS = 200, 300, 100
SIGNALS = {
    "doubt": "Doubt",
    "uncertainty": "U",
    "conflict": "D",
    "entropy_bits": "H in bits",
    "uqlm_entropy": "uqlm: semantic entropy",
    "uqlm_match": "uqlm: exact match",
}
_clusterer = cache(peer)


def _line(trace: Trace) -> study.Line:
    """The team's scores and grade, and each member's own entropy and grade."""
    values = signal_values(trace)
    line: study.Line = {"id": trace.question.id, "wrong": int(not trace.correct)}
    line["degraded"] = int(trace.health.degraded)
    line |= {name: values[name] for name in SIGNALS if name in values}
    round_ = RoundRow.of(trace, trace.rounds[0] if trace.rounds else Round(), static=True)
    for name, member in round_.members.items():
        mass = member.mass
        line[f"wrong_{name}"] = int(not (mass.any() and round_.right[mass.argmax()]))
        line[f"se_{name}"] = float(entropy(mass, base=2)) if mass.any() else None
    return line


def _uqlm(trace: Trace) -> study.Line:
    """uqlm's scores of the same short answers, all members' together, with the question."""
    claims = [s.claim for o in trace.rounds[0].opinions for s in o.samples if s.claim]
    if not claims or trace.answer is None:
        return {"uqlm_entropy": None, "uqlm_match": None}
    even = [1 / len(claims)] * len(claims)
    shares = _clusterer().evaluate(claims, trace.question.text, even)[2]
    mismatches = float(np.mean([claim != trace.answer.value for claim in claims]))
    return {"uqlm_entropy": float(entropy(shares, base=2)), "uqlm_match": mismatches}


def _asked(name: str, team: Team, data: Dataset, items: Iterator[Item]) -> Iterator[Trace]:
    done = {id.partition("/")[0] for id in study._finished(name, team)}
    for item in (item for item in items if item.question.id not in done):
        yield asyncio.run(study._trace(team, OneQuestion(item, data.info), f"study-{name}"))


def tabmwp(folder: Path, limit: int | None) -> Iterator[list[study.Line]]:
    """The free-form questions after the first 200 rows. No prompt holds a row's metadata."""
    data = load_dataset(folder / "tabmwp" / "questions.jsonl")
    free = (item for item in islice(data, TUNING, None) if not item.question.choices)
    for trace in _asked("tabmwp", Team(TEAM), data, islice(free, limit or REPORTED)):
        yield [_line(trace) | _uqlm(trace)]


def receipts(folder: Path, limit: int | None) -> Iterator[list[study.Line]]:
    """A line for each field."""
    team = Team(TEAM, overrides={"output_schema": Receipt, "samples": 4})
    data = load_dataset([*map(receipt, range(RECEIPTS))], answer_format="object")
    for trace in _asked("receipts", team, data, islice(data, limit)):
        yield [*map(_line, field_traces(trace).values())]


def mathvista(folder: Path, limit: int | None) -> Iterator[list[study.Line]]:
    """One recorded reply of each of 11 models, in the half on which the reader was not tuned."""
    (study.RESULTS / "mathvista.csv").unlink(missing_ok=True)  # it takes seconds
    every = rows(folder / "outputs" / "mathvista_testmini.jsonl", "held-out")
    for row in islice((row for row in every if not row.get("choices")), limit):
        given, text = {key: row[key] for key in ("unit", "precision")}, row["question"]
        question = Question(id=row["id"], text=text, answer=row["answer"], metadata=given)
        opinions = [
            Opinion(agent=model, samples=[read_short_answer(reply or "", text)])
            for model, reply in row["responses"].items()
        ]
        round_ = asyncio.run(form_round(opinions, context=text))
        trace = Trace(question=question, rounds=[round_], answer=round_.team_answer)
        yield [_line(graded(trace, question))]


STUDIES: dict[str, Callable[[Path, int | None], Iterator[list[study.Line]]]] = {
    each.__name__: each for each in (tabmwp, receipts, mathvista)
}


def report(file: Path) -> None:
    """Print a study's table. An answer that was never given is wrong, and in no AUROC."""
    with file.open(newline="") as lines:
        table: list[dict[str, Any]] = [*csv.DictReader(lines)]
    groups = [row.pop("id").partition("/")[0] for row in table]
    data = {key: np.array([float(row[key] or "nan") for row in table]) for key in table[0]}
    drawn = Resamples(len(table), RESAMPLES, 0, groups)
    members = [key.removeprefix("se_") for key in data if key.startswith("se_")]
    best = min(members, key=lambda name: data[f"wrong_{name}"].mean())
    judged = {label: (key, "wrong") for key, label in SIGNALS.items() if key in data}
    if np.nanmax(data[f"se_{best}"]):
        judged[f"{best} alone, by its semantic entropy"] = f"se_{best}", f"wrong_{best}"
    aurocs = {
        label: drawn.auroc(rank(data[key], only(1 - data[wrong], ~np.isnan(data[key]))))
        for label, (key, wrong) in judged.items()
    }
    print(f"{file.stem}: {len(table)} lines of {drawn.independent} questions, ", end="")
    print(f"{np.isnan(data['doubt']).sum()} unanswered, {data['degraded'].sum():.0f} degraded")
    for name, key in {"the pool": "wrong", **{name: f"wrong_{name}" for name in members}}.items():
        print(f"  accuracy of {name}: {_cell(drawn.mean(1 - data[key]), 'share')}")
    _table(
        ["Signal", "AUROC", "Doubt's gain over it"],
        [[label, _cell(own), _cell(aurocs["Doubt"] - own)] for label, own in aurocs.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*STUDIES, "tables"])
    parser.add_argument("data", type=Path, nargs="?", default=Path(), metavar="DATA_DIR")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    for name in STUDIES if arguments.name == "tables" else [arguments.name]:
        file = study.RESULTS / f"{name}.csv"
        for lines in (
            STUDIES[name](arguments.data, arguments.limit) if name == arguments.name else ()
        ):
            for line in lines:
                study._append(file, line)
                print(line["id"], "done", flush=True)
        if file.exists():
            report(file)


if __name__ == "__main__":
    main()
