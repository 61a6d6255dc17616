"""A team as a LangChain chat model."""

import warnings
from pathlib import Path
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForLLMRun,
    CallbackManager,
    CallbackManagerForLLMRun,
)
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from pydantic import ConfigDict, Field, PrivateAttr

from cusp_agents.errors import BackendError, InputError
from cusp_agents.graph import Team
from cusp_agents.graph.ledger import manifest_of
from cusp_agents.langchain.consulting import Consultant, Members, team_of
from cusp_agents.langchain.forms import Form
from cusp_agents.records import DataInfo
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sync import run_shared

_RunManager = CallbackManagerForLLMRun | AsyncCallbackManagerForLLMRun | None


def _beneath(run: _RunManager) -> RunnableConfig:
    """The config of work that is part of a model's run. LangChain expects a model to have none."""
    if run is None:
        return {}
    handlers, tags, metadata = (
        run.inheritable_handlers,
        run.inheritable_tags,
        run.inheritable_metadata,
    )
    manager = CallbackManager([*handlers], [*handlers], run.run_id)
    return {"callbacks": manager, "tags": [*tags], "metadata": dict(metadata)}


class ChatCusp(BaseChatModel):
    """Replies with a team's short answer, and its scores in `response_metadata["cusp"]`.

    A call takes the keys of `CallSettings`, as in `invoke(messages, choices=["yes", "no"])`.

    Attributes:
        team: A `Team`, a scenario, or a list or a dict of members.
        record: A run folder, to which each trace is added.
        temperature: Of each member's main response. Samples keep the scenario's, as at 0 they
            would all agree.
        max_tokens: For each subagent, like `timeout` and `max_retries`.
        stop: The answer ends before the first of these.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    team: Team = Field(exclude=True)
    record: str | Path | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    timeout: float | None = None
    max_retries: int | None = None
    stop: list[str] | None = None
    streaming: bool = False  # an answer exists only once it is pooled, so it comes as one chunk

    _consultant: Consultant = PrivateAttr()
    _by_schema: dict[str, Consultant] = PrivateAttr(default_factory=dict)

    def __init__(self, team: Members = "demo", **options: Any) -> None:
        for name in options.keys() - type(self).model_fields.keys():  # as providers' models do
            warnings.warn(f"ChatCusp ignores '{name}': set it on the members", stacklevel=2)
        fields: dict[str, Any] = {"team": team_of(team), **options}
        super().__init__(**fields)
        changes = {
            "main_temperature": self.temperature,
            "subagents.*.max_tokens": self.max_tokens,
            "subagents.*.timeout": self.timeout,
            "subagents.*.retries": self.max_retries,
        }
        self.team = self.team.changed({k: v for k, v in changes.items() if v is not None})
        self._consultant = Consultant(self.team, self.record)

    @property
    def _llm_type(self) -> str:
        return "cusp"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        """LangChain's cache tells models apart by these."""
        made = manifest_of(self.team, DataInfo()).model_dump(mode="json")
        return {"model": self.team.scenario.name, "team": fingerprint(made)[:16]}

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        name = kwargs.get("model", self.team.scenario.name)
        found = super()._get_ls_params(stop or self.stop, **kwargs)
        found.update({"ls_provider": "cusp", "ls_model_name": name})
        return found

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return run_shared(self._reply(messages, stop, _beneath(run_manager), **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await self._reply(messages, stop, _beneath(run_manager), **kwargs)

    async def _reply(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        config: RunnableConfig,
        form: str | None = None,
        **settings: Any,
    ) -> ChatResult:
        settings.pop("stream", None)
        if form is not None:
            asked = Form(form)
            consulted = await self._filling(asked).consult(messages, config, **settings)
            reply = asked.filled(*consulted)
            return ChatResult(generations=[ChatGeneration(message=reply)])
        reply, trace = await self._consultant.consult(messages, config, **settings)
        scores = reply.response_metadata["cusp"]
        declined = trace.answer is not None and trace.answer.status == "refused"
        if scores["error"] and not (scores["answer"] or declined):  # so that fallbacks take over
            raise BackendError(f"the team has no answer: {scores['error']}")
        for word in filter(None, stop or self.stop or ()):
            reply.content = reply.text.partition(word)[0]
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _filling(self, form: Form) -> Consultant:
        if form.asked not in self._by_schema:
            changes = {"gate.otherwise": "abstain"} if self.team.gate else {}
            team = self.team.changed({"output_schema": form.asked, "fit": None, **changes})
            self._by_schema[form.asked] = Consultant(team, self.record)
        return self._by_schema[form.asked]

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """Have the team sample objects of `schema`, and pool each field by itself.

        A number called `doubt`, `uncertainty` or `conflict` is not asked for: it is the highest
        such score of the other fields.
        """
        if unknown := kwargs.keys() - {"method", "strict"}:  # every method comes to the same
            raise InputError(f"with_structured_output takes no '{min(unknown)}': remove it")
        self._filling(form := Form(schema))
        read = form.with_raw if include_raw else form.parsed
        return self.bind(form=form.schema) | RunnableLambda(read)
