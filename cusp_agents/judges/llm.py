"""The judge that is a language model. It groups answers in one call, or rules on each pair."""

import re
from collections.abc import Sequence
from typing import Any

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

_TOKENS_AN_ANSWER = 12  # room in a grouping for one number, its brackets and any indentation
_DECOY = "A violin made of marzipan"
_DECOY_NUMBER = 2
_BARE_REPLY = re.compile(r"\W*(?:(yes|true)|no|false) *(?:[^\w ]|$)", re.IGNORECASE)


def _object_of(name: str, value: JsonValue) -> dict[str, JsonValue]:
    return {
        "type": "object",
        "properties": {name: value},
        "required": [name],
        "additionalProperties": False,
    }


_VERDICT = _object_of("entails", {"type": "boolean"})
_GROUPS = _object_of(
    "groups", {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}}
)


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

        The list also holds an answer that is like no other. A model too weak to judge tends to put
        everything into one group, and gives itself away by that one.
        """
        listed = [*answers[:1], _DECOY, *answers[1:]]
        prompt = self._prompts.render("group", answers=listed, context=context)
        room = self._spec.max_tokens + _TOKENS_AN_ANSWER * len(listed)
        draw = await self._draw(prompt, _GROUPS, room, derive_seed(*answers, context))
        if draw.status == "failed":
            return Grouping.apart(answers, "failed", draw.error or "the call failed")
        groups = _read_groups(draw.text, len(listed)) if self._is_readable(draw) else None
        if groups is None:
            cause = f"no groups in the reply ({draw.status}): {draw.text[:80]}"
            return Grouping.apart(answers, "unreadable", cause)
        if [_DECOY_NUMBER] not in groups:
            return Grouping.apart(answers, "unreadable", "it also joined an unrelated answer")
        groups.remove([_DECOY_NUMBER])
        return Grouping(groups=[[listed[number - 1] for number in group] for group in groups])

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
        seed = derive_seed(premise, hypothesis, context)
        draw = await self._draw(prompt, _VERDICT, self._spec.max_tokens, seed)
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


def _read_groups(reply: str, count: int) -> list[list[int]] | None:
    """Groups of the numbers from 1 to `count`. A number that the reply leaves out stands alone.

    None if the reply has a number twice, or one that is no answer's, as when it counts from 0.
    """
    groups: Any = (object_in(reply) or {}).get("groups")
    if not isinstance(groups, list) or not all(isinstance(group, list) for group in groups):
        return None
    named = [number for group in groups for number in group]
    if not all(type(number) is int and 1 <= number <= count for number in named):
        return None
    if len(set(named)) < len(named):
        return None
    left_out = sorted(set(range(1, count + 1)) - set(named))
    return [sorted(group) for group in groups if group] + [[number] for number in left_out]
