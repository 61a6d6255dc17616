"""The judge that is a language model. It groups answers in one call, or rules on each pair."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pydantic import JsonValue

from cusp_agents.backends import Backend, Request, Sampling, connect
from cusp_agents.errors import ScenarioError
from cusp_agents.judges.base import Pair
from cusp_agents.records import Draw, Grouping, ModelInfo, Slot, Verdict
from cusp_agents.replies.json_fields import field_in, object_in
from cusp_agents.scenario import JudgeSpec
from cusp_agents.scenario.prompts import Prompt, Prompts
from cusp_agents.store.journal import JournalledBackend
from cusp_agents.support.seeds import derive_seed
from cusp_agents.support.sync import gather

_TOKENS_AN_ANSWER = 32  # room in a grouping for one answer's number and meaning
_DECOYS = ("A marzipan violin", "A marzipan trumpet")
_BARE_REPLY = re.compile(r"\W*(?:(yes|true)|no|false) *(?:[^\w ]|$)", re.IGNORECASE)


def _object_of(names: Sequence[str], kind: str) -> dict[str, JsonValue]:
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name in names},
        "required": list(names),
        "additionalProperties": False,
    }


class LlmJudge:
    """Asks a chat model, which is shown text alone."""

    can_group = True

    def __init__(
        self,
        spec: JudgeSpec,
        backend: Backend | None = None,
        prompts: Prompts | None = None,
        *,
        run_on: bool = True,
    ) -> None:
        if not spec.model:
            raise ScenarioError("the llm judge needs a model: set judge.model")
        self.name = f"llm:{spec.model}"
        self._spec = spec
        self._backend = backend
        # A model that was given as a Python object cannot be reached from a stored run.
        if backend is None and spec.backend != "python":
            self._backend = JournalledBackend(connect(spec.connection()), spec.model)
        self._prompts = prompts or Prompts(profile=spec.profile or "capable")
        self._run_on = run_on

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        """Give a verdict on each pair, by one call each."""
        return await gather(*(self._verdict(*pair, context) for pair in pairs))

    async def group(self, answers: Sequence[str], context: str = "") -> Grouping:
        """Sort `answers` into groups of one meaning. A reply that is not sound joins nothing.

        The model writes down what each answer means, and equal meanings make a group. So a weak
        model, which copies the answers, joins none. Two decoys of one kind are listed too, to
        catch a model that joins whatever is alike.
        """
        listed = [*answers, *_DECOYS]
        numbers = [str(number) for number in range(1, len(listed) + 1)]
        prompt = self._prompts.render("group", answers=listed, context=context)
        room = self._spec.max_tokens + _TOKENS_AN_ANSWER * len(listed)
        seed = derive_seed(*answers, context)
        draw = await self._draw(prompt, _object_of(numbers, "string"), room, seed)
        if draw.status == "failed":
            return Grouping.apart(answers, "failed", draw.error or "the call failed")
        meanings = _read_meanings(draw.text, numbers) if self._is_readable(draw) else None
        if meanings is None:
            cause = f"the reply lacks a meaning ({draw.status}): {draw.text[:80]}"
            return Grouping.apart(answers, "unreadable", cause)
        if any(meanings.count(meaning) > 1 for meaning in meanings[len(answers) :]):
            return Grouping.apart(answers, "unreadable", "it also joined a decoy")
        groups = defaultdict(list)
        for answer, meaning in zip(answers, meanings, strict=False):
            groups[meaning].append(answer)
        return Grouping(groups=list(groups.values()))

    async def describe(self) -> ModelInfo:
        return await self._model().describe()

    async def aclose(self) -> None:
        if self._backend is not None:
            await self._backend.aclose()

    def _model(self) -> Backend:
        if self._backend is None:
            raise ScenarioError(
                f"the judge '{self._spec.model}' was a Python object, and the run has no ruling "
                "of it on these answers: choose another with --judge"
            )
        return self._backend

    def _is_readable(self, draw: Draw) -> bool:
        return draw.status == "ok" or (draw.status == "cut_off" and self._run_on)

    async def _verdict(self, premise: str, hypothesis: str, context: str) -> Verdict:
        prompt = self._prompts.render(
            "judge", premise=premise, hypothesis=hypothesis, context=context
        )
        schema, seed = _object_of(["entails"], "boolean"), derive_seed(premise, hypothesis, context)
        draw = await self._draw(prompt, schema, self._spec.max_tokens, seed)
        entails = _read_verdict(draw) if self._is_readable(draw) else None
        if entails is not None:
            return Verdict(premise=premise, hypothesis=hypothesis, entails=entails)
        cause = draw.error or f"no yes or no in the reply ({draw.status}): {draw.text[:80]}"
        return Verdict(premise=premise, hypothesis=hypothesis, entails=None, error=cause)

    async def _draw(
        self, prompt: Prompt, schema: dict[str, JsonValue], max_tokens: int, seed: int
    ) -> Draw:
        request = Request(
            prompt=prompt.text,
            system=prompt.system,
            reply_start=prompt.reply_start,
            one_sentence=prompt.one_sentence,
            draws=(Sampling(0, self._spec.temperature, seed),),
            max_tokens=max_tokens,
            schema=schema,
            slot=Slot(item="", role="judge"),
        )
        (draw,) = await self._model().draw(request)
        return draw


def _read_verdict(draw: Draw) -> bool | None:
    # Where the reply was cut, a last "No" may have been the start of "Not only".
    text = draw.text if draw.status == "ok" else f"{draw.text}_"
    bare = _BARE_REPLY.match(field_in(text, "entails") or text)
    return bool(bare[1]) if bare else None


def _read_meanings(reply: str, numbers: Sequence[str]) -> list[str] | None:
    """The meaning that the reply gives under each number; None unless it gives all."""
    given = object_in(reply) or {}
    values = [given.get(number) for number in numbers]
    texts = [str(each) if isinstance(each, str | int | float) else "" for each in values]
    meanings = [text.strip().removesuffix(".").casefold() for text in texts]
    return meanings if all(meanings) else None
