"""Spreading questions over a Ray cluster. The driver alone writes the run."""

import asyncio
import math
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Any

from cusp_agents import errors
from cusp_agents.backends.ollama import server_url
from cusp_agents.cache.store import CacheStore, RayCache
from cusp_agents.errors import InputError, MissingExtra, ServerDown
from cusp_agents.graph import Team
from cusp_agents.graph.team import Builder
from cusp_agents.records import Event, ModelInfo, Trace
from cusp_agents.runner.preflight import Shape
from cusp_agents.runner.solving import LocalSolver, Sink, Work
from cusp_agents.scenario import Scenario, load_scenario
from cusp_agents.support.text import one_line

ATTEMPTS = 8  # lost workers, with no progress between them, after which the run stops
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def _import_ray() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        import ray
    except ImportError:
        raise MissingExtra("ray", "--ray") from None
    return ray


def worker_scenario(team: Team, workers: int, neighbours: int) -> Scenario:
    """Return a worker's scenario, with its part of each server's concurrency.

    A server on loopback is shared by the `neighbours` on one machine, and any other by all.
    """
    parts = {}
    for table, spec in team.scenario.model_specs().items():
        if spec.backend != "embedded":
            urls = spec.url or [server_url(None) if spec.backend == "ollama" else ""]
            local = all(any(name in url for name in _LOOPBACK) for url in urls)
            each = team.backends[table].concurrency // len(urls)
            parts[f"{table}.concurrency"] = max(1, each // (neighbours if local else workers))
    return load_scenario(team.scenario, parts)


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
        """Rebuild the error, to be raised on the driver."""
        kind: type[errors.CuspError] = getattr(errors, self.kind, errors.CuspError)
        return kind(f"on a Ray worker: {self.message}")


class Worker:
    """A Ray actor with a team of its own. It stores nothing: each call goes to the driver."""

    def __init__(
        self,
        scenario: Scenario,
        prompts: dict[str, str],
        neighbours: int,
        graph: Builder | None = None,
        cache: CacheStore | None = None,
    ) -> None:
        # Ray gives an actor that reserves no CPU a single thread.
        os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // neighbours))
        self._scenario = scenario
        self._prompts = prompts
        self._graph = graph
        self._cache = cache
        self._made: LocalSolver | None = None

    def _solver(self) -> LocalSolver:
        if self._made is None:
            team = Team(self._scenario, graph=self._graph)
            if team.prompts.hashes != self._prompts:
                raise errors.ScenarioError(
                    "the prompts differ: install one version on all machines"
                )
            self._made = LocalSolver(team, cache=self._cache)
        return self._made

    async def check(self, images: bool) -> list[ModelInfo] | Failure:
        """Check this worker's models."""
        try:
            return await self._solver().check(images=images)
        except errors.CuspError as error:
            return Failure.of(error)

    async def preflight(self, shape: Shape) -> list[str] | Failure:
        """Send each of its models one trial request."""
        try:
            return await self._solver().preflight(shape)
        except errors.CuspError as error:
            return Failure.of(error)

    async def solve(self, work: Work) -> AsyncIterator[Event | Trace | Failure]:
        """Yield each call of the question, and then its trace."""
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


class RaySolver:
    """Sends each question to the least busy worker, and to another if that one dies."""

    def __init__(self, team: Team, address: str, workers: int | None = None) -> None:
        if not team.portable:
            raise InputError("Ray workers build the team from its scenario: name every part there")
        if address.startswith("ray://") or (
            address == "auto" and os.environ.get("RAY_ADDRESS", "").startswith("ray://")
        ):
            raise InputError(
                "Ray Client (ray://) cannot stream a worker's draws: "
                "run the command on a node of the cluster, with --ray auto"
            )
        self._ray = ray = _import_ray()
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            self._connect(address)
        machines = sum(node["Alive"] for node in ray.nodes())
        specs = team.scenario.model_specs().values()
        embedded = any(spec.backend == "embedded" for spec in specs)
        gpus = int(ray.cluster_resources().get("GPU", 0)) if embedded else 0
        count = workers or gpus or machines
        neighbours = math.ceil(count / machines)
        actor = ray.remote(Worker).options(
            num_cpus=0,  # an actor would hold its CPUs for life, and a further one wait for ever
            num_gpus=1 / math.ceil(count / gpus) if gpus else 0,
            max_restarts=-1,
            max_concurrency=team.scenario.in_flight + 1,
            scheduling_strategy="SPREAD",
        )
        given = worker_scenario(team, count, neighbours), team.prompts.hashes, neighbours
        self._cache = RayCache(ray, team.scenario.cache) if team.scenario.cache else None
        self._actors = [actor.remote(*given, team.given_builder, self._cache) for _ in range(count)]
        self._loads = [0] * count
        self.capacity = count * team.scenario.in_flight

    def _connect(self, address: str) -> None:
        local = {"include_dashboard": False, "object_store_memory": 2**28}
        try:
            self._ray.init(
                address,
                logging_level="error",
                log_to_driver=False,
                **(local if address == "local" else {}),
            )
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise ServerDown(
                f"no Ray cluster answers at {address} ({one_line(str(error))[:160]}): "
                "start one with `ray start --head`, or give --ray local"
            ) from None

    async def check(self, *, images: bool) -> list[ModelInfo]:
        found = await self._on_all([actor.check.remote(images) for actor in self._actors])
        return list({info.model_dump_json(): info for info in found}.values())

    async def preflight(self, shape: Shape) -> list[str]:
        return await self._on_all([actor.preflight.remote(shape) for actor in self._actors])

    async def _on_all(self, calls: list[Any]) -> list[Any]:
        try:
            results = await asyncio.gather(*calls)
        except self._ray.exceptions.RayError as error:
            raise ServerDown(
                f"a Ray worker did not start ({one_line(str(error))[-200:]}): "
                "install this version of cusp-agents on every machine"
            ) from None
        for result in results:
            if isinstance(result, Failure):
                raise result.error()
        return [each for found in results for each in found]

    async def solve(self, work: Work, sink: Sink | None) -> Trace:
        past, lost = list(work.past), list[int]()
        while len(lost) < ATTEMPTS:
            place = min(range(len(self._loads)), key=lambda p: (lost.count(p), self._loads[p]))
            self._loads[place] += 1
            try:
                async for sent in self._actors[place].solve.remote(replace(work, past=list(past))):
                    if isinstance(message := await sent, Failure):
                        raise message.error()
                    if isinstance(message, Trace):
                        return message
                    past.append(message)
                    lost.clear()
                    if sink:
                        sink(message)
            except self._ray.exceptions.RayError as error:
                if isinstance(error, self._ray.exceptions.RayTaskError):
                    raise
            finally:
                self._loads[place] -= 1
            lost.append(place)
            await asyncio.sleep(0.1 * 2 ** len(lost))
        raise ServerDown(
            f"Ray workers keep dying on question {work.question.id}: "
            "check their memory and logs, then run the command again"
        )

    async def aclose(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)
        if self._cache is not None:
            self._cache.close()
        if self._owns_connection:
            self._ray.shutdown()
