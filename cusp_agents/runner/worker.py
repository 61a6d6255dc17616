"""A Ray actor's side of a run. It stores nothing: each call goes to the driver as it arrives."""

import asyncio
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass

from cusp_agents import errors
from cusp_agents.graph import Team
from cusp_agents.graph.team import Builder
from cusp_agents.records import Event, ModelInfo, Trace
from cusp_agents.runner.solving import LocalSolver, Work
from cusp_agents.runner.trial import Shape
from cusp_agents.scenario import Scenario
from cusp_agents.store.cache import Shelf


@dataclass(frozen=True)
class Failure:
    """One of our errors as plain data: its causes, such as openai's errors, cannot be pickled."""

    kind: str
    message: str

    @classmethod
    def of(cls, error: errors.CuspError) -> "Failure":
        kind = errors.InputError if isinstance(error, errors.MissingExtra) else type(error)
        return cls(kind.__name__, str(error))

    def error(self) -> errors.CuspError:
        """The error again, to be raised on the driver."""
        kind: type[errors.CuspError] = getattr(errors, self.kind, errors.CuspError)
        return kind(f"on a Ray worker: {self.message}")


class Worker:
    """Works on the questions that it is sent, with a team of its own."""

    def __init__(
        self,
        scenario: Scenario,
        prompts: dict[str, str],
        neighbours: int,
        graph: Builder | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        # Ray gives an actor that reserves no CPU a single thread.
        os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // neighbours))
        self._scenario = scenario
        self._prompts = prompts
        self._graph = graph
        self._shelf = shelf
        self._made: LocalSolver | None = None

    def _solver(self) -> LocalSolver:
        if self._made is None:
            team = Team(self._scenario, graph=self._graph)
            if team.prompts.hashes != self._prompts:
                raise errors.ScenarioError(
                    "the prompts differ: install one version on all machines"
                )
            self._made = LocalSolver(team, shelf=self._shelf)
        return self._made

    async def check(self, images: bool) -> list[ModelInfo] | Failure:
        """Check this worker's models."""
        try:
            return await self._solver().check(images=images)
        except errors.CuspError as error:
            return Failure.of(error)

    async def rehearse(self, shape: Shape) -> list[str] | Failure:
        """Send each of its models one trial request."""
        try:
            return await self._solver().rehearse(shape)
        except errors.CuspError as error:
            return Failure.of(error)

    async def solve(self, work: Work) -> AsyncIterator[Event | Trace | Failure]:
        """Each call of the question, and then its trace."""
        arrived: asyncio.Queue[Event | None] = asyncio.Queue()

        async def outcome() -> Trace | Failure:
            try:
                return await self._solver().solve(work, arrived.put_nowait)
            except errors.CuspError as error:
                return Failure.of(error)
            finally:
                arrived.put_nowait(None)

        task = asyncio.create_task(outcome())
        try:
            while event := await arrived.get():
                yield event
            yield await task
        finally:
            task.cancel()
