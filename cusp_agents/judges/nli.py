"""The judge that asks a natural language inference model, in this process."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cusp_agents.backends.embedded.hub import fetch
from cusp_agents.backends.embedded.options import LoadOptions, require_local
from cusp_agents.backends.embedded.worker import compute
from cusp_agents.judges.base import Pair
from cusp_agents.records import ModelInfo, Verdict
from cusp_agents.scenario.specs import JudgeSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import validate

if TYPE_CHECKING:
    from cusp_agents.backends.embedded.encoders import Classifier

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
DEFAULT_THRESHOLD = 0.8  # chosen on SICK's training split
_FRAGMENT_WORDS = 3


def as_sentence(statement: str) -> str:
    """A fragment as a sentence. Given bare words, NLI models find "Error" and "Fusion" the same."""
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
        """A verdict for each pair. The model reads the two statements alone, without `context`.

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
