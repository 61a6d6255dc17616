"""How well the doubt of a claim finds the false ones.

    python -m benchmarks.claims coco DATA_DIR [--half tuning]
    python -m benchmarks.claims refchecker DATA_DIR [--nli ROWS]
    python -m benchmarks.claims vsr DATA_DIR
    python -m benchmarks.claims planted CACHE_DIR [--pictures 100] [--model embedded:NAME]

DATA_DIR holds claims/ and samples/. Intervals are 95%, by a bootstrap over questions.
`--nli` adds the local judge on the first ROWS questions, and uqlm's scorer if it is installed.
"""

import argparse
import asyncio
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy.stats import rankdata

from benchmarks.grading import half_of
from benchmarks.measuring import skip_uqlm_inits
from cusp_agents import Team, check
from cusp_agents.consensus.claims import round_from_replies
from cusp_agents.consensus.opinions import read_opinion
from cusp_agents.judges import Judge, create_judge, wrap_judge
from cusp_agents.judges.local import DEFAULT_MODEL
from cusp_agents.parts.claims import ClaimSupport
from cusp_agents.records import Claim

RESAMPLES = 1000
COLOURS = ("red", "green", "blue", "yellow", "purple", "black")
SHAPES = ("circle", "square", "triangle")


class Scores:
    """Labelled items of several questions, each with a score by every method."""

    def __init__(self) -> None:
        self.questions: list[str] = []
        self.wrong: list[bool] = []
        self.by_method: dict[str, list[float]] = defaultdict(list)

    def add(self, question: str, wrong: bool, scores: Mapping[str, float]) -> None:
        """Add one item."""
        self.questions.append(question)
        self.wrong.append(wrong)
        for method, score in scores.items():
            self.by_method[method].append(score)

    def report(self, title: str) -> None:
        """Print each method's AUROC, and how far the first is ahead of each other."""
        wrong, names = np.array(self.wrong), np.array(self.questions)
        groups = [np.flatnonzero(names == name) for name in dict.fromkeys(self.questions)]
        chance = np.random.default_rng(0)
        picks = chance.integers(0, len(groups), (RESAMPLES, len(groups)))
        rows = [np.arange(len(wrong)), *(np.concatenate([groups[n] for n in p]) for p in picks)]
        print(f"{title}: {len(groups)} questions, {len(wrong)} items, {wrong.sum()} wrong")
        first = None
        for method, scores in self.by_method.items():
            values = np.array(scores).round(9)
            found = np.array([auroc(values[each], wrong[each]) for each in rows])
            behind = "" if first is None else f"; the first gains {interval(first - found)}"
            print(f"  {method}: AUROC {interval(found)}{behind}", flush=True)
            first = found if first is None else first


def auroc(scores: Any, wrong: Any) -> float:
    """The chance that a wrong item scores above a right one."""
    bad, good = int(wrong.sum()), int((~wrong).sum())
    ranks = float(rankdata(scores)[wrong].sum())
    return (ranks - bad * (bad + 1) / 2) / (bad * good) if bad and good else float("nan")


def interval(values: Any) -> str:
    """Write the first value, with the middle 95% of the others."""
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return f"{values[0]:.3f} [{low:.3f}, {high:.3f}]"


def rows(path: Path) -> Iterator[dict[str, Any]]:
    """Read a file of JSON lines."""
    return map(json.loads, path.read_bytes().splitlines())


def coco(folder: Path, half: str, writer: str) -> None:
    """Check one model's first description against the eight others, with no model."""
    given, named = Scores(), Scores()
    for row in (row for row in rows(folder / "claims/coco.jsonl") if half_of(row["id"]) == half):
        reply, *own = row["samples"][writer]
        claims = check(reply, samples=row["samples"] | {writer: own}).claims
        starts = [0, *(gap.end() for gap in re.finditer(r"(?<=[.!?])\s+", reply)), len(reply)]
        for number in range(len(starts) - 1):
            doubts = [
                c.doubt or 0.0 for c in claims if starts[number] <= c.start < starts[number + 1]
            ]
            scores = {"its most doubtful claim": max(doubts, default=0.0), "its place": number}
            absent = [
                label["claim"]
                for label in row["claims"][writer][0]
                if label["sentence"] == number and label["wrong"]
            ]
            given.add(row["id"], bool(absent), scores)
            named.add(row["id"], any(absent), scores)
    given.report("Sentences, by the labels as given")
    named.report("Sentences, without the labels that name no object")


@cache
def uqlm_scorer() -> Any:
    """uqlm's scorer of claims, on our NLI model. It wants entailment as the last label."""
    skip_uqlm_inits("utils", "longform", "longform.luq")
    from uqlm.longform.luq.unit_response import UnitResponseScorer

    scorer = UnitResponseScorer(nli_model_name=DEFAULT_MODEL, device="cpu")
    scorer.nli.model.classifier.register_forward_hook(lambda _, __, logits: logits[:, [0, 2, 1]])
    return scorer


def uqlm_doubts(claims: list[str], others: list[str]) -> list[float]:
    """One less uqlm's mean entailment of each claim by the other replies."""
    found = uqlm_scorer().evaluate([claims], [others]).to_dict()
    return [1 - float(score) for score in found["entailment"][0]]


async def doubts_of(claims: list[str], samples: dict[str, Any], judge: Judge | None) -> list[float]:
    """The doubt of each of these statements, by its support in `samples`."""
    given = [Claim(text=text, start=0, end=0, opposite="") for text in claims]
    opinions = [read_opinion(name, texts) for name, texts in samples.items()]
    round_ = await round_from_replies("", given, opinions, judge=judge)
    return [part.team_answer.doubt or 0.0 for part in round_.fields.values()]


def refchecker(folder: Path, judged_rows: int) -> None:
    """Check the labelled claims of each model's reply against the six other replies."""
    every = list(rows(folder / "claims/refchecker.jsonl"))
    random.Random(0).shuffle(every)
    judge = wrap_judge(create_judge("nli")) if judged_rows else None
    by_words, judged = Scores(), Scores()
    for number, row in enumerate(every):
        for place, (writer, (labels,)) in enumerate(row["claims"].items()):
            claims = [label["claim"] for label in labels]
            others = {name: texts for name, texts in row["samples"].items() if name != writer}
            scores = {"words": asyncio.run(doubts_of(claims, others, None))}
            # With the judge, one writer for each question, in turn.
            is_judged = number < judged_rows and place == number % len(row["claims"]) and claims
            if is_judged:
                scores = {"words and nli": asyncio.run(doubts_of(claims, others, judge)), **scores}
            if is_judged and find_spec("uqlm"):
                scores["uqlm"] = uqlm_doubts(claims, [text for (text,) in others.values()])
            for index, label in enumerate(labels):
                own = {method: values[index] for method, values in scores.items()}
                by_words.add(row["id"], label["wrong"], {"words": own["words"]})
                if is_judged:
                    judged.add(row["id"], label["wrong"], own)
    by_words.report("Claims")
    if judged_rows:
        judged.report("Claims, with the local judge")


def vsr(folder: Path, repeats: int = 20) -> None:
    """Each model's plain answer is a claim. Ten recorded draws a member test it, in two ways."""
    own, team, chance = Scores(), Scores(), random.Random(0)

    def agreeing(draws: Mapping[str, str], letter: str, count: int) -> float:
        """The share of `count` draws, each on another variant, that give `letter`."""
        variants = chance.sample(list(draws.values()), count)
        return fmean(chance.choice(letters or "?") == letter for letters in variants)

    def doubts(row: dict[str, Any], members: Sequence[str], said: str) -> dict[str, float]:
        other = "B" if said == "A" else "A"
        both = []
        for member in members:
            holds = agreeing(row["variants"][member], said, 5)
            denied = agreeing(row["negated"][member], other, 5)
            opposite = ClaimSupport(true=1 - denied, false=denied)
            both.append(ClaimSupport(true=holds, false=1 - holds).tested_by(opposite).true)
        plain = [agreeing(row["variants"][m], said, 10) for m in members]
        return {"five and five on the opposite": 1 - fmean(both), "ten plain": 1 - fmean(plain)}

    for row in rows(folder / "samples/vsr.jsonl"):
        for model, said in row["plain"].items():
            for _ in range(repeats if said in ("A", "B") else 0):
                own.add(row["id"], said != row["answer"], doubts(row, [model], said))
                team.add(row["id"], said != row["answer"], doubts(row, list(row["plain"]), said))
    own.report(f"A model examines its own answer ({repeats} replays)")
    team.report(f"All five examine it ({repeats} replays)")


def drawn_picture(seed: int) -> tuple[Image.Image, list[str], str]:
    """Draw two shapes. Return the picture, their names, and the name of one that is absent."""
    chance = random.Random(seed)
    colours, shapes = chance.sample(COLOURS, 3), chance.sample(SHAPES, 3)
    picture = Image.new("RGB", (384, 384), "white")
    pen = ImageDraw.Draw(picture)
    for place in range(2):
        circle = (100 + 184 * place, chance.randint(90, 290), chance.randint(50, 80))
        if shapes[place] == "circle":
            pen.circle(circle[:2], circle[2], colours[place])
        else:
            pen.regular_polygon(circle, 4 if shapes[place] == "square" else 3, fill=colours[place])
    # The false claim has a new colour, a new shape, or one shape's colour on the other.
    colour, shape = chance.choice([(2, 0), (0, 2), (0, 1)])
    present = [f"{colours[place]} {shapes[place]}" for place in range(2)]
    return picture, present, f"{colours[colour]} {shapes[shape]}"


def planted(folder: Path, pictures: int, models: list[str]) -> None:
    """Have real models examine descriptions of drawn pictures. The cache makes it resumable."""
    settings = {"profile": "small", "cache": str(folder), "judge.kind": "exact"}
    team = Team(models, overrides=settings | {"protocol": [{"asks": "claims"}]})
    one_sided = team.changed({"protocol": [{"asks": "claims", "opposites": False}]})
    teams = {"with the opposite": team, "without it": one_sided}
    scores = Scores()
    for seed in range(pictures):
        picture, present, absent = drawn_picture(seed)
        things = random.Random(seed).sample([*present, absent], 3)
        reply = "The image shows a {}, a {} and a {}.".format(*things)
        found = {
            name: check(reply, "Describe the image.", picture, scenario=team).claims
            for name, team in teams.items()
        }
        for index, thing in enumerate(things):
            doubts = {name: claims[index].doubt or 0.0 for name, claims in found.items()}
            scores.add(str(seed), thing == absent, doubts)
        if (seed + 1) % 10 == 0 or seed + 1 == pictures:
            scores.report("Planted claims")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["coco", "refchecker", "vsr", "planted"])
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--writer", default="llava-1.5", help="whose COCO description is checked")
    parser.add_argument("--nli", type=int, default=0, metavar="ROWS")
    parser.add_argument("--pictures", type=int, default=100)
    parser.add_argument("--model", action="append", help="a member; repeat for each")
    arguments = parser.parse_args()
    if arguments.work == "coco":
        coco(arguments.folder, arguments.half, arguments.writer)
    elif arguments.work == "refchecker":
        refchecker(arguments.folder, arguments.nli)
    elif arguments.work == "vsr":
        vsr(arguments.folder)
    else:
        models = arguments.model or ["embedded:HuggingFaceTB/SmolVLM-500M-Instruct"]
        planted(arguments.folder, arguments.pictures, models)


if __name__ == "__main__":
    main()
