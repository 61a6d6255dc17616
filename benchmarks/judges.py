"""Precision and recall of a judge for mutual entailment, on a seeded sample of SICK.

    python -m benchmarks.judges SICK.txt [--split TRAIN] [--pairs 1000] [KEY=VALUE ...]

The settings are those of a [judge] table, such as kind=nli threshold=0.5. Choose them on TRAIN.
"""

import argparse
import asyncio
import csv
import random
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import share
from cusp_agents.judges import Judge, create_judge
from cusp_agents.scenario import JudgeSpec
from cusp_agents.scenario.loading import parse_override, with_overrides


def sample(path: Path, split: str, size: int) -> list[tuple[str, str, bool]]:
    """Sentence pairs, and whether the crowd found that each entails the other."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["SemEval_set"] == split]
    random.Random(0).shuffle(rows)
    both = ("A_entails_B", "B_entails_A")
    return [
        (row["sentence_A"], row["sentence_B"], (row["entailment_AB"], row["entailment_BA"]) == both)
        for row in rows[:size]
    ]


async def equivalent(judge: Judge, pairs: list[tuple[str, str]]) -> tuple[list[bool], int]:
    """Whether each pair entails both ways, and how many verdicts failed."""
    forward = await judge.entails(pairs)
    backward = await judge.entails([(v.hypothesis, v.premise) for v in forward if v.entails])
    mutual = {(v.hypothesis, v.premise) for v in backward if v.entails}
    return [pair in mutual for pair in pairs], sum(v.entails is None for v in forward + backward)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--split", choices=["TRAIN", "TEST"], default="TEST")
    parser.add_argument("--pairs", type=int, default=1000)
    arguments = parser.parse_intermixed_args()
    table = with_overrides({"kind": "nli"}, dict(map(parse_override, arguments.settings)))
    judge = create_judge(JudgeSpec.model_validate(table))
    rows = sample(arguments.file, arguments.split, arguments.pairs)
    asyncio.run(judge.entails([("It is red.", "It is blue.")]))  # loads the model
    started = time.perf_counter()
    verdicts, failed = asyncio.run(equivalent(judge, [(a, b) for a, b, _ in rows]))
    seconds = time.perf_counter() - started
    said, true = np.array(verdicts), np.array([label for _, _, label in rows])
    drawn = np.random.default_rng(0).integers(0, len(rows), (2000, len(rows)))
    f1 = 2 * (said & true)[drawn].sum(1) / np.maximum(said[drawn].sum(1) + true[drawn].sum(1), 1)
    hits, (low, high) = int((said & true).sum()), np.percentile(f1, [2.5, 97.5])
    print(f"{judge.name}: {len(rows)} pairs, {failed} failed, {seconds / len(rows):.3f} s a pair")
    print(f"  precision {share(hits, int(said.sum()))}, recall {share(hits, int(true.sum()))}")
    print(f"  F1 {2 * hits / max(said.sum() + true.sum(), 1):.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
