"""Taking one question through the graph, into a trace."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

from langsmith import tracing_context

from cusp_agents import telemetry
from cusp_agents.backends.images import Image
from cusp_agents.graph import Team, build_graph, trace_of
from cusp_agents.graph.state import TeamInput
from cusp_agents.records import Event, ModelInfo, Question, Trace
from cusp_agents.replies.grading import graded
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


class Solver(Protocol):
    """Where questions are worked on: in this process, or on Ray."""

    @property
    def capacity(self) -> int:
        """How many questions to keep in flight."""

    async def check(self, *, images: bool) -> list[ModelInfo]:
        """Check the models before any work."""

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        """The question's trace. Each call goes to `sink` as it arrives."""

    async def aclose(self) -> None:
        """Release whatever is held."""


def _private() -> AbstractContextManager[Any]:
    """LangSmith's own variables, set for some other program, must not upload a run's prompts."""
    opted_in = os.environ.get("CUSP_LANGSMITH", "").lower() in ("1", "true")
    return nullcontext() if opted_in else tracing_context(enabled=False)


class LocalSolver:
    """Runs the team's graph in this process. The gold answer never enters the graph."""

    def __init__(self, team: Team, advanced: Callable[[Trace], None] | None = None) -> None:
        self.capacity = team.scenario.in_flight
        self._team = team
        self._graph = build_graph(team)
        self._advanced = advanced

    async def check(self, *, images: bool) -> list[ModelInfo]:
        return await self._team.check(images=images)

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        question, started = work.question, time.perf_counter()
        journal = Journal(question.id, work.past, sink, retry_failed=work.retry_failed)
        journal.images = {image.sha256: image for image in work.images}
        given = TeamInput(
            id=question.id,
            question=question.text,
            choices=question.choices,
            hint=question.hint,
            images=question.images,
        )
        name = self._team.scenario.name
        attributes = telemetry.workflow_attributes(name, question.id)
        with journal.opened(), _private(), telemetry.span(f"invoke_workflow {name}", attributes):
            async for state in self._graph.astream(given, stream_mode="values"):
                if self._advanced and state.get("asked"):
                    self._advanced(graded(trace_of(state), question))
        return graded(trace_of(state), question).model_copy(
            update={
                "position": work.position,
                "usage": journal.usage(self._team.prices),
                "seconds": time.perf_counter() - started,
            }
        )

    async def aclose(self) -> None:
        await self._team.aclose()
