"""Judging by small models in this process: an NLI model, and embeddings that spare it pairs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cusp_agents.backends.embedded.hub import Checkpoint, fetch
from cusp_agents.backends.embedded.options import LoadOptions, require_local
from cusp_agents.backends.embedded.worker import compute
from cusp_agents.judges.base import Judge, Pair, close_judge
from cusp_agents.records import ModelInfo, Verdict
from cusp_agents.scenario import JudgeSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import validate

if TYPE_CHECKING:
    from cusp_agents.backends.embedded.encoders import Classifier

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
DEFAULT_THRESHOLD = 0.8  # chosen on SICK's training split
_FRAGMENT_WORDS = 3


def as_sentence(statement: str) -> str:
    """Make a fragment a sentence: given bare words, NLI models equate "Error" and "Fusion"."""
    return (
        f"The answer is {statement.rstrip('.')}."
        if len(statement.split()) <= _FRAGMENT_WORDS
        else statement
    )


class NliJudge:
    """Says yes where the model's probability of entailment reaches the threshold."""

    reads_context = False

    def __init__(self, spec: JudgeSpec) -> None:
        require_local("the nli judge")
        self._model = spec.model or DEFAULT_MODEL
        self._threshold = DEFAULT_THRESHOLD if spec.threshold is None else spec.threshold
        self._options = validate(LoadOptions, spec.options, "judge.options")
        self._loaded: tuple[Classifier, ModelInfo] | None = None

    @property
    def name(self) -> str:
        """Names the model, the threshold, and the revision and precision where they are set."""
        revision = f"@{self._options.revision}" if self._options.revision else ""
        precision = "" if self._options.precision == "auto" else f":{self._options.precision}"
        return f"nli:{self._model}{revision}{precision}:{self._threshold}"

    async def _load(self) -> "tuple[Classifier, ModelInfo]":
        if self._loaded is None:
            files = await fetch(self._model, self._options.revision)

            def load() -> "tuple[Classifier, ModelInfo]":
                from cusp_agents.backends.embedded.encoders import load_classifier
                from cusp_agents.backends.embedded.loading import place

                classifier = load_classifier(files, place(self._options))
                return classifier, classifier.describe(self._options)

            self._loaded = await compute(load)
        return self._loaded

    async def describe(self) -> ModelInfo:
        """Download and load the model, and say what it is."""
        return (await self._load())[1]

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        """Give a verdict on each pair. The model reads the two statements alone, not `context`.

        Statements that differ only in case entail each other, whatever the model would say.
        """
        if not pairs:
            return []
        classifier, _ = await self._load()
        distinct = [(a, b) for a, b in dict.fromkeys(pairs) if a.casefold() != b.casefold()]
        worded = [(as_sentence(a), as_sentence(b)) for a, b in distinct]
        problem = f"the pair is past the model's {classifier.limit} tokens: use the llm judge"
        try:
            scores = await compute(lambda: classifier.entailment(worded)) if distinct else []
        except Exception as error:
            scores = [None] * len(distinct)
            problem = f"the model failed ({type(error).__name__}: {one_line(str(error))[:200]})"
        by_pair = dict(zip(distinct, scores, strict=True))
        return [self._verdict(pair, by_pair.get(pair, 1.0), problem) for pair in pairs]

    def _verdict(self, pair: Pair, score: float | None, problem: str) -> Verdict:
        premise, hypothesis = pair
        if score is not None and math.isnan(score):
            score, problem = None, 'the model\'s output is not a number: set precision = "full"'
        if score is None:
            return Verdict(premise=premise, hypothesis=hypothesis, entails=None, error=problem)
        entails = score >= self._threshold
        return Verdict(premise=premise, hypothesis=hypothesis, entails=entails, score=score)


class PrefilteredJudge:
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
