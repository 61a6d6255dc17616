"""How often `calibrate` certifies a gate whose true error passes its risk.

    python -m benchmarks.certificates                       a simulated team, with faults and copies
    python -m benchmarks.certificates ../shared/data/logits/*.jsonl     files of `cusp score`

A trial calibrates on some independent groups of a population, whose error is taken for the truth.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from cusp_agents import Gate, Plan, Run, Trace, calibrate, open_run
from cusp_agents.calibration.certify import Share
from cusp_agents.cli.calibrate import share_text
from cusp_agents.records import Manifest
from cusp_agents.scoring import SamplesFile, score_samples
from cusp_agents.store import Summary
from cusp_agents.store.independence import independent_groups
from tests.calibration.simulated import draws, struck, traces_of

TRIALS, RISK = 200, 0.1


class HeldRun(Run):
    """A run in memory, so that a trial costs no reading."""

    plan = Plan.of({"kind": "static"})

    def __init__(self, traces: list[Trace]) -> None:
        self.path, self.manifest = Path("simulated"), Manifest(kind="static")
        self.held = {trace.question.id: trace for trace in traces}
        self.listed = [
            Summary(id=item, position=0, offset=0, length=0, correct=trace.correct)
            for item, trace in self.held.items()
        ]

    def summaries(self) -> list[Summary]:
        return self.listed

    def read(self, summary: Summary) -> Trace:
        return self.held[summary.id]


def gates(traces: list[Trace], size: int | None = None) -> Iterator[Gate | None]:
    """Each trial's gate, from `size` of the groups, or else from half of them."""
    run, members = HeldRun(traces), defaultdict(list)
    groups = independent_groups(run)
    for summary in run.listed:
        members[groups[summary.id]].append(summary)
    rows, random = list(members.values()), np.random.default_rng(0)
    print(f"{len(traces):,} rows in {len(rows):,} groups")
    with patch(
        "cusp_agents.calibration.questions.independent_groups", lambda _: groups
    ):  # found once
        for seed in range(TRIALS):
            chosen = random.permutation(len(rows))[: size or len(rows) // 2]
            run.listed = [summary for index in chosen for summary in rows[index]]
            yield calibrate(run, RISK, seed=seed).gate


def report(label: str, found: list[Gate | None], population: list[Trace]) -> None:
    """Print the false certificates and the mean coverage of these gates on `population`."""
    wrong = np.array([not trace.correct for trace in population])
    scores, false, coverage = {}, 0, []
    for gate in filter(None, found):
        if (key := repr(gate.lineups)) not in scores:
            seen = (None if gate.outside(trace) else gate.assess(trace) for trace in population)
            scores[key] = np.array([each[0] if each else np.inf for each in seen])
        accepted = scores[key] <= gate.threshold
        false += int(wrong[accepted].sum() > RISK * accepted.sum())
        coverage.append(accepted.mean())
    print(
        f"  {label}: false {share_text(Share.of(false, len(found)))}; {len(coverage)} certified, "
        f"mean coverage {np.mean(coverage or [0]):.1%}",
        flush=True,
    )


def simulated() -> None:
    """Calibrations of 250 questions, each gate tried under each fault."""
    random = np.random.default_rng(0)
    given = draws(random, 2500)
    faults = ("no fault", "1% of draws", "two down", "one sample")
    uses = {fault: traces_of(struck(given, random, fault)) for fault in faults}
    for copies, fault in [(1, None), (5, None), (20, None), (1, "two down"), (1, "one sample")]:
        print(f"{copies} copies; in 30% of the calibration: {fault}", end="; ")
        found = list(gates(traces_of(struck(given, random, fault, 0.3), copies), 250))
        for use, population in uses.items():
            report(use, found, population)


async def recorded(path: str) -> None:
    """Calibrations on half of a file's groups."""
    with TemporaryDirectory() as folder:
        async for _ in score_samples(SamplesFile(path), folder):
            pass
        traces = list(open_run(folder))
    report(Path(path).name, list(gates(traces)), traces)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        asyncio.run(recorded(name))
    if not sys.argv[1:]:
        simulated()
