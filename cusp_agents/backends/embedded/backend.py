"""The backend's side on the event loop. It hands each request to the compute thread."""

import asyncio
from collections import deque
from functools import cache

from cusp_agents.backends.base import Request
from cusp_agents.backends.embedded import worker
from cusp_agents.backends.embedded.hub import Checkpoint, fetch
from cusp_agents.backends.embedded.options import ChatOptions, require_local
from cusp_agents.backends.embedded.worker import Job
from cusp_agents.errors import NoVision, ScenarioError
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.families import Family
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.validation import validate


class _Queue:
    """The requests for one model, from every backend and event loop of the process."""

    def __init__(self, files: Checkpoint, options: ChatOptions, family: Family) -> None:
        self._files = files
        self._options = options
        self._family = family
        self._waiting: deque[Job] = deque()
        self._taken: list[Job] = []

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        worker.submit(self._serve, self._abandoned)

    def _take(self) -> Job | None:
        self._taken = [job for job in self._taken if not job.result.done()]
        while self._waiting:
            if not (job := self._waiting.popleft()).result.done():
                self._taken.append(job)
                return job
        return None

    def _abandoned(self) -> bool:
        return all(job.result.done() for job in self._taken or list(self._waiting))

    def _serve(self) -> None:
        try:
            from cusp_agents.backends.embedded.engines import load_engine

            load_engine(self._files, self._options, self._family).serve(self._take)
        except Exception as error:
            for job in [*self._taken, *iter(self._take, None)]:
                job.fail(error)
        finally:
            self._taken = []


_queue = cache(_Queue)


def _family(spec: ModelSpec) -> Family:
    """The model's quirks. Where only servers keep it from continuing an opening, here it can."""
    family = spec.quirks()
    if family.reasoning_room or (spec.family and spec.family.prefill is not None):
        return family
    return family.model_copy(update={"prefill": True})


class EmbeddedBackend:
    """A Hugging Face chat model, with or without vision, run in this process."""

    batch_size = 64

    def __init__(self, spec: ModelSpec) -> None:
        require_local("the embedded backend")
        if not spec.model:
            raise ScenarioError("the embedded backend needs a model: give its name or its folder")
        if spec.url:
            raise ScenarioError(f"the embedded model '{spec.model}' has no server: remove url")
        self._model = spec.model
        self._options = validate(ChatOptions, spec.options, f"options of '{spec.model}'")
        self._family = _family(spec)
        self._found: tuple[Checkpoint, ModelInfo] | None = None

    @property
    def concurrency(self) -> int:
        """As many requests as are decoded together."""
        return self._options.batch_requests

    async def _find(self) -> tuple[Checkpoint, ModelInfo]:
        if self._found is None:
            files = await fetch(self._model, self._options.revision)

            def inspect() -> ModelInfo:
                from cusp_agents.backends.embedded import engines

                return engines.inspect(files, self._options)

            self._found = files, await worker.compute(inspect)
        return self._found

    async def describe(self) -> ModelInfo:
        """Download the model if need be, and say what it is. The first draw loads its weights."""
        return (await self._find())[1]

    async def draw(self, request: Request) -> list[Draw]:
        """One draw for each of `request.draws`, in order."""
        files, info = await self._find()
        if request.images and not info.vision:
            raise NoVision(f"'{self._model}' cannot see images: choose a vision-language model")
        if not request.draws:
            return []
        job = Job(request)
        _queue(files, self._options, self._family).submit(job)
        return await asyncio.wrap_future(job.result)

    async def aclose(self) -> None:
        """There is nothing to release: the weights stay loaded for the process's other roles."""
