"""What a JSON schema allows at each place of an object, and reading a value as that."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from cusp_agents import limits
from cusp_agents.errors import InputError
from cusp_agents.replies.amounts import Amount
from cusp_agents.replies.dates import Date
from cusp_agents.replies.objects import Json, alike, listed_in
from cusp_agents.replies.values import value_of
from cusp_agents.support.text import one_line

ANY_OBJECT = '{"type": "object"}'  # the samples alone then say which fields there are

_TYPES: dict[type, str] = {dict: "object", list: "array"}
_NOTHING = {"", "none", "null", "n/a", "-"}


class UnfitError(ValueError):
    """A value that its field cannot hold."""


def _alternatives(schema: Any, root: Json, depth: int = 0) -> Iterator[Json]:
    """The schemas of which a value must meet one, each of one type and with no reference."""
    if depth > limits.NESTING:
        raise InputError("the schema refers to itself with no field in between: mend its $ref")
    if not isinstance(schema, dict):
        yield from [{}] * bool(schema)
        return
    key = next((k for k in ("$ref", "allOf", "anyOf", "oneOf") if k in schema), None)
    rest = {name: value for name, value in schema.items() if name != key}
    if key is None and isinstance(kinds := schema.get("type"), list):
        yield from (schema | {"type": kind} for kind in kinds)
    elif key is None:
        yield schema
    elif key == "allOf":
        for part in schema[key]:
            rest = _merged(next(_alternatives(part, root, depth + 1), {}), rest)
        yield from _alternatives(rest, root, depth + 1)
    else:
        for part in [referred(schema[key], root)] if key == "$ref" else schema[key]:
            for inner in _alternatives(part, root, depth + 1):
                yield from _alternatives(_merged(inner, rest), root, depth + 1)


def _merged(a: Json, b: Json) -> Json:
    joined = {"properties": a.get("properties", {}) | b.get("properties", {})}
    joined["required"] = [*dict.fromkeys([*a.get("required", ()), *b.get("required", ())])]
    return a | b | {key: value for key, value in joined.items() if value}


def referred(reference: str, root: Json) -> Any:
    """The part of `root` that a `$ref` names. No other document is ever fetched."""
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

    def note(self, key: str) -> Any:
        """What the schema says under `key`, such as its description or its default."""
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
        """The shape of an object's `key`; None if it is no field. An undeclared key is one only
        where the schema names none, or allows others in so many words."""
        objects = self._of("object")
        named = [s["properties"][key] for s in objects if key in s.get("properties", ())]
        others = [s.get("additionalProperties", "properties" not in s) for s in objects]
        required = all(key in s.get("required", ()) for s in objects)
        inner = self._inner(named or others, required=required)
        return inner if inner.schemas else None

    def item(self, index: int) -> "ValueShape":
        """The shape of a list's item."""
        lists = self._of("array")
        items = [[*s.get("prefixItems", ())[index:], s.get("items", True)][0] for s in lists]
        return self._inner(items, required=True)

    def fitted(self, value: Any) -> Any:
        """`value` as this place holds it: "$1,200" as 1200. What it contains is not looked at."""
        if value is None and (self.takes_null or not self.required):
            return None
        for reading in self._readings(value):
            if type(reading) in _TYPES and self._of(_TYPES[type(reading)]):
                return reading
            if any(self.checker.evolve(schema=s).is_valid(reading) for s in self.schemas):
                return reading
        if isinstance(value, str) and value.strip().lower() in _NOTHING:
            return self.fitted(None)
        shown = json.dumps(value, ensure_ascii=False)[:80]
        raise UnfitError("it is missing" if value is None else f"{shown} does not fit")

    def _readings(self, value: Any) -> Iterator[Any]:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value) if not self._of("number") else value
        if isinstance(value, str):
            if not (value := value.strip()) and (self.takes_null or not self.required):
                return
            if self.note("format") == "date":
                yield from _iso(value)
        yield value
        if value is None or type(value) in _TYPES:
            return
        yield from (option for option in self.options if alike(option, value))
        if not isinstance(value, str):
            yield json.dumps(value)
            return
        read = value_of(value)
        if isinstance(read.meaning, bool):
            yield read.meaning
        if len(read.stated) == 1 and isinstance(amount := read.stated[0], Amount):
            number = amount.number
            with suppress(OverflowError):
                yield int(number) if number.denominator == 1 else float(number)
        yield [] if value.lower() in _NOTHING else listed_in(value)

    def fault_in(self, whole: Json) -> str | None:
        """Why an object does not meet the whole schema, if it does not."""
        error = next(self.checker.iter_errors(whole), None)
        place = error and error.json_path.removeprefix("$").removeprefix(".")
        return error and f"{place or 'the object'}: {one_line(error.message)[:200]}"


def _iso(text: str) -> Iterator[str]:
    if isinstance(day := value_of(text).meaning, Date) and not day.ambiguous:
        with suppress(ValueError):
            yield date(day.year or 0, day.month or 0, day.day or 0).isoformat()


@lru_cache(maxsize=32)
def shape_of(text: str) -> ValueShape:
    """The shape of the schema in the JSON `text`. Raises `InputError` if it is of no object."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from referencing import Registry

    try:
        schema = json.loads(text)
        Draft202012Validator.check_schema(schema)
    except (ValueError, RecursionError, SchemaError) as error:
        cause = one_line(getattr(error, "message", str(error)))[:160]
        raise InputError(f"the schema is no JSON Schema of draft 2020-12 ({cause})") from None
    for part in parts_of(schema):
        if "$ref" in part:
            list(_alternatives(part, schema))
    formats = FormatChecker(["date"])
    checker = Draft202012Validator(schema, format_checker=formats, registry=Registry())
    shape = ValueShape(tuple(_alternatives(schema, schema)), checker)
    if not any(s.get("type") == "object" or "properties" in s for s in shape.schemas):
        raise InputError('the schema is of no object: give it "type": "object" and "properties"')
    return shape


def parts_of(schema: Any) -> Iterator[Json]:
    """`schema`, and each schema within it."""
    if not isinstance(schema, dict):
        return
    for key, inner in schema.items():
        if key in ("properties", "patternProperties", "$defs", "definitions"):
            inner = [*inner.values()] if isinstance(inner, Mapping) else []
        elif key in ("default", "examples", "const", "enum"):
            continue
        for each in inner if isinstance(inner, list) else [inner]:
            yield from parts_of(each)
    yield schema


def strict_schema(text: str) -> Json:
    """The schema as servers enforce one: every key is there, and an optional one may be null."""
    for part in [*parts_of(schema := json.loads(text))]:
        part.pop("default", None)
        if fields := part.get("properties"):
            for key in fields.keys() - set(part.get("required", ())):
                fields[key] = {"anyOf": [fields[key], {"type": "null"}]}
            part.update(required=[*fields])
            part.setdefault("additionalProperties", False)
    return dict(schema)
