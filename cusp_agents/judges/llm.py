"""The paper's judge: a language model is asked about each pair."""

import re
from collections.abc import Sequence

from pydantic import JsonValue

from cusp_agents.backends import Backend, Request, Sampling, connect
from cusp_agents.errors import ScenarioError
from cusp_agents.judges.base import Pair
from cusp_agents.records import Draw, ModelInfo, Slot, Verdict
from cusp_agents.replies.fields import field_in
from cusp_agents.scenario import JudgeSpec
from cusp_agents.scenario.prompts import Prompts
from cusp_agents.store.journalled import JournalledBackend
from cusp_agents.support.seeds import derive_seed
from cusp_agents.support.sync import gather

_SCHEMA: dict[str, JsonValue] = {
    "type": "object",
    "properties": {"entails": {"type": "boolean"}},
    "required": ["entails"],
    "additionalProperties": False,
}
_BARE_REPLY = re.compile(r"\W*(?:(yes|true)|no|false) *(?:[^\w ]|$)", re.IGNORECASE)


def _read(draw: Draw, run_on: bool) -> bool | None:
    if draw.status not in ("ok", "cut_off" if run_on else "ok"):
        return None
    # Where the reply was cut, a last "No" may have been the start of "Not only".
    text = draw.text if draw.status == "ok" else f"{draw.text}_"
    bare = _BARE_REPLY.match(field_in(text, "entails") or text)
    return bool(bare[1]) if bare else None


class LlmJudge:
    """Asks a text-only model, one call for each pair and direction."""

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
        self._backend = backend or JournalledBackend(connect(spec.connection()), spec.model)
        self._prompts = prompts or Prompts(profile=spec.profile or "capable")
        self._run_on = run_on

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        return await gather(*(self._ask(*pair, context) for pair in pairs))

    async def _ask(self, premise: str, hypothesis: str, context: str) -> Verdict:
        prompt = self._prompts.render(
            "judge", premise=premise, hypothesis=hypothesis, context=context
        )
        seed = derive_seed(premise, hypothesis, context)
        (draw,) = await self._backend.draw(
            Request(
                prompt=prompt.text,
                system=prompt.system,
                reply_start=prompt.reply_start,
                one_sentence=prompt.one_sentence,
                draws=(Sampling(0, self._spec.temperature, seed),),
                max_tokens=self._spec.max_tokens,
                schema=_SCHEMA,
                slot=Slot(item="", role="judge"),
            )
        )
        entails = _read(draw, self._run_on)
        error = draw.error or f"no yes or no in the reply ({draw.status}): {draw.text[:80]}"
        return Verdict(
            premise=premise,
            hypothesis=hypothesis,
            entails=entails,
            error=error if entails is None else None,
        )

    async def describe(self) -> ModelInfo:
        return await self._backend.describe()

    async def aclose(self) -> None:
        await self._backend.aclose()
