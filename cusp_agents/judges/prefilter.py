"""Sparing a judge the pairs whose sentence embeddings are far apart."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cusp_agents.backends.embedded.hub import Checkpoint, fetch
from cusp_agents.backends.embedded.options import LoadOptions, require_local
from cusp_agents.backends.embedded.worker import compute
from cusp_agents.judges.base import Judge, Pair, close_judge
from cusp_agents.records import ModelInfo, Verdict
from cusp_agents.scenario import JudgeSpec


class Prefiltered:
    """Says no by itself where the cosine of two statements is below `spec.prefilter`."""

    def __init__(self, judge: Judge, spec: JudgeSpec) -> None:
        require_local("judge.prefilter")
        self.name = f"{judge.name}+{spec.prefilter_model}:{spec.prefilter}"
        self.reads_context = getattr(judge, "reads_context", True)
        self._judge = judge
        self._model = spec.prefilter_model
        self._floor = -1.0 if spec.prefilter is None else spec.prefilter
        self._files: Checkpoint | None = None
        self._slot = lru_cache(maxsize=4096)(lambda text: list[Any]())  # holds the text's vector

    async def _vectors(self, texts: Sequence[str]) -> dict[str, Any]:
        slots = {text: self._slot(text) for text in texts}
        files = self._files = self._files or await fetch(self._model)
        if new := [text for text, slot in slots.items() if not slot]:

            def embed() -> list[Any]:
                from cusp_agents.backends.embedded.encoders import load_embedder
                from cusp_agents.backends.embedded.loading import place

                return load_embedder(files, place(LoadOptions())).embed(new)

            for text, vector in zip(new, await compute(embed), strict=True):
                slots[text].append(vector)
        return {text: slot[0] for text, slot in slots.items()}

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        vectors = await self._vectors([text for pair in pairs for text in pair])
        near = [
            (a, b)
            for a, b in pairs
            if vectors[a] is None or vectors[b] is None or vectors[a] @ vectors[b] >= self._floor
        ]
        judged = dict(
            zip(near, await self._judge.entails(near, context) if near else (), strict=True)
        )
        return [
            judged.get((a, b)) or Verdict(premise=a, hypothesis=b, entails=False) for a, b in pairs
        ]

    async def describe(self) -> ModelInfo:
        """Download the embedding model, and say what the judge behind it is."""
        await self._vectors([])
        describe = getattr(self._judge, "describe", None)
        return await describe() if describe else ModelInfo(backend="python", model=self._judge.name)

    async def aclose(self) -> None:
        await close_judge(self._judge)
