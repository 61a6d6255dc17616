"""What a JSON schema allows at each place of an object, and reading a value as that."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from cusp_agents import limits
from cusp_agents.errors import InputError
from cusp_agents.parts.matching import compare_fields
from cusp_agents.parts.objects import Json, is_null
from cusp_agents.replies.amounts import CURRENCIES, Amount
from cusp_agents.replies.comparison import Match
from cusp_agents.replies.dates import Date
from cusp_agents.replies.json_fields import object_in
from cusp_agents.replies.values import read_value
from cusp_agents.support.text import one_line

ANY_OBJECT = '{"type": "object"}'  # the samples alone then say which fields there are

_TYPES: dict[type, str] = {dict: "object", list: "array"}
_PLAIN_UNITS = {"", "%", *CURRENCIES}  # 12 kg and 12 lb must not both become 12


class UnfitError(ValueError):
    """A value that its field cannot hold."""


def _alternatives(schema: Any, root: Json, depth: int = 0) -> Iterator[Json]:
    """Yield the schemas of which a value must meet one, each of one type and with no reference."""
    if depth > limits.NESTING:
        raise InputError("the schema refers to itself with no field in between: mend its $ref")
    if not isinstance(schema, dict):
        if schema:
            yield {}
        return
    key = next((k for k in ("$ref", "allOf", "anyOf", "oneOf") if k in schema), None)
    rest = {name: value for name, value in schema.items() if name != key}
    if key is None and isinstance(kinds := schema.get("type"), list):
        yield from (schema | {"type": kind} for kind in kinds)
    elif key is None:
        yield schema
    elif key == "allOf":
        for part in schema[key]:
            rest = _merge(next(_alternatives(part, root, depth + 1), {}), rest)
        yield from _alternatives(rest, root, depth + 1)
    else:
        for part in [_resolve(schema[key], root)] if key == "$ref" else schema[key]:
            for inner in _alternatives(part, root, depth + 1):
                yield from _alternatives(_merge(inner, rest), root, depth + 1)


def _merge(a: Json, b: Json) -> Json:
    joined = {"properties": a.get("properties", {}) | b.get("properties", {})}
    joined["required"] = [*dict.fromkeys([*a.get("required", ()), *b.get("required", ())])]
    return a | b | {key: value for key, value in joined.items() if value}


def _resolve(reference: str, root: Json) -> Any:
    """Find the part of `root` that a `$ref` names. No other document is ever fetched."""
    start, *steps = reference.split("/")
    with suppress(KeyError, TypeError):
        found = {"#": root}[start]
        for step in steps:
            found = found[step.replace("~1", "/").replace("~0", "~")]
        return found
    raise InputError(f"the schema has no part {reference[:80]!r}: put what it needs under $defs")


@dataclass(frozen=True)
class ValueShape:
    """One place of a schema. `checker` is the whole schema's jsonschema validator."""

    schemas: tuple[Json, ...]
    checker: Any
    required: bool = True

    def _inner(self, schemas: list[Any], *, required: bool) -> "ValueShape":
        found = (each for one in schemas for each in _alternatives(one, self.checker.schema))
        return ValueShape(tuple(found), self.checker, required)

    def _of(self, kind: str) -> list[Json]:
        untyped = (s for s in self.schemas if not s.keys() & {"type", "enum", "const"})
        return [*(s for s in self.schemas if s.get("type") == kind), *untyped]

    def keyword(self, key: str) -> Any:
        """Look up what the schema says under `key`, such as its description or its default."""
        return next((schema[key] for schema in self.schemas if key in schema), None)

    @cached_property
    def takes_null(self) -> bool:
        """Whether null is a value here."""
        return any(self.checker.evolve(schema=s).is_valid(None) for s in self.schemas)

    @cached_property
    def declared(self) -> list[str]:
        """The keys that the schema names, if an object may stand here."""
        return [*dict.fromkeys(k for s in self._of("object") for k in s.get("properties", ()))]

    @property
    def options(self) -> list[Any]:
        """The values of an enum or a boolean."""
        if any(s.get("type") == "boolean" for s in self.schemas):
            return [True, False]
        listed = (s.get("enum", [s.get("const")]) for s in self.schemas)
        return [value for values in listed for value in values if value is not None]

    def member(self, key: str) -> "ValueShape | None":
        """Return the shape of an object's `key`, or None if it is no field.

        An undeclared key is a field only where the schema names none, or allows others.
        """
        objects = self._of("object")
        named = [s["properties"][key] for s in objects if key in s.get("properties", ())]
        others = [s.get("additionalProperties", "properties" not in s) for s in objects]
        required = all(key in s.get("required", ()) for s in objects)
        inner = self._inner(named or others, required=required)
        return inner if inner.schemas else None

    def item(self, index: int) -> "ValueShape":
        """Return the shape of a list's item."""
        lists = self._of("array")
        items = [[*s.get("prefixItems", ())[index:], s.get("items", True)][0] for s in lists]
        return self._inner(items, required=True)

    def coerce(self, value: Any) -> Any:
        """Read `value` as this place holds it, such as "$1,200" as 1200, or raise `UnfitError`.

        What a list or an object contains is not looked at.
        """
        if is_null(value) and value not in self.options and (self.takes_null or not self.required):
            return [] if value is not None and not self.takes_null and self._is_list else None
        for reading in self._readings(value):
            if type(reading) in _TYPES and self._of(_TYPES[type(reading)]):
                return reading
            if any(self.checker.evolve(schema=s).is_valid(reading) for s in self.schemas):
                return reading
        shown = json.dumps(value, ensure_ascii=False)[:80]
        raise UnfitError("it is missing" if is_null(value) else f"{shown} does not fit")

    @property
    def _is_list(self) -> bool:
        return any(schema.get("type") == "array" for schema in self.schemas)

    def _readings(self, value: Any) -> Iterator[Any]:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value) if not self._of("number") else value
        if isinstance(value, str):
            value = value.strip()
            if self.keyword("format") == "date":
                yield from _iso(value)
        yield value
        if value is None or type(value) in _TYPES:
            return
        same = [option for option in self.options if compare_fields(option, value) is Match.SAME]
        if len(same) == 1:
            yield same[0]
        if not isinstance(value, str):
            yield json.dumps(value)
            return
        meaning = read_value(re.sub(r"^0+(?=\d+$)", "", value)).meaning
        if isinstance(meaning, bool):
            yield meaning
        if isinstance(meaning, Amount) and meaning.unit in _PLAIN_UNITS:
            yield int(meaning.number) if meaning.number.denominator == 1 else float(meaning.number)
        yield [] if is_null(value) else _items_in(value)

    def fault_in(self, whole: Json) -> str | None:
        """Say why an object does not meet the whole schema, if it does not."""
        error = next(self.checker.iter_errors(whole), None)
        place = error and error.json_path.removeprefix("$").removeprefix(".")
        return error and f"{place or 'the object'}: {one_line(error.message)[:200]}"


def _items_in(text: str) -> list[Any]:
    """Read the items of a JSON list in `text`, or else its parts between commas."""
    if "[" in text and (found := object_in(f'{{"all": {text[text.index("[") :].rstrip("` ")}}}')):
        return list(found["all"]) if isinstance(found["all"], list) else []
    parts = re.split(r"[;\n]|(?<!\d),|,(?!\d{3}\b)", text)
    return [part.strip() for part in parts if part.strip()]


def _iso(text: str) -> Iterator[str]:
    if isinstance(day := read_value(text).meaning, Date) and not day.ambiguous:
        with suppress(ValueError):
            yield date(day.year or 0, day.month or 0, day.day or 0).isoformat()


@lru_cache(maxsize=32)
def shape_of(text: str) -> ValueShape:
    """Read the schema in the JSON `text`. Raises `InputError` if it is of no object."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from referencing import Registry

    try:
        schema = json.loads(text)
        Draft202012Validator.check_schema(schema)
    except (ValueError, RecursionError, SchemaError) as error:
        cause = one_line(getattr(error, "message", str(error)))[:160]
        raise InputError(f"the schema is no JSON Schema of draft 2020-12 ({cause})") from None
    for part in _subschemas(schema):
        if "$ref" in part:
            list(_alternatives(part, schema))
    formats = FormatChecker(["date"])
    checker = Draft202012Validator(schema, format_checker=formats, registry=Registry())
    shape = ValueShape(tuple(_alternatives(schema, schema)), checker)
    if not any(s.get("type") == "object" or "properties" in s for s in shape.schemas):
        raise InputError('the schema is of no object: give it "type": "object" and "properties"')
    return shape


def _subschemas(schema: Any) -> Iterator[Json]:
    """Yield `schema`, and each schema within it."""
    if not isinstance(schema, dict):
        return
    for key, inner in schema.items():
        if key in ("properties", "patternProperties", "$defs", "definitions"):
            inner = [*inner.values()] if isinstance(inner, Mapping) else []
        elif key in ("default", "examples", "const", "enum"):
            continue
        for each in inner if isinstance(inner, list) else [inner]:
            yield from _subschemas(each)
    yield schema


def strict_schema(text: str) -> Json:
    """Rewrite a schema as servers enforce one: an optional key is there, and may be null."""
    for part in [*_subschemas(schema := json.loads(text))]:
        part.pop("default", None)
        if fields := part.get("properties"):
            for key in fields.keys() - set(part.get("required", ())):
                fields[key] = {"anyOf": [fields[key], {"type": "null"}]}
            part.update(required=[*fields])
            part.setdefault("additionalProperties", False)
    return dict(schema)
