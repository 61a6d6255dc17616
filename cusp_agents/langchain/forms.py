"""LangChain's structured output, from a team's structured answer."""

import json
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.utils.function_calling import convert_to_json_schema
from pydantic import BaseModel

from cusp_agents.errors import InputError
from cusp_agents.graph.state import Json
from cusp_agents.records import Trace
from cusp_agents.replies.objects import as_json, json_object
from cusp_agents.replies.shapes import shape_of
from cusp_agents.scenario.schemas import schema_text

_SCORES = ("doubt", "uncertainty", "conflict")


class Form:
    """A pydantic model, a TypedDict or a JSON schema.

    Attributes:
        schema: All of it, as JSON.
        asked: What the team is asked for: all but the numbers that are named after a score.
    """

    def __init__(self, schema: Any) -> None:
        is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
        self._model = schema if is_model else None
        is_plain = is_model or isinstance(schema, dict | str)
        self.schema = schema_text(schema if is_plain else convert_to_json_schema(schema))
        self._shape = shape = shape_of(self.schema)
        named = {name: shape.member(name) for name in _SCORES if name in shape.declared}
        self._scores = [name for name, own in named.items() if own and own.note("type") == "number"]
        if not set(shape.declared) - set(self._scores):
            raise InputError("the schema has no field to ask for: add one, such as answer: str")
        asked = json.loads(self.schema)
        for name in self._scores:
            asked["properties"].pop(name)
            asked["required"] = [key for key in asked.get("required", ()) if key != name]
        self.asked = as_json(asked)

    def filled(self, reply: AIMessage, trace: Trace) -> AIMessage:
        """The team's reply as JSON, which lacks the fields that have no answer or are held back."""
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

    def parsed(self, message: AIMessage) -> Any:
        """The object. A field without an answer is an error, and so is a required one held back."""
        values, scores = json.loads(message.text), message.response_metadata["cusp"]
        if scores["error"]:
            raise OutputParserException(scores["error"])
        if lacking := [name for name in self._scores if name not in values]:
            # A score's default would pass a failure off as confidence.
            raise OutputParserException(f"there is no '{lacking[0]}' (draws failed)")
        if fault := self._shape.fault_in(values):
            raise OutputParserException(f"the team is not sure enough ({fault})")
        if self._model is None:
            return values
        return PydanticOutputParser(pydantic_object=self._model).parse(message.text)

    def with_raw(self, message: AIMessage) -> Json:
        """What LangChain's `include_raw` gives."""
        try:
            return {"raw": message, "parsed": self.parsed(message), "parsing_error": None}
        except OutputParserException as error:
            return {"raw": message, "parsed": None, "parsing_error": error}
