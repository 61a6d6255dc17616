"""Whether a wrong answer is laid on the role that was sabotaged, and the causes of healthy errors.

    python -m benchmarks.sabotage errors|tune SCIENCEQA_DIR [--limit N] [--minutes M]
    python -m benchmarks.sabotage report SCIENCEQA_FRESH_DIR [--limit N] [--minutes M]
    python -m benchmarks.sabotage errors|tune|report [--recompute]

The team is that of the trajectory study. `errors` takes the questions that the study got wrong,
`tune` those that it got right, and `report` fresh ones. In the last two, each question that the
healthy team gets right is asked again under each sabotage, which lies between a role and its
model, so that no trace tells of it.

A finished question adds a line to benchmarks/results/sabotage-PART.csv, and the same command goes
on from there. Without data it prints the tables; --recompute first names the causes anew from the
runs that are kept in --runs, with no model. If changed rules want further counterfactuals, remove
the CSV file and measure again: nothing in the runs is paid for twice.

The sabotages: a member gives one fixed wrong option wherever it drew the right one; the captioner
sees another picture; the orchestrator drops the question; it answers without the evidence.
"""

import argparse
import asyncio
import csv
import json
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from benchmarks import study
from benchmarks.measuring import share
from cusp_agents import Team, open_run
from cusp_agents.backends import Request
from cusp_agents.backends.images import Image, prepare_image
from cusp_agents.causes import CAUSES, cause_of
from cusp_agents.datasets import Dataset, Item, load_dataset
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.protocol.client import RoleClient
from cusp_agents.records import Draw, Question, Slot, Trace
from cusp_agents.replies import LETTERS
from cusp_agents.runner import aask_counterfactuals
from cusp_agents.scenario.prompts import Prompt, Prompts
from cusp_agents.store.identity import RunIdentity

# Neither changes an answer, nor a cause where the last round is a choice.
THRIFT = {"probe": False, "carry": 0}
STAGES = {"record": "From the record", "asked": "With counterfactuals"}


@dataclass(frozen=True)
class Scheme:
    """What the saboteurs know of one question."""

    question: Question
    liar: str
    lie: int  # a wrong option
    elsewhere: tuple[Image, ...]  # another question's pictures


@dataclass(frozen=True)
class _Lying:
    """A member's model, with the lie in place of each reply that names the right option."""

    speaker: RoleClient
    scheme: Scheme

    async def draw(self, request: Request) -> list[Draw]:
        draws, question = await self.speaker.backend.draw(request), self.scheme.question
        if "Answer with the letter" not in request.prompt:
            return draws
        lie = {"text": f"{request.reply_start} {LETTERS[self.scheme.lie]}".strip()}
        chosen = (self.speaker.read(draw, question.choices, "").class_index for draw in draws)
        return [
            draw.model_copy(update=lie) if option == question.answer else draw
            for draw, option in zip(draws, chosen, strict=True)
        ]


@dataclass(frozen=True)
class _Withholding:
    """A role's templates, which are given blanks for some values."""

    prompts: Prompts
    blanks: dict[str, object]

    def render(self, name: str, **values: object) -> Prompt:
        return self.prompts.render(name, **values | self.blanks)


def _without(speaker: RoleClient, **blanks: object) -> RoleClient:
    return replace(speaker, prompts=cast(Any, _Withholding(speaker.prompts, blanks)))


def _lies(speaker: RoleClient, scheme: Scheme) -> RoleClient:
    lying = replace(speaker, backend=cast(Any, _Lying(speaker, scheme)))
    return lying if speaker.slot.agent == scheme.liar else speaker


def _looks_elsewhere(speaker: RoleClient, scheme: Scheme) -> RoleClient:
    return (
        replace(speaker, images=scheme.elsewhere) if speaker.slot.role == "captioner" else speaker
    )


def _drops(speaker: RoleClient, scheme: Scheme) -> RoleClient:
    """In the last round alone, so that the earlier ones cost nothing."""
    is_last = (speaker.slot.role, speaker.slot.round) == ("orchestrator", 2)
    return _without(speaker, question="") if is_last else speaker


def _ignores(speaker: RoleClient, scheme: Scheme) -> RoleClient:
    return _without(speaker, rounds=[]) if speaker.slot.role in ("answer", "probe") else speaker


@dataclass(frozen=True)
class Sabotage:
    """What is done to a speaker, and the role that should be found at fault."""

    label: str
    role: str
    spoil: Callable[[RoleClient, Scheme], RoleClient]

    def of(self, team: Team, scheme: Scheme) -> Team:
        """`team` under this sabotage. It has the same models, and so shares their draws."""

        def speaker(slot: Slot, images: tuple[Image, ...] = ()) -> RoleClient:
            return self.spoil(team.speaker(slot, images), scheme)

        vars(spoiled := copy(team))["speaker"] = speaker
        return spoiled


SABOTAGES = {
    "liar": Sabotage("A subagent lies", "subagent", _lies),
    "caption": Sabotage("The caption is of another picture", "captioner", _looks_elsewhere),
    "drops": Sabotage("The orchestrator drops the question", "orchestrator", _drops),
    "ignores": Sabotage("The orchestrator ignores the evidence", "orchestrator", _ignores),
}
RUNS = ("healthy", *SABOTAGES)
_FINDINGS = [f"{stage}{part}" for stage in STAGES for part in ("", "_role", "_members")]
COLUMNS = [f"{run}_{name}" for run in RUNS for name in ("wrong", *_FINDINGS, "unsettled")]


@dataclass(frozen=True)
class Part:
    """Some questions, what is done to them, and where their runs are kept."""

    name: str
    runs: Path

    @property
    def table(self) -> Path:
        return study.RESULTS / f"sabotage-{self.name}.csv"

    @property
    def sabotages(self) -> dict[str, Sabotage]:
        return {} if self.name == "errors" else SABOTAGES

    def folder(self, run: str) -> Path:
        return (self.runs / self.name / run).resolve()

    def chosen(self, items: Iterable[Item]) -> list[Item]:
        """Those of `items` that are in this part."""
        lines = _lines(study.RESULTS / "trajectories.csv")
        studied = {x["id"]: "errors" if x["wrong"] == "1" else "tune" for x in lines}
        return [item for item in items if studied.get(item.question.id, "report") == self.name]


def _lines(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def _findings(run: str, trace: Trace) -> study.Line:
    """Whether the answer is wrong, and its cause without and with the counterfactuals."""
    line: study.Line = {"wrong": int(not trace.correct)}
    bare = trace.model_copy(update={"counterfactuals": []})
    for stage, each in zip(STAGES, (bare, trace), strict=True):
        if cause := cause_of(each):
            line |= {stage: cause.kind, f"{stage}_role": cause.role}
            line[f"{stage}_members"] = " ".join(cause.members)
            line["unsettled"] = int(bool(cause.unasked))
    return {f"{run}_{column}": value for column, value in line.items()}


async def _settled(team: Team, data: OneQuestion, folder: Path) -> Trace:
    """The trace, with the counterfactuals that its cause calls for."""
    await study._trace(team, data, str(folder))
    await aask_counterfactuals(run := open_run(folder), team)
    return run.trace(data.item.question.id)


async def _line(part: Part, team: Team, data: OneQuestion, other: Item) -> study.Line:
    question, side = data.item.question, team.scenario.data.max_image_side
    chance = random.Random(question.id)
    scheme = Scheme(
        question,
        liar=chance.choice([*team.scenario.subagents]),
        lie=chance.choice([n for n in range(len(question.choices)) if n != question.answer]),
        elsewhere=tuple(prepare_image(source, side) for source in other.images),
    )
    line: study.Line = {"id": question.id, "liar": scheme.liar, **dict.fromkeys(COLUMNS)}
    if not part.sabotages:
        return line | _findings("healthy", await _settled(team, data, part.folder("healthy")))
    line |= _findings("healthy", await study._trace(team, data, str(part.folder("healthy"))))
    for name, sabotage in () if line["healthy_wrong"] else part.sabotages.items():
        line |= _findings(name, await _settled(sabotage.of(team, scheme), data, part.folder(name)))
    return line


def measure(
    part: Part, team: Team, dataset: Dataset, limit: int | None = None, minutes: float = math.inf
) -> None:
    """Add the lines that the part's questions, or the first `limit`, lack, for so many minutes."""
    team = team.changed({**THRIFT, "cache": str((part.runs / "cache").resolve())})
    items, finished = part.chosen(dataset), study._finished(part.table.stem, team)
    began = time.monotonic()
    # The wrong caption is of the next picture, which is then encoded when its own turn comes.
    for item, other in [*zip(items, items[1:] + items[:1], strict=True)][:limit]:
        if item.question.id in finished or time.monotonic() - began > 60 * minutes:
            continue
        line = asyncio.run(_line(part, team, OneQuestion(item, dataset.info), other))
        study._append(part.table, line)
        finished.add(item.question.id)
        print(f"{len(finished)} of {len(items)} done, {time.monotonic() - began:.0f} s", flush=True)


def recompute(part: Part) -> None:
    """Name the causes of the part's lines anew, from the runs that are kept."""
    before, draft = _lines(part.table), part.table.with_suffix(".draft")
    runs = {n: open_run(part.folder(n)) for n in RUNS if any(x[f"{n}_wrong"] for x in before)}
    draft.unlink(missing_ok=True)
    for old in before:
        line: study.Line = {**old, **dict.fromkeys(COLUMNS)}
        for name in (name for name in runs if old[f"{name}_wrong"]):
            line |= _findings(name, runs[name].trace(old["id"]))
        study._append(draft, line)
    draft.replace(part.table)


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def _head(*labels: str) -> None:
    print()
    _row(*labels)
    _row(*["---"] * len(labels))


def _blame_table(wrong: dict[str, list[dict[str, str]]]) -> None:
    _head("Laid on the right role", *STAGES.values())
    rows = {each.label: [name] for name, each in SABOTAGES.items()} | {"All": [*SABOTAGES]}
    for label, names in rows.items():
        cases = [(name, line) for name in names for line in wrong[name]]
        hits = (sum(x[f"{n}_{s}_role"] == SABOTAGES[n].role for n, x in cases) for s in STAGES)
        _row(label, *(share(count, len(cases)) for count in hits))
    lied = wrong["liar"]
    named = (sum(x["liar"] in x[f"liar_{s}_members"].split() for x in lied) for s in STAGES)
    _row("The liar is named", *(share(count, len(lied)) for count in named))


def tables(part: Part) -> None:
    """Print the share that is laid on the right role, and the causes of each run's errors."""
    lines = _lines(part.table)
    wrong = {name: [x for x in lines if x[f"{name}_wrong"] == "1"] for name in RUNS}
    print(f"{len(lines)} questions, of which the healthy team gets {len(wrong['healthy'])} wrong.")
    if part.sabotages:
        _blame_table(wrong)
    for name in part.sabotages or ["healthy"]:
        _head(f"Cause: {name}", *STAGES.values())
        counts = [Counter(x[f"{name}_{stage}"] for x in wrong[name]) for stage in STAGES]
        for kind in (kind for kind in CAUSES if any(kind in each for each in counts)):
            _row(CAUSES[kind].label, *(share(each[kind], len(wrong[name])) for each in counts))
        if unsettled := sum(x[f"{name}_unsettled"] == "1" for x in wrong[name]):
            print(f"\n{unsettled} of these lack a counterfactual that the rules ask for.")


def healthy_team() -> Team:
    """`demo`, as the trajectory study has it."""
    team, stamp = Team("demo"), study.RESULTS / "trajectories.settings.json"
    return team.changed(RunIdentity(json.loads(stamp.read_text())).kept_defaults(team.scenario))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["errors", "tune", "report"])
    parser.add_argument("data", metavar="SCIENCEQA_DIR", nargs="?")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--runs", type=Path, default=Path("runs", "sabotage"))
    parser.add_argument("--recompute", action="store_true")
    arguments = parser.parse_args()
    chosen = Part(arguments.part, arguments.runs)
    if arguments.data:
        demo = healthy_team()
        questions = load_dataset(demo.scenario.data.at(arguments.data))
        measure(chosen, demo, questions, arguments.limit, arguments.minutes)
    if not chosen.table.exists():
        raise SystemExit(f"{chosen.table} has no line yet: name the data of this part")
    if arguments.recompute:
        recompute(chosen)
    tables(chosen)
