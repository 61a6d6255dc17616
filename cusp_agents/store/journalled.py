"""The outermost wrapper of a backend: it stores draws as they arrive and never asks twice."""

from collections.abc import Sequence
from dataclasses import replace

from cusp_agents.backends.base import Backend, Request, Sampling
from cusp_agents.backends.guarded import GuardedBackend
from cusp_agents.records import Call, Draw, ModelInfo, Slot
from cusp_agents.store.journal import Journal, current_journal
from cusp_agents.store.sharing import Asked
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sync import gather


class JournalledBackend:
    """Takes any number of draws, and asks `inner` for those in neither journal nor cache."""

    batch_size = 2**31

    def __init__(self, inner: Backend, model: str) -> None:
        self._inner = inner
        self._model = model

    @property
    def concurrency(self) -> int:
        return self._inner.concurrency

    async def describe(self) -> ModelInfo:
        return await self._inner.describe()

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def draw(self, request: Request) -> list[Draw]:
        journal = current_journal()
        if journal is not None:
            slot = request.slot or Slot(item="", role="subagent")
            request = replace(request, slot=slot.model_copy(update={"item": journal.item}))
        key = self._key(request)
        draws = {
            sampling.number: draw
            for sampling in request.draws
            if journal and (draw := journal.draw(key, sampling.number))
        }
        missing = tuple(sampling for sampling in request.draws if sampling.number not in draws)
        if (
            missing
            and journal
            and journal.sharing
            and (asked := self._asked(request, key, journal))
        ):
            if reused := await journal.sharing.draws(asked, missing):
                journal.add(self._call(request, key, asked.slot, reused, reused=True))
            draws |= reused
            missing = tuple(sampling for sampling in missing if sampling.number not in reused)
        # The guard makes its own batches, and sends them in the order that suits its server.
        size = (
            self.batch_size if isinstance(self._inner, GuardedBackend) else self._inner.batch_size
        )
        batches = [missing[start : start + size] for start in range(0, len(missing), size)]
        for arrived in await gather(*(self._ask(request, b, key, journal) for b in batches)):
            draws.update(arrived)
        return [draws[sampling.number] for sampling in request.draws]

    def _key(self, request: Request) -> str:
        return fingerprint(
            self._model,
            request.slot and [request.slot.role, request.slot.agent, request.slot.round],
            [request.system, request.prompt, request.reply_start],
            [image.sha256 for image in request.images],
            [request.max_tokens, request.schema, request.one_sentence, request.labels],
        )

    def _asked(self, request: Request, key: str, journal: Journal) -> Asked | None:
        """The request as the cache knows it; None if this model's draws are not shared."""
        maker = journal.sharing.makers.get(self) if journal.sharing else None
        return Asked(maker, self._model, key, request.slot) if maker and request.slot else None

    def _call(
        self, request: Request, key: str, slot: Slot, draws: dict[int, Draw], reused: bool = False
    ) -> Call:
        return Call(
            key=key,
            slot=slot,
            model=self._model,
            system=request.system,
            prompt=request.prompt,
            reply_start=request.reply_start,
            images=[image.sha256 for image in request.images],
            draws=draws,
            reused=reused,
        )

    async def _ask(
        self, request: Request, batch: tuple[Sampling, ...], key: str, journal: Journal | None
    ) -> dict[int, Draw]:
        draws: dict[int, Draw] = {}

        def keep(samplings: Sequence[Sampling], replies: list[Draw]) -> None:
            new = {one.number: draw for one, draw in zip(samplings, replies, strict=True)}
            draws.update(new)
            if journal is not None and request.slot is not None:
                journal.add(self._call(request, key, request.slot, new))

        try:
            if isinstance(self._inner, GuardedBackend):
                await self._inner.draw(replace(request, draws=batch), keep)
            else:
                keep(batch, await self._inner.draw(replace(request, draws=batch)))
        finally:  # what came before an outage is shared too
            if journal and journal.sharing and (asked := self._asked(request, key, journal)):
                arrived = [sampling for sampling in batch if sampling.number in draws]
                await journal.sharing.keep(asked.entries(arrived, draws))
        return draws
