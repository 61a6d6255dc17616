"""Taking one question through the graph, into a trace."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from langsmith import tracing_context

from cusp_agents import telemetry
from cusp_agents.backends.findings import collect_findings
from cusp_agents.backends.images import Image
from cusp_agents.cache import keys
from cusp_agents.cache.draws import DrawCache, using_cache
from cusp_agents.cache.store import Cache, CacheStore
from cusp_agents.errors import ScenarioError, ServerDown
from cusp_agents.graph import Team, graph_of, trace_of
from cusp_agents.graph.state import fields_of
from cusp_agents.judges.grading import grade_with_judge
from cusp_agents.parts.grading import graded
from cusp_agents.records import Event, ModelInfo, Question, Trace
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.preflight import Shape, try_models
from cusp_agents.store.journal import Journal

Sink = Callable[[Event], None]


@dataclass(frozen=True)
class Work:
    """A question, its prepared images, and the calls that are stored for it already."""

    question: Question
    images: tuple[Image, ...] = ()
    position: int = 0
    past: list[Event] = field(default_factory=list)
    retry_failed: bool = False
    bypass_cache: tuple[str, ...] = ()  # tables whose earlier replies are void


Solve = Callable[[Work, Sink | None], Awaitable[Trace]]


class Solver(Protocol):
    """Where questions are worked on: in this process, or on Ray."""

    @property
    def capacity(self) -> int:
        """How many questions to keep in flight."""

    async def check(self, *, images: bool) -> list[ModelInfo]:
        """Check the models before any work."""

    async def preflight(self, shape: Shape) -> list[str]:
        """Send each model one trial request, and give the warnings."""

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        """Return the question's trace. Each call goes to `sink` as it arrives."""

    async def aclose(self) -> None:
        """Release whatever is held."""


def untraced() -> AbstractContextManager[Any]:
    """Keep LangSmith's variables, set for some other program, from uploading a run's prompts."""
    opted_in = os.environ.get("CUSP_LANGSMITH", "").lower() in ("1", "true")
    return nullcontext() if opted_in else tracing_context(enabled=False)


async def _fingerprints(team: Team, *, outages: bool) -> dict[object, str]:
    """Hash each model for a `DrawCache`. With `outages`, one that is down is passed over."""
    found: dict[object, str | None] = {}
    code, specs = team.code, team.scenario.model_specs()
    for table, backend in team.backends.items():
        if table not in specs:
            target, given = team.function(table.partition(".")[2]), table in team.given
            found[backend.inner] = keys.function_fingerprint(code.get(table), target, given=given)
            continue
        with suppress(ServerDown) if outages else nullcontext():
            info = await team.describe(table, images=False)
            found[backend.inner] = keys.model_fingerprint(
                specs[table], info, code.get(table), team.given.get(table)
            )
    if team.judge is not None:
        known = await team.describe("judge", images=False) if "judge" in team.tables() else None
        name = team.judge.name
        found[name] = keys.judge_fingerprint(team.scenario.judge, name, known, code.get("judge"))
    return {part: digest for part, digest in found.items() if digest}


class LocalSolver:
    """Runs the team's graph in this process. The gold answer never enters the graph.

    `cache` stands in for the scenario's cache, where another process holds that.
    With `outages`, a subagent whose provider is down is left out, in place of stopping the work.
    """

    def __init__(
        self,
        team: Team,
        observer: Observer | None = None,
        cache: CacheStore | None = None,
        *,
        outages: bool = False,
    ) -> None:
        self.capacity = team.scenario.in_flight
        self._team = team
        self._graph = graph_of(team)
        # Partial traces are costly, so they are made only for an observer that looks at them.
        watching = observer is not None and type(observer).advanced is not Observer.advanced
        self._advanced = observer.advanced if observer and watching else None
        self._outages = outages
        self._store = cache or (Cache(team.scenario.cache) if team.scenario.cache else None)
        self._draw_cache: DrawCache | None = None

    async def _cache(self, bypass_cache: tuple[str, ...] = ()) -> DrawCache | None:
        if self._store is None:
            return None
        if self._draw_cache is None:
            fingerprints = await _fingerprints(self._team, outages=self._outages)
            self._draw_cache = self._draw_cache or DrawCache(self._store, fingerprints)
        return replace(self._draw_cache, bypass_cache=bypass_cache)

    async def check(self, *, images: bool) -> list[ModelInfo]:
        return await self._team.check(images=images, outages=self._outages)

    async def preflight(self, shape: Shape) -> list[str]:
        with untraced():
            return await try_models(self._team, shape, await self._cache())

    @contextmanager
    def _references(self, images: tuple[Image, ...]) -> Iterator[list[str]]:
        """Give what stands for the images in state. A user's graph is promised paths."""
        if self._team.scenario.graph is None:
            yield [image.sha256 for image in images]
            return
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{image.sha256}.png") for image in images]
            for path, image in zip(paths, images, strict=True):
                path.write_bytes(image.data)
            yield [str(path) for path in paths]

    async def _invoke(self, question: Question, images: list[str]) -> Trace:
        given = {"id": question.id, "question": question.text, "images": images}
        given |= {"choices": question.choices, "hint": question.hint}
        if question.reply:
            given["reply_to_check"] = question.reply
        asked = question.model_dump(include={"id", "text", "choices"})
        state: Mapping[str, Any] = {}
        with collect_findings() as found:  # a user's nodes may call the team's models too
            async for values in self._graph.astream(given, stream_mode="values"):
                state = {**fields_of(values), "asked": asked}
                if self._advanced:
                    self._advanced(graded(trace_of({"answer": None, **state}), question))
        trace = trace_of({**state, "asked": asked, "cusp_served": sorted(found.served)})
        if not (trace.rounds or trace.error or trace.answer):
            raise ScenarioError("the graph logged no round: its output needs CuspState's keys")
        return self._team.apply_gate(trace)  # a user's graph may have no gate node

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        question, started = work.question, time.perf_counter()
        journal = Journal(question.id, work.past, sink, retry_failed=work.retry_failed)
        # The cache may hold the very reply of the judge that could not be read.
        bypass = (*work.bypass_cache, "judge") if journal.retries_verdicts else work.bypass_cache
        cache = using_cache(await self._cache(bypass))
        journal.stops_at_outage = not self._outages
        name = self._team.scenario.name
        attributes = telemetry.workflow_attributes(name, question.id)
        span = telemetry.span(f"invoke_workflow {name}", attributes)
        with journal.opened(), cache, untraced(), span, self._references(work.images) as images:
            journal.images = dict(zip(images, work.images, strict=True))
            trace = await self._invoke(question, images)
            grader = self._team.judge if self._team.scenario.judge.grades else None
            trace = await grade_with_judge(trace, question, grader)
        return trace.model_copy(
            update={
                "position": work.position,
                "usage": journal.usage(self._team.prices),
                "seconds": time.perf_counter() - started,
            }
        )

    async def aclose(self) -> None:
        await self._team.aclose()
        if self._store is not None:
            self._store.close()
