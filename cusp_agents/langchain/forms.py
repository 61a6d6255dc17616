"""Structured output. Whole objects would rarely agree, so each field is pooled on its own."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.pydantic import is_basemodel_subclass

from cusp_agents.consensus.clustering import stated_numbers
from cusp_agents.errors import InputError
from cusp_agents.graph.conversation import with_request
from cusp_agents.graph.state import Json
from cusp_agents.langchain.consulting import Consultant
from cusp_agents.support.sync import gather

_SCORES = ("doubt", "uncertainty", "conflict")
_SHAPES = {
    "string": "",
    "integer": " Give a whole number.",
    "number": " Give a number.",
    "array": " Separate the items with commas.",
}


def _plain(schema: Json) -> Json:
    """The schema of an optional value, as that of the value."""
    kinds = [s for s in schema.get("anyOf") or schema.get("allOf") or () if s.get("type") != "null"]
    schema = schema | kinds[0] if kinds else schema
    if isinstance(names := schema.get("type"), list):
        return schema | {"type": next((name for name in names if name != "null"), "string")}
    return schema


def _options(schema: Json) -> dict[str, Any]:
    if schema.get("type") == "boolean":
        return {"yes": True, "no": False}
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return {str(value): value for value in values}


def _value(schema: Json, text: str) -> Any:
    """`text` as its schema's type; None if it is no such value."""
    if options := _options(schema):
        return next((v for k, v in options.items() if k.casefold() == text.casefold()), None)
    if schema.get("type") == "array":
        parts = (part.strip() for part in re.split("[,;]", text))
        values = [_value(_plain(schema.get("items", {})), part) for part in parts if part]
        return None if None in values else values
    if schema.get("type") not in ("integer", "number"):
        return text
    if len(numbers := list(stated_numbers(text))) != 1:
        return None
    if schema["type"] == "number":
        return float(numbers[0])
    return int(numbers[0]) if numbers[0] == int(numbers[0]) else None


@dataclass(frozen=True)
class _Blank:
    path: tuple[str, ...]
    schema: Json
    required: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_score(self) -> bool:
        return self.name in _SCORES and self.schema.get("type") == "number"

    @property
    def request(self) -> str:
        about = f": {text.rstrip('.')}" if (text := self.schema.get("description")) else ""
        shape = "" if _options(self.schema) else _SHAPES[self.schema.get("type", "string")]
        return f'Give only "{self.name}"{about}.{shape}'


def _blanks(schema: Json, path: tuple[str, ...] = ()) -> Iterator[_Blank]:
    for name, given in schema.get("properties", {}).items():
        field = _plain(given)
        optional = name not in schema.get("required", ()) or field != given
        blank = _Blank((*path, name), field, not optional)
        item = _plain(field.get("items", {})) if field.get("type") == "array" else field
        if "properties" in field:
            yield from _blanks(field, blank.path)
        elif _options(item) or item.get("type", "string") in _SHAPES.keys() - {"array"}:
            yield blank
        else:
            raise InputError(f"the field '{blank.name}' is no short answer: give it a simpler type")


class Form:
    """A schema's fields, as questions. `schema` is a pydantic model, a TypedDict or JSON Schema."""

    def __init__(self, schema: Any) -> None:
        self._model = schema if isinstance(schema, type) and is_basemodel_subclass(schema) else None
        named = {"title": "Reply", **schema} if isinstance(schema, dict) else schema
        self.schema: Json = convert_to_json_schema(named)
        self._blanks = list(_blanks(self.schema))
        self._asked = [blank for blank in self._blanks if not blank.is_score]
        if not self._asked:
            raise InputError("the schema has no field to ask for: add one, such as answer: str")

    async def filled(
        self,
        consultant: Consultant,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        settings: Json,
    ) -> AIMessage:
        """A message of JSON, which lacks the fields that have no answer."""

        async def ask(blank: _Blank) -> AIMessage:
            asked = with_request(messages, blank.request)
            own = {"choices": [*options]} if (options := _options(blank.schema)) else {}
            return (await consultant.consult(asked, config, **settings | own))[0]

        replies = await gather(*map(ask, self._asked))
        fields = {
            blank.name: reply.response_metadata["cusp"]
            for blank, reply in zip(self._asked, replies, strict=True)
        }
        found = {name: [each[name] for each in fields.values()] for name in _SCORES}
        worst = {name: None if None in values else max(values) for name, values in found.items()}
        degraded = any(each["degraded"] for each in fields.values())
        return AIMessage(
            json.dumps(
                self._values(fields, dict.fromkeys(worst) if degraded else worst),
                ensure_ascii=False,
            ),
            response_metadata={"cusp": {**worst, "degraded": degraded, "fields": fields}},
            usage_metadata=reduce(add_usage, (reply.usage_metadata for reply in replies)),
        )

    def _values(self, fields: Json, worst: Json) -> Json:
        values: Json = {}
        for blank in self._blanks:
            holder = reduce(lambda outer, key: outer.setdefault(key, {}), blank.path[:-1], values)
            if blank.is_score:
                value = worst[blank.name]
            else:
                text = fields[blank.name]["answer"]
                value = None if text is None else _value(blank.schema, text)
            if value is not None or "anyOf" in blank.schema:
                holder[blank.path[-1]] = value
        return values

    def parsed(self, message: AIMessage) -> Any:
        """The object. A field without an answer is an error, unless it is optional."""
        values = json.loads(message.text)
        for blank in self._blanks:
            holder = reduce(dict.__getitem__, blank.path[:-1], values)
            # A score's default would pass a failure off as confidence.
            if (blank.required or blank.is_score) and blank.path[-1] not in holder:
                scores = message.response_metadata["cusp"]["fields"].get(blank.name, {})
                unfit = f"{text!r} does not fit" if (text := scores.get("answer")) else None
                lacking = "draws failed" if blank.is_score else "the team is not sure enough"
                cause = scores.get("error") or unfit or lacking
                raise OutputParserException(f"there is no '{blank.name}' ({cause})")
        if self._model is None:
            return values
        return PydanticOutputParser(pydantic_object=self._model).parse(message.text)

    def with_raw(self, message: AIMessage) -> Json:
        """What LangChain's `include_raw` gives."""
        try:
            return {"raw": message, "parsed": self.parsed(message), "parsing_error": None}
        except OutputParserException as error:
            return {"raw": message, "parsed": None, "parsing_error": error}
