"""What a team pays: its draws on recorded answers, and its bill on stand-ins of two providers.

    python -m benchmarks.cost draws GPQA_FILE
    python -m benchmarks.cost bill GPQA_FILE CHECKOUT

GPQA_FILE has 80 answers of each of six reasoning models to each question. The stopping rule was
chosen on the questions at even places, so only those at odd places are used here.

`bill` runs a `--model` team of GPT and Claude on made-up photographs, under this copy of the
package and under CHECKOUT. The stand-ins replay two of the models' answers, and charge as
`providers.py` says. They spend no tokens on reasoning, and their cache never misses.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.providers import CLAUDE, GPT, Providers, photograph
from cusp_agents import Team, ask
from cusp_agents.consensus.rounds import (
    Policy,
    has_drawn_enough,
    pool_rounds,
    wave_sizes,
    with_counts,
)
from cusp_agents.metrics import auroc
from cusp_agents.metrics.ranking import Floats
from cusp_agents.records import Draw, Opinion, Round, Sample
from cusp_agents.scenario import load_scenario
from cusp_agents.testing import ScriptedBackend

Row = dict[str, Any]
Answers = dict[str, list[str | None]]  # by model, the ten that it would give

LETTERS = ["A", "B", "C", "D"]
BLOCKS = 8  # of ten answers, in each model's 80
QUESTIONS = 30  # of a bill
RESAMPLES = 500
_SAMPLES = {letter: Sample(class_index=index) for index, letter in enumerate(LETTERS)}
_UNREAD = Sample(status="unreadable")
_SCENARIO = load_scenario(["openai:a"])
_HERE = Path(__file__).parents[1]


def pooled(answers: Answers, samples: int) -> Round:
    """Pool each model's first so many answers."""
    opinions = [
        Opinion(agent=name, samples=[_SAMPLES.get(each or "", _UNREAD) for each in given[:samples]])
        for name, given in answers.items()
    ]
    counted = [with_counts(opinion, len(LETTERS), Policy()) for opinion in opinions]
    round_ = Round(multiple_choice=True, classes=LETTERS, planned=[*answers], opinions=counted)
    return pool_rounds([round_], Policy())[0]


def stopped(answers: Answers) -> Round:
    """Pool wave after wave, until the rule of a `--model` team stops."""
    plan = _SCENARIO.plan.at(0)
    for samples in wave_sizes(_SCENARIO, plan):
        if has_drawn_enough(round_ := pooled(answers, samples), plan):
            break
    return round_


def outcome(round_: Round, gold: str) -> list[float]:
    """Give a round's draws, whether it is right, and its doubt."""
    draws = sum(len(opinion.samples) for opinion in round_.opinions)
    return [draws, round_.statement == gold, 1 - max(round_.pool, default=0)]


def draws_in_graph(answers: Answers) -> int:
    """Count the draws that a real team makes of these answers."""
    members = {
        name: ScriptedBackend([Draw(text=each or "?") for each in ["main", *given]])
        for name, given in answers.items()
    }
    trace = ask("Which?", choices=["w", "x", "y", "z"], scenario=Team.of(members))
    return trace.usage["subagent"].draws


def differences(found: Floats) -> list[float]:
    """Compare the two rules, as means over teams. `found` is by team, question, block and rule."""
    draws, right, doubt = np.moveaxis(found, -1, 0)
    areas = [
        [auroc(own[..., rule].ravel(), good[..., rule].ravel() == 0) for rule in (0, 1)]
        for own, good in zip(doubt, right, strict=True)
    ]
    adaptive, fixed = np.mean(areas, axis=0)
    gain = 100 * (right[..., 0].mean() - right[..., 1].mean())
    return [draws[..., 0].mean() / draws[..., 1].mean(), gain, adaptive - fixed]


def measure_draws(rows: list[Row]) -> None:
    """Print how adaptive draws compare with ten each, over every team of three."""
    teams = list(combinations(rows[0]["samples"], 3))
    found = np.empty((len(teams), len(rows), BLOCKS, 2, 3))
    for team, question, block in np.ndindex(*found.shape[:3]):
        row = rows[question]
        answers = {name: row["samples"][name][10 * block :][:10] for name in teams[team]}
        rounds = stopped(answers), pooled(answers, 10)
        found[team, question, block] = [outcome(each, row["answer"]) for each in rounds]
        is_checked = team == block == 0
        if is_checked and draws_in_graph(answers) != found[team, question, block, 0, 0]:
            raise SystemExit(f"a real team stops elsewhere on {row['id']}")
    chance = np.random.default_rng(0)
    resampled = [
        differences(found[:, chance.integers(len(rows), size=len(rows))]) for _ in range(RESAMPLES)
    ]
    intervals = np.percentile(resampled, [2.5, 97.5], axis=0).T
    by_team = np.array([differences(found[team : team + 1]) for team in range(len(teams))]).T
    print(f"{len(teams)} teams, {len(rows)} questions, {BLOCKS} sets of draws; against ten each:")
    names = ["share of the draws", "accuracy, in points", "AUROC of doubt"]
    for name, mean, (low, high), each in zip(
        names, differences(found), intervals, by_team, strict=True
    ):
        teams_range = f"teams {each.min():.3f} to {each.max():.3f}"
        print(f"  {name}: {mean:.3f} [{low:.3f}, {high:.3f}]; {teams_range}")


def write_questions(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """Write questions that each have a picture of their own."""
    lines = []
    for number in range(count):
        photograph(number, size).save(folder / f"{number}.jpg", quality=92)
        row = {"question": f"What does picture {number} show?", "image": f"{number}.jpg"}
        lines.append(json.dumps(row | {"choices": ["a lake", "a field", "a road", "a town"]}))
    (folder / "questions.jsonl").write_text("\n".join(lines))
    return folder / "questions.jsonl"


def served_run(rows: list[Row], data: Path, checkout: Path, *flags: str) -> Providers:
    """Run both providers' models with the package in `checkout`, and give their stand-in."""
    recorded = dict(zip((GPT, CLAUDE), rows[0]["samples"], strict=False))
    given: Counter[tuple[str, int]] = Counter()

    def answer(model: str, prompt: str) -> str:
        if not (found := re.search(r"picture (\d+)", prompt)):
            return "Answer: A"
        given[model, (number := int(found[1]))] += 1
        return f"Answer: {rows[number]['samples'][recorded[model]][given[model, number]]}"

    server = Providers(answer)
    server.latency = 0.05
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cusp_agents", "run", *flags, "--data", str(data)]
        command += ["--model", f"openai:{GPT}", "--model", f"anthropic:{CLAUDE}"]
        command += ["--set", f"subagents.*.url={server.url}", "--set", "in_flight=4"]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    server.stop()
    return server


def measure_bill(rows: list[Row], checkout: Path) -> None:
    """Print this copy's bill over that of `checkout`, and the requests for an easy question."""
    flex = ("--set", f"subagents.{GPT.replace('.', '-')}.options.service_tier=flex")
    for size in [(1280, 960), (512, 384)]:
        with TemporaryDirectory() as folder:
            data = write_questions(Path(folder), QUESTIONS, size)
            before = served_run(rows, data, checkout)
            total = sum(before.charged.values())
            print(
                f"{QUESTIONS} pictures of {size}: ${total:.3f}, {before.requests.total()} requests"
            )
            for name, flags in {"default": (), "flex": flex, "batch": ("--batch",)}.items():
                now = served_run(rows, data, _HERE, *flags)
                each = ", ".join(
                    f"{m} {now.charged[m] / before.charged[m]:.2f}" for m in now.charged
                )
                print(
                    f"  {name}: {sum(now.charged.values()) / total:.3f} of the bill ({each}), "
                    f"{now.requests.total()} requests, "
                    f"{now.uploaded / before.uploaded:.3f} of the bytes"
                )
    agreed = [{"samples": dict.fromkeys("ab", ["A"] * 80)}] * QUESTIONS
    with TemporaryDirectory() as folder:
        data = write_questions(Path(folder), QUESTIONS, (64, 48))
        before, now = (served_run(agreed, data, each, "selective") for each in (checkout, _HERE))
    old, new = (server.requests.total() / QUESTIONS for server in (before, now))
    print(f"selective, where two members agree: {new:.1f} requests a question, against {old:.1f}")


def main() -> None:
    """Run the measurement that the command line names."""
    if len(sys.argv) != {"draws": 3, "bill": 4}.get("".join(sys.argv[1:2])):
        raise SystemExit(__doc__)
    rows = [json.loads(line) for line in Path(sys.argv[2]).read_bytes().splitlines()][1::2]
    if sys.argv[1] == "draws":
        measure_draws(rows)
    else:
        measure_bill(rows, Path(sys.argv[3]))


if __name__ == "__main__":
    main()
