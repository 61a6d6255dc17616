"""Checks before a run. Each role gets one tiny request, which is read as the run would read it."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from PIL import Image as Pillow
from PIL import ImageDraw

from cusp_agents.backends.findings import collect_findings
from cusp_agents.backends.images import prepare_image
from cusp_agents.cache.draws import DrawCache
from cusp_agents.cache.keys import trial_key
from cusp_agents.cache.store import CacheEntry
from cusp_agents.datasets import Dataset, load_dataset
from cusp_agents.datasets.loading import first_question
from cusp_agents.errors import (
    AccessDenied,
    CuspError,
    ModelMissing,
    NothingUsable,
    NoVision,
    ServerDown,
)
from cusp_agents.graph import Team
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.plans import RoundPlan
from cusp_agents.protocol import roles
from cusp_agents.protocol.client import ATTEMPTS
from cusp_agents.protocol.subagents import Task, draw_opinion, draw_probabilities, draw_samples
from cusp_agents.records import Answer, Opinion, Question, Record, Role, Sample, Slot, Trace

_ASKED = "What colour is the circle?"


@dataclass(frozen=True)
class Shape:
    """What a run's questions have."""

    images: bool = True
    choices: bool = True

    @classmethod
    def of(cls, dataset: Dataset) -> "Shape":
        """Find whether any question has an image, and whether the first has options."""
        first = next((item.question for item in dataset if not item.error), None)
        return cls(any(item.images for item in dataset), bool(first and first.choices))


@dataclass(frozen=True)
class Fault:
    """What went wrong in a trial. A run can start despite one that is not `fatal`."""

    cause: str
    fatal: bool


class _Trial:
    def __init__(self, team: Team, shape: Shape, attempt: int) -> None:
        picture = Pillow.new("RGB", (128, 128), "white")
        ImageDraw.Draw(picture).ellipse((24, 24, 104, 104), "red")
        self._team = team
        self._images = (prepare_image(picture),) if shape.images else ()
        choices = ["red", "green", "blue", "yellow"] if shape.choices else []
        question = Question(id=f"trial-{attempt}", text=_ASKED, choices=choices)
        self._trace = Trace(question=question, plan=team.plan)

    def _slot(self, role: Role, agent: str = "") -> Slot:
        return Slot(item=self._trace.question.id, role=role, agent=agent)

    async def _subagent(self, name: str, plan: RoundPlan) -> AsyncIterator[Sample]:
        spec, slot = self._team.member(name), self._slot("subagent", name)
        speaker, opinion = self._team.speaker(slot, self._images), Opinion(agent=name)
        if plan.asks == "claims":  # any member that can answer yes or no can be examined
            plan = RoundPlan(asks="question", opinions="auto")
        task = Task.of(plan, self._trace, _ASKED, speaker.prompts)
        method = task.method(spec)
        due = [(0, self._team.scenario.main_temperature)]
        if method == "auto":
            yield (await draw_opinion(speaker, spec, task, due, opinion)).main or Sample()
            return
        if method != "exact":
            yield (await draw_samples(speaker, spec, task, due, opinion)).main or Sample()
        if method == "sampled":
            return
        if main := (await draw_probabilities(speaker, task, opinion)).main:
            # Beside samples, probabilities are not needed for a score.
            lacking = main.status != "ok" and method == "both"
            yield main.model_copy(update={"status": "unreadable"}) if lacking else main

    async def replies(self, table: str) -> AsyncIterator[Sample | Answer]:
        """Ask for each kind of reply that the model of `table` has to give."""
        team, trace = self._team, self._trace
        kind, _, name = table.partition(".")
        kinds = {(r.asks, r.classes, r.opinions): r for r in team.plan.rounds if r.has(name)}
        if kind == "subagents":
            for plan in kinds.values():
                unrotated = plan.model_copy(update={"rotations": False})
                async for reply in self._subagent(name, unrotated):
                    yield reply
        elif kind == "captioner" and self._images:
            yield await roles.describe_scene(team.speaker(self._slot("captioner"), self._images))
        elif kind == "orchestrator":
            speaker = team.speaker(self._slot("orchestrator"))
            if any(each.asks == "instruction" for each in team.plan.rounds):
                yield await roles.write_instruction(speaker, trace, RoundPlan())
            if team.plan.answer_by == "orchestrator":
                yield await roles.write_answer(speaker, trace, exact=team.answers_exactly)
        elif kind == "gate":
            speaker = team.speaker(self._slot("escalation"), self._images)
            yield await roles.answer_directly(speaker, trace.question)
        elif kind == "judge" and table in team.backends:
            judge = LlmJudge(team.scenario.judge, team.backends[table], team.prompts.of(table))
            (found,) = await judge.entails([("The circle is red", "It is red")], _ASKED)
            yield Sample(status="failed" if found.entails is None else "ok", error=found.error)


async def try_role(team: Team, table: str, shape: Shape) -> Fault | None:
    """Try the model of `table`, and return its fault, if any. One bad draw is forgiven."""
    for attempt in range(ATTEMPTS):
        replies = _Trial(team, shape, attempt).replies(table)
        if not (bad := [reply async for reply in replies if reply.status != "ok"]):
            return None
    worst = min(bad, key=lambda reply: reply.status in ("unreadable", "refused"))
    said = f" in {worst.text[:80]!r}" if worst.text else ""
    remedy = (
        "raise its max_tokens" if worst.status == "cut_off" else "mend that, or change the model"
    )
    cause = f"{table} failed a trial request ({worst.error or worst.status}{said}): {remedy}"
    return Fault(cause, fatal=worst.status not in ("unreadable", "refused"))


async def _try_once(team: Team, table: str, shape: Shape, cache: DrawCache | None) -> str:
    """Try a model and return its warning, if any. A trial that the cache holds is not repeated."""
    model = cache and cache.fingerprints.get(team.backends[table].inner)
    key = trial_key(team.scenario, table, model or "", shape.images, shape.choices)
    if cache and model and (noted := await asyncio.to_thread(cache.store.get, [key])):
        return noted[key]
    fault = await try_role(team, table, shape)
    if fault and fault.fatal:
        if team.scenario.patience:
            raise NothingUsable(f"{fault.cause}; --set patience=0 goes on regardless")
        return fault.cause
    warning = fault.cause if fault else ""
    if cache and model:
        name = team.scenario.model_specs()[table].model
        await cache.put([CacheEntry(key, "trial", name, warning)])
    return warning


async def try_models(team: Team, shape: Shape, cache: DrawCache | None = None) -> list[str]:
    """Try each model that the scenario names. Return the warnings, or raise `NothingUsable`."""
    specs = team.scenario.model_specs()
    named = [t for t in team.tables() if t in specs and specs[t].backend != "python"]
    return [found for table in named if (found := await _try_once(team, table, shape, cache))]


Status = Literal["ok", "no server", "no model", "no vision", "no access", "failed"]

_STATUSES: dict[type[CuspError], Status] = {
    ServerDown: "no server",
    ModelMissing: "no model",
    NoVision: "no vision",
    AccessDenied: "no access",
}


class Check(Record):
    """What was found of one part of a scenario. A failure's `detail` ends with its remedy."""

    part: str
    status: Status = "ok"
    detail: str = ""
    warnings: list[str] = []


async def _check_model(team: Team, table: str, shape: Shape) -> Check:
    try:
        info = await team.describe(table, images=shape.images)
        with collect_findings() as found:
            fault = await try_role(team, table, shape)
    except CuspError as error:
        return Check(part=table, status=_STATUSES.get(type(error), "failed"), detail=str(error))
    if fault:
        return Check(part=table, status="failed", detail=fault.cause)
    warnings = [*info.warnings, *sorted(found.notes.difference(info.warnings))]
    server = " ".join(filter(None, [info.backend, info.server_version]))
    return Check(part=table, detail=f"{info.model} ({server})", warnings=warnings)


def _check_data(team: Team) -> tuple[Check, Shape]:
    try:
        dataset = load_dataset(team.scenario.data)
        first = first_question(dataset, team.scenario.data)
    except CuspError as error:
        return Check(part="data", status="failed", detail=str(error)), Shape()
    detail = f"{dataset.info.total:,} questions ({dataset.info.format}){first}"
    return Check(part="data", detail=detail, warnings=dataset.notes), Shape.of(dataset)


async def check_team(team: Team) -> list[Check]:
    """Check each of the team's models, and its data if it names any."""
    data, shape = _check_data(team) if team.scenario.data.path else (None, Shape())
    try:
        checks = [await _check_model(team, table, shape) for table in team.tables()]
    finally:
        await team.aclose()
    return [*checks, data] if data else checks
