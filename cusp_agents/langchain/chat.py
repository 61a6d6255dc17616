"""A team as a LangChain chat model, with structured output."""

import json
import warnings
from pathlib import Path
from typing import Any, get_origin

from langchain_core.callbacks import (
    AsyncCallbackManagerForLLMRun,
    CallbackManager,
    CallbackManagerForLLMRun,
)
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.utils.function_calling import convert_to_json_schema
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, create_model

from cusp_agents.errors import BackendError, InputError
from cusp_agents.graph import Team
from cusp_agents.graph.ledger import manifest_of
from cusp_agents.graph.state import Json
from cusp_agents.langchain.consultant import Consultant, Members, team_of
from cusp_agents.parts.objects import as_json, json_object
from cusp_agents.parts.schemas import shape_of
from cusp_agents.records import DataInfo, Trace
from cusp_agents.scenario.schemas import schema_text
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sync import run_shared
from cusp_agents.support.text import listed

_SCORES = ("doubt", "uncertainty", "conflict")


def _holding(listed: Any) -> Any:
    """Make the schema of an object whose `items` are `listed`."""
    if not isinstance(listed, dict):
        return create_model("Items", items=(listed, ...))
    outer = {key: listed[key] for key in ("$schema", "$defs", "definitions") if key in listed}
    inner = {key: value for key, value in listed.items() if key not in outer}
    return outer | {"type": "object", "properties": {"items": inner}, "required": ["items"]}


class Form:
    """A pydantic model, a TypedDict, a JSON schema, or a list of one of them.

    A list is asked for as the one field of an object, since servers enforce only objects.

    Attributes:
        schema: All of it, as JSON.
        asked: What the team is asked for: all but the numbers that are named after a score.
    """

    def __init__(self, schema: Any) -> None:
        self._is_list = get_origin(schema) is list or (
            isinstance(schema, dict) and schema.get("type") == "array"
        )
        if self._is_list:
            schema = _holding(schema)
        is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
        self._model = schema if is_model else None
        is_plain = is_model or isinstance(schema, dict | str)
        self.schema = schema_text(schema if is_plain else convert_to_json_schema(schema))
        self._shape = shape = shape_of(self.schema)
        named = {name: shape.member(name) for name in _SCORES if name in shape.declared}
        self._scores = [
            name for name, own in named.items() if own and own.keyword("type") == "number"
        ]
        if not set(shape.declared) - set(self._scores):
            raise InputError("the schema has no field to ask for: add one, such as answer: str")
        asked = json.loads(self.schema)
        for name in self._scores:
            asked["properties"].pop(name)
            asked["required"] = [key for key in asked.get("required", ()) if key != name]
        self.asked = as_json(asked)

    def fill(self, reply: AIMessage, trace: Trace) -> AIMessage:
        """Write the reply as JSON, without the fields that have no answer or are held back."""
        scores = reply.response_metadata["cusp"]
        fields = scores.get("fields", {}).values()
        found = {name: [each[name] for each in fields] or [None] for name in _SCORES}
        worst = {name: None if None in values else max(values) for name, values in found.items()}
        values = json_object(trace.answer and trace.answer.text) or {}
        values |= {
            n: worst[n] for n in self._scores if worst[n] is not None and not scores["degraded"]
        }
        metadata = {"cusp": scores | worst}
        return reply.model_copy(update={"content": as_json(values), "response_metadata": metadata})

    def parse(self, message: AIMessage) -> Any:
        """Parse the object. Raise if a field has no answer, or a required one is held back."""
        values, scores = json.loads(message.text), message.response_metadata["cusp"]
        if scores["error"]:
            raise OutputParserException(scores["error"])
        if lacking := [name for name in self._scores if name not in values]:
            # A score's default would pass a failure off as confidence.
            raise OutputParserException(f"there is no '{lacking[0]}' (draws failed)")
        if fault := self._shape.fault_in(values):
            raise OutputParserException(f"the team is not sure enough ({fault})")
        if self._model is not None:
            values = PydanticOutputParser(pydantic_object=self._model).parse(message.text)
        return dict(values)["items"] if self._is_list else values

    def with_raw(self, message: AIMessage) -> Json:
        """Parse the object into what LangChain's `include_raw` gives."""
        try:
            return {"raw": message, "parsed": self.parse(message), "parsing_error": None}
        except OutputParserException as error:
            return {"raw": message, "parsed": None, "parsing_error": error}


_RunManager = CallbackManagerForLLMRun | AsyncCallbackManagerForLLMRun | None


def _child_config(run: _RunManager) -> RunnableConfig:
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


def _require_quorum(trace: Trace) -> None:
    """Refuse to answer for a team of which half is down, as a caller may read the text alone."""
    if trace.decision is not None or not trace.rounds:  # a gate has weighed that already
        return
    opinions = trace.rounds[-1].opinions
    dead = [
        opinion
        for opinion in opinions
        if not opinion.counted and all(sample.status == "failed" for sample in opinion.samples)
    ]
    if len(opinions) > len(dead) >= len(opinions) / 2:
        names = listed([opinion.agent for opinion in dead])
        raise BackendError(f"too much of the team is down: no reply from {names} ({dead[0].error})")


class ChatCusp(BaseChatModel):
    """Replies with a team's short answer, and its scores in `response_metadata["cusp"]`.

    A call takes the keys of `CallSettings`, as in `invoke(messages, choices=["yes", "no"])`.

    Attributes:
        team: A `Team`, a scenario, or a list or a dict of members.
        record: A run folder, to which each trace is added.
        temperature: Of each member's main response. Samples keep the scenario's, as at 0 they
            would all agree.
        max_tokens: For each subagent, like `timeout` and `max_retries`.
        long: Reply in full, with the scores of each claim under "claims". Otherwise the members
            are asked for a number or a few words.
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
    long: bool = False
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
        if self.long:
            self.team = self.team.checking()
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
        return run_shared(self._reply(messages, stop, _child_config(run_manager), **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await self._reply(messages, stop, _child_config(run_manager), **kwargs)

    async def _reply(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        config: RunnableConfig,
        form: str | None = None,
        **settings: Any,
    ) -> ChatResult:
        settings.pop("stream", None)
        asked = None if form is None else Form(form)
        consultant = self._consultant if asked is None else self._consultant_for(asked)
        reply, trace = await consultant.consult(messages, config, **settings)
        _require_quorum(trace)
        if asked is not None:
            return ChatResult(generations=[ChatGeneration(message=asked.fill(reply, trace))])
        scores = reply.response_metadata["cusp"]
        declined = trace.answer is not None and trace.answer.status == "refused"
        if scores["error"] and not (scores["answer"] or declined):  # so that fallbacks take over
            raise BackendError(f"the team has no answer: {scores['error']}")
        for word in filter(None, stop or self.stop or ()):
            reply.content = reply.text.partition(word)[0]
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _consultant_for(self, form: Form) -> Consultant:
        if form.asked not in self._by_schema:
            team = self.team.changed({"output_schema": form.asked, "fit": None, "long": False})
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
        self._consultant_for(form := Form(schema))
        read = form.with_raw if include_raw else form.parse
        return self.bind(form=form.schema) | RunnableLambda(read)
