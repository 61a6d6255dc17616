"""How soon `drift` names a changed member, and how often it raises a false alarm.

    python -m benchmarks.drift ../shared/data/documents

Each trial shuffles the catalogue cards of `cards_history.jsonl`. The first half gets each model's
last reply of 2025, and the second half its reply of January 2026. No label and no gate is used.
"""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cusp_agents import drift
from cusp_agents.calibration import changes
from cusp_agents.calibration.shares import Share
from cusp_agents.cli.calibrate import share_text
from cusp_agents.scoring import SamplesFile, ScoreSettings, score_samples

STEADY = ["gpt-4.1", "claude-sonnet-4-20250514"]
TEAMS = [
    ["pixtral-large-2411"],
    ["mistral-medium-2508"],
    ["pixtral-large-2411", "mistral-medium-2508"],
]
TRIALS, ALPHA = 10, 0.05


def _watch(
    cards: list[dict[str, Any]], team: list[str], change: int, schema: Path
) -> dict[str, int]:
    """Return how many cards after the `change` each named member was found."""
    with TemporaryDirectory() as folder:
        file, run = Path(folder, "cards.jsonl"), Path(folder, "run")
        with file.open("w") as lines:
            for number, card in enumerate(cards):
                replies = {
                    name: [card["samples"][name][-1 if number >= change else -2]] for name in team
                }
                print(json.dumps({"id": number, "samples": replies}), file=lines)

        async def score() -> None:
            source = SamplesFile(file, ScoreSettings(output_schema=str(schema)))
            async for _ in score_samples(source, run):
                pass

        asyncio.run(score())
        alarms = drift(None, run, ALPHA).alarms
    return {each.name: int(each.found) + 1 - change for each in alarms if each.kind == "member"}


def real_changes(folder: Path) -> None:
    """Print the delay in each trial, and how many steady members were named."""
    lines = (folder / "cards_history.jsonl").read_text().splitlines()
    cards, random = [json.loads(line) for line in lines], np.random.default_rng(0)
    for changed in TEAMS:
        found = []
        for _ in range(TRIALS):
            shuffled = [cards[place] for place in random.permutation(len(cards))]
            found.append(
                _watch(shuffled, STEADY + changed, len(cards) // 2, folder / "cards.schema.json")
            )
        others = sum(name in STEADY for named in found for name in named)
        delays = {name: [named.get(name) for named in found] for name in changed}
        print(f"Cards until named: {delays}; steady members named: {others}", flush=True)


def false_alarms(runs: int = 2000, questions: int = 2000) -> None:
    """Print how many healthy runs ever raise an alarm, when checked after every question."""
    random, alarms = np.random.default_rng(0), 0
    for _ in range(runs):
        ranks = random.random((4, questions))  # of the scores, and of three members
        losses = (random.random(questions) < 0.1).astype(float)  # at the very risk promised
        tests = [
            (changes.against_uniform(ranks[0], 1 - ranks[0]), changes.SHARES["scores"]),
            (changes.against_risk(losses, 0.1), changes.SHARES["guarantee"]),
            *((changes.against_uniform(each), changes.SHARES["member"] / 3) for each in ranks[1:]),
        ]
        alarms += any(evidence.alarm(ALPHA * share) for evidence, share in tests)
    print(f"Healthy runs with an alarm: {share_text(Share.of(alarms, runs))}")


if __name__ == "__main__":
    false_alarms()
    for name in sys.argv[1:]:
        real_changes(Path(name))
